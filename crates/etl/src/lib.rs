//! Reads, filters and writes Windows .etl traces on any system.
