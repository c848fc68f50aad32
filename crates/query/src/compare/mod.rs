//! What changed between two traces. Functions are matched by name, as builds share nothing else.

mod counterpart;
mod drift;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use crate::names::is_address;
use crate::{Engine, FunctionId, Query, Sheet, SheetColumn, Unit, Weight};

/// How often two runs of one program may differ anywhere by sampling alone.
const FALSE_ALARMS: f64 = 0.001;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Change {
    pub before: u64,
    pub after: u64,
    /// Whether the difference is too large to be the luck of sampling, with or without the drift.
    pub significant: bool,
}

impl Change {
    pub fn difference(&self) -> i128 {
        i128::from(self.after) - i128::from(self.before)
    }

    fn significant_size(&self) -> u64 {
        self.after.abs_diff(self.before) * u64::from(self.significant)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct FunctionChange {
    pub name: String,
    pub module: String,
    #[serde(rename = "self")]
    pub own: Change,
    pub total: Change,
}

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// Samples become nanoseconds where both rates are known, so the rates may differ.
    pub unit: Unit,
    pub total: Change,
    /// The factor by which all functions changed alike, which is put down to the machine.
    pub drift: f64,
    /// Significant changes of self first, then those of the total, each the largest first.
    pub functions: Vec<FunctionChange>,
}

impl Comparison {
    /// `most_drift_percent` is how much slower the machine may have been on one run than on the other.
    pub fn of(sides: [(&Engine, &Query); 2], most_drift_percent: Option<f64>) -> Self {
        let most_drift_percent =
            most_drift_percent.unwrap_or_else(|| drift::usual_percent(sides.map(|side| side.0.trace())));
        let intervals = sides.map(|(engine, query)| engine.interval_ns(query));
        let is_timed = intervals.iter().all(Option::is_some);
        let scales = intervals.map(|interval| interval.filter(|_| is_timed).unwrap_or(1));
        let mut by_name: FxHashMap<String, (&str, [[u64; 2]; 2])> = FxHashMap::default();
        for (side, (engine, query)) in sides.into_iter().enumerate() {
            let functions = engine.functions();
            for row in engine.answer(query).by_function() {
                let (module, [own, total]) = by_name.entry(stable_name(engine, row.function)).or_default();
                *module = functions.module_name_of(row.function);
                own[side] = own[side].saturating_add(row.own);
                // One stack may hold several functions of a name, so their totals cannot be added.
                total[side] = total[side].max(row.total).max(own[side]);
            }
        }

        let grains = [0, 1].map(|side| typical_weight(sides[side].0, sides[side].1) * scales[side] as f64);
        let (weight, whole) =
            (sides[1].1.selection.weight, sides.map(|(engine, query)| engine.answer(query).total()));
        let unit = if is_timed { Unit::Nanoseconds } else { sides[1].0.unit(weight) };
        let scaled = |weights: [u64; 2]| [0, 1].map(|side| weights[side].saturating_mul(scales[side]));
        let pair = |weights| scaled(weights).map(|amount| amount as f64);
        let [own, totals] =
            [0, 1].map(|column| Vec::from_iter(by_name.values().map(|(_, sums)| pair(sums[column]))));
        let is_cpu_time = unit == Unit::Nanoseconds && matches!(weight, Weight::Metric(_));
        let drift = drift::drift(
            pair(whole),
            &own,
            &totals,
            grains,
            if is_cpu_time { most_drift_percent / 100.0 } else { 0.0 },
        );
        // A normal tail bound, shared out among all the comparisons that are made.
        let deviations = (2.0 * ((2 * by_name.len() + 1) as f64 / FALSE_ALARMS).ln()).sqrt();
        let change = |weights: [u64; 2]| {
            let [before, after] = scaled(weights);
            // Records arrive as if at random, so a sum's variance is the sum times one record's weight.
            // Without a change both sides have one mean, which the finer-grained side knows better.
            let surprise = |factor: f64| {
                let expected = before as f64 * factor;
                (after as f64 - expected) / (expected * grains[1] + after as f64 * grains[0] * factor).sqrt()
            };
            let significant = [1.0, -1.0]
                .iter()
                .any(|sign| [1.0, drift].iter().all(|&factor| sign * surprise(factor) > deviations));
            Change { before, after, significant }
        };
        let function = |(name, (module, [own, total])): (String, (&str, [[u64; 2]; 2]))| FunctionChange {
            name,
            module: module.into(),
            own: change(own),
            total: change(total),
        };
        let mut functions: Vec<FunctionChange> = by_name.into_iter().map(function).collect();
        functions.sort_by_cached_key(|FunctionChange { name, own, total, .. }| {
            let sizes = (
                own.significant_size(),
                total.significant_size(),
                own.difference().abs(),
                total.difference().abs(),
            );
            (Reverse(sizes), name.clone())
        });
        Self { unit, total: change(whole), drift, functions }
    }

    /// A change as a percentage of the whole earlier run.
    pub fn percent(&self, change: &Change) -> f64 {
        change.difference() as f64 * 100.0 / self.total.before.max(1) as f64
    }

    /// As [`Comparison::percent`], less the drift.
    pub fn percent_beyond_drift(&self, change: &Change) -> f64 {
        (change.after as f64 - change.before as f64 * self.drift.max(1.0)) * 100.0
            / self.total.before.max(1) as f64
    }

    pub fn sheet(&self) -> Sheet {
        let shown = |change: &Change| {
            let sign = if change.difference() < 0 { '-' } else { '+' };
            let size = self.unit.format(change.after.abs_diff(change.before));
            json!(if change.significant {
                format!("{sign}{size} ({:+.1}%)", self.percent(change))
            } else {
                "noise".into()
            })
        };
        let row = |FunctionChange { name, module, own, total }: &FunctionChange| -> Vec<Value> {
            vec![json!(own.before), json!(own.after), shown(own), shown(total), json!(name), json!(module)]
        };
        let amounts = [("before", "Self before"), ("after", "Self after")]
            .map(|(key, title)| SheetColumn::new(key, title, self.unit));
        let changes = [("self_change", "Change"), ("total_change", "With callees")]
            .map(|(key, title)| SheetColumn::new(key, title, Unit::Change));
        let names = [("name", "Function"), ("module", "Module")]
            .map(|(key, title)| SheetColumn::new(key, title, Unit::Text));
        let rows = self.functions.iter().map(row).collect();
        Sheet {
            title: "Change by function".into(),
            whole: self.total.before,
            columns: [amounts, changes, names].concat(),
            rows,
        }
    }
}

/// The addresses of unnamed frames move with each build, so those of a module count as one function.
fn stable_name(engine: &Engine, function: FunctionId) -> String {
    let (name, module) = (engine.functions().name(function), engine.functions().module_name_of(function));
    if is_address(name, module) { format!("{module} (unnamed)") } else { name.into() }
}

/// The weight of the record that a random unit of the total lies in.
fn typical_weight(engine: &Engine, query: &Query) -> f64 {
    let (mut sum, mut squares) = (0.0, 0.0);
    engine.for_each_record(&query.selection, |_, _, _, weight| {
        sum += weight as f64;
        squares += (weight as f64).powi(2);
    });
    if sum > 0.0 { squares / sum } else { 1.0 }
}
