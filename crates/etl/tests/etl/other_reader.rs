//! What tracesift writes, as dissect.etl reads it.

use std::process::Command;

use tracesift_etl::Request;
use tracesift_testkit::{shared, succeed, tools};

use crate::script::{LISTED, Script};
use crate::support::{filter, reader};

const COUNT: &str = "
import sys
from dissect.etl import ETL
headers = [record.header for record in ETL(sys.stdin.buffer)]
print(len(headers), sum(header.size for header in headers))
";

fn assert_same_records(input: &[u8], pid: u32) {
    for compressed in [false, true] {
        let output = filter(input, &Request { pids: vec![pid], ..Request::default() }, compressed);
        let (mut count, mut bytes) = (0, 0);
        reader(&output)
            .for_each(|record| (count, bytes) = (count + 1, bytes + record.bytes().len()))
            .unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, output).unwrap();
        let printed = succeed(
            Command::new(tools().join("venv/bin/python")).args(["-c", COUNT]).stdin(file.reopen().unwrap()),
        );
        assert!(count > 5000);
        assert_eq!(String::from_utf8_lossy(&printed.stdout).trim(), format!("{count} {bytes}"));
    }
}

#[test]
fn dissect_counts_the_same_records_in_a_written_trace() {
    let mut script = Script::new();
    script.at(1).program(LISTED, 10, 1, "a.exe");
    for time in 2..3000 {
        script
            .at(time)
            .on(time as u16 % 2)
            .walked_sample(11, &vec![0x1000 + time % 97; 1 + time as usize % 60]);
    }
    assert_same_records(&script.finish(), 10);
}

#[test]
fn dissect_counts_the_same_records_in_a_filtered_real_trace() {
    let Some(path) = shared("traces/etl/net.4.5.2.x64.etl") else { return };
    assert_same_records(&std::fs::read(path).unwrap(), 3676);
}
