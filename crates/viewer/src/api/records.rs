//! Single waits and events, and flat tables.

use serde_json::{Value, json};
use tracesift_query::names::brief;
use tracesift_query::units::{nanoseconds, seconds};
use tracesift_query::{Comparison, EventFilter, FieldText, Grouping};
use tracesift_trace::{Id, StackId, ThreadId, Waker};

use super::parameters::{Parameters, unfit};
use super::{Api, Reply, reply};

const MOST_EVENTS: usize = 1000;
const LONGEST_FIELDS: usize = 300;
const TIME_ROWS: usize = 50;

impl Api {
    pub(super) fn wait(&self, parameters: &Parameters) -> Reply {
        let (engine, trace) = (&self.engine, self.engine.trace());
        let found = if parameters.text("id").is_empty() {
            let thread = ThreadId::new(parameters.index("thread", trace.threads.len())?);
            match parameters.get("before")? {
                Some(time_s) => engine.wait_before(thread, nanoseconds(time_s)),
                None => engine.wait_near(thread, nanoseconds(parameters.need("at")?)),
            }
        } else {
            let id = parameters.index("id", trace.waits.len())?;
            parameters.get::<i8>("step")?.map_or(Some(id), |step| engine.wait_beside(id, step > 0))
        };
        reply(found.map(|id| {
            let wait = &trace.waits[id];
            let waker = match wait.waker {
                Waker::Unknown => None,
                Waker::Interrupt => Some((None, "a timer or a device".into())),
                Waker::Thread(thread) => Some((Some(thread), engine.thread_label(thread))),
                Waker::Foreign { tid } => Some((None, format!("thread {tid}, outside the recording"))),
            };
            let at_s = seconds(wait.start_ns.saturating_add(wait.blocked_ns));
            json!({
                "id": id,
                "thread": wait.thread,
                "thread_name": engine.thread_label(wait.thread),
                "from_s": seconds(wait.start_ns),
                "to_s": seconds(wait.end_ns()),
                "blocked_ns": wait.blocked_ns,
                "runnable_ns": wait.runnable_ns,
                "stack": self.frames(wait.stack),
                "waker": waker.map(|(thread, name)| json!({ "thread": thread, "name": name, "at_s": at_s })),
            })
        }))
    }

    pub(super) fn events(&self, parameters: &Parameters) -> Reply {
        let (engine, trace) = (&self.engine, self.engine.trace());
        let kinds = parameters.indexes("kind", engine.census().event_kinds.len())?;
        let filter = EventFilter {
            selection: parameters.selection(engine)?,
            kinds: Some(kinds).filter(|kinds| !kinds.is_empty()),
            search: parameters.text("search").into(),
        };
        let found = self.found_events.get(&filter, || engine.all_events(&filter));
        let (offset, limit): (usize, usize) = (parameters.need("offset")?, parameters.need("limit")?);
        let rows = found.iter().skip(offset).take(limit.min(MOST_EVENTS)).map(|&id| {
            let event = &trace.events.rows[id];
            json!({
                "id": id,
                "time_s": seconds(event.time_ns),
                "thread": engine.thread_label(event.thread),
                "provider": trace.event_types[event.kind].provider,
                "name": trace.event_types[event.kind].name,
                "fields": FieldText(trace, event).to_string().chars().take(LONGEST_FIELDS).collect::<String>(),
            })
        });
        reply(json!({ "count": found.len(), "offset": offset, "rows": rows.collect::<Value>() }))
    }

    pub(super) fn event(&self, parameters: &Parameters) -> Reply {
        let trace = self.engine.trace();
        let event = &trace.events.rows[parameters.index("id", trace.events.rows.len())?];
        let kind = &trace.event_types[event.kind];
        let about = [
            ("Provider", kind.provider.clone()),
            ("Time", format!("{:.9} s", seconds(event.time_ns))),
            ("Thread", self.engine.thread_label(event.thread)),
        ];
        let facts: Vec<_> = about
            .map(|(name, value)| (name.to_owned(), value))
            .into_iter()
            .chain(FieldText(trace, event).pairs())
            .collect();
        reply(json!({ "name": kind.name, "facts": facts, "stack": self.frames(event.stack) }))
    }

    pub(super) fn sheet(&self, parameters: &Parameters) -> Reply {
        let query = parameters.query(&self.engine)?;
        let grouping = match parameters.text("by") {
            "function" => Grouping::Function,
            "module" => Grouping::Module,
            "process" => Grouping::Process,
            "thread" => Grouping::Thread,
            "time" => Grouping::Time(TIME_ROWS),
            "file" => Grouping::File,
            "change" => {
                let (baseline, theirs) =
                    self.counterpart(&query).ok_or("The baseline has nothing of this weight.")?;
                return reply(Comparison::of([(baseline, &theirs), (&self.engine, &query)], None).sheet());
            }
            _ => return Err(unfit("by")),
        };
        reply(self.engine.sheet(&query, grouping))
    }

    /// Innermost first.
    fn frames(&self, stack: StackId) -> Value {
        let (trace, functions) = (self.engine.trace(), self.engine.functions());
        let frames = functions.stack(&trace.stacks, stack).map(|site| {
            json!({
                "name": functions.name(site.function),
                "brief": brief(functions.name(site.function)),
                "module": functions.module_name_of(site.function),
                "place": if site.line > 0 { format!("{}:{}", trace.strings[site.file], site.line) } else { String::new() },
                "inlined": site.inlined,
                "kernel": functions.is_kernel(site.function),
            })
        });
        frames.collect()
    }
}
