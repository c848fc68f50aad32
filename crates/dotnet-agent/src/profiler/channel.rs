//! The agent's end of the channel.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::clr::lock;
use crate::protocol::clock::Clock;
use crate::protocol::*;

/// How many filled blocks may wait for the collector before the target has to: 16 MB.
const BACKLOG: usize = 256;

pub struct Channel {
    pub switch: Switch,
    pub clock: Clock,
    /// The path of this process's files, but for the extension.
    stem: PathBuf,
    names: Mutex<Names>,
    pool: Mutex<Pool>,
    _alive: File,
}

struct Names {
    file: File,
    methods: u32,
    types: u32,
    /// After a failed write, later definitions would get the wrong numbers.
    broken: bool,
}

struct Pool {
    file: File,
    segments: usize,
    blocks: Vec<&'static Block>,
}

/// Whose events a block holds.
pub struct Label {
    pub recording: u32,
    pub thread: u32,
    pub os_thread: u32,
    pub ordinal: u32,
}

impl Channel {
    pub fn join(folder: &Path, executable: String) -> io::Result<Self> {
        let switch = Switch::open(folder)?;
        let pid = std::process::id();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let stem = folder.join(format!("{:020}-{pid}", now.as_nanos()));
        let create = |extension| File::create_new(stem.with_extension(extension));
        let mut names = Names { file: create(file::NAMES)?, methods: 0, types: 0, broken: false };
        names.append(&Definition::Process { pid, executable });
        let pool = Pool { file: create(file::BLOCKS)?, segments: 0, blocks: Vec::new() };
        // Locked before it is visible, or a collector could take the process for dead.
        let alive = create("joining")?;
        alive.lock()?;
        std::fs::rename(stem.with_extension("joining"), stem.with_extension(file::ALIVE))?;
        Ok(Self { switch, clock: Clock::best(), stem, names: names.into(), pool: pool.into(), _alive: alive })
    }

    pub fn path(&self, extension: &str) -> PathBuf {
        self.stem.with_extension(extension)
    }

    /// One of the files that belong to no process.
    pub fn common_path(&self, name: &str) -> PathBuf {
        self.stem.with_file_name(name)
    }

    pub fn define_method(&self, method: Method) -> u32 {
        let mut names = lock(&self.names);
        names.append(&Definition::Method(method));
        names.methods += 1;
        names.methods - 1
    }

    pub fn define_type(&self, definition: Type) -> u32 {
        let mut names = lock(&self.names);
        names.append(&Definition::Type(definition));
        names.types += 1;
        names.types - 1
    }

    pub fn name_thread(&self, thread: u32, name: String) {
        lock(&self.names).append(&Definition::ThreadName { thread, name });
    }

    /// Waits for a free block. `None` when the recording ends first, or there is no memory to share.
    pub fn claim(&self, label: &Label) -> Option<&'static Block> {
        while self.switch.recording.load(Acquire) == label.recording {
            let mut pool = lock(&self.pool);
            if let Some(block) = in_state(&pool.blocks, state::FREE).next() {
                block.used.store(0, Relaxed);
                block.recording.store(label.recording, Relaxed);
                block.thread.store(label.thread, Relaxed);
                block.os_thread.store(label.os_thread, Relaxed);
                block.ordinal.store(label.ordinal, Relaxed);
                block.state.store(state::OPEN, Release);
                return Some(block);
            }
            let backlog = in_state(&pool.blocks, state::CLOSED).count();
            if backlog < BACKLOG && pool.grow().is_ok() {
                continue;
            }
            if backlog == 0 && in_state(&pool.blocks, state::FREE).next().is_none() {
                return None;
            }
            drop(pool);
            if !is_locked(&self.common_path(file::COLLECTOR)) {
                let _ = self.switch.recording.compare_exchange(label.recording, 0, Relaxed, Relaxed);
            }
            std::thread::sleep(Duration::from_micros(250));
        }
        None
    }
}

fn in_state(blocks: &[&'static Block], state: u32) -> impl Iterator<Item = &'static Block> {
    blocks.iter().copied().filter(move |block| block.state.load(Acquire) == state)
}

impl Names {
    fn append(&mut self, definition: &Definition) {
        let mut bytes = Vec::new();
        definition.write(&mut bytes);
        self.broken = self.broken || self.file.write_all(&bytes).is_err();
    }
}

impl Pool {
    fn grow(&mut self) -> io::Result<()> {
        // Written rather than sparse: on a full disk, touching a hole in a mapping kills the process.
        self.file.seek(SeekFrom::Start((self.segments * SEGMENT_BYTES) as u64))?;
        self.file.write_all(&vec![0; SEGMENT_BYTES])?;
        self.blocks.extend(Box::leak(Box::new(Segment::map(&self.file, self.segments)?)).blocks());
        self.segments += 1;
        Ok(())
    }
}
