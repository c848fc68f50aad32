//! Jitdumps and perf maps, and the naming of frames by what they tell.
#![no_main]

use tracesift_etl::Payload;
use tracesift_runtimes::code::{CodeMap, Time, jitdump, perf_map};
use tracesift_trace::{Builder, Frame, Module, ModuleKind, Sample, StackId};

fn seeds() -> Vec<Vec<u8>> {
    let record = |kind: u32, body: Payload| {
        Payload::default().u32(kind).u32(16 + body.0.len() as u32).u64(kind.into()).bytes(&body.0).0
    };
    let load = |name| record(0, Payload::default().zeros(16).u64(0x100).u64(0x80).zeros(8).narrow(name));
    let jitdump = [
        Payload::default().u32(0x4A69_5444).u32(1).u32(40).zeros(28).0,
        record(2, Payload::default().u64(0x100).u64(1).u64(0x140).u32(7).u32(0).narrow("file:///a.js")),
        load("JS:*hot /a.js:1:2"),
        record(1, Payload::default().zeros(16).u64(0x100).u64(0x200).u64(0x80).zeros(8)),
        load("py::main:/a.py"),
    ];
    vec![
        jitdump.concat(),
        b"100 80 void [App] App.Cart::Add(int32)[Optimized]\n0x140 100 Ljava/util/Map;::get\n".to_vec(),
    ]
}

libfuzzer_sys::fuzz_target!(init: tracesift_fuzz::seeds::sow("fuzz_jitdump", seeds), |bytes: &[u8]| {
    let mut loads = Vec::new();
    if jitdump::Reader::default().read(&mut { bytes }, |stamp| Time::At(stamp.unwrap_or(0)), &mut loads).is_err() {
        _ = perf_map::read(&mut { bytes }, Time::Between(1, 3), &mut loads);
    }
    let (mut builder, mut code) = (Builder::default(), CodeMap::default());
    let (module, thread) = (builder.module(Module::new(ModuleKind::Jit, b"[jit]")), builder.thread(0, 1, 1));
    for (address, time_ns) in [0x100, 0x150, 0x210].into_iter().zip(1..) {
        let frame = builder.trace.frames.intern(Frame { module, address });
        let stack = builder.trace.stacks.child(StackId::EMPTY, frame);
        builder.trace.samples.push(Sample::cpu(time_ns, thread, 0, stack));
        code.add_frame(&mut builder, frame, time_ns);
    }
    _ = code.load(&mut builder, loads, u64::MAX);
    assert_eq!(builder.finish(4).samples.len(), 3);
});
