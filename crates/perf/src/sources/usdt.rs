//! The static probes that a binary lists in its SystemTap notes.

use std::fs::File;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSegment, ReadCache};
use wildmatch::WildMatch;

pub struct Probe {
    pub provider: String,
    pub name: String,
    offset: u64,
    /// The file offset of the counter that tells the program that someone listens.
    semaphore: Option<u64>,
    /// In the assembler's syntax, each after its size: `-4@%edi 8@-16(%rbp)`.
    operands: String,
}

pub struct Argument {
    pub name: String,
    /// Such as `s32`.
    pub kind: String,
    /// How the kernel fetches it, if it can.
    fetch: Option<String>,
}

impl Probe {
    pub fn matches(&self, provider: &str, name: &str) -> bool {
        WildMatch::new(provider).matches(&self.provider) && WildMatch::new(name).matches(&self.name)
    }

    pub fn arguments(&self) -> impl Iterator<Item = Argument> {
        // On Arm an operand may hold a space itself: `8@[sp, 16]`.
        let operands: Vec<String> =
            self.operands.replace(", ", ",").split_whitespace().map(String::from).collect();
        operands.into_iter().zip(1..).map(|(operand, at)| {
            let (size, operand) = operand.split_once('@').unwrap_or(("8", &operand));
            let size: i16 = size.trim_end_matches('f').parse::<i8>().unwrap_or(8).into();
            let kind = format!("{}{}", if size < 0 { 's' } else { 'u' }, size.abs() * 8);
            Argument { name: format!("arg{at}"), kind, fetch: fetch(operand) }
        })
    }

    /// The offset and the arguments, as `uprobe_events` takes them.
    pub fn place(&self) -> String {
        let semaphore = self.semaphore.map(|offset| format!("({offset:#x})")).unwrap_or_default();
        let argument = |Argument { name, kind, fetch }| Some(format!(" {name}={}:{kind}", fetch?));
        format!("{:#x}{semaphore}{}", self.offset, self.arguments().filter_map(argument).collect::<String>())
    }
}

/// The kernel can fetch a constant, a register, and memory at a distance from a register.
fn fetch(operand: &str) -> Option<String> {
    if let Ok(constant) = operand.trim_start_matches('$').parse::<i64>() {
        return Some(format!("\\{constant}"));
    }
    let on_x86 = || operand.strip_suffix(')')?.split_once('(');
    let on_arm = || {
        let inside = operand.strip_prefix('[')?.strip_suffix(']')?;
        Some(inside.split_once(',').map_or(("", inside), |(base, distance)| (distance, base)))
    };
    match on_x86().or_else(on_arm) {
        Some(("", base)) => Some(format!("+0({})", register(base)?)),
        Some((distance, base)) => Some(format!("{:+}({})", distance.parse::<i64>().ok()?, register(base)?)),
        None => register(operand),
    }
}

/// The kernel's name for the whole register that an assembler's name is part of.
fn register(name: &str) -> Option<String> {
    let numbered = |digits: &str| digits.parse::<u8>().ok();
    let Some(name) = name.strip_prefix('%') else {
        let number = name.strip_prefix(['x', 'w']).and_then(numbered);
        return number.map(|number| format!("%x{number}")).or((name == "sp").then(|| "%sp".into()));
    };
    if let Some(number) =
        name.strip_prefix('r').and_then(|rest| numbered(rest.trim_end_matches(['d', 'w', 'b'])))
    {
        return Some(format!("%r{number}"));
    }
    let part = name.trim_start_matches(['r', 'e']).trim_end_matches('l');
    let is_it = |whole: &&str| *whole == part || whole.strip_suffix('x') == Some(part);
    ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp"].into_iter().find(is_it).map(|whole| format!("%{whole}"))
}

/// Every place of every probe. Empty for a file that is no 64-bit ELF.
pub fn probes(binary: &File) -> Vec<Probe> {
    let data = &ReadCache::new(binary);
    let Ok(elf) = ElfFile64::<LE, _>::parse(data) else { return Vec::new() };
    let file_offset = |address: u64| {
        elf.segments().find_map(|segment| {
            let ((start, length), distance) = (segment.file_range(), address.checked_sub(segment.address())?);
            start.checked_add(distance).filter(|_| distance < length)
        })
    };
    let base = elf.section_by_name(".stapsdt.base").map(|section| section.address());
    let probe = |description: &[u8]| {
        let (addresses, texts) = description.split_first_chunk::<24>()?;
        let [address, noted_base, semaphore] = bytemuck::cast::<_, [u64; 3]>(*addresses);
        // Prelinking moves the code and leaves the notes as they were.
        let moved = |address: u64| address.wrapping_add(base.map_or(0, |base| base.wrapping_sub(noted_base)));
        let mut texts = texts.split(|&byte| byte == 0).map(|text| String::from_utf8_lossy(text).into_owned());
        Some(Probe {
            provider: texts.next()?,
            name: texts.next()?,
            operands: texts.next()?,
            offset: file_offset(moved(address))?,
            semaphore: (semaphore != 0).then(|| file_offset(moved(semaphore))).flatten(),
        })
    };
    let notes = elf
        .section_by_name(".note.stapsdt")
        .and_then(|section| section.elf_section_header().notes(LE, data).ok()?);
    let notes = notes.into_iter().flatten().map_while(Result::ok).filter(|note| note.name() == b"stapsdt");
    notes.filter_map(|note| probe(note.desc())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operands_become_what_the_kernel_fetches() {
        let operands =
            "-4@%edi 8@-16(%rbp) 1@%al 2@$5 8@total(%rip) 4@%r10d 8@(%rax,%rdx,8) -8@[sp, 16] 4@x3".into();
        let probe = Probe {
            provider: String::new(),
            name: String::new(),
            offset: 0x10,
            semaphore: Some(0x20),
            operands,
        };
        let expected = "0x10(0x20) arg1=%di:s32 arg2=-16(%bp):u64 arg3=%ax:u8 arg4=\\5:u16 arg6=%r10:u32 \
                        arg8=+16(%sp):s64 arg9=%x3:u32";
        assert_eq!(probe.place(), expected);
    }
}
