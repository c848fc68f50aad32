//! What a live process can be asked.

use super::Settings;
use super::wire::{Put, Reader};

/// Both files start with the same one, so that a late answer is not taken for the next question's.
pub type Ticket = [u8; 16];

pub enum Question {
    /// For the encoded value of a static field.
    StaticField {
        /// `Type.field`, in any letter case, with or without the namespace.
        name: String,
        /// The system's id of the thread whose copy of a thread-static field is meant, or 0.
        os_thread: u32,
        value_depth: u32,
    },
    /// Has an attached agent put probes into methods.
    Rewrite(Settings),
    /// Has it take them out.
    Revert,
}

impl Question {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        match self {
            Self::StaticField { name, os_thread, value_depth } => {
                bytes.push(0);
                bytes.text(name);
                bytes.number(*os_thread);
                bytes.number(*value_depth);
            }
            Self::Rewrite(settings) => {
                bytes.push(1);
                bytes.text(&settings.encode());
            }
            Self::Revert => bytes.push(2),
        }
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        Some(match input.byte()? {
            0 => Self::StaticField {
                name: input.text()?,
                os_thread: input.number()?,
                value_depth: input.number()?,
            },
            1 => Self::Rewrite(Settings::decode(&input.text()?)?),
            _ => Self::Revert,
        })
    }
}

/// What was asked for, or why there is none.
pub struct Answer(pub Result<Vec<u8>, String>);

impl Answer {
    pub fn to_bytes(&self) -> Vec<u8> {
        match &self.0 {
            Ok(value) => [&[0], &value[..]].concat(),
            Err(reason) => [&[1], reason.as_bytes()].concat(),
        }
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(match bytes.split_first()? {
            (0, value) => Ok(value.to_vec()),
            (_, reason) => Err(String::from_utf8_lossy(reason).into_owned()),
        }))
    }
}

#[derive(Debug, Default)]
pub struct Rewritten {
    pub methods: u64,
    pub left_alone: Vec<LeftAlone>,
}

/// A method or a whole module that was chosen, but cannot be rewritten safely.
#[derive(Debug)]
pub struct LeftAlone {
    pub name: String,
    pub reason: String,
}

impl Rewritten {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.number(self.methods);
        bytes.list(&self.left_alone, |bytes, it| {
            bytes.text(&it.name);
            bytes.text(&it.reason);
        });
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        let left_alone = |input: &mut Reader| Some(LeftAlone { name: input.text()?, reason: input.text()? });
        Some(Self { methods: input.number()?, left_alone: input.list(left_alone)? })
    }
}
