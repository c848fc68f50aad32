//! The folder in which agents and a collector meet.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tracesift_dotnet_agent::protocol::wire::Reader;
use tracesift_dotnet_agent::protocol::{
    self, Answer, Definition, Question, Switch, Ticket, file, is_locked, members,
};

use crate::{Names, Value};

/// How long a process may take to pick a question up. Answering it may take any time.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Channel {
    folder: PathBuf,
}

impl Channel {
    /// Makes the channel unless it exists. Its parent must be private to the user.
    pub fn open(folder: PathBuf) -> Result<Self> {
        let prepare = || {
            fs::create_dir_all(&folder)?;
            let open =
                |name| File::options().write(true).create(true).truncate(false).open(folder.join(name));
            open(file::COLLECTOR)?;
            let switch = open(file::SWITCH)?;
            if switch.metadata()?.len() == 0 { switch.set_len(Switch::BYTES as u64) } else { Ok(()) }
        };
        prepare().with_context(|| format!("cannot create {folder:?}"))?;
        Ok(Self { folder })
    }

    /// A channel that may not exist.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether any process has joined, alive or not.
    pub fn has_members(&self) -> bool {
        !members(&self.folder).is_empty()
    }

    /// The id and executable of each live process, oldest first.
    pub fn processes(&self) -> Vec<(u32, String)> {
        self.live_members().into_iter().map(|(_, pid, executable)| (pid, executable)).collect()
    }

    /// Whether the process with this id is a member. One in a container reports an id that is another's here.
    pub fn has_process(&self, pid: u32) -> bool {
        let mut own = self.live_members().into_iter().filter(|member| member.1 == pid);
        own.any(|(member, ..)| has_open(pid, &member))
    }

    pub fn is_being_collected(&self) -> bool {
        is_locked(&self.folder.join(file::COLLECTOR))
    }

    /// Makes the collector finish, if there is one, and waits until it has.
    pub fn end_recording(&self) {
        if let Ok(switch) = Switch::open(&self.folder) {
            switch.recording.store(0, std::sync::atomic::Ordering::SeqCst);
        }
        if let Ok(collector) = File::open(self.folder.join(file::COLLECTOR)) {
            let _ = collector.lock_shared();
        }
    }

    /// Removes what dead processes left behind.
    pub fn tidy(&self) {
        protocol::tidy(&self.folder);
    }

    /// Removes the channel once its collector has finished. Processes that still run go on untraced.
    pub fn remove(self) {
        self.end_recording();
        let _ = fs::remove_dir_all(&self.folder);
    }

    fn live_members(&self) -> Vec<(PathBuf, u32, String)> {
        let describe = |member: PathBuf| {
            let names = fs::read(member.with_extension(file::NAMES)).ok()?;
            let Definition::Process { pid, executable } = Definition::read(&mut Reader(&names))? else {
                return None;
            };
            Some((member, pid, executable))
        };
        members(&self.folder).into_iter().filter(|member| is_locked(member)).filter_map(describe).collect()
    }

    /// Reads a static field of a live process, and gives it to `show`.
    pub fn read_static<T>(
        &self,
        pid: u32,
        (name, os_thread, value_depth): (&str, u32, u32),
        show: impl FnOnce(&Value) -> T,
    ) -> Result<T> {
        let member = self.live_members().into_iter().find(|member| member.1 == pid);
        let member =
            member.with_context(|| format!("process {pid} is not one of the live .NET processes here"))?.0;
        let turn = File::create(self.folder.join("asking"))?;
        turn.lock()?;
        let answer = ask(&member, &Question::StaticField { name: name.into(), os_thread, value_depth })?;

        let mut names = Names::default();
        let definitions = fs::read(member.with_extension(file::NAMES))?;
        let mut input = Reader(&definitions);
        while let Some(definition) = Definition::read(&mut input) {
            names.add(definition);
        }
        Ok(show(&Value::read(&mut Reader(&answer), &names).unwrap_or(Value::Unreadable)))
    }
}

#[cfg(unix)]
fn has_open(pid: u32, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
    let mut descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    identity(path).is_some_and(|wanted| descriptors.any(|open| identity(&open.path()) == Some(wanted)))
}

#[cfg(not(unix))]
fn has_open(_pid: u32, _path: &Path) -> bool {
    true
}

/// Locks a file that only one recording may hold.
pub(super) fn take_turn(lock: &File) -> Result<()> {
    // Whoever asks whether it is held holds it for a moment.
    let deadline = Instant::now() + Duration::from_millis(500);
    while lock.try_lock().is_err() {
        ensure!(
            Instant::now() < deadline,
            "another `tracesift dotnet trace` or `watch` is recording there; end it first"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

pub(super) fn ask(member: &Path, question: &Question) -> Result<Vec<u8>> {
    let (question_path, answer_path) =
        (member.with_extension(file::QUESTION), member.with_extension(file::ANSWER));
    let ticket: Ticket = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_le_bytes();
    protocol::publish(&question_path, &[&ticket[..], &question.to_bytes()].concat())?;
    let asked = Instant::now();
    while asked.elapsed() < PATIENCE || fs::remove_file(&question_path).is_err() {
        let bytes = fs::read(&answer_path).unwrap_or_default();
        if let Some(Answer(answer)) = bytes.strip_prefix(&ticket).and_then(Answer::from_bytes) {
            let _ = fs::remove_file(answer_path);
            return answer.map_err(|reason| anyhow!(reason));
        }
        ensure!(is_locked(member), "the process ended before it answered");
        std::thread::sleep(Duration::from_millis(5));
    }
    bail!("the process did not answer in {} s; resume it if it is stopped", PATIENCE.as_secs())
}
