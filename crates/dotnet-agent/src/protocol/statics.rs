//! Asking a live process for the value of a static field.

use super::wire::{Put, Reader};

pub struct Question {
    /// `Type.field`, in any letter case, with or without the namespace.
    pub name: String,
    /// The system's id of the thread whose copy of a thread-static field is meant, or 0.
    pub os_thread: u32,
    pub value_depth: u32,
}

impl Question {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        bytes.text(&self.name);
        bytes.number(self.os_thread);
        bytes.number(self.value_depth);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        Some(Self { name: input.text()?, os_thread: input.number()?, value_depth: input.number()? })
    }
}

/// The encoded value, or why there is none.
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
