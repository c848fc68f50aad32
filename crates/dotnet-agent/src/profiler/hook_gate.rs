//! Asks for enter and leave hooks only while a traced method is being compiled.
//!
//! The runtime drops the precompiled code of every module that loads while hooks are asked for, which
//! makes a program start several times slower. Closing the gate only after the compilation would lose
//! the modules that the compilation itself loads, so it closes as soon as the mapper has run.

use std::cell::Cell;
use std::sync::Mutex;

use crate::clr::{Info, lock, monitor};

thread_local! {
    static HOLDS_OPEN: Cell<bool> = const { Cell::new(false) };
}

pub struct HookGate {
    info: Info,
    mask: u32,
    /// This leans on the runtime's internals, so on versions not known to allow it the gate stays open.
    can_close: bool,
    holders: Mutex<u32>,
}

impl HookGate {
    pub fn new(info: Info, mask: u32, can_close: bool) -> Self {
        Self { info, mask, can_close, holders: Mutex::new(0) }
    }

    pub fn apply(&self) -> Option<()> {
        self.set_open(!self.can_close)
    }

    fn set_open(&self, open: bool) -> Option<()> {
        self.info.set_event_mask(if open { self.mask | monitor::ENTER_LEAVE } else { self.mask })
    }

    /// Says whether the calling thread needs the gate open.
    pub fn hold(&self, hold: bool) {
        if !self.can_close || HOLDS_OPEN.replace(hold) == hold {
            return;
        }
        let mut holders = lock(&self.holders);
        *holders = if hold { *holders + 1 } else { *holders - 1 };
        if *holders == u32::from(hold) {
            self.set_open(hold);
        }
    }
}
