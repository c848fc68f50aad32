//! Decodes x86-64 instructions as far as unwinding needs: their lengths, and what they do to `rsp` and `rbp`.

pub(crate) const MAX_LENGTH: usize = 15;

const RAX: u8 = 0;
const RSP: u8 = 4;
const RBP: u8 = 5;
const R11: u8 = 11;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    None,
    /// Adds to `rsp`.
    MoveStack(i64),
    /// Sets `rsp` in a way that cannot be followed.
    LoseStack,
    StackFromFrame,
    PushFrame,
    PopFrame,
    /// `rbp` is stored at, loaded from, or pointed to this distance from `rsp`.
    StoreFrame(i64),
    LoadFrame(i64),
    PointFrame(i64),
    Call,
    Return,
    /// By this distance from the instruction's end.
    Jump(i64),
    Branch(i64),
    /// To an address that is known only at run time. Stubs and .NET's tail calls have forms of their own.
    JumpAway {
        is_tail_call: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operand {
    Register(u8),
    /// A register and a distance.
    Based(u8, i64),
    AfterInstruction,
    Other,
}

fn signed(input: &mut &[u8], width: usize) -> Option<i64> {
    let bytes = input.split_off(..width)?;
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8) >> 8);
    Some(bytes.iter().rfold(sign, |sum, &byte| sum << 8 | i64::from(byte)))
}

fn byte(input: &mut &[u8]) -> Option<u8> {
    input.split_off_first().copied()
}

/// The register, or the rest of the opcode, and the other operand that a ModRM byte stands for.
fn operands(input: &mut &[u8], rex: u8) -> Option<(u8, Operand)> {
    let modrm = byte(input)?;
    let (mode, register, high) = (modrm >> 6, modrm >> 3 & 7 | (rex & 4) << 1, (rex & 1) << 3);
    if mode == 3 {
        return Some((register, Operand::Register(modrm & 7 | high)));
    }
    let sib = if modrm & 7 == 4 { Some(byte(input)?) } else { None };
    let (base, is_indexed) =
        (sib.unwrap_or(modrm) & 7, sib.is_some_and(|sib| sib >> 3 & 7 != 4 || rex & 2 != 0));
    let has_no_base = mode == 0 && base == 5;
    let distance = signed(input, if has_no_base { 4 } else { [0, 1, 4][usize::from(mode)] })?;
    Some(match sib {
        None if has_no_base => (register, Operand::AfterInstruction),
        _ if has_no_base || is_indexed => (register, Operand::Other),
        _ => (register, Operand::Based(base | high, distance)),
    })
}

/// Takes one instruction from `input`. `None` for one after which no code runs, such as a trap or padding.
pub(crate) fn decode(input: &mut &[u8]) -> Option<Effect> {
    let (mut opcode, mut rex, mut usual_width) = (byte(input)?, 0, 4);
    while matches!(opcode, 0x26 | 0x2E | 0x36 | 0x3E | 0x64..=0x67 | 0xF0 | 0xF2 | 0xF3) {
        usual_width = if opcode == 0x66 { 2 } else { usual_width };
        opcode = byte(input)?;
    }
    if opcode & 0xF0 == 0x40 {
        (rex, opcode) = (opcode, byte(input)?);
    }
    let is_wide = rex & 8 != 0;
    let usual_width = if is_wide { 4 } else { usual_width };
    let (has_operands, width) = match opcode {
        0x0F => return escaped(input),
        0xC5 => return byte(input).and_then(|_| in_map(1, input)),
        0xC4 => return in_map(input.split_off(..2)?[0] & 0x1F, input),
        0x62 => return in_map(input.split_off(..3)?[0] & 7, input),
        0x00 if input.starts_with(&[0]) => return None,
        0x00..=0x3F => *[(true, 0), (true, 0), (true, 0), (true, 0), (false, 1), (false, usual_width)]
            .get(usize::from(opcode & 7))?,
        0x50..=0x5F
        | 0x90..=0x99
        | 0x9B..=0x9F
        | 0xA4..=0xA7
        | 0xAA..=0xAF
        | 0xC3
        | 0xC9
        | 0xF5
        | 0xF8..=0xFD => (false, 0),
        0x6A | 0x70..=0x7F | 0xA8 | 0xB0..=0xB7 | 0xE0..=0xE3 | 0xEB => (false, 1),
        0xC2 => (false, 2),
        0xE8 | 0xE9 => (false, 4),
        0xB8..=0xBF if is_wide => (false, 8),
        0xA0..=0xA3 => (false, 8),
        0x68 | 0xA9 | 0xB8..=0xBF => (false, usual_width),
        0x6B | 0x80 | 0x83 | 0xC0 | 0xC1 | 0xC6 => (true, 1),
        0x69 | 0x81 | 0xC7 => (true, usual_width),
        // Of these, only `test` has a constant.
        0xF6 | 0xF7 if input.first()? >> 3 & 7 < 2 => (true, if opcode == 0xF6 { 1 } else { usual_width }),
        0x63 | 0x84..=0x8F | 0xD0..=0xD3 | 0xD8..=0xDF | 0xF6 | 0xF7 | 0xFE | 0xFF => (true, 0),
        _ => return None,
    };
    let (register, other) = if has_operands { operands(input, rex)? } else { (0, Operand::Other) };
    Some(effect(opcode, rex, register, other, signed(input, width)?))
}

fn escaped(input: &mut &[u8]) -> Option<Effect> {
    match input.first()? {
        0x38 => byte(input).and_then(|_| in_map(2, input)),
        0x3A => byte(input).and_then(|_| in_map(3, input)),
        0x80..=0x8F => byte(input).and_then(|_| signed(input, 4)).map(Effect::Branch),
        _ => in_map(1, input),
    }
}

/// An instruction of one of the later opcode maps. None of them touches the stack.
fn in_map(map: u8, input: &mut &[u8]) -> Option<Effect> {
    let width = match (map, byte(input)?) {
        (1, 0x05 | 0x31 | 0x77 | 0xA2 | 0xC8..=0xCF) => return Some(Effect::None),
        (1, 0x04 | 0x06..=0x0C | 0x30..=0x37 | 0xA0 | 0xA1 | 0xA8..=0xAA | 0xB9 | 0xFF) => return None,
        (1, 0x70..=0x73 | 0xA4 | 0xAC | 0xBA | 0xC2 | 0xC4..=0xC6) | (3, _) => 1,
        (1 | 2 | 5 | 6, _) => 0,
        _ => return None,
    };
    operands(input, 0).and_then(|_| signed(input, width)).map(|_| Effect::None)
}

fn effect(opcode: u8, rex: u8, register: u8, other: Operand, constant: i64) -> Effect {
    use Operand::{AfterInstruction, Based, Register};
    let is_wide = rex & 8 != 0;
    match (opcode, register, other) {
        (0x55, ..) if rex & 1 == 0 => Effect::PushFrame,
        (0x5D, ..) if rex & 1 == 0 => Effect::PopFrame,
        (0x50..=0x57 | 0x68 | 0x6A | 0x9C, ..) | (0xFF, 6, _) => Effect::MoveStack(-8),
        (0x58..=0x5F | 0x8F | 0x9D, ..) => Effect::MoveStack(8),
        (0xC2 | 0xC3, ..) => Effect::Return,
        (0xE8, ..) | (0xFF, 2, _) => Effect::Call,
        (0xE9 | 0xEB, ..) => Effect::Jump(constant),
        (0x70..=0x7F | 0xE0..=0xE3, ..) => Effect::Branch(constant),
        (0xFF, 4, Register(_)) => Effect::JumpAway { is_tail_call: is_wide },
        (0xFF, 4, _) => {
            Effect::JumpAway { is_tail_call: matches!(other, AfterInstruction | Based(RAX | R11, _)) }
        }
        (0xC9, ..) => Effect::StackFromFrame,
        _ if !is_wide => Effect::None,
        (0x81 | 0x83, 0, Register(RSP)) => Effect::MoveStack(constant),
        (0x81 | 0x83, 5, Register(RSP)) => Effect::MoveStack(-constant),
        (0x8D, RSP, Based(RSP, distance)) => Effect::MoveStack(distance),
        (0x8D, RSP, Based(RBP, _)) | (0x8B, RSP, Register(RBP)) | (0x89, RBP, Register(RSP)) => {
            Effect::StackFromFrame
        }
        (0x8B, RBP, Register(RSP)) | (0x89, RSP, Register(RBP)) => Effect::PointFrame(0),
        (0x8D, RBP, Based(RSP, distance)) => Effect::PointFrame(distance),
        (0x89, RBP, Based(RSP, distance)) => Effect::StoreFrame(distance),
        (0x8B, RBP, Based(RSP, distance)) => Effect::LoadFrame(distance),
        (0x81 | 0x83, 0..=6, Register(RSP))
        | (0x01 | 0x09 | 0x21 | 0x29 | 0x31 | 0x87 | 0x89, _, Register(RSP))
        | (0x03 | 0x0B | 0x23 | 0x2B | 0x33 | 0x87 | 0x8B | 0x8D, RSP, _) => Effect::LoseStack,
        _ => Effect::None,
    }
}
