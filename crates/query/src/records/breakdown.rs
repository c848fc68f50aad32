//! The weight by function, module, process, thread or time. The last three carry the counters too.

use std::cmp::Reverse;

use serde_json::{Value, json};
use tracesift_trace::{Id, ThreadId};

use super::Bins;
use super::weigh::overlap;
use crate::stacks::kept_stacks;
use crate::units::seconds;
use crate::{Engine, ModuleId, Query, Selection, Sheet, SheetColumn, Unit, Weight};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Function,
    Module,
    Process,
    Thread,
    /// At most about this many equal stretches.
    Time(usize),
    File,
}

/// The cells that name a row, its weight, then its counters.
type Summed = (Vec<Value>, Vec<u64>);

impl Engine {
    pub fn sheet(&self, query: &Query, by: Grouping) -> Sheet {
        match by {
            Grouping::Function | Grouping::Module => self.code_sheet(query, by),
            Grouping::Process => self.process_sheet(query),
            Grouping::Thread => self.thread_sheet(query),
            Grouping::Time(most) => self.time_sheet(query, most),
            Grouping::File => self.file_sheet(query),
        }
    }

    fn code_sheet(&self, query: &Query, by: Grouping) -> Sheet {
        let (answer, functions) = (self.answer(query), self.functions());
        let unit = self.unit(query.selection.weight);
        let mut columns =
            vec![SheetColumn::share("self", "Self", unit), SheetColumn::share("total", "Total", unit)];
        let mut rows: Vec<(u64, u64, Vec<&str>)>;
        if by == Grouping::Module {
            columns.push(SheetColumn::new("name", "Module", Unit::Text));
            let name = |id| if id == ModuleId::NONE { "[no stack]" } else { functions.module_name(id) };
            rows =
                answer.by_module().into_iter().map(|(id, total, own)| (own, total, vec![name(id)])).collect();
        } else {
            columns.push(SheetColumn::new("name", "Function", Unit::Text));
            columns.push(SheetColumn::new("module", "Module", Unit::Text));
            let names = |id| vec![functions.name(id), functions.module_name_of(id)];
            rows = answer.by_function().iter().map(|row| (row.own, row.total, names(row.function))).collect();
        }
        rows.sort_unstable_by(|a, b| (b.0, b.1, &a.2).cmp(&(a.0, a.1, &b.2)));
        let cells = |(own, total, names): (u64, u64, Vec<&str>)| {
            [own, total].map(Value::from).into_iter().chain(names.into_iter().map(Value::from)).collect()
        };
        let title = if by == Grouping::Module { "By module" } else { "By function" }.into();
        Sheet { title, whole: answer.whole(), columns, rows: rows.into_iter().map(cells).collect() }
    }

    fn process_sheet(&self, query: &Query) -> Sheet {
        let trace = self.trace();
        let names =
            trace.processes.rows().iter().map(|process| vec![json!(process.name), json!(process.pid)]);
        let rows = self.sum_by_thread(query, names, |thread| trace.threads[thread].process.index());
        self.summed_sheet(query, "By process", &[("name", "Process"), ("pid", "Pid")], rows)
    }

    fn thread_sheet(&self, query: &Query) -> Sheet {
        let trace = self.trace();
        let names = trace.threads.rows().iter().map(|thread| {
            let process = &trace.processes[thread.process];
            let name = if thread.name.is_empty() { &process.name } else { &thread.name };
            vec![json!(name), json!(thread.tid), json!(process.name), json!(process.pid)]
        });
        let rows = self.sum_by_thread(query, names, Id::index);
        let labels = [("name", "Thread"), ("tid", "Tid"), ("process", "Process"), ("pid", "Pid")];
        self.summed_sheet(query, "By thread", &labels, rows)
    }

    fn sum_by_thread(
        &self,
        query: &Query,
        names: impl Iterator<Item = Vec<Value>>,
        row_of: impl Fn(ThreadId) -> usize,
    ) -> Vec<Summed> {
        let selections = self.with_counters(&query.selection);
        let mut rows: Vec<Summed> = names.map(|names| (names, vec![0; selections.len()])).collect();
        let is_kept = kept_stacks(self, query);
        for (column, selection) in selections.iter().enumerate() {
            self.for_each_record(selection, |_, thread, stack, weight| {
                if column > 0 || is_kept(stack) {
                    let sum = &mut rows[row_of(thread)].1[column];
                    *sum = sum.saturating_add(weight);
                }
            });
        }
        rows.retain(|(_, sums)| sums.iter().any(|&sum| sum > 0));
        rows.sort_by_key(|(_, sums)| Reverse(sums[0]));
        rows
    }

    fn time_sheet(&self, query: &Query, most: usize) -> Sheet {
        let info = &self.trace().info;
        let range =
            overlap(&query.selection.time_ns, &(info.kept_from_ns..info.duration_ns.saturating_add(1)));
        let round_ns = 10u64.pow(((range.end - range.start) / most.max(1) as u64).max(1).ilog10());
        let bins = Bins::covering(&range, most, round_ns);
        let everyone = vec![0; self.trace().threads.len()];
        let counters = self.with_counters(&query.selection).into_iter().skip(1).map(Query::from);
        let histogram = |query: Query| self.histograms(&query, bins, &everyone, 1).remove(0);
        let columns: Vec<Vec<u64>> = std::iter::once(query.clone()).chain(counters).map(histogram).collect();
        let row = |bin: usize| {
            let inside = overlap(&bins.range(bin), &range);
            let (from_s, to_s) = (seconds(inside.start), seconds(inside.end.min(info.duration_ns)));
            let names = vec![json!(format!("{from_s} s")), json!(from_s), json!(to_s)];
            (names, columns.iter().map(|values| values[bin]).collect())
        };
        let labels = [("name", "From"), ("from_s", ""), ("to_s", "")];
        self.summed_sheet(query, "Over time", &labels, (0..bins.count).map(row).collect())
    }

    /// The selection itself, then the same for each counter.
    fn with_counters(&self, selection: &Selection) -> Vec<Selection> {
        let counters = self.census().counters.iter().map(|&metric| Weight::Metric(metric));
        std::iter::once(selection.weight)
            .chain(counters)
            .map(|weight| Selection { weight, ..selection.clone() })
            .collect()
    }

    fn summed_sheet(&self, query: &Query, title: &str, labels: &[(&str, &str)], rows: Vec<Summed>) -> Sheet {
        let (census, weight) = (self.census(), query.selection.weight);
        let unit = self.unit(weight);
        let mut columns: Vec<_> =
            labels.iter().map(|(key, title)| SheetColumn::new(key, title, Unit::Text)).collect();
        let is_listed = census.counters.iter().any(|&metric| weight == Weight::Metric(metric));
        let heading =
            if is_listed { "" } else { self.weight_choice(weight).map_or("Total", |choice| &choice.label) };
        columns.extend([SheetColumn::share("total", heading, unit), SheetColumn::share("self", "", unit)]);
        for &metric in &census.counters {
            let name = &self.trace().metrics[metric].name;
            columns.push(SheetColumn::new(name, name, self.unit(Weight::Metric(metric))));
        }
        columns.extend(census.cpi.map(|_| SheetColumn::new("cpi", "CPI", Unit::Ratio)));
        let whole = rows.iter().fold(0u64, |whole, (_, sums)| whole.saturating_add(sums[0]));
        let cells = |(mut cells, sums): Summed| {
            cells.push(sums[0].into());
            cells.extend(sums.iter().copied().map(Value::from));
            // A ratio without instructions is no number, which JSON writes as null.
            cells.extend(census.cpi.map(|(cycles, instructions)| {
                json!(sums[cycles + 1] as f64 / sums[instructions + 1] as f64)
            }));
            cells
        };
        Sheet { title: title.into(), whole, columns, rows: rows.into_iter().map(cells).collect() }
    }
}
