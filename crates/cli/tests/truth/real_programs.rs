//! Programs that were not written to be profiled.

use std::collections::HashMap;

use tracesift_testkit::succeed;

use crate::support::{Bench, assert_near};

const PYTHON: &str = "import ast, json, re
source = open(ast.__file__).read()
for _ in range(8):
    json.loads(json.dumps(re.findall(r'\\w+', ast.unparse(ast.parse(source)))))";

#[test]
fn the_stacks_of_cpython_gcc_and_a_pipeline_reach_their_entry() {
    let cpp =
        "#include <regex>\nint main(int, char **a) { return std::regex_match(a[0], std::regex(a[1])); }";
    Bench::for_each_user(|bench| {
        std::fs::write(bench.path("work.py"), PYTHON).unwrap();
        std::fs::write(bench.path("work.cpp"), cpp).unwrap();
        let scripts = [
            "/usr/bin/python3 work.py",
            "g++ -fsyntax-only work.cpp",
            "seq 400000 | sort -r | gzip | sha256sum",
        ];
        for script in scripts {
            let profile = bench.record_script("--rate 2000", script);
            assert!(profile.count(|_| true) >= 100, "{script}");
            profile.assert_whole(99.5);
        }
    });
}

#[test]
fn the_hot_functions_are_those_that_perf_finds_in_the_same_run() {
    let bench = Bench::new();
    std::fs::write(bench.path("work.py"), PYTHON.replace("range(8)", "range(30)")).unwrap();
    let profile = bench.record(
        "--rate 4001",
        "perf record -q -N -B -o perf.data -e cpu-clock:u -F 4999 /usr/bin/python3 work.py",
    );
    let (trace, mut ours) = (&profile.0, HashMap::<&str, f64>::new());
    for sample in
        trace.samples.iter().filter(|it| trace.processes[trace.threads[it.thread].process].name == "python3")
    {
        if let Some(frame) = trace
            .stacks
            .frames(sample.stack)
            .next()
            .filter(|&it| !trace.modules[trace.frames[it].module].kernel)
        {
            let function =
                trace.symbols.of(frame).first().map(|at| trace.symbols.functions[at.function].name);
            *ours.entry(function.map_or("", |name| &trace.strings[name])).or_default() += 1.0;
        }
    }
    let report =
        succeed(bench.command("perf").args("report -i perf.data -q --stdio --sort symbol".split(' '))).stdout;
    let report = String::from_utf8_lossy(&report);
    let rows =
        report.lines().filter_map(|line| line.trim().split_once('%')).filter(|row| row.1.contains("Py"));
    let hottest: Vec<_> = rows.take(3).collect();
    assert_eq!(hottest.len(), 3, "{report}");
    for (percent, rest) in hottest {
        let name = rest.split_whitespace().nth(1).unwrap();
        assert_near(100.0 * ours[name] / ours.values().sum::<f64>(), percent.parse().unwrap(), 3.5);
    }
}
