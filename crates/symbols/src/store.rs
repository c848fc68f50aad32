//! Puts what was found for one module into the trace.

use std::collections::BTreeSet;

use tracesift_trace::{FrameId, Location, ModuleId, StringId, SymbolStatus, Trace};

use crate::ModuleOutcome;
use crate::request::Names;

pub fn has_line(trace: &Trace, frame: FrameId) -> bool {
    trace.symbols.of(frame).iter().any(|location| location.file != StringId::EMPTY)
}

/// A label in place of a name is no name.
fn has_name(trace: &Trace, frame: FrameId) -> bool {
    trace.symbols.of(frame).first().is_some_and(|location| {
        let function = trace.symbols.functions[location.function];
        let rest = trace.strings[function.name].strip_prefix(trace.modules[function.module].name());
        !rest.is_some_and(|rest| rest.starts_with("+0x"))
    })
}

pub fn store(
    trace: &mut Trace,
    id: ModuleId,
    frames: &[FrameId],
    found: Option<(Names, Vec<FrameId>)>,
) -> ModuleOutcome {
    let mut improved = 0;
    let mut locations = Vec::new();
    for (chain, &frame) in found.iter().flat_map(|(names, frames)| names.chains.iter().zip(frames)) {
        let adds_name = !chain.is_empty() && !has_name(trace, frame);
        if adds_name || chain.iter().any(|location| location.file.is_some()) {
            locations.extend(chain.iter().map(|location| Location {
                function: trace.function(id, &location.function),
                file: location.file.as_ref().map_or(StringId::EMPTY, |file| trace.string(file)),
                line: location.line,
            }));
            trace.symbols.set(frame, locations.drain(..));
            improved += 1;
        }
    }
    for (start, &frame) in found.iter().flat_map(|(names, frames)| names.starts.iter().zip(frames)) {
        if let Some(start) = start.filter(|_| trace.symbols.of(frame).is_empty()) {
            let function = trace.function(id, &format!("{}+{start:#x}", trace.modules[id].name()));
            trace.symbols.set(frame, [Location { function, file: StringId::EMPTY, line: 0 }]);
        }
    }
    let named = frames.iter().filter(|&&frame| has_name(trace, frame)).count();
    let with_lines = frames.iter().filter(|&&frame| has_line(trace, frame)).count();
    let status = match (with_lines, named, &found) {
        (1.., ..) => SymbolStatus::Lines,
        (_, 0, None) => SymbolStatus::NotFound,
        _ => SymbolStatus::Names,
    };
    let module = trace.modules.edit(id);
    module.symbols = module.symbols.max(status);
    module.text_bias = module.text_bias.or(found.and_then(|(names, _)| names.text_bias));
    ModuleOutcome { id, frames: frames.len(), named, with_lines, improved, refused: BTreeSet::new() }
}
