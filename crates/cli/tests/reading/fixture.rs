//! One second of a server and its helper, with a little of everything.

use std::fs::{self, File};
use std::path::Path;

use tracesift_query::sketch::Sketch;
use tracesift_trace::{
    Event, EventType, FileIo, FileOperation, Loss, Metric, MetricKind, Sample, StackId, ThreadId, Value,
    Wait, Waker, sift,
};

const MARKUP: &str = "</script><img src=x>";
const MS: u64 = 1_000_000;

const SOURCE: &str = "\
int parse(char *text) {
\tint sum = scan(text); // most of it
\treturn sum + checksum(text);
}
";

pub fn write(folder: &Path) {
    fs::write(folder.join("server.c"), SOURCE).unwrap();
    let mut sketch = Sketch::default();
    let [main, worker] = [10, 11].map(|tid| sketch.thread("server", 10, tid));
    let helper = sketch.thread("Helper.exe", 20, 20);
    sketch.builder.thread_named(worker, "worker");
    sketch.samples(main, "main;parse@server.c:2|scan@/build/scan.c:7", 400);
    sketch.samples(main, "main;parse@server.c:3", 100);
    sketch.samples(worker, "start;walk;walk;walk;libc.so.6!write;kernel!sys_write", 200);
    sketch.samples(worker, "start;walk", 100);
    sketch.samples(helper, "helper!main;helper!crunch", 100);
    sketch.samples(helper, "...;helper!crunch", 40);
    sketch.samples(helper, "helper!main;libz.so!?", 30);
    sketch.samples(helper, &format!("helper!main;helper!{MARKUP}"), 20);
    sketch.samples(helper, "helper!main;helper!two\nlines\x1b[2J", 10);
    add_waits(&mut sketch, main, worker);
    add_events(&mut sketch, main, worker);
    add_counters(&mut sketch, main, helper);
    let trace = &mut sketch.builder.trace;
    trace.info.command = "server --port 80".into();
    trace.losses.push(Loss { start_ns: 900 * MS, end_ns: 920 * MS, count: 7 });
    sift::write(File::create(folder.join("known.sift")).unwrap(), &sketch.finish()).unwrap();
}

fn add_waits(sketch: &mut Sketch, main: ThreadId, worker: ThreadId) {
    for (thread, frames, start, blocked, runnable, waker) in [
        (worker, "start;await_work", 0, 450, 50, Waker::Thread(main)),
        (main, "main;nap", 500, 500, 0, Waker::Interrupt),
    ] {
        let stack = sketch.stack(frames);
        let [start_ns, blocked_ns, runnable_ns] = [start, blocked, runnable].map(|time| time * MS);
        sketch.builder.trace.waits.push(Wait { start_ns, blocked_ns, runnable_ns, thread, stack, waker });
    }
}

fn add_events(sketch: &mut Sketch, main: ThreadId, worker: ThreadId) {
    let stack = sketch.stack("main;load");
    let trace = &mut sketch.builder.trace;
    let [open, write] =
        [("sys_enter_openat", "filename"), ("sys_enter_write", "count")].map(|(name, field)| {
            let (provider, fields) = ("syscalls".into(), vec![field.into()]);
            trace.event_types.intern(EventType {
                provider,
                name: name.into(),
                fields,
                ..EventType::default()
            })
        });
    for index in 0..300 {
        let path = Value::Text(format!("/data/{index}.txt").into());
        trace.events.push(Event::new(index * MS, main, 0, open, stack), [path]);
    }
    trace.events.push(Event::new(600 * MS, worker, 0, write, StackId::EMPTY), [Value::Unsigned(u64::MAX)]);
    let path = trace.string("/data/0.txt");
    for (operation, bytes) in
        [(FileOperation::Read, 100), (FileOperation::Write, 20), (FileOperation::DiskRead, 4096)]
    {
        trace.file_io.push(FileIo { time_ns: MS, duration_ns: 5000, bytes, thread: main, path, operation });
    }
}

fn add_counters(sketch: &mut Sketch, main: ThreadId, helper: ThreadId) {
    let trace = &mut sketch.builder.trace;
    for (name, counts) in [("cycles", [9_000_000_000, 1000]), ("instructions", [3_000_000_000, 2000])] {
        let metric = trace.metrics.intern(Metric::new(name, MetricKind::Gathered));
        for ((thread, time), count) in [(main, 499), (helper, 999)].into_iter().zip(counts) {
            trace.add_weighted(Sample { metric, ..Sample::cpu(time * MS, thread, 0, StackId::EMPTY) }, count);
        }
    }
}
