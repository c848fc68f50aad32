//! What a page says about the calls that cross its edges.

use tracesift_dotnet_agent::protocol::wire::{Put, Reader};

use crate::Outcome;

#[derive(Default)]
pub struct Outline {
    pub thread: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub first_sequence: u64,
    pub call_count: u64,
    /// The ends of calls from earlier pages, innermost first.
    pub closings: Vec<Closing>,
    /// The calls that are still running at the end, outermost first.
    pub openings: Vec<Opening>,
}

pub struct Opening {
    pub sequence: u64,
    pub method: u32,
    pub start_ns: u64,
    pub arguments: Vec<u8>,
}

pub struct Closing {
    pub end_ns: u64,
    pub outcome: Outcome,
    pub result: Vec<u8>,
}

impl Outline {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for number in [self.thread.into(), self.start_ns, self.end_ns, self.first_sequence, self.call_count] {
            bytes.number(number);
        }
        bytes.list(&self.closings, |bytes, closing| {
            bytes.number(closing.end_ns);
            bytes.push(closing.outcome as u8);
            bytes.blob(&closing.result);
        });
        bytes.list(&self.openings, |bytes, opening| {
            bytes.number(opening.sequence);
            bytes.number(opening.method);
            bytes.number(opening.start_ns);
            bytes.blob(&opening.arguments);
        });
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        Some(Self {
            thread: input.number()?,
            start_ns: input.number()?,
            end_ns: input.number()?,
            first_sequence: input.number()?,
            call_count: input.number()?,
            closings: input.list(|input| {
                let (end_ns, outcome) = (input.number()?, *Outcome::ALL.get(input.byte()? as usize)?);
                Some(Closing { end_ns, outcome, result: input.blob()?.to_vec() })
            })?,
            openings: input.list(|input| {
                let (sequence, method, start_ns) = (input.number()?, input.number()?, input.number()?);
                Some(Opening { sequence, method, start_ns, arguments: input.blob()?.to_vec() })
            })?,
        })
    }
}
