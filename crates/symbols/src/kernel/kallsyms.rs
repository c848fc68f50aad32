//! Reads the text of `/proc/kallsyms`: the kernel's image in address order, then what was loaded later.

use std::io::BufRead;
use std::ops::Range;

use super::table;

/// Symbols that mark a region or the padding before a function.
fn is_marker(name: &str) -> bool {
    name.starts_with("__pfx_")
        || name.starts_with("__cfi_")
        || name.starts_with('$')
        || name.starts_with('_') && (name.ends_with("text_start") || name.ends_with("text_end"))
        || matches!(name, "_text" | "_stext" | "_etext" | "__pi__text")
}

struct Line<'a> {
    address: u64,
    is_code: bool,
    is_global: bool,
    name: &'a str,
    module: Option<&'a str>,
}

fn parse(line: &str) -> Option<Line<'_>> {
    let mut words = line.split_ascii_whitespace();
    let (address, kind) = (u64::from_str_radix(words.next()?, 16).ok()?, words.next()?);
    let (name, module) = (words.next()?, words.next().map(|module| module.trim_matches(['[', ']'])));
    Some(Line {
        address,
        is_code: matches!(kind, "t" | "T" | "w" | "W"),
        is_global: kind == "T",
        name,
        module,
    })
}

/// Calls `visit` with each line until it returns false.
fn read(mut text: impl BufRead, mut visit: impl FnMut(Line) -> bool) {
    let mut line = String::new();
    while text.read_line(&mut line).is_ok_and(|size| size > 0) && parse(&line).is_none_or(&mut visit) {
        line.clear();
    }
}

/// The encoded table of the kernel's image. Nothing, when the kernel hides its addresses.
pub fn image_table(text: impl BufRead) -> Option<Vec<u8>> {
    let mut names = String::new();
    let mut symbols = Vec::<(u64, bool, Range<usize>)>::new();
    let (mut base, mut is_whole) = (None, false);
    read(text, |line| {
        if line.name == "_text" {
            base = Some(line.address);
        }
        if line.is_code || line.name == "_etext" {
            let start = names.len();
            names.push_str(if is_marker(line.name) { "" } else { line.name });
            symbols.push((line.address, line.is_global, start..names.len()));
        }
        is_whole = line.name == "_etext";
        !is_whole && base != Some(0)
    });
    // Arm kernels may list only `_stext`, and are then recorded relative to that.
    let base = base.or(symbols.first().map(|first| first.0)).filter(|&base| base != 0 && is_whole)?;
    let functions = symbols.chunk_by(|first, second| first.0 == second.0).filter_map(|aliases| {
        // Of a system call's aliases, the last is the one for this architecture.
        let (address, _, name) =
            aliases.iter().max_by_key(|(_, is_global, name)| (!name.is_empty(), is_global))?;
        Some((u32::try_from(address.checked_sub(base)?).ok()?, &names[name.clone()]))
    });
    Some(table::encode(functions))
}

/// Names for offsets from `_text` that lie in loaded code. `modules` is the text of `/proc/modules`.
pub fn loaded_names(text: impl BufRead, modules: &str, offsets: &[u64]) -> Vec<Option<String>> {
    /// Code made at run time has no listed size. It is taken to be no longer than a page.
    const GENERATED_CODE_SIZE: u64 = 4096;
    let module_end = |wanted: &str| {
        let words: Vec<&str> =
            modules.lines().find(|line| line.split(' ').next() == Some(wanted))?.split(' ').collect();
        let start = u64::from_str_radix(words.get(5)?.strip_prefix("0x")?, 16).ok()?;
        start.checked_add(words.get(1)?.parse().ok()?)
    };
    let mut base = None;
    let mut symbols = Vec::new();
    read(text, |line| {
        if line.name == "_text" || base.is_none() && line.name == "_stext" {
            base = Some(line.address);
        }
        if let Some(module) = line.module {
            let name = (line.is_code && !is_marker(line.name)).then(|| line.name.to_owned());
            symbols.push((line.address, name, module.to_owned()));
        }
        base != Some(0)
    });
    symbols.sort_unstable();
    let name = |&offset: &u64| {
        let address = base.filter(|&base| base != 0)?.wrapping_add(offset);
        let (start, name, module) =
            symbols[..symbols.partition_point(|symbol| symbol.0 <= address)].last()?;
        name.clone()
            .filter(|_| address < module_end(module).unwrap_or(start.saturating_add(GENERATED_CODE_SIZE)))
    };
    offsets.iter().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
0000000000001000 A per_cpu_thing
ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000010 T __pfx_schedule
ffffffff81000020 T schedule
ffffffff81000020 T __sched_text_start
ffffffff81000100 t helper
ffffffff81000200 T _etext
ffffffff82000000 D jiffies
ffffffffc0001100 t ext4_read\t[ext4]
ffffffffc0001000 t ext4_open\t[ext4]
ffffffffc0100000 t bpf_prog_filter\t[bpf]
";

    #[test]
    fn a_function_of_the_image_ends_at_the_next_symbol() {
        let bytes = image_table(TEXT.as_bytes()).unwrap();
        let table = table::Table::parse(&bytes).unwrap();
        let names = [0x8, 0x20, 0xff, 0x1ff, 0x200].map(|offset| table.name(offset));
        assert_eq!(names, [None, Some("schedule"), Some("schedule"), Some("helper"), None]);
    }

    #[test]
    fn loaded_code_is_named_only_within_its_module() {
        let modules = "ext4 8192 1 - Live 0xffffffffc0001000\n";
        let names = loaded_names(
            TEXT.as_bytes(),
            modules,
            &[0x3f00_1010, 0x3f00_2fff, 0x3f00_3000, 0x3f10_0010, 0x3f20_0000],
        );
        let names: Vec<_> = names.iter().map(Option::as_deref).collect();
        assert_eq!(names, [Some("ext4_open"), Some("ext4_read"), None, Some("bpf_prog_filter"), None]);
    }

    #[test]
    fn hidden_addresses_give_no_names() {
        let hidden: String = TEXT.lines().map(|line| format!("{:016}{}\n", 0, &line[16..])).collect();
        assert_eq!(image_table(hidden.as_bytes()), None);
        assert_eq!(loaded_names(hidden.as_bytes(), "", &[0x10]), [None]);
    }
}
