//! What is written is what is walked, wherever the pages end.

use proptest::prelude::*;
use tracesift_dotnet_agent::protocol::Definition;
use tracesift_testkit::seeded;
use tracesift_trace::{Process, Thread, Trace};

use super::*;
use crate::analysis::{self, Filter, Scope, Selection};
use crate::{Method, Outcome, add_profile, tag};

const METHODS: u32 = 5;

#[derive(Clone, Debug)]
enum Action {
    Enter(u32, u8),
    Leave(u8),
    EndPage,
}

fn actions() -> impl Strategy<Value = Vec<(u64, Action)>> {
    let action = prop_oneof![
        5 => (0..METHODS, any::<u8>()).prop_map(|(method, value)| Action::Enter(method, value)),
        4 => any::<u8>().prop_map(Action::Leave),
        1 => Just(Action::EndPage),
    ];
    prop::collection::vec((prop_oneof![Just(0), 0..300_000u64], action), 0..200)
}

#[derive(Clone, Debug, PartialEq)]
struct Expected {
    sequence: u64,
    method: u32,
    callers: Vec<u64>,
    time_ns: (u64, u64),
    values: (Vec<u8>, Vec<u8>),
}

fn seen(call: &Call, callers: &[Call]) -> Expected {
    assert_eq!(call.depth as usize, callers.len());
    Expected {
        sequence: call.sequence,
        method: call.method,
        callers: callers.iter().map(|caller| caller.sequence).collect(),
        time_ns: (call.start_ns, call.end_ns),
        values: (call.arguments.into(), call.result.into()),
    }
}

fn record(actions: &[(u64, Action)]) -> (Trace, Vec<Expected>) {
    let mut trace = Trace::default();
    let process = trace.processes.push(Process::default());
    let thread =
        trace.threads.push(Thread { tid: 1, process, name: String::new(), start_ns: 0, end_ns: None });
    let mut definitions = Vec::new();
    for token in 0..METHODS {
        Definition::Method(Method { name: format!("m{token}"), token, ..Method::default() })
            .write(&mut definitions);
    }
    trace.attachments.push(names_chunk(process, &definitions).unwrap());
    let (mut writer, mut now_ns) = (ThreadWriter::new(thread, 0), 0);
    let (mut calls, mut running): (Vec<Expected>, Vec<u64>) = Default::default();
    let encoded = |value: u8| if value < 100 { Vec::new() } else { vec![tag::U8, value] };
    for (elapsed_ns, action) in actions {
        now_ns += elapsed_ns;
        match *action {
            Action::Enter(method, value) => {
                writer.enter(now_ns, method, &encoded(value));
                let (sequence, values) = (calls.len() as u64 + 1, (encoded(value), Vec::new()));
                calls.push(Expected {
                    sequence,
                    method,
                    callers: running.clone(),
                    time_ns: (now_ns, 0),
                    values,
                });
                running.push(sequence);
            }
            Action::Leave(value) => {
                writer.leave(now_ns, Outcome::Returned, &encoded(value));
                if let Some(call) = running.pop().map(|sequence| &mut calls[sequence as usize - 1]) {
                    (call.time_ns.1, call.values.1) = (now_ns, encoded(value));
                }
            }
            Action::EndPage => writer.flush(&mut trace.attachments).unwrap(),
        }
    }
    writer.leave_all(now_ns);
    running.iter().for_each(|&sequence| calls[sequence as usize - 1].time_ns.1 = now_ns);
    writer.flush(&mut trace.attachments).unwrap();
    (trace, calls)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_walk_gives_the_calls_of_a_range(actions in actions(), from_ns in 0..9_000_000u64, length_ns in 1..20_000_000u64) {
        let (trace, mut expected) = record(&actions);
        let mut walked = Vec::new();
        // Steps over method 0.
        Calls::new(&trace)?.threads[0].walk(from_ns..from_ns + length_ns, |call, callers| {
            walked.push(seen(call, callers));
            if call.method == 0 { Step::Over } else { Step::Into }
        })?;
        let all = expected.clone();
        expected.retain(|call| call.time_ns.1 >= from_ns && call.time_ns.0 < from_ns + length_ns);
        expected.retain(|call| call.callers.iter().all(|&caller| all[caller as usize - 1].method != 0));
        prop_assert_eq!(walked, expected);
    }

    #[test]
    fn a_chart_is_the_same_wherever_the_pages_end(actions in actions(), from_ns in 0..4_000_000u64, length_ns in 1..20_000_000u64, resolution_ns in 1..3_000_000u64, levels in 1..9u32) {
        let chart = |actions: &[_]| {
            analysis::spans(&Calls::new(&record(actions).0)?.threads[0], from_ns..from_ns + length_ns, resolution_ns, levels)
        };
        // A page's end takes no time here, so that it can be left out.
        let is_end = |action: &Action| matches!(action, Action::EndPage);
        let paged = Vec::from_iter(actions.into_iter().map(|(ns, action)| (if is_end(&action) { 0 } else { ns }, action)));
        let one_page = Vec::from_iter(paged.iter().filter(|(_, action)| !is_end(action)).cloned());
        prop_assert_eq!(chart(&paged)?, chart(&one_page)?);
    }

    #[test]
    fn children_are_found_from_any_call(actions in actions(), parent in 0..40u64, after in 0..40u64) {
        let (trace, expected) = record(&actions);
        let (calls, parent) = (Calls::new(&trace)?, Some(parent).filter(|&parent| parent > 0));
        let is_parent = |sequence| expected.iter().any(|call| call.callers.last() == Some(&sequence));
        let wanted = expected.iter().filter(|call| call.callers.last() == parent.as_ref() && call.sequence > after);
        let wanted: Vec<_> = wanted.take(3).map(|call| (call.sequence, is_parent(call.sequence))).collect();
        let found = analysis::children(&calls.threads[0], parent, after, 3)?;
        prop_assert_eq!(found.iter().map(|node| (node.call.sequence, node.has_children)).collect::<Vec<_>>(), wanted);
    }

    #[test]
    fn the_profile_and_the_method_totals_account_for_all_time_and_calls(actions in actions()) {
        let (mut trace, expected) = record(&actions);
        let roots = expected.iter().filter(|call| call.callers.is_empty());
        let wanted = [roots.map(|call| call.time_ns.1 - call.time_ns.0).sum::<u64>(), expected.len() as u64];
        let calls = Calls::new(&trace)?;
        let rows = analysis::method_totals(&calls, &Scope::all(&calls))?;
        prop_assert_eq!([rows.iter().map(|row| row.self_ns).sum::<u64>(), rows.iter().map(|row| row.calls).sum()], wanted);
        prop_assert!(rows.iter().all(|row| row.self_ns <= row.total_ns && row.total_ns <= wanted[0]));
        add_profile(&mut trace)?;
        let weight = |metric| trace.samples.iter().filter(|it| it.metric.0 == metric).map(|it| u64::from(it.weight)).sum::<u64>();
        prop_assert_eq!([weight(1), weight(2)], wanted);
    }

    #[test]
    fn damaged_chunks_give_an_error_or_an_answer(actions in actions(), edits in prop::collection::vec(any::<(usize, usize, u8)>(), 1..4)) {
        let (mut trace, _) = record(&actions);
        for (chunk, at, byte) in edits {
            let index = chunk % trace.attachments.len();
            let mut payload = trace.attachments[index].payload()?;
            let at = at % payload.len();
            payload[at] = byte;
            trace.attachments[index] = Chunk::new(trace.attachments[index].kind(), &payload)?;
        }
        let _ = add_profile(&mut trace);
        if let Ok(calls) = Calls::new(&trace) {
            let (scope, filter) = (Scope::all(&calls), Filter::default());
            let totals = analysis::method_totals(&calls, &scope);
            let selection = Selection { scope, filter, sequences: Vec::new(), under: None, unique: true, as_tree: true, levels: u32::MAX };
            let exported = crate::xml::export(&calls, &selection, std::io::sink(), false);
            // Totals do not read the values, so only damage elsewhere stops them.
            prop_assert!(totals.is_ok() || exported.is_err());
        }
    }
}
