//! Reads the C library's code, which has instructions of every encoding, and compares with objdump and
//! with the library's own unwind table.

use std::fs::File;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use tracesift_testkit::succeed;

use crate::image::Image;
use crate::rule::{Rule, Source};
use crate::tables::Context;
use crate::x86_64::{MAX_LENGTH, decode};
use crate::{Architecture, forward};

fn output(program: &str, arguments: &[&str]) -> String {
    String::from_utf8_lossy(&succeed(Command::new(program).args(arguments)).stdout).trim().into()
}

static LIBRARY: LazyLock<String> = LazyLock::new(|| output("cc", &["-print-file-name=libc.so.6"]));
static LISTING: LazyLock<String> = LazyLock::new(|| output("objdump", &["-d", "--insn-width=15", &LIBRARY]));

/// The address, the bytes and the text of each instruction. Addresses equal offsets in this file.
fn instructions() -> impl Iterator<Item = (u64, Vec<u8>, &'static str)> {
    LISTING.lines().filter_map(|line| {
        let [address, bytes, text] = Vec::from_iter(line.split('\t'))[..] else { return None };
        let bytes = bytes.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap());
        Some((u64::from_str_radix(address.trim_matches([' ', ':']), 16).unwrap(), bytes.collect(), text))
    })
}

#[test]
fn each_instruction_is_as_long_as_objdump_says() {
    let (mut all, mut decoded) = (0, 0);
    for (_, mut bytes, text) in instructions() {
        // It shows `fwait` as a part of the next instruction.
        let skipped = usize::from(bytes.len() > 1 && bytes[0] == 0x9B);
        bytes.extend([0x90; MAX_LENGTH]);
        let mut input = &bytes[skipped..];
        all += 1;
        if decode(&mut input).is_some() {
            assert_eq!(input.len(), MAX_LENGTH, "{text}");
            decoded += 1;
        }
    }
    assert!(all > 100_000 && decoded * 1000 > all * 999, "{decoded} of {all}");
}

#[test]
fn reading_onward_finds_the_frame_that_the_table_gives() {
    let image = Image::load(Arc::new(File::open(&*LIBRARY).unwrap()), Architecture::X86_64).unwrap();
    let (contents, mut context) = (std::fs::read(&*LIBRARY).unwrap(), Context::new());
    let read = |address: u64, out: &mut [u8]| {
        let code = contents.get(address as usize..).and_then(|rest| rest.get(..out.len()));
        code.map(|code| out.copy_from_slice(code)).is_some()
    };
    let (mut all, mut right, mut wrong) = (0, 0, Vec::new());
    // Padding never runs.
    for (address, _, text) in
        instructions().filter(|(.., text)| !text.contains("nop") && !text.contains("%ax,%ax")).step_by(7)
    {
        let Some(Rule::Table(table)) = image.rule(address, &mut context) else { continue };
        let Source::RegisterPlus(7, _) = table.cfa else { continue };
        all += 1;
        match forward::infer(address, false, read) {
            Rule::Inferred(step) if step.cfa == table.cfa => right += 1,
            Rule::Inferred(_) => wrong.push(format!("{address:x} {text}")),
            _ => {}
        }
    }
    assert!(
        right * 100 > all * 95 && wrong.len() * 200 < all,
        "{right} right of {all}, and these wrong: {wrong:?}"
    );
}
