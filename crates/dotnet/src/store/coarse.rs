//! Walks a time range at a resolution, without decoding the pages that are shorter than that.

use std::borrow::Cow;

use super::decode::PageCalls;
use super::walk::{Passing, within};
use super::*;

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

impl Span {
    fn of(call: &Call) -> Self {
        let Call { depth, start_ns, end_ns, sequence, method, .. } = *call;
        Self { depth, start_ns, end_ns, sequence, method: Some(method), calls: 1 }
    }

    pub(crate) fn extend(&mut self, next: &Self) {
        (self.end_ns, self.calls) = (next.end_ns, self.calls + next.calls);
        self.method.take_if(|method| Some(*method) != next.method);
    }
}

impl Calls {
    /// Does now what the first chart of a long trace would. It starts at the end, to share the work with one.
    pub fn prepare_charts(&self) {
        for thread in &self.threads {
            thread.pages.iter().rev().for_each(|page| _ = thread.summary(page));
        }
    }
}

impl ThreadCalls {
    /// As [`walk`](Self::walk), but neighbours that take less than `resolution_ns` together may come as one
    /// span, without the calls that they made.
    pub(crate) fn walk_coarsely(
        &self,
        range_ns: Range<u64>,
        resolution_ns: u64,
        mut visit: impl FnMut(&Span) -> Step,
    ) -> Result<(), Damaged> {
        let (first, mut passing) = (self.first_page_from(range_ns.start), Passing::NOTHING);
        for (index, page) in self.pages.iter().enumerate().skip(first) {
            if passing.covers(page) {
                continue;
            }
            let is_inside = index > first && page.time_ns.end < range_ns.end;
            let spans = if is_inside && page.time_ns.end.saturating_sub(page.time_ns.start) < resolution_ns {
                Cow::Borrowed(self.summary(page)?)
            } else {
                let decoded = self.calls_in(page, None)?;
                decoded.calls[decoded.seen(index == first)..].iter().map(Span::of).collect()
            };
            for span in spans.iter() {
                if span.depth <= passing.depth {
                    let step = within(&range_ns, span.start_ns, span.end_ns, || visit(span));
                    let Some(next) = Passing::after(step, span.depth, span.end_ns) else { return Ok(()) };
                    passing = next;
                }
            }
        }
        Ok(())
    }

    /// The long calls that start in a page, and one span for each run of other calls between them.
    fn summary<'a>(&self, page: &'a Page) -> Result<&'a [Span], Damaged> {
        let summarize = |PageCalls { calls, inherited }| {
            let mut long = self.long_calls[page.opened.clone()].iter().peekable();
            let (mut spans, mut is_run): (Vec<Span>, _) = (Vec::new(), false);
            for call in &calls[inherited..] {
                let is_long = long.next_if(|long| long.opening.sequence == call.sequence).is_some();
                match spans.last_mut().filter(|_| is_run && !is_long) {
                    Some(run) if call.depth > run.depth => {}
                    Some(run) if call.depth == run.depth => run.extend(&Span::of(call)),
                    _ => spans.push(Span::of(call)),
                }
                is_run = !is_long;
            }
            spans.into_boxed_slice()
        };
        page.summary.get_or_init(|| self.calls_in(page, None).ok().map(summarize)).as_deref().ok_or(Damaged)
    }
}
