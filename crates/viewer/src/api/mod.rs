//! The questions that the page asks. `page/core/types.js` describes the answers.

mod bundle;
mod calls;
mod order;
mod overview;
mod parameters;
mod records;
mod stacks;
mod timeline;

use std::sync::OnceLock;

use parameters::Parameters;
use serde::Serialize;
use tracesift_dotnet::{Calls, Damaged};
use tracesift_query::{Engine, EventFilter, Memo, Query, Sources};

/// A refusal is a sentence for the user.
type Reply = Result<Vec<u8>, String>;

pub struct Api {
    title: String,
    engine: Engine,
    baseline: Option<Engine>,
    sources: Sources,
    /// The events that pass the last filter, which the page reads a screen at a time.
    found_events: Memo<EventFilter, Vec<usize>>,
    calls: OnceLock<Result<Calls, Damaged>>,
}

impl Api {
    pub fn new(title: String, engine: Engine, sources: Sources) -> Self {
        Self { title, engine, baseline: None, sources, found_events: Memo::default(), calls: OnceLock::new() }
    }

    /// Makes the page show the change since an earlier trace.
    pub fn compare_with(&mut self, baseline: Engine) {
        self.baseline = Some(baseline);
    }

    /// The baseline, with what a query means there.
    fn counterpart(&self, query: &Query) -> Option<(&Engine, Query)> {
        let baseline = self.baseline.as_ref()?;
        Some((baseline, baseline.counterpart(&self.engine, query)?))
    }

    /// The end of an address at which the page starts with this query.
    pub fn fragment(&self, query: &Query) -> String {
        parameters::fragment(&self.engine, query)
    }

    /// Does what the first questions will need, while the browser starts.
    pub(crate) fn prepare(&self) {
        self.engine.prepare();
        self.calls().into_iter().for_each(Calls::prepare_charts);
    }

    pub(crate) fn answer(&self, question: &str, query: &str) -> Reply {
        let parameters = &Parameters::parse(query)?;
        match question {
            "overview" => {
                let everything = parameters.selection(&self.engine)?;
                reply(self.overview(&everything, &self.engine.thread_mask(&everything))?)
            }
            "timeline" => reply(self.graphs(parameters, parameters.selection(&self.engine)?, false)?),
            "highlight" => self.highlight(parameters),
            "order" => self.order(parameters),
            "neighbours" => self.neighbours(parameters),
            "tree" => self.tree(parameters),
            "flame" => self.flame(parameters),
            "lines" => self.lines(parameters),
            "source" => self.source(parameters),
            "names" => self.names(parameters),
            "wait" => self.wait(parameters),
            "events" => self.events(parameters),
            "event" => self.event(parameters),
            "sheet" => self.sheet(parameters),
            "call-chart" => self.call_chart(parameters),
            "call-tree" => self.call_tree(parameters),
            "call" => self.call(parameters),
            "exceptions" => self.exceptions(parameters),
            _ => Err(format!("There is no question “{question}”.")),
        }
    }
}

fn reply(answer: impl Serialize) -> Reply {
    serde_json::to_vec(&answer).map_err(|error| error.to_string())
}
