//! Windows' rules for the words of a command line. Response files follow them on every system.

/// One word, with its quotes taken off.
#[derive(Debug, PartialEq)]
pub struct Word {
    /// Where it begins in the line.
    pub offset: usize,
    pub bytes: Vec<u8>,
}

/// Splits at spaces and tabs outside double quotes. A backslash is special only before a quote.
pub fn split(line: &[u8]) -> Vec<Word> {
    let is_blank = |byte: u8| matches!(byte, b' ' | b'\t');
    let mut words = Vec::new();
    let mut at = 0;
    while at < line.len() {
        if is_blank(line[at]) {
            at += 1;
            continue;
        }
        let mut word = Word { offset: at, bytes: Vec::new() };
        let mut quoted = false;
        while at < line.len() && (quoted || !is_blank(line[at])) {
            let backslashes = line[at..].iter().take_while(|&&byte| byte == b'\\').count();
            at += backslashes;
            if line.get(at) == Some(&b'"') {
                word.bytes.extend(std::iter::repeat_n(b'\\', backslashes / 2));
                if backslashes % 2 == 1 {
                    word.bytes.push(b'"');
                } else if quoted && line.get(at + 1) == Some(&b'"') {
                    word.bytes.push(b'"');
                    at += 1;
                } else {
                    quoted = !quoted;
                }
                at += 1;
            } else if backslashes > 0 {
                word.bytes.extend(std::iter::repeat_n(b'\\', backslashes));
            } else {
                word.bytes.push(line[at]);
                at += 1;
            }
        }
        words.push(word);
    }
    words
}

/// A line that [`split`] turns back into these words.
pub fn join<'a>(words: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    words.into_iter().map(quote).collect::<Vec<_>>().join(&b' ')
}

fn quote(word: &[u8]) -> Vec<u8> {
    if !word.is_empty() && !word.iter().any(|byte| b" \t\"".contains(byte)) {
        return word.to_vec();
    }
    let mut quoted = vec![b'"'];
    let mut backslashes = 0;
    for &byte in word {
        if byte == b'"' {
            quoted.extend(std::iter::repeat_n(b'\\', backslashes + 1));
        }
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
        quoted.push(byte);
    }
    quoted.extend(std::iter::repeat_n(b'\\', backslashes));
    quoted.push(b'"');
    quoted
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn words(line: &[u8]) -> Vec<String> {
        split(line).into_iter().map(|word| String::from_utf8(word.bytes).unwrap()).collect()
    }

    #[test]
    fn splits_as_the_c_runtime_does() {
        assert_eq!(words(br#""a b c" d e"#), ["a b c", "d", "e"]);
        assert_eq!(words(br#""ab\"c" "\\" d"#), [r#"ab"c"#, r"\", "d"]);
        assert_eq!(words(br#"a\\\b d"e f"g h"#), [r"a\\\b", "de fg", "h"]);
        assert_eq!(words(br#"a\\\"b c d"#), [r#"a\"b"#, "c", "d"]);
        assert_eq!(words(br#"a\\\\"b c" d e"#), [r"a\\b c", "d", "e"]);
        assert_eq!(words(br#"a"b"" c d"#), [r#"ab" c d"#]);
    }

    proptest! {
        #![proptest_config(tracesift_testkit::seeded(500))]

        #[test]
        fn joined_words_split_into_the_same_words(original in prop::collection::vec("[a \t\\\\\"é]{0,6}", 0..5)) {
            prop_assert_eq!(words(&join(original.iter().map(String::as_bytes))), original);
        }
    }
}
