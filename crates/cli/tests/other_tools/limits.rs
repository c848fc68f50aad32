//! Small files that ask for much, read in half a gigabyte of address space.
#![cfg(target_os = "linux")]

use crate::script::{Script, payload};
use crate::{Folder, refusal};

fn refused(command: &str, content: Vec<u8>) -> String {
    let folder = Folder::new().with("input.wprp", content);
    let limited = format!("ulimit -v 500000 -t 20; exec \"$0\" {command} input.wprp");
    refusal(folder.program("bash", "-c").args([&limited, env!("CARGO_BIN_EXE_tracesift")]))
}

#[test]
fn etl_buffers_that_claim_gigabytes_are_refused() {
    for (processors, message) in [(100, "one buffer of each processor"), (1, "expands to over")] {
        let (size, mut file) = (64 << 20, Script::new().finish());
        file[72 + 32..][..4].copy_from_slice(&u32::to_le_bytes(size));
        for cpu in (0..processors).cycle().take(100) {
            let start = payload()
                .u32(72 + 16)
                .u32(size)
                .zeros(32)
                .u16(cpu)
                .zeros(2)
                .u32(3)
                .u32(size)
                .u16(0x60)
                .zeros(18);
            file.extend(start.u32(1 << 30).bytes(&[0, 7, 0, 15, 255, 0, 0]).u32(size - 100).zeros(1).0);
        }
        assert!(refused("info", file).contains(message));
    }
}

#[test]
fn perf_data_that_expands_without_end_is_refused() {
    // Each four bytes of this zstd stream are 128 KiB of the byte 8, which reads as records.
    let blocks = [0x02, 0x00, 0x10, 8].repeat(5000);
    let packed = payload().bytes(&[0x28, 0xB5, 0x2F, 0xFD, 0, 0x38]).bytes(&blocks).0;
    let file =
        payload().bytes(b"PERFILE2").u64(16).u32(81).u16(0).u16(8 + packed.len() as u16).bytes(&packed);
    assert!(refused("info", file.0).contains("expands to over"));
}

#[test]
fn a_profile_that_is_too_deep_or_too_long_is_refused() {
    assert!(refused("profiles", b"<a>".repeat(1 << 20)).contains("nest more than"));
    assert!(refused("profiles", vec![b' '; 17 << 20]).contains("over 16 MiB"));
}

#[test]
fn running_out_of_memory_is_an_error_that_names_the_file() {
    // A million events need over 100 MB.
    let mut script = Script::new();
    for time in 0..1_000_000 {
        script.at(time).kernel(0x0F33, 2, payload().zeros(64));
    }
    let folder = Folder::new().with("large.etl", script.finish());
    let limited = "ulimit -d 60000; exec \"$0\" events large.etl";
    let message = refusal(folder.program("bash", "-c").args([limited, env!("CARGO_BIN_EXE_tracesift")]));
    assert!(message.contains(r#"out of memory while reading "large.etl""#), "{message}");
}
