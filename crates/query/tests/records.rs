use tracesift_query::sketch::Sketch;
use tracesift_query::{Engine, EventFilter, Selection, Unit, Weight};
use tracesift_trace::{Event, EventType, Metric, MetricKind, Sample, StackId, Value};

#[test]
fn a_search_on_every_core_finds_each_event_once_and_in_order() {
    let mut sketch = Sketch::default();
    let (thread, trace) = (sketch.thread("app", 1, 1), &mut sketch.builder.trace);
    let kind = trace.event_types.intern(EventType { fields: vec!["n".into()], ..EventType::default() });
    for number in 0..20_001 {
        trace.events.push(Event::new(number, thread, 0, kind, StackId::EMPTY), [Value::Unsigned(number)]);
    }
    let engine = Engine::new(sketch.finish());
    for search in ["", "77", "none"] {
        let selection = Selection { time_ns: 100..19_999, ..Selection::default() };
        let found = engine.all_events(&EventFilter { selection, kinds: None, search: search.into() });
        assert!(
            found.into_iter().eq((100..19_999usize).filter(|number| number.to_string().contains(search)))
        );
    }
}

#[test]
fn a_counter_that_is_sampled_and_gathered_is_one_weight() {
    let mut sketch = Sketch::default();
    let (thread, trace) = (sketch.thread("app", 1, 1), &mut sketch.builder.trace);
    let [gathered, sampled] = [MetricKind::Gathered, MetricKind::Sampled].map(|kind| {
        let metric = trace.metrics.intern(Metric::new("task-clock", kind));
        trace.samples.push(Sample { metric, ..Sample::cpu(1, thread, 0, StackId::EMPTY) });
        Weight::Metric(metric)
    });
    let engine = Engine::new(sketch.finish());
    let listed = engine.census().weights.iter().filter(|choice| choice.name == "task-clock");
    assert!(listed.map(|choice| choice.weight).eq([sampled]));
    assert!(engine.unit(gathered) == Unit::Nanoseconds);
}
