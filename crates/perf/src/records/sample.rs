//! The parts of a sample that follow its origin.

use super::{Family, UserRegisters, halves};

/// `PERF_SAMPLE_*`
pub mod part {
    pub const IP: u64 = 1;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const IDENTIFIER: u64 = 1 << 16;
}

/// In a call chain, the entries from here up say whose addresses follow.
const FIRST_CONTEXT: u64 = -4095_i64 as u64;
const KERNEL_CONTEXT: u64 = -128_i64 as u64;
const USER_CONTEXT: u64 = -512_i64 as u64;

/// The attributes of an event that shape its samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub sample_type: u64,
    pub read_format: u64,
    pub branch_sample_type: u64,
    pub sample_regs_user: u64,
    pub family: Family,
}

impl Layout {
    #[inline]
    pub fn has(&self, part: u64) -> bool {
        self.sample_type & part != 0
    }
}

/// Those that the event does not ask for are empty.
#[derive(Default)]
pub struct Sample<'a> {
    pub address: u64,
    pub cpu: u16,
    pub period: u64,
    /// The counters of the event's group, each in `counter_words`.
    counters: &'a [u64],
    counter_words: usize,
    pub kernel_chain: &'a [u64],
    pub user_chain: &'a [u64],
    pub raw: &'a [u8],
    pub registers: Option<UserRegisters<'a>>,
    /// From the user stack pointer upward.
    pub stack: &'a [u8],
}

fn word(body: &mut &[u64]) -> Option<u64> {
    body.split_off_first().copied()
}

/// A count, `header` words, and that many entries.
fn list<'a>(body: &mut &'a [u64], header: usize, entry_words: usize) -> Option<&'a [u64]> {
    let length = usize::try_from(word(body)?).ok()?.checked_mul(entry_words)?;
    body.split_off(..header)?;
    body.split_off(..length)
}

/// Takes a chain's leading addresses, if they are of this context.
fn addresses<'a>(chain: &mut &'a [u64], context: u64) -> &'a [u64] {
    let Some(rest) = chain.strip_prefix(&[context]) else { return &[] };
    let own;
    (own, *chain) =
        rest.split_at(rest.iter().position(|&entry| entry >= FIRST_CONTEXT).unwrap_or(rest.len()));
    own
}

impl<'a> Sample<'a> {
    #[inline]
    pub fn parse(mut body: &'a [u64], layout: &Layout) -> Option<Self> {
        let mut next = |part| if layout.has(part) { word(&mut body) } else { Some(0) };
        let (address, _, _) = (next(part::ADDR)?, next(part::ID)?, next(part::STREAM_ID)?);
        let mut sample =
            Self { address, cpu: next(part::CPU)? as u16, period: next(part::PERIOD)?, ..Self::default() };
        if layout.has(part::READ) {
            // The two running times, then each counter's id and count of losses, as far as they are asked for.
            let words = |flags: u64| (layout.read_format & flags).count_ones() as usize;
            let (times, counter_words, is_group, has_ids) =
                (words(3), 1 + words(4 | 16), words(8) > 0, words(4) > 0);
            let counters = if is_group {
                list(&mut body, times, counter_words)
            } else {
                body.split_off(..times + counter_words)
            }?;
            if is_group && has_ids {
                (sample.counters, sample.counter_words) = (counters, counter_words);
            }
        }
        if layout.has(part::CALLCHAIN) {
            let mut chain = list(&mut body, 0, 1)?;
            (sample.kernel_chain, sample.user_chain) =
                (addresses(&mut chain, KERNEL_CONTEXT), addresses(&mut chain, USER_CONTEXT));
        }
        if layout.has(part::RAW) {
            let length = halves(*body.first()?).0 as usize;
            sample.raw =
                &bytemuck::cast_slice(body.split_off(..length.checked_add(4)?.div_ceil(8))?)[4..4 + length];
        }
        if layout.has(part::BRANCH_STACK) {
            let [has_index, has_counters] =
                [17, 19].map(|bit| (layout.branch_sample_type >> bit & 1) as usize);
            list(&mut body, has_index, 3 + has_counters)?;
        }
        if layout.has(part::REGS_USER)
            && let abi @ 1.. = word(&mut body)?
        {
            let (family, mask) = (layout.family, layout.sample_regs_user);
            sample.registers = Some(UserRegisters {
                family,
                wide: abi == 2,
                mask,
                values: body.split_off(..mask.count_ones() as usize)?,
            });
        }
        if layout.has(part::STACK_USER)
            && let room @ 1.. = word(&mut body)? as usize
        {
            let bytes: &[u8] = bytemuck::cast_slice(body.split_off(..room / 8)?);
            sample.stack = bytes.get(..word(&mut body)? as usize)?;
        }
        Some(sample)
    }

    /// The id and the value of each counter in the event's group.
    pub fn counters(&self) -> impl Iterator<Item = (u64, u64)> + use<'a> {
        self.counters.chunks_exact(self.counter_words.max(2)).map(|counter| (counter[1], counter[0]))
    }
}
