//! Writes small traces by hand. A tick is a microsecond, and the layouts are those of Windows 10.

use std::io::Cursor;

use tracesift_etl::decode::hook;
use tracesift_etl::{Composer, Descriptor, Header, NO_ID, Origin, Payload, Writer};
use tracesift_plan::{Guid, known};

pub const START: u16 = 1;
pub const END: u16 = 2;
pub const LISTED: u16 = 3;
pub const LISTED_AT_END: u16 = 4;
pub const KERNEL: u64 = 0xFFFF_F800_0000_0000;

pub struct Script {
    writer: Writer<Cursor<Vec<u8>>>,
    composer: Composer,
    origin: Origin,
}

pub fn header() -> Header {
    let (os_major, os_build, pointer_size) = (10, 22621, 8);
    let start_time = 133_000_000_000_000_000;
    Header {
        os_major,
        os_build,
        pointer_size,
        processors: 2,
        cpu_mhz: 3000,
        perf_frequency: 1_000_000,
        clock_type: 1,
        start_time,
        ..Header::default()
    }
}

pub fn payload() -> Payload {
    Payload::default()
}

impl Script {
    pub fn new() -> Self {
        Self::with(&header())
    }

    pub fn with(header: &Header) -> Self {
        let origin =
            Origin { time: 0, cpu: 0, pid: NO_ID, tid: NO_ID, pointer_size: header.pointer_size as usize };
        Self {
            writer: Writer::new(Cursor::new(Vec::new()), header, false).unwrap(),
            composer: Composer::default(),
            origin,
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.writer.finish().unwrap().into_inner()
    }

    /// Sets the time of the records that follow, which have no context until [`Script::by`].
    pub fn at(&mut self, time: u64) -> &mut Self {
        self.origin.time = time;
        self.by(NO_ID, NO_ID)
    }

    pub fn by(&mut self, pid: u32, tid: u32) -> &mut Self {
        (self.origin.pid, self.origin.tid) = (pid, tid);
        self
    }

    pub fn on(&mut self, cpu: u16) -> &mut Self {
        self.origin.cpu = cpu;
        self
    }

    fn pointers(&self, start: Payload, values: &[u64]) -> Payload {
        values
            .iter()
            .fold(start, |payload, value| payload.bytes(&value.to_le_bytes()[..self.origin.pointer_size]))
    }

    pub fn kernel(&mut self, hook: u16, version: u8, payload: Payload) -> &mut Self {
        self.writer.push(&self.composer.kernel(self.origin, hook, version, &payload.0).unwrap());
        self
    }

    pub fn classic(&mut self, provider: Guid, id: u16, payload: Payload) -> &mut Self {
        self.writer.push(
            &self
                .composer
                .classic(self.origin, Descriptor { provider, id, ..Descriptor::default() }, &payload.0)
                .unwrap(),
        );
        self
    }

    pub fn event(&mut self, descriptor: Descriptor, items: &[(u16, &[u8])], payload: Payload) -> &mut Self {
        self.writer.push(&self.composer.event(self.origin, descriptor, items, &payload.0).unwrap());
        self
    }

    pub fn process(&mut self, phase: u16, pid: u32, parent: u32, name: &str) -> &mut Self {
        let ids = self.pointers(payload(), &[0]).u32(pid).u32(parent).zeros(8);
        let fields = self.pointers(ids, &[0]).zeros(4 + 4).narrow(name).wide(&format!("{name} --flag"));
        self.kernel(0x0300 | phase, 4, fields)
    }

    pub fn thread(&mut self, phase: u16, pid: u32, tid: u32) -> &mut Self {
        self.kernel(0x0500 | phase, 3, self.pointers(payload().u32(pid).u32(tid), &[0; 7]).zeros(8))
    }

    /// A process whose one thread has the id after its own, and whose image is at 0x1000.
    pub fn program(&mut self, phase: u16, pid: u32, parent: u32, name: &str) -> &mut Self {
        self.process(phase, pid, parent, name).thread(phase, pid, pid + 1).image(phase, pid, 0x1000, name)
    }

    pub fn image(&mut self, phase: u16, pid: u32, base: u64, name: &str) -> &mut Self {
        let origin = Origin { pid, ..self.origin };
        self.writer.push(&self.composer.image_id(origin, base, 0x1000, 77, name).unwrap());
        self.writer.push(
            &self.composer.pdb_id(origin, base, Guid::of_name(name), 3, &format!("{name}.pdb")).unwrap(),
        );
        let fields = self.pointers(payload(), &[base, 0x1000]).u32(pid).zeros(12);
        let fields = self.pointers(fields, &[0]).zeros(16).wide(&format!(r"\Device\HarddiskVolume1\{name}"));
        self.kernel(if phase == START { hook::IMAGE_LOAD } else { 0x1400 | phase }, 3, fields)
    }

    pub fn sample(&mut self, tid: u32, address: u64) -> &mut Self {
        self.kernel(hook::SAMPLE, 2, self.pointers(payload(), &[address]).u32(tid).u32(1))
    }

    /// A sample with its whole stack, innermost frame first.
    pub fn walked_sample(&mut self, tid: u32, frames: &[u64]) -> &mut Self {
        let time = self.origin.time;
        self.sample(tid, frames[0]).stack(time, tid, frames)
    }

    pub fn stack(&mut self, event_time: u64, tid: u32, frames: &[u64]) -> &mut Self {
        self.kernel(hook::STACK, 2, self.pointers(payload().u64(event_time).u32(0).u32(tid), frames))
    }

    pub fn user_key(&mut self, event_time: u64, tid: u32, key: u64) -> &mut Self {
        self.kernel(0x1826, 2, payload().u64(event_time).u32(0).u32(tid).u64(key))
    }

    pub fn define(&mut self, key: u64, frames: &[u64]) -> &mut Self {
        self.kernel(0x1823, 2, self.pointers(payload().u64(key), frames))
    }

    /// The old thread blocks.
    pub fn switch(&mut self, old: u32, new: u32, counters: &[u64]) -> &mut Self {
        let fields = payload().u32(new).u32(old).zeros(6).bytes(&[5]).zeros(9);
        let counters: Vec<[u8; 8]> = counters.iter().map(|value| value.to_le_bytes()).collect();
        self.writer.push(&self.composer.counted(self.origin, hook::SWITCH, 2, &counters, &fields.0).unwrap());
        self
    }

    pub fn ready(&mut self, tid: u32) -> &mut Self {
        self.kernel(hook::READY_THREAD, 2, payload().u32(tid).zeros(4))
    }

    /// `id` is 143 for a load; 144 is the closing rundown's.
    pub fn method(&mut self, id: u16, start: u64, name: &str) -> &mut Self {
        self.method_of(("App", name), id, start)
    }

    pub fn method_of(&mut self, (owner, name): (&str, &str), id: u16, start: u64) -> &mut Self {
        let provider = if id == 143 { known::DOTNET_RUNTIME } else { known::DOTNET_RUNDOWN };
        let fields = payload()
            .zeros(16)
            .u64(start)
            .u32(0x100)
            .u32(0)
            .u32(8)
            .wide(owner)
            .wide(name)
            .wide("void ()")
            .u16(0);
        self.event(Descriptor { provider, id, ..Descriptor::default() }, &[], fields)
    }

    pub fn file_name(&mut self, opcode: u16, key: u64, path: &str) -> &mut Self {
        self.kernel(0x0400 | opcode, 2, payload().u64(key).wide(path))
    }

    pub fn read(&mut self, tid: u32, irp: u64, key: u64, bytes: u32) -> &mut Self {
        self.kernel(0x0443, 3, payload().u64(0).u64(irp).u64(key + 1).u64(key).u32(tid).u32(bytes).u32(0))
    }

    pub fn io_end(&mut self, irp: u64, bytes: u64) -> &mut Self {
        self.kernel(0x044C, 3, payload().u64(irp).u64(bytes).u32(0))
    }
}
