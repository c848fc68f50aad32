"""Runs SQL on the Parquet data set in `fleet`, with DuckDB or with Spark: `fleet.py ENGINE SQL…`.

Prints the rows of each query as JSON.
"""

import importlib
import json
import sys
from typing import Any

TABLES = ("samples", "waits", "events")


def in_duckdb(queries: list[str]) -> list[Any]:
    duckdb = importlib.import_module("duckdb")
    for table in TABLES:
        duckdb.sql(f"create view {table} as from 'fleet/{table}/*/*/*.parquet'")
    return [duckdb.sql(query).fetchall() for query in queries]


def in_spark(queries: list[str]) -> list[Any]:
    builder = importlib.import_module("pyspark.sql").SparkSession.builder.master("local[2]")
    spark = builder.config("spark.ui.enabled", "false").config("spark.driver.host", "127.0.0.1").getOrCreate()
    for table in TABLES:
        spark.read.parquet(f"fleet/{table}").createTempView(table)
    return [spark.sql(query).collect() for query in queries]


print(json.dumps({"duckdb": in_duckdb, "spark": in_spark}[sys.argv[1]](sys.argv[2:])))
