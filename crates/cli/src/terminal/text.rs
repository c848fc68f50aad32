//! Foreign text, made safe to print and cut to a width.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Spells out every character that could move the cursor, start an escape sequence or reorder a line.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_plain = text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'));
    if is_plain || !text.contains(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if steers_terminal(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

fn steers_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Cuts the middle out of text that is wider than `width`, as names and paths differ most at their ends.
pub(super) fn shorten(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return Cow::Borrowed(text);
    }
    let Some(room) = width.checked_sub(1) else { return Cow::Borrowed("") };
    let head = bytes_that_fit(text.chars(), room / 3);
    let tail = bytes_that_fit(text.chars().rev(), room - room / 3);
    Cow::Owned(format!("{}…{}", &text[..head], &text[text.len() - tail..]))
}

fn bytes_that_fit(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    characters
        .take_while(|character| {
            used += character.width().unwrap_or(0);
            used <= width
        })
        .map(char::len_utf8)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_line_breaks_are_spelled_out() {
        assert_eq!(harmless("a\x1b[2Jb\n\u{9b}\u{202e}"), "a\\u{1b}[2Jb\\n\\u{9b}\\u{202e}");
        assert_eq!(harmless("größe<T>::\"数\"\\"), "größe<T>::\"数\"\\");
    }

    #[test]
    fn shortened_text_keeps_both_ends_and_never_passes_the_width() {
        assert_eq!(shorten("std::vector::push_back", 13), "std:…ush_back");
        for width in 0..20 {
            assert!(shorten("数据库::连接::打开()", width).width() <= width);
        }
    }
}
