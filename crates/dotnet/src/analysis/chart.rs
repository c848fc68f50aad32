//! Small answers for an interactive view: a chart at the screen's resolution, and a tree one level at a time.

use std::ops::Range;

use crate::store::Span;
use crate::{Call, CallValues, Damaged, Step, ThreadCalls};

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
    thread.walk_coarsely(range_ns, resolution_ns, |span| {
        let is_short = span.end_ns.saturating_sub(span.start_ns) < resolution_ns;
        match spans.last_mut().filter(|last| is_run && is_short && last.depth == span.depth) {
            Some(run) if span.start_ns.saturating_sub(run.end_ns) < resolution_ns => run.extend(span),
            _ => spans.push(span.clone()),
        }
        is_run = is_short;
        if is_short || span.depth + 1 >= levels { Step::Over } else { Step::Into }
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
            Step::Out
        }
        _ if call.sequence <= after => Step::Over,
        _ if nodes.len() >= limit => Step::Stop,
        _ => {
            nodes.push(Node::new(thread, call));
            Step::Into
        }
    };
    match parent {
        Some(sequence) => thread.walk_call_from(sequence, after, visit)?,
        None => thread.walk_from_page(thread.page_of(after), visit)?,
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
