//! .sift files, with right checksums: what opens can be queried, and written and read again.
#![no_main]

use tracesift_fuzz::{seeds, sift as plain};
use tracesift_query::sketch::Sketch;
use tracesift_trace::{
    Event, EventType, FileIo, FileOperation, Loss, Metric, MetricKind, Sample, SourceFile, Value, Waker, sift,
};

/// A trace with a row of every kind.
fn known() -> Vec<u8> {
    let mut sketch = Sketch::default();
    let (thread, other) = (sketch.thread("app", 1, 1), sketch.thread("other", 2, 3));
    sketch.samples(thread, "main@app.c:3;run|step@app.c:9;libc.so!read;kernel!?", 2);
    sketch.samples(other, "...;deep;deep", 1);
    let (stack, builder) = (sketch.stack("main;wait"), &mut sketch.builder);
    builder.switched_out(10, thread, false, stack);
    builder.woken(20, thread, Waker::Thread(other));
    builder.switched_in(30, thread, None);
    let trace = &mut builder.trace;
    let reserved = trace.stacks.reserve();
    trace.stacks.complete(reserved, stack);
    let metric = trace.metrics.intern(Metric::new("cycles", MetricKind::Gathered));
    trace.add_weighted(Sample { metric, ..Sample::cpu(40, thread, 1, reserved) }, 5);
    let kind =
        trace.event_types.intern(EventType { fields: vec!["a".into(), "b".into()], ..EventType::default() });
    let nested = Value::Struct(vec![("c".into(), Value::List(vec![Value::Float(1.5), Value::Signed(-1)]))]);
    trace.events.push(Event::new(50, thread, 0, kind, stack), [Value::Text("text".into()), nested]);
    let path = trace.string("app.c");
    trace.file_io.push(FileIo {
        time_ns: 1,
        duration_ns: 2,
        bytes: 3,
        thread,
        path,
        operation: FileOperation::Read,
    });
    trace.sources.push(SourceFile { path: "app.c".into(), text: "int main;".into() });
    trace.losses.push(Loss { start_ns: 1, end_ns: 2, count: 3 });
    sift::write(Vec::new(), &sketch.finish()).unwrap()
}

fn seeds() -> Vec<Vec<u8>> {
    let version_1 = include_bytes!("../../crates/cli/tests/reading/released/1/samples.sift");
    vec![plain::unpack(&known()), plain::unpack(version_1)]
}

libfuzzer_sys::fuzz_target!(init: seeds::sow("fuzz_sift", seeds), |bytes: &[u8]| {
    for trace in (1..=sift::VERSION).filter_map(|version| sift::read(&plain::pack(version, bytes)[..]).ok()) {
        let again = sift::read(&sift::write(Vec::new(), &trace).unwrap()[..]).unwrap();
        assert_eq!((again.samples.len(), again.waits.len()), (trace.samples.len(), trace.waits.len()));
        assert!(again.stacks.nodes() == trace.stacks.nodes() && again.symbols == trace.symbols);
        tracesift_fuzz::query(trace);
    }
});
