//! The trees, against a slow reading of their definitions.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use tracesift_query::sketch::Sketch;
use tracesift_query::{Engine, FunctionId, Limits, Open, Query, Row, Selection, Shape, Tree};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const TREES: [Tree; 4] = [Tree::FromRoot, Tree::FromSample, Tree::Callers, Tree::Callees];

/// Each call is a name, a line, and whether it is inlined in the one before.
type Stack = Vec<(&'static str, u32, bool)>;
type Sums = BTreeMap<Vec<String>, (u64, u64)>;

fn stacks() -> impl Strategy<Value = Vec<(Stack, usize)>> {
    let call = (prop::sample::select(&NAMES[..]), 1..3u32, any::<bool>());
    prop::collection::vec((prop::collection::vec(call, 0..8), 1..4usize), 0..12)
}

fn engine_of(stacks: &[(Stack, usize)]) -> Engine {
    let mut sketch = Sketch::default();
    let thread = sketch.thread("app", 1, 1);
    sketch.stack(&NAMES.join(";"));
    for (stack, count) in stacks {
        let calls = stack
            .iter()
            .map(|(name, line, inlined)| format!("{}{name}@f.c:{line}", if *inlined { '|' } else { ';' }));
        sketch.samples(thread, calls.collect::<String>().trim_start_matches(['|', ';']), *count);
    }
    Engine::new(sketch.finish())
}

fn sums_of(engine: &Engine, rows: &[Row]) -> Sums {
    let mut path = Vec::new();
    let mut sums = Sums::new();
    for (index, row) in rows.iter().enumerate() {
        path.truncate(row.depth as usize);
        path.push(engine.functions().name(row.function).to_owned());
        assert_eq!(row.branches, rows.get(index + 1).is_some_and(|next| next.depth > row.depth));
        assert_eq!(sums.insert(path.clone(), (row.total, row.own)), None);
    }
    sums
}

fn by_definition(stacks: &[(Vec<&str>, usize)], tree: Tree) -> Sums {
    let mut sums = Sums::new();
    for (stack, count) in stacks {
        let mut names: Vec<String> = stack.iter().map(|&name| name.into()).collect();
        if names.is_empty() {
            names.push("[no stack]".into());
        }
        let upward = matches!(tree, Tree::FromSample | Tree::Callers);
        if upward {
            names.reverse();
        }
        let starts = if matches!(tree, Tree::Callers | Tree::Callees) { names.len() } else { 1 };
        let paths: BTreeSet<_> = (0..starts)
            .flat_map(|start| (start..names.len()).map(move |end| start..=end))
            .map(|range| &names[range])
            .collect();
        for path in paths {
            let is_running = match tree {
                Tree::FromRoot => path == names,
                Tree::Callees => names.ends_with(path),
                _ => path == &names[..1],
            };
            let sum = sums.entry(path.to_vec()).or_default();
            *sum = (sum.0 + *count as u64, sum.1 + if is_running { *count as u64 } else { 0 });
        }
    }
    sums
}

fn names_of(stacks: &[(Stack, usize)]) -> Vec<(Vec<&'static str>, usize)> {
    stacks.iter().map(|(stack, count)| (stack.iter().map(|call| call.0).collect(), *count)).collect()
}

proptest! {
    #![proptest_config(tracesift_testkit::seeded(300))]

    #[test]
    fn each_tree_counts_a_sample_once_for_a_row(stacks in stacks()) {
        let engine = engine_of(&stacks);
        for tree in TREES {
            let rows = engine.answer(&Query { tree, ..Query::default() }).rows(&[], Limits::NONE);
            prop_assert_eq!(sums_of(&engine, &rows), by_definition(&names_of(&stacks), tree));
        }
    }

    #[test]
    fn search_focus_hiding_and_folding_rewrite_each_stack(stacks in stacks(), [search, focus, hide, fold] in any::<[bool; 4]>()) {
        let engine = engine_of(&stacks);
        let ids = |wanted, name| if wanted { engine.functions().find(name).unwrap() } else { Vec::new() };
        let shape = Shape { focus: ids(focus, "a"), hidden_functions: ids(hide, "b"), fold_recursion: fold, ..Shape::default() };
        for tree in TREES {
            let mut kept = names_of(&stacks);
            kept.retain(|(stack, _)| (!search || stack.contains(&"d")) && (!focus || stack.contains(&"a")));
            for (stack, _) in &mut kept {
                let is_outside = |name: &&str| focus && tree != Tree::Callers && *name != "a";
                for name in std::mem::take(stack).into_iter().skip_while(is_outside).filter(|&name| !hide || name != "b") {
                    stack.truncate(stack.iter().position(|&earlier| fold && earlier == name).unwrap_or(stack.len()));
                    stack.push(name);
                }
            }
            let mut expected = by_definition(&kept, tree);
            match tree {
                Tree::Callers if focus => expected.retain(|path, _| path[0] == "a"),
                Tree::Callers | Tree::Callees if search => expected.retain(|path, _| path[0] == "d"),
                _ => {}
            }
            let query = Query { tree, shape: shape.clone(), search: if search { " D" } else { "" }.into(), ..Query::default() };
            prop_assert_eq!(sums_of(&engine, &engine.answer(&query).rows(&[], Limits::NONE)), expected);
        }
    }

    #[test]
    fn a_line_counts_a_sample_once(stacks in stacks()) {
        let engine = engine_of(&stacks);
        let lines = engine.lines(&Query::default(), &engine.functions().find("a").unwrap());
        let sum = |keep: &dyn Fn(&Stack) -> bool| stacks.iter().filter(|(stack, _)| keep(stack)).map(|(_, count)| *count as u64).sum::<u64>();
        let expected = (1..3).map(|line| {
            let is_here = |call: &(&str, u32, bool)| (call.0, call.1) == ("a", line);
            (line, sum(&|stack| stack.iter().any(is_here)), sum(&|stack| stack.last().is_some_and(is_here)))
        });
        let found: Vec<_> = lines.lines.iter().map(|hits| (hits.line, hits.total, hits.own)).collect();
        prop_assert_eq!(found, expected.filter(|hits| hits.1 > 0).collect::<Vec<_>>());
    }

    #[test]
    fn opening_every_row_gives_the_whole_tree(stacks in stacks()) {
        let engine = engine_of(&stacks);
        for tree in TREES {
            let answer = engine.answer(&Query { tree, ..Query::default() });
            let rows = answer.rows(&[], Limits::NONE);
            let (mut open, mut entries) = (Open::default(), vec![Open::TOP]);
            for row in &rows {
                entries.truncate(row.depth as usize + 1);
                entries.push(open.add(entries[row.depth as usize], row.function));
            }
            prop_assert_eq!(answer.outline(open, &[], usize::MAX), rows);
            for row in answer.by_function() {
                let path: Vec<FunctionId> = answer.path_to(|function| function == row.function);
                prop_assert!(answer.has_path(&path) && path.last() == Some(&row.function));
            }
        }
    }
}

#[test]
fn a_stack_of_a_hundred_thousand_frames_does_not_overflow() {
    let engine = engine_of(&[(vec![("a", 1, false); 100_000], 1)]);
    for tree in [Tree::FromRoot, Tree::FromSample] {
        let rows = engine.answer(&Query { tree, ..Query::default() }).rows(&[], Limits::NONE);
        assert_eq!((rows.len(), rows[99_999].depth), (100_000, 99_999));
    }
}

#[test]
fn a_function_is_found_without_its_scope_and_parameters() {
    let mut sketch = Sketch::default();
    sketch.stack("main;app::Parser::parse(char const*);parse_all;Vec<app::parse>::push;libz.so.1!main");
    let engine = Engine::new(sketch.finish());
    let functions = engine.functions();
    let find =
        |name| functions.find(name).map(|ids| ids.iter().map(|&id| functions.name(id)).collect::<Vec<_>>());
    assert_eq!(find("parse").unwrap(), ["app::Parser::parse(char const*)"]);
    assert_eq!(find("PARSE_A").unwrap(), ["parse_all"]);
    assert_eq!((find("main").unwrap().len(), find("libz!main").unwrap().len()), (2, 1));
    assert!(find("pars").unwrap_err().to_string().contains("parse_all"));
    assert!(find("absent").is_err());
}

#[test]
fn any_range_of_a_long_trace_weighs_what_its_records_do() {
    let mut sketch = Sketch::default();
    let threads = [1, 2].map(|tid| sketch.thread("app", 1, tid));
    for round in 0..1000 {
        sketch.samples(threads[round % 2], &format!("main;f{}", round % 7), 50 + round % 43);
    }
    let engine = Engine::new(sketch.finish());
    let time_ns = 0..engine.trace().info.duration_ns + 1000;
    let mut runner = proptest::test_runner::TestRunner::new(tracesift_testkit::seeded(60));
    let check = |(from, to, chosen): (u64, u64, bool)| {
        let threads = chosen.then(|| threads[..1].to_vec());
        let selection = Selection { time_ns: from.min(to)..from.max(to), threads, ..Selection::default() };
        let mut expected = BTreeMap::new();
        engine.for_each_record(&selection, |_, _, stack, weight| {
            let sampled = engine.functions().stack(&engine.trace().stacks, stack).next().unwrap();
            *expected.entry(sampled.function).or_insert(0) += weight;
        });
        let rows = engine.answer(&selection.into()).by_function();
        let own = rows.iter().filter(|row| row.own > 0).map(|row| (row.function, row.own));
        prop_assert_eq!(own.collect::<BTreeMap<_, _>>(), expected);
        Ok(())
    };
    runner.run(&(time_ns.clone(), time_ns, any::<bool>()), check).unwrap();
}
