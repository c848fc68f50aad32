use proptest::prelude::*;
use tracesift_testkit::seeded;
use tracesift_trace::sift::{self, ReadError, Writer};
use tracesift_trace::{
    Builder, Event, EventType, FileIo, FileOperation, Location, Loss, Mapping, Module, ModuleId, Sample,
    Space, StringId, Trace, Value, Waker,
};

const HEADER_BYTES: usize = 12;

/// What a source does next, with numbers and a text to do it with.
type Step = (u8, u32, Vec<u64>, String);

fn steps(most: usize) -> impl Strategy<Value = Vec<Step>> {
    let address = prop_oneof![0..0x40u64, any::<u64>()];
    prop::collection::vec((0..10u8, 1..4u32, prop::collection::vec(address, 1..6), ".{0,6}"), 0..most)
}

fn apply(builder: &mut Builder, time_ns: u64, (kind, pid, numbers, text): &Step) {
    let (thread, number) = (builder.thread(time_ns, *pid, pid * 10), numbers[0]);
    let process = builder.process(*pid);
    let stack = builder.stack(time_ns, process, numbers, number % 2 == 0);
    match kind {
        0 => _ = builder.process_started(time_ns, *pid, Some(1), text),
        1 => {
            let module = builder.module(Module::elf(&[text.as_bytes(), &[number as u8]].concat()));
            builder.map(
                time_ns,
                Space::Process(process),
                Mapping { start: 0, end: 0x20, offset: number, module },
            );
        }
        2 => {
            builder.switched_out(time_ns, thread, false, stack);
            builder.woken(time_ns + 1, thread, Waker::Foreign { tid: number as u32 });
            builder.switched_in(time_ns + 3, thread, None);
        }
        3 => {
            let kind =
                builder.trace.event_types.intern(EventType { name: text.clone(), ..EventType::default() });
            let values = [
                Value::Text(text.into()),
                Value::List(numbers.iter().map(|&it| Value::Signed(it as i64)).collect()),
            ];
            builder.trace.events.push(Event::new(time_ns, thread, 1, kind, stack), values);
        }
        4 => {
            let (path, operation) = (builder.trace.string(text), FileOperation::Write);
            builder.trace.file_io.push(FileIo {
                time_ns,
                duration_ns: 2,
                bytes: number,
                thread,
                path,
                operation,
            });
        }
        5 => builder.trace.losses.push(Loss { start_ns: time_ns, end_ns: time_ns + 1, count: number }),
        6 => {
            let frame = builder.frame(time_ns, process, number);
            let trace = &mut builder.trace;
            let location = |&number: &u64| Location {
                function: trace.function(trace.frames[frame].module, &(number % 3).to_string()),
                file: trace.string(if number % 5 == 0 { text } else { "" }),
                line: number as u32,
            };
            let chain: Vec<_> = numbers[1..].iter().map(location).collect();
            trace.symbols.set(frame, chain);
        }
        7 => builder.thread_named(thread, text),
        _ => builder.trace.samples.push(Sample::cpu(time_ns, thread, number as u16, stack)),
    }
}

/// The trace of some steps, and its file as a recorder writes it, with a flush after every few.
fn record(steps: &[Step], flush_every: usize) -> (Trace, Vec<u8>) {
    let (mut whole, mut flushed) = (Builder::default(), Builder::default());
    let mut writer = Writer::new(Vec::new()).unwrap();
    for (at, step) in steps.iter().enumerate() {
        apply(&mut whole, at as u64 * 10, step);
        apply(&mut flushed, at as u64 * 10, step);
        if at % flush_every == 0 {
            writer.flush(&mut flushed.trace).unwrap();
        }
    }
    (whole.finish(10_000), writer.finish(&flushed.finish(10_000)).unwrap())
}

/// Where each chunk starts, by the lengths in their headers, and where the last one ends.
fn chunk_starts(file: &[u8]) -> Vec<usize> {
    let next = |&at: &usize| Some(at + 16 + u32::from_le_bytes(*file.get(at + 4..)?.first_chunk()?) as usize);
    std::iter::successors(Some(HEADER_BYTES), next).collect()
}

/// What a trace means, whichever way its tables were filled.
fn meaning(trace: &Trace) -> String {
    let names: Vec<_> = trace.frames.iter().map(|(id, frame)| (frame, trace.symbols.of(id))).collect();
    let events: Vec<_> = trace
        .events
        .rows
        .iter()
        .map(|row| (row.time_ns, row.stack, trace.events.values(row).collect::<Vec<_>>()))
        .collect();
    let tables = (
        trace.processes.rows(),
        trace.threads.rows(),
        trace.modules.rows(),
        trace.strings.rows(),
        trace.stacks.nodes(),
    );
    format!("{:?}", (tables, names, events, &trace.samples, &trace.waits, &trace.file_io, &trace.losses))
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn a_file_gives_back_what_was_recorded(steps in steps(80), flush_every in 1..30usize) {
        let (trace, file) = record(&steps, flush_every);
        let read = sift::read(&file[..]).unwrap();
        prop_assert_eq!((meaning(&read), &read.info, read.complete), (meaning(&trace), &trace.info, true));
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn a_file_that_is_cut_or_damaged_anywhere_gives_exactly_the_chunks_before(steps in steps(30), flip in 1..=255u8) {
        let (_, file) = record(&steps, 12);
        let starts = chunk_starts(&file);
        prop_assert_eq!(starts.last(), Some(&file.len()));
        for at in 0..HEADER_BYTES {
            prop_assert!(matches!(sift::read(&file[..at]), Err(ReadError::NotSift)));
        }
        let mut samples_before = 0;
        for chunk in starts.windows(2) {
            let expected = sift::read(&file[..chunk[0]]).unwrap();
            prop_assert!(expected.samples.len() >= samples_before);
            samples_before = expected.samples.len();
            for at in chunk[0]..chunk[1] {
                let mut damaged = file.clone();
                damaged[at] ^= flip;
                for found in [&file[..at], &damaged].map(|bytes| sift::read(bytes).unwrap()) {
                    prop_assert_eq!((found.complete, meaning(&found)), (false, meaning(&expected)));
                }
            }
        }
        prop_assert_eq!(samples_before, steps.iter().filter(|step| step.0 >= 8).count());
    }
}

#[test]
fn tables_longer_than_a_chunk_come_back() {
    let mut builder = Builder::default();
    let process = builder.process(1);
    let function = builder.trace.function(ModuleId::UNKNOWN, "f");
    for number in 0..70_000u64 {
        let noise = number.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_pow(3);
        let stack = builder.stack(0, process, &[noise, 1 + noise % 199, 1 + number % 7], false);
        let location = Location { function, file: StringId::EMPTY, line: noise as u32 };
        builder.trace.symbols.set(builder.trace.stacks[stack].frame, [location]);
    }
    let trace = builder.finish(0);
    assert!(sift::read(&sift::write(Vec::new(), &trace).unwrap()[..]).unwrap() == trace);
}

#[test]
fn a_newer_version_is_refused_with_the_remedy() {
    let file = [&sift::MAGIC[..], &(sift::VERSION + 1).to_le_bytes()].concat();
    assert!(sift::read(&file[..]).unwrap_err().to_string().contains("install a newer"));
}

#[test]
fn a_file_that_unpacks_beyond_reason_is_refused() {
    let chunk = sift::Chunk::new(*b"ZERO", &vec![0; 32 << 20]).unwrap();
    let file = |chunks| {
        sift::write(Vec::new(), &Trace { attachments: vec![chunk.clone(); chunks], ..Trace::default() })
    };
    assert!(sift::read(&file(2).unwrap()[..]).is_ok());
    assert!(matches!(sift::read(&file(3).unwrap()[..]), Err(ReadError::TooDense)));
}
