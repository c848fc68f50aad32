//! Method bodies: what the agent rewrites is a valid body again, with one more clause.
#![no_main]

use tracesift_dotnet_agent::il::{Additions, Body};

const SEEDS: [&[u8]; 2] = [
    b"\x36\x02\x45\x01\0\0\0\x02\0\0\0\x2b\0\x2a",
    b"\x1b\x30\x02\0\x08\0\0\0\0\0\0\0\0\xde\x03\x26\xde\0\0\x2a\x01\x10\0\0\0\0\0\0\x03\x03\0\x03\x01\0\0\x01",
];

libfuzzer_sys::fuzz_target!(init: tracesift_fuzz::seeds::sow("fuzz_il_bodies", || SEEDS.map(Vec::from).to_vec()), |bytes: &[u8]| {
    let Ok(body) = Body::parse(bytes) else { return };
    let result = bytes.len().is_multiple_of(2).then_some((0x1100_0001, 3));
    if let Ok(wrapped) = body.wrap(&Additions { result, ..Additions::default() }) {
        assert_eq!(Body::parse(&wrapped.bytes).unwrap().clauses.len(), body.clauses.len() + 1);
    }
});
