//! The newest records of a circular recording.
//!
//! They lie in a folder as numbered pieces, of which the oldest are removed, so a crash loses none of
//! them. Each piece is a .sift of records and the stacks that those use. All other definitions go to one
//! file that only grows.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Take, Write};
use std::mem;
use std::path::{Path, PathBuf};

use tracesift_trace::sift::{self, Writer};
use tracesift_trace::{Builder, Id, StackId, Stacks, Trace, Wait};

use super::store::Counts;

const DEFINITIONS: &str = "definitions";

/// The window moves by this part of itself.
const PIECES: u64 = 32;

/// ETW defines a stack long after its use, so there the stacks stay with the other definitions.
const PIECES_OWN_STACKS: bool = cfg!(target_os = "linux");

/// About what each takes in memory, with its hash table entry.
const NODE_BYTES: u64 = 24;
const FRAME_BYTES: u64 = 64;
const TASK_BYTES: u64 = 160;

#[derive(Clone, Copy, Default)]
struct Piece {
    number: u64,
    /// Its file, and its stacks as they are in memory when it is saved.
    bytes: u64,
    last_ns: u64,
    counts: Counts,
}

pub(super) struct Ring {
    folder: PathBuf,
    capacity_bytes: u64,
    definitions: Writer<File>,
    closed: VecDeque<Piece>,
    newest: Piece,
    writer: Writer<File>,
}

/// The folder of the ring whose result goes to this file.
pub(super) fn folder_for(trace: &Path) -> PathBuf {
    trace.with_extension("ring")
}

fn piece_path(folder: &Path, number: u64) -> PathBuf {
    folder.join(number.to_string())
}

impl Ring {
    pub fn new(folder: PathBuf, capacity_bytes: u64) -> io::Result<Self> {
        crate::os::user::create_private_folder(&folder)?;
        let definitions = Writer::new(File::create(folder.join(DEFINITIONS))?)?;
        let writer = Writer::new(File::create(piece_path(&folder, 0))?)?;
        Ok(Self {
            folder,
            capacity_bytes,
            definitions,
            closed: VecDeque::new(),
            newest: Piece::default(),
            writer,
        })
    }

    fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.closed.iter().chain([&self.newest])
    }

    pub fn bytes(&self) -> u64 {
        self.pieces().map(|piece| piece.bytes).sum()
    }

    pub fn counts(&self) -> Counts {
        self.pieces().map(|piece| piece.counts).fold(Counts::default(), Counts::plus)
    }

    /// Moves the records out of the trace.
    pub fn take(&mut self, builder: &mut Builder) -> io::Result<()> {
        let trace = &mut builder.trace;
        let mut chunks = sift::encode_records(trace)?;
        chunks.append(&mut trace.attachments);
        let own_nodes = if PIECES_OWN_STACKS { trace.stacks.nodes().len() as u64 } else { 0 };
        let file_bytes = self.writer.bytes() + chunks.iter().map(sift::Chunk::file_len).sum::<u64>();
        self.newest.bytes = file_bytes + own_nodes * NODE_BYTES;
        self.newest.last_ns = self.newest.last_ns.max(last_time_ns(trace));
        self.newest.counts = self.newest.counts.plus(Counts::of(trace));
        trace.clear_records();
        self.make_room(trace, own_nodes)?;

        let mut own = Trace::default();
        swap_own(trace, &mut own);
        let written = self.definitions.definitions(trace).and_then(|()| self.writer.definitions(&own));
        swap_own(trace, &mut own);
        written?;
        self.writer.chunks(&chunks)?;

        if self.newest.bytes >= self.capacity_bytes / PIECES {
            let next = Piece { number: self.newest.number + 1, ..Piece::default() };
            self.writer = Writer::new(File::create(piece_path(&self.folder, next.number))?)?;
            self.closed.push_back(mem::replace(&mut self.newest, next));
            if PIECES_OWN_STACKS {
                builder.forget_stacks();
            }
        }
        Ok(())
    }

    /// What is never dropped takes up to half of the size from the records.
    fn make_room(&mut self, trace: &mut Trace, own_nodes: u64) -> io::Result<()> {
        let lasting = (trace.stacks.nodes().len() as u64 - own_nodes) * NODE_BYTES
            + trace.frames.len() as u64 * FRAME_BYTES
            + (trace.processes.len() + trace.threads.len()) as u64 * TASK_BYTES;
        let room = self.capacity_bytes.saturating_sub(lasting).max(self.capacity_bytes / 2);
        // The newest piece may be all but empty, so the one before it always stays.
        while self.bytes() > room && self.closed.len() > 1 {
            let Some(oldest) = self.closed.pop_front() else { break };
            fs::remove_file(piece_path(&self.folder, oldest.number))?;
            trace.info.kept_from_ns = trace.info.kept_from_ns.max(oldest.last_ns);
        }
        Ok(())
    }

    /// The pieces as they are now, whatever becomes of the ring.
    pub fn window(&self) -> io::Result<Window> {
        Window::open(&self.folder, self.pieces().map(|piece| piece.number))
    }

    /// Writes a whole file, and removes the ring.
    pub fn finish(self, out: impl Write, trace: &mut Trace) -> io::Result<()> {
        let (window, folder) = (self.window()?, self.folder.clone());
        drop(self);
        window.write(out, trace)?;
        fs::remove_dir_all(folder)
    }
}

fn last_time_ns(trace: &Trace) -> u64 {
    let samples = trace.samples.iter().map(|sample| sample.time_ns);
    let events = trace.events.rows.iter().map(|event| event.time_ns);
    let file_io = trace.file_io.iter().map(|io| io.time_ns);
    samples.chain(events).chain(file_io).chain(trace.waits.iter().map(Wait::end_ns)).max().unwrap_or(0)
}

/// Exchanges the definitions that belong in a piece. The info does because each flush changes it.
fn swap_own(trace: &mut Trace, own: &mut Trace) {
    mem::swap(&mut trace.info, &mut own.info);
    if PIECES_OWN_STACKS {
        mem::swap(&mut trace.stacks, &mut own.stacks);
    }
}

/// Pieces, oldest first.
pub(super) struct Window(Vec<Take<File>>);

impl Window {
    fn open(folder: &Path, numbers: impl Iterator<Item = u64>) -> io::Result<Self> {
        let open = |number| {
            let file = File::open(piece_path(folder, number))?;
            let bytes = file.metadata()?.len();
            Ok(file.take(bytes))
        };
        numbers.map(open).collect::<io::Result<_>>().map(Self)
    }

    /// What a recorder that died left in this folder, with its definitions.
    pub fn left_in(folder: &Path) -> io::Result<(Self, Trace)> {
        let names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut numbers: Vec<u64> = names.filter_map(|name| name.parse().ok()).collect();
        numbers.sort_unstable();
        let mut window = Self::open(folder, numbers.into_iter())?;
        // It may have died between creating a piece and writing its header.
        window.0.retain(|piece| piece.limit() > 0);
        Ok((window, sift::read(File::open(folder.join(DEFINITIONS))?).map_err(io::Error::other)?))
    }

    /// Writes one file of the pieces, then of the trace's waits in progress. Gives what the pieces held.
    pub fn write(self, out: impl Write, trace: &mut Trace) -> io::Result<Counts> {
        let (mut writer, mut counts) = (Writer::new(out)?, Counts::default());
        let (waits, is_complete) = (mem::take(&mut trace.waits), trace.complete);
        let mut last = Trace::default();
        swap_own(trace, &mut last);
        for piece in self.0 {
            let merged = PIECES_OWN_STACKS.then(|| mem::take(&mut trace.stacks));
            sift::read_more(piece, trace).map_err(io::Error::other)?;
            if let Some(merged) = merged {
                let own = mem::replace(&mut trace.stacks, merged);
                adopt_stacks(trace, &own);
            }
            counts = counts.plus(Counts::of(trace));
            writer.flush(trace)?;
        }
        trace.waits = waits;
        if PIECES_OWN_STACKS {
            adopt_stacks(trace, &last.stacks);
        }
        // Only the pieces have the info of a recorder that died.
        if is_complete {
            trace.info = last.info;
        }
        trace.complete = is_complete;
        writer.finish(trace).map(|_| counts)
    }
}

/// Adds the stacks of `own` to the trace, whose records name them by their ids there.
fn adopt_stacks(trace: &mut Trace, own: &Stacks) {
    let mut ids = vec![StackId::EMPTY];
    for node in &own.nodes()[1..] {
        ids.push(trace.stacks.child(ids[node.parent.index()], node.frame));
    }
    trace.renumber_stacks(&ids);
}

#[cfg(test)]
mod tests {
    use tracesift_trace::Sample;

    use super::*;

    const CAPACITY_BYTES: u64 = 200_000;

    /// No two samples have the same stack, and each stack spells its sample's time.
    fn addresses(time_ns: u64) -> [u64; 3] {
        [time_ns % 30, 100 + time_ns / 30 % 30, 200 + time_ns / 900]
    }

    fn fill(folder: &Path) -> (Ring, Builder) {
        let mut builder = Builder::default();
        let process = builder.process_started(0, 7, None, "old");
        let [thread, sleeper] = [7, 8].map(|tid| builder.thread_started(0, process, tid));
        let asleep = builder.stack(0, process, &[999], false);
        builder.switched_out(0, sleeper, false, asleep);
        let mut ring = Ring::new(folder.to_owned(), CAPACITY_BYTES).unwrap();
        for time_ns in 1..=20_000 {
            let stack = builder.stack(time_ns, process, &addresses(time_ns), false);
            builder.trace.samples.push(Sample::cpu(time_ns, thread, 0, stack));
            if time_ns % 100 == 0 {
                ring.take(&mut builder).unwrap();
                assert!(ring.bytes() <= CAPACITY_BYTES);
            }
        }
        (ring, builder)
    }

    fn assert_holds_the_newest_samples(trace: &Trace) {
        let kept_from_ns = trace.info.kept_from_ns;
        assert!((1..19_000).contains(&kept_from_ns), "{kept_from_ns}");
        assert!(trace.samples.iter().map(|sample| sample.time_ns).eq(kept_from_ns + 1..=20_000));
        for sample in &trace.samples {
            let [leaf, middle, root] = addresses(sample.time_ns);
            let found = trace.stacks.frames(sample.stack).map(|frame| trace.frames[frame].address);
            assert!(found.eq([leaf, middle - 1, root - 1]));
        }
        assert_eq!(trace.processes.rows()[0].name, "old");
    }

    #[test]
    fn the_newest_records_keep_their_stacks_and_the_definitions_older_than_them() {
        let folder = tempfile::tempdir().unwrap();
        let (ring, mut builder) = fill(&folder.path().join("ring"));
        assert!(!PIECES_OWN_STACKS || builder.trace.stacks.nodes().len() < 1000);
        let (held, mut file) = (ring.counts().samples, Vec::new());
        builder.close(20_000);
        ring.finish(&mut file, &mut builder.trace).unwrap();

        let trace = sift::read(&file[..]).unwrap();
        assert_holds_the_newest_samples(&trace);
        assert!(trace.complete && trace.samples.len() as u64 == held);
        assert_eq!(trace.frames[trace.stacks[trace.waits[0].stack].frame].address, 999);
    }

    #[test]
    fn a_ring_that_was_never_finished_still_gives_them() {
        let folder = tempfile::tempdir().unwrap();
        drop(fill(folder.path()));
        let ((window, mut trace), mut file) = (Window::left_in(folder.path()).unwrap(), Vec::new());
        window.write(&mut file, &mut trace).unwrap();

        let trace = sift::read(&file[..]).unwrap();
        assert_holds_the_newest_samples(&trace);
        assert!(!trace.complete);
    }
}
