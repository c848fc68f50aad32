//! The "plain LZ77" variant of XPRESS, from Microsoft's MS-XCA specification.
//!
//! A word of 32 flags, used from the top, says which of the next items are literal bytes (0) and which
//! are matches (1). A match is 13 bits of distance and 3 of length; longer lengths go on in a nibble that
//! shares its byte with the next such match, then in a byte, then in a whole number.

mod compress;
mod expand;

pub use compress::Compressor;
pub use expand::{SLACK, expand};

const MIN_MATCH: usize = 3;

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn expanded(input: &[u8], limit: usize) -> Option<Vec<u8>> {
        let mut output = vec![0; limit + SLACK];
        expand(input, &mut output, limit).map(|length| output[..length].to_vec())
    }

    #[test]
    fn the_example_of_the_specification_expands() {
        let packed = [0xFF, 0xFF, 0xFF, 0x1F, b'a', b'b', b'c', 0x17, 0x00, 0x0F, 0xFF, 0x26, 0x01];
        assert_eq!(expanded(&packed, 300), Some(b"abc".repeat(100)));
        assert_eq!(expanded(&packed, 299), None);
    }

    proptest! {
        #![proptest_config(tracesift_testkit::seeded(200))]

        #[test]
        fn compressed_bytes_expand_to_themselves(
            runs in vec((vec(prop_oneof![0..3u8, any::<u8>()], 0..50), prop_oneof![9 => 1..6usize, 1 => 1..3000usize]), 0..30),
            cut in any::<prop::sample::Index>(),
        ) {
            let input: Vec<u8> = runs.iter().flat_map(|(bytes, count)| bytes.repeat(*count)).collect();
            let mut packed = Vec::new();
            Compressor::default().compress(&input, &mut packed);
            prop_assert!(expanded(&packed, input.len()).unwrap() == input);
            let part = expanded(&packed[..cut.index(packed.len())], input.len()).unwrap();
            prop_assert!(input.starts_with(&part));
        }

        #[test]
        fn arbitrary_bytes_stay_within_the_limit(input in vec(prop_oneof![0..3u8, any::<u8>()], 0..200), limit in 0..500usize) {
            prop_assert!(expanded(&input, limit).is_none_or(|output| output.len() <= limit));
        }
    }
}
