//! Finds the rule for an address in `.eh_frame` or `.debug_frame`.

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry,
    LittleEndian, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Vendor,
};

use crate::Architecture;
use crate::capture::REGISTER_COUNT;
use crate::rule::{Rule, Source, Step};

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
pub(crate) type Context = UnwindContext<usize>;

/// The contents of a section, and its address.
pub(crate) struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

enum Index {
    /// The linker's own, from `.eh_frame_hdr`.
    Header(Vec<u8>),
    /// The first address of each entry, with the entry's offset.
    Sorted(Vec<(u64, usize)>),
}

pub(crate) struct Table {
    architecture: Architecture,
    is_debug_frame: bool,
    bytes: Vec<u8>,
    bases: BaseAddresses,
    index: Index,
}

/// Runs `$body` with the table as gimli's type for its kind, as the two share only a trait.
macro_rules! with_section {
    ($table:ident, $section:ident => $body:expr) => {
        if $table.is_debug_frame {
            with_section!(DebugFrame, $table, $section, $body)
        } else {
            with_section!(EhFrame, $table, $section, $body)
        }
    };
    ($kind:ident, $table:ident, $section:ident, $body:expr) => {{
        let mut $section = $kind::new(&$table.bytes, LittleEndian);
        $section.set_address_size($table.architecture.word_bytes());
        if $table.architecture == Architecture::Aarch64 {
            $section.set_vendor(Vendor::AArch64);
        }
        $body
    }};
}

impl Table {
    pub(crate) fn eh_frame(architecture: Architecture, frames: Section, header: Option<Section>) -> Self {
        let bases = BaseAddresses::default().set_eh_frame(frames.address);
        let index = Index::Sorted(Vec::new());
        let mut table = Self { architecture, is_debug_frame: false, bytes: frames.bytes, bases, index };
        if let Some(header) = header {
            table.bases = table.bases.set_eh_frame_hdr(header.address);
            table.index = Index::Header(header.bytes);
        }
        if table.entry_before(u64::MAX).is_none() {
            table.build_index();
        }
        table
    }

    pub(crate) fn debug_frame(architecture: Architecture, bytes: Vec<u8>) -> Self {
        let (bases, index) = (BaseAddresses::default(), Index::Sorted(Vec::new()));
        let mut table = Self { architecture, is_debug_frame: true, bytes, bases, index };
        table.build_index();
        table
    }

    fn build_index(&mut self) {
        self.index = Index::Sorted(with_section!(self, section => sorted_entries(&section, &self.bases)));
    }

    /// The offset of the last entry that starts at or before an address, or else of the first.
    pub(crate) fn entry_before(&self, address: u64) -> Option<usize> {
        match &self.index {
            Index::Header(bytes) => {
                let header = EhFrameHdr::new(bytes, LittleEndian);
                let header = header.parse(&self.bases, self.architecture.word_bytes()).ok()?;
                let entry = header.table()?.lookup(address, &self.bases).ok()?.direct().ok()?;
                entry.checked_sub(header.eh_frame_ptr().direct().ok()?)?.try_into().ok()
            }
            Index::Sorted(entries) => {
                let after = entries.partition_point(|&(start, _)| start <= address);
                Some(entries.get(after.saturating_sub(1))?.1)
            }
        }
    }

    pub(crate) fn rule(&self, address: u64, context: &mut Context) -> Option<Rule> {
        let offset = self.entry_before(address)?;
        with_section!(self, section => {
            let entry = section.fde_from_offset(&self.bases, offset.into(), UnwindSection::cie_from_offset).ok()?;
            entry.contains(address).then(|| rule_of(&section, &self.bases, &entry, address, context))?
        })
    }
}

fn sorted_entries<'a, S: UnwindSection<Bytes<'a>>>(section: &S, bases: &BaseAddresses) -> Vec<(u64, usize)> {
    let (mut entries, mut sorted) = (section.entries(bases), Vec::new());
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(entry) = partial.parse(S::cie_from_offset)
            // Linkers leave the entries of discarded functions behind, at address 0.
            && entry.initial_address() != 0
            && entry.len() > 0
        {
            sorted.push((entry.initial_address(), entry.offset()));
        }
    }
    sorted.sort_unstable();
    sorted
}

fn rule_of<'a, S: UnwindSection<Bytes<'a>>>(
    section: &S,
    bases: &BaseAddresses,
    entry: &FrameDescriptionEntry<Bytes<'a>>,
    address: u64,
    context: &mut Context,
) -> Option<Rule> {
    let number =
        |register: gimli::Register| (usize::from(register.0) < REGISTER_COUNT).then_some(register.0 as u8);
    let code = |expression: &UnwindExpression<usize>| Some(expression.get(section).ok()?.0.slice().into());
    let row = entry.unwind_info_for_address(section, bases, context, address).ok()?;
    let return_address = entry.cie().return_address_register();
    if row.register(return_address) == Some(RegisterRule::Undefined) {
        return Some(Rule::Entry);
    }
    let cfa = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => Source::RegisterPlus(number(*register)?, *offset),
        CfaRule::Expression(expression) => Source::Expression(code(expression)?),
    };
    let mut saved = Vec::new();
    for (register, rule) in row.registers() {
        let Some(register) = number(*register) else { continue };
        let source = match rule {
            RegisterRule::SameValue => continue,
            RegisterRule::Offset(offset) => Source::AtCfaPlus(*offset),
            RegisterRule::ValOffset(offset) => Source::CfaPlus(*offset),
            RegisterRule::Register(other) => {
                number(*other).map_or(Source::Undefined, |n| Source::RegisterPlus(n, 0))
            }
            RegisterRule::Expression(expression) => Source::AtExpression(code(expression)?),
            RegisterRule::ValExpression(expression) => Source::Expression(code(expression)?),
            _ => Source::Undefined,
        };
        saved.push((register, source));
    }
    let (return_address, signal) = (number(return_address)?, entry.is_signal_trampoline());
    Some(Rule::Table(Step { cfa, saved: saved.into(), return_address, signal }))
}
