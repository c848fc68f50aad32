//! Small answers for an interactive view: a chart at the screen's resolution, and a tree one level at a time.

use std::ops::Range;

use crate::{Call, CallValues, Damaged, Step, ThreadCalls};

/// One call, or a run of neighbours that are each too short to draw.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Span {
    pub depth: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    /// Of the first call.
    pub sequence: u64,
    /// `None` for a run of different methods.
    pub method: Option<u32>,
    pub calls: u64,
}

/// The calls in a time range, down to `levels` levels. Those shorter than `resolution_ns` are merged, and
/// what they called is left out, so a level has at most a few spans for each `resolution_ns` of the range.
pub fn spans(
    thread: &ThreadCalls,
    range_ns: Range<u64>,
    resolution_ns: u64,
    levels: u32,
) -> Result<Vec<Span>, Damaged> {
    let mut spans: Vec<Span> = Vec::new();
    let mut is_run = false;
    thread.walk_without_values(range_ns, |call, _| {
        let is_short = call.duration_ns() < resolution_ns;
        match spans.last_mut().filter(|last| is_run && is_short && last.depth == call.depth) {
            Some(run) if call.start_ns.saturating_sub(run.end_ns) < resolution_ns => {
                (run.end_ns, run.calls) = (call.end_ns, run.calls + 1);
                run.method.take_if(|method| *method != call.method);
            }
            _ => {
                let Call { depth, start_ns, end_ns, sequence, method, .. } = *call;
                spans.push(Span { depth, start_ns, end_ns, sequence, method: Some(method), calls: 1 });
            }
        }
        is_run = is_short;
        if is_short || call.depth + 1 >= levels { Step::Over } else { Step::Into }
    })?;
    Ok(spans)
}

pub struct Node<'a> {
    /// Without its encoded values.
    pub call: Call<'static>,
    pub values: CallValues<'a>,
    pub has_children: bool,
}

impl<'a> Node<'a> {
    fn new(thread: &'a ThreadCalls, call: &Call) -> Self {
        let values = call.values(&thread.names);
        Self { call: Call { arguments: &[], result: &[], ..*call }, values, has_children: false }
    }
}

/// Up to `limit` of the calls that one made directly, or of the thread's outermost, whose numbers are above
/// `after`.
pub fn children(
    thread: &ThreadCalls,
    parent: Option<u64>,
    after: u64,
    limit: usize,
) -> Result<Vec<Node<'_>>, Damaged> {
    let mut nodes: Vec<Node> = Vec::new();
    let mut depth = parent.is_none().then_some(0);
    let visit = |call: &Call, _: &[Call]| match *depth.get_or_insert(call.depth + 1) {
        wanted if call.depth < wanted => Step::Into,
        wanted if call.depth > wanted => {
            nodes.last_mut().into_iter().for_each(|node| node.has_children = true);
            Step::Over
        }
        _ if call.sequence <= after => Step::Over,
        _ if nodes.len() >= limit => Step::Stop,
        _ => {
            nodes.push(Node::new(thread, call));
            Step::Into
        }
    };
    match parent {
        Some(sequence) => thread.walk_call(sequence, visit)?,
        None => thread.walk(0..u64::MAX, visit)?,
    }
    Ok(nodes)
}

/// A call and its callers, outermost first. Empty if the thread has no call of that number.
pub fn path_to(thread: &ThreadCalls, sequence: u64) -> Result<Vec<Node<'_>>, Damaged> {
    let mut path: Vec<Node> = Vec::new();
    thread.walk_call(sequence, |call, callers| {
        if let Some(last) = path.last_mut() {
            last.has_children = true;
            return Step::Stop;
        }
        path.extend(callers.iter().map(|caller| Node { has_children: true, ..Node::new(thread, caller) }));
        path.push(Node::new(thread, call));
        Step::Into
    })?;
    Ok(path)
}
