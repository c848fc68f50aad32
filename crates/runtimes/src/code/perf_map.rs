//! `/tmp/perf-PID.map`: a line for each piece of code, with its address, size and name.

use std::sync::Arc;

use super::{Code, Content, Damaged, Label, Load, Time};

const MAX_LINE_BYTES: usize = 1 << 20;

/// Takes the whole lines from the start of `input`. The file has no times, so the caller gives one.
pub fn read(input: &mut &[u8], time: Time, loads: &mut Vec<Load>) -> Result<(), Damaged> {
    while let Some(end) = input.iter().position(|&byte| byte == b'\n') {
        loads.extend(load(input[..end].strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&input[..end]), time));
        *input = &input[end + 1..];
    }
    if input.len() > MAX_LINE_BYTES { Err(Damaged("it has a line of over 1 MB")) } else { Ok(()) }
}

fn load(mut line: &[u8], time: Time) -> Option<Load> {
    let mut number = || {
        let rest = line.trim_ascii_start();
        let digits;
        (digits, line) = rest.split_at(rest.iter().position(u8::is_ascii_whitespace)?);
        u64::from_str_radix(str::from_utf8(digits).ok()?.trim_start_matches("0x"), 16).ok()
    };
    let (start, size) = (number()?, number()?);
    let name = Some(line.trim_ascii()).filter(|name| !name.is_empty())?;
    Some(Load {
        start,
        size,
        content: Content::New(Arc::new(Code { label: Label::parse(name), lines: None })),
        time,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_taken_whole_and_bad_ones_skipped() {
        let (mut input, mut loads) =
            ("\u{FEFF}0x10 A one two\r\n\nnonsense\n 20\t8  three\n30 8 fo".as_bytes(), Vec::new());
        read(&mut input, Time::Earlier, &mut loads).unwrap();
        let shown = loads.iter().map(|load| match &load.content {
            Content::New(code) => (load.start, load.size, &*code.label.name),
            Content::MovedFrom(_) => unreachable!(),
        });
        assert_eq!(Vec::from_iter(shown), [(0x10, 10, "one two"), (0x20, 8, "three")]);
        assert_eq!(input, b"30 8 fo");
        assert!(read(&mut &vec![0; 2 << 20][..], Time::Earlier, &mut loads).is_err());
    }
}
