//! Finds weights and threads by what a user types.

use tracesift_plan::counters::perf_name;
use tracesift_trace::{Id, MetricId, ThreadId, Trace};

use crate::query::some_of;
use crate::{Engine, Error, Query, Unit, Weight, WeightChoice};

impl Engine {
    /// `samples`, `wait`, a counter, or an event with or without its provider. Empty means the default.
    pub fn find_weight(&self, typed: &str) -> Result<&WeightChoice, Error> {
        let (census, name) = (self.census(), typed.trim().to_lowercase());
        if let Some(choice) = census
            .weights
            .iter()
            .find(|choice| name.is_empty() || perf_name(&choice.name).to_lowercase() == perf_name(&name))
        {
            return Ok(choice);
        }
        let is_event = |choice: &&WeightChoice| matches!(choice.weight, Weight::Events(kind) if census.event_kinds[kind].name.to_lowercase() == name);
        let names = |choices: &mut dyn Iterator<Item = &WeightChoice>| {
            some_of(choices.map(|choice| &choice.name), 12)
        };
        match census.weights.iter().filter(is_event).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] => {
                let advice = match &*name {
                    "wait" | "blocked" | "runnable" => "record with --cswitch to get waits".into(),
                    _ => format!("its weights are {}", names(&mut census.weights.iter())),
                };
                Err(Error::Unknown { what: "weight", name: typed.into(), advice })
            }
            ref several => Err(Error::Ambiguous {
                what: "event",
                name: typed.into(),
                choices: names(&mut several.iter().copied()),
            }),
        }
    }

    pub fn weight_choice(&self, weight: Weight) -> Option<&WeightChoice> {
        self.census().weights.iter().find(|choice| choice.weight == weight)
    }

    pub fn unit(&self, weight: Weight) -> Unit {
        match weight {
            Weight::Metric(metric) => super::census::unit_of(&self.trace().metrics[metric]),
            _ => self.weight_choice(weight).map_or(Unit::Count, |choice| choice.unit),
        }
    }

    /// The time that one unit of weight stands for, if the query counts the timer's samples.
    pub fn interval_ns(&self, query: &Query) -> Option<u64> {
        let interval_ns = self.trace().info.sample_interval_ns;
        (query.selection.weight == Weight::Metric(MetricId::CPU) && interval_ns > 0).then_some(interval_ns)
    }

    /// The threads of the processes with any of `pids` or `names`, narrowed to `tids`. An empty list
    /// does not narrow. A name matches in any letter case, with or without `.exe`.
    pub fn find_threads(
        &self,
        pids: &[u32],
        names: &[String],
        tids: &[u32],
    ) -> Result<Option<Vec<ThreadId>>, Error> {
        let Trace { processes, threads, .. } = self.trace();
        let stem = |name: &str| name.trim().to_lowercase().trim_end_matches(".exe").to_owned();
        let unknown = |what, name: String, list: &str| Error::Unknown {
            what,
            name,
            advice: format!("`{list}` lists those it has"),
        };
        if let Some(pid) = pids.iter().find(|&&pid| processes.rows().iter().all(|process| process.pid != pid))
        {
            return Err(unknown("process with the pid", pid.to_string(), "info"));
        }
        if let Some(name) =
            names.iter().find(|name| processes.rows().iter().all(|process| stem(&process.name) != stem(name)))
        {
            return Err(unknown("process named", name.clone(), "info"));
        }
        if let Some(tid) = tids.iter().find(|&&tid| threads.rows().iter().all(|thread| thread.tid != tid)) {
            return Err(unknown("thread with the id", tid.to_string(), "report --by thread"));
        }
        let any_process = pids.is_empty() && names.is_empty();
        let names: Vec<String> = names.iter().map(|name| stem(name)).collect();
        let chosen = threads.iter().filter(|(_, thread)| {
            let process = &processes[thread.process];
            (any_process || pids.contains(&process.pid) || names.contains(&stem(&process.name)))
                && (tids.is_empty() || tids.contains(&thread.tid))
        });
        Ok((!any_process || !tids.is_empty()).then(|| chosen.map(|(id, _)| id).collect()))
    }

    /// Some threads, or all, less those of the idle process.
    pub fn without_idle(&self, threads: Option<Vec<ThreadId>>) -> Vec<ThreadId> {
        let mut threads = threads.unwrap_or_else(|| self.trace().threads.iter().map(|(id, _)| id).collect());
        threads.retain(|&thread| !self.is_idle(thread));
        threads
    }

    /// The samples of CPUs that had nothing to do.
    pub fn idle_samples(&self) -> u64 {
        let idle = self.trace().threads.iter().filter(|&(id, _)| self.is_idle(id));
        idle.map(|(id, _)| self.census().samples_by_thread[id.index()]).sum()
    }

    fn is_idle(&self, thread: ThreadId) -> bool {
        self.trace().processes[self.trace().threads[thread].process].pid == 0
    }

    /// `name (tid)`, with the process's name for a thread that has none.
    pub fn thread_label(&self, thread: ThreadId) -> String {
        let thread = &self.trace().threads[thread];
        let name =
            if thread.name.is_empty() { &self.trace().processes[thread.process].name } else { &thread.name };
        match thread.tid {
            // ETW's mark for an event of no thread.
            u32::MAX => name.clone(),
            tid => format!("{name} ({tid})").trim_start().to_owned(),
        }
    }
}
