//! The little that is read from machine code, where there is no unwind table.

use crate::Architecture;
use crate::rule::{Rule, Source, Step};

/// The number of code bytes that the functions here look at.
pub(crate) const WINDOW: usize = 8;

/// Code of a fixed shape that linkers make without tables.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Region {
    Plt,
    InitOrFini,
}

/// Whether the bytes just before a return address end with a call.
pub(crate) fn ends_with_call(architecture: Architecture, code: &[u8; WINDOW]) -> bool {
    if architecture == Architecture::Aarch64 {
        let word = u32::from_le_bytes([code[4], code[5], code[6], code[7]]);
        // BL; and BLR, with or without pointer authentication.
        return word & 0xfc00_0000 == 0x9400_0000 || word & 0xfeff_f000 == 0xd63f_0000;
    }
    let indirect = |length: usize| indirect_call_length(&code[WINDOW - length..]) == Some(length);
    code[WINDOW - 5] == 0xe8 || (2..=7).any(indirect)
}

/// The length of the x86 `call r/m` (opcode FF /2) that the bytes start with.
fn indirect_call_length(code: &[u8]) -> Option<usize> {
    let [0xff, modrm, rest @ ..] = code else { return None };
    let (mode, operation, base) = (modrm >> 6, modrm >> 3 & 7, modrm & 7);
    let has_sib = mode != 3 && base == 4;
    let base = if has_sib { rest.first()? & 7 } else { base };
    let displacement = match (mode, base) {
        (1, _) => 1,
        (2, _) | (0, 5) => 4,
        _ => 0,
    };
    (operation == 2).then_some(2 + usize::from(has_sib) + displacement)
}

/// The rule for a thread that is about to run `code`, at the places where a frame pointer would skip
/// the caller: stubs, prologues and epilogues. `region` comes with the distance from its start.
pub(crate) fn infer(architecture: Architecture, code: &[u8; WINDOW], region: Option<(Region, u64)>) -> Rule {
    let pushed = match architecture {
        Architecture::X86_64 => match code {
            // `syscall` is behind, or just ahead, in: test rax, rax; jl error; jz child; ret
            [0x48, 0x85, 0xc0, 0x7c, _, 0x74, _, 0xc3] => return Rule::CloneReturn,
            [0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c, _, 0x74] => Some(0),
            _ => pushed_on_x86_64(code, region),
        },
        Architecture::X86 => matches!(code[0], 0x55 | 0xc3).then_some(0),
        Architecture::Aarch64 if matches!(region, Some((Region::Plt, 32..))) => {
            let cfa = Source::RegisterPlus(architecture.stack_pointer(), 0);
            let return_address = architecture.return_address();
            return Rule::Inferred(Step { cfa, saved: [].into(), return_address, signal: false });
        }
        Architecture::Aarch64 => None,
    };
    pushed.map_or(Rule::Unknown, |pushed| Rule::Inferred(Step::above_stack_pointer(architecture, pushed)))
}

/// The bytes that lie on the stack below the return address.
fn pushed_on_x86_64(code: &[u8; WINDOW], region: Option<(Region, u64)>) -> Option<u8> {
    Some(match (region, code) {
        // The lazy binder's header: a stub has pushed its index, and the header pushes one more word.
        (Some((Region::Plt, 0)), _) => 8,
        (Some((Region::Plt, ..16)), _) => 16,
        (Some((Region::Plt, _)), [0xe9, ..] | [0xf2, 0xe9, ..]) => 8,
        (Some((Region::Plt, _)), _) => 0,
        // ret; endbr64; jmp [rip + …]; push rbp before mov rbp, rsp
        (_, [0xc3, ..] | [0xf3, 0x0f, 0x1e, 0xfa, ..] | [0xff, 0x25, ..] | [0x55, 0x48, 0x89, 0xe5, ..]) => 0,
        // mov rbp, rsp
        (_, [0x48, 0x89, 0xe5, ..]) => 8,
        // These hold sub rsp, 8; some calls; add rsp, 8; ret.
        (Some((Region::InitOrFini, _)), [0x48, 0x83, 0xec, 0x08, ..]) => 0,
        (Some((Region::InitOrFini, _)), _) => 8,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(architecture: Architecture, instruction: &[u8]) -> bool {
        let mut code = [0x90; WINDOW];
        code[WINDOW - instruction.len()..].copy_from_slice(instruction);
        ends_with_call(architecture, &code)
    }

    #[test]
    fn every_form_of_x86_call_is_known_and_jumps_are_not() {
        let calls: [&[u8]; 8] = [
            &[0xe8, 1, 2, 3, 4],
            &[0xff, 0xd0],
            &[0x41, 0xff, 0xd4],
            &[0xff, 0x50, 0x10],
            &[0xff, 0x14, 0xc8],
            &[0xff, 0x15, 1, 2, 3, 4],
            &[0xff, 0x14, 0xc5, 1, 2, 3, 4],
            &[0xff, 0x94, 0x24, 1, 2, 3, 4],
        ];
        let others: [&[u8]; 4] =
            [&[0xe9, 1, 2, 3, 4], &[0xff, 0xe0], &[0xff, 0x25, 1, 2, 3, 4], &[0xff, 0xd0, 0x90]];
        assert_eq!(calls.map(|code| after(Architecture::X86_64, code)), [true; 8]);
        assert_eq!(others.map(|code| after(Architecture::X86_64, code)), [false; 4]);
    }

    #[test]
    fn aarch64_branches_with_link_are_calls() {
        let is_call = |word: u32| after(Architecture::Aarch64, &word.to_le_bytes());
        // bl, blr x8, blraa x8, x9; then b, br x8, ret
        let words = [0x9400_0010, 0xd63f_0100, 0xd73f_0909, 0x1400_0010, 0xd61f_0100, 0xd65f_03c0];
        assert_eq!(words.map(is_call), [true, true, true, false, false, false]);
    }
}
