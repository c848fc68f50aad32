//! XPRESS: any bytes as a stream, and any bytes through the compressor and back.
#![no_main]

use tracesift_etl::xpress::{Compressor, SLACK, expand};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((&[low, high], stream)) = bytes.split_first_chunk() {
        let limit = usize::from(u16::from_le_bytes([low, high]));
        assert!(expand(stream, &mut vec![0; limit + SLACK], limit).is_none_or(|length| length <= limit));
    }
    let (mut packed, mut expanded) = (Vec::new(), vec![0; bytes.len() + SLACK]);
    Compressor::default().compress(bytes, &mut packed);
    assert_eq!(expand(&packed, &mut expanded, bytes.len()), Some(bytes.len()));
    assert!(expanded.starts_with(bytes));
});
