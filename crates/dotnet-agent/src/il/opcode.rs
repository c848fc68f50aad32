//! The instructions that need telling apart, and the sizes of all.

pub const SHORT_STORE_ARGUMENT: u8 = 0x10;
pub const LOAD_INT64: u8 = 0x21;
pub const JUMP: u8 = 0x27;
pub const CALL_INDIRECT: u8 = 0x29;
pub const RETURN: u8 = 0x2a;
pub const SHORT_BRANCHES: std::ops::RangeInclusive<u8> = 0x2b..=0x37;
pub const LONG_BRANCHES: std::ops::RangeInclusive<u8> = 0x38..=0x44;
pub const SWITCH: u8 = 0x45;
pub const MAKE_TYPED_REFERENCE: u8 = 0xc6;
pub const END_HANDLER: u8 = 0xdc;
pub const LEAVE: u8 = 0xdd;
pub const SHORT_LEAVE: u8 = 0xde;
pub const TO_NATIVE_INTEGER: u8 = 0xe0;

/// Precedes each of the opcodes below.
pub const EXTENDED: u8 = 0xfe;
pub const ARGUMENT_ADDRESS: u8 = 0x0a;
pub const STORE_ARGUMENT: u8 = 0x0b;
pub const LOAD_LOCAL: u8 = 0x0c;
pub const LOCAL_ADDRESS: u8 = 0x0d;
pub const STORE_LOCAL: u8 = 0x0e;
pub const TAIL: u8 = 0x14;

/// The operand's bytes, for an opcode that is not a branch. `None` if there is no such instruction.
pub fn operand_size(opcode: u8) -> Option<usize> {
    match opcode {
        0x00..=0x0d | 0x14..=0x1e | 0x25 | 0x26 | 0x46..=0x6e | 0x76 | 0x7a | 0x82..=0x8b | 0x8e => Some(0),
        0x90..=0xa2 | 0xb3..=0xba | 0xc3 | 0xd1..=0xdc | 0xdf | 0xe0 => Some(0),
        0x0e..=0x13 | 0x1f => Some(1),
        0x20 | 0x22 | 0x27..=0x29 | 0x6f..=0x75 | 0x79 | 0x7b..=0x81 | 0x8c | 0x8d | 0x8f => Some(4),
        0xa3..=0xa5 | 0xc2 | 0xc6 | 0xd0 => Some(4),
        0x21 | 0x23 => Some(8),
        _ => None,
    }
}

pub fn extended_operand_size(opcode: u8) -> Option<usize> {
    match opcode {
        0x00..=0x05 | 0x0f | 0x11 | 0x13 | 0x14 | 0x17 | 0x18 | 0x1a | 0x1d | 0x1e => Some(0),
        0x12 | 0x19 => Some(1),
        0x09..=0x0e => Some(2),
        0x06 | 0x07 | 0x15 | 0x16 | 0x1c => Some(4),
        _ => None,
    }
}
