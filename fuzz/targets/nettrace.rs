//! .nettrace streams, as a whole file and in the pieces that a live session gets.
#![no_main]

use tracesift_etl::Payload;
use tracesift_fuzz::seeds;
use tracesift_runtimes::nettrace::{Decoder, read};

/// The real files are of version 4. This has a thread, a stack and a described event in version 6.
fn version_6() -> Vec<u8> {
    let header = Payload::default().zeros(24).u64(1000).u32(8).u32(0).0;
    let events = Payload::default()
        .u16(20)
        .u16(1)
        .zeros(16)
        .bytes(&[0x8F, 1, 0, 1, 0, 1, 9, 105, 5, 3, 2, 0, 65, 66])
        .0;
    let blocks: [(u32, &[u8]); 7] = [
        (1, &header),
        (3, b"\0\0\x15\0\x01\x01P\x07\x01E\x02\0\x03\0\x01a\x14\x04\0\x01b\x13\x17\0\0"),
        (6, b"\x08\0\x01\x02\x2A\x03\x2B\x01\x01w"),
        (5, b"\x09\0\0\0\x01\0\0\0\x08\0\0\0\x10\x50\0\0\0\0\0\0"),
        (2, &events),
        (4, &[0; 16]),
        (0, &[]),
    ];
    let start = Payload::default().bytes(b"Nettrace").u32(0).u32(6).u32(0);
    blocks
        .into_iter()
        .fold(start, |file, (kind, block)| file.u32(kind << 24 | block.len() as u32).bytes(block))
        .0
}

fn seeds() -> Vec<Vec<u8>> {
    let starts =
        seeds::shared("traces/nettrace", ".nettrace").map(|file| file[..file.len().min(8192)].to_vec());
    starts.chain([version_6()]).collect()
}

libfuzzer_sys::fuzz_target!(init: seeds::sow("fuzz_nettrace", seeds), |bytes: &[u8]| {
    if let Ok(trace) = read(bytes, true) {
        tracesift_fuzz::query(trace);
    }
    let mut decoder = Decoder::since(0);
    _ = bytes.chunks(1 + bytes.len() / 7).try_for_each(|piece| decoder.push(piece, |_| ()));
});
