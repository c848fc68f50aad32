//! Receives the whole machine's events on a thread of its own, and keeps the targets'.
//!
//! The callback sees every event, so it only rebuilds the record in a fixed buffer and asks the filter.
//! Files, the trace and the disk are left to the thread that takes what was kept.

use std::ptr::null;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::JoinHandle;

use tracesift_etl::decode::hook;
use tracesift_etl::{Composer, LiveFilter, Record, Records};
use windows_sys::Win32::Foundation::{
    ERROR_CANCELLED, ERROR_SUCCESS, ERROR_WMI_INSTANCE_NOT_FOUND, GetLastError,
};
use windows_sys::Win32::System::Diagnostics::Etw::*;

use crate::error::{Call, Error};
use crate::system::wide;

/// Many seconds of any recording. Past it, the taker has stalled and events are counted as lost.
const MOST_WAITING_BYTES: usize = 512 << 20;

/// What the callback hands over.
#[derive(Default)]
pub struct Kept {
    records: Mutex<Records>,
    /// The targets that have not ended, as far as the events have come. Unknown during the opening rundown.
    alive: Mutex<Option<Vec<u32>>>,
    pub first_tick: OnceLock<u64>,
    pub dropped: AtomicU64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Kept {
    pub fn take(&self) -> Records {
        let size = lock(&self.records).byte_len();
        let next = Records::with_capacity(size + size / 2);
        std::mem::replace(&mut lock(&self.records), next)
    }

    pub fn alive(&self) -> Option<Vec<u32>> {
        lock(&self.alive).clone()
    }

    fn push(&self, record: &Record) {
        let mut records = lock(&self.records);
        if records.byte_len() < MOST_WAITING_BYTES {
            records.push(record);
        } else {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn note_targets(&self, filter: &mut LiveFilter) {
        let mut alive = lock(&self.alive);
        let alive = alive.get_or_insert_default();
        alive.clear();
        alive.extend(filter.targets().alive());
    }
}

struct Intake {
    composer: Composer,
    filter: LiveFilter,
    kept: Arc<Kept>,
}

pub struct Consumer {
    pub kept: Arc<Kept>,
    /// The rate of the events' clock, where the session tells.
    pub ticks_a_second: u64,
    handle: PROCESSTRACE_HANDLE,
    go: Option<mpsc::Sender<LiveFilter>>,
    thread: Option<JoinHandle<u32>>,
}

impl Consumer {
    /// Connects to a session. Its events wait in the kernel's buffers until [`Consumer::begin`].
    pub fn open(session: &str) -> Result<Self, Error> {
        let kept = Arc::<Kept>::default();
        let (report, opened) = mpsc::channel();
        let (go, filter) = mpsc::channel();
        let (name, shared) = (wide(session), kept.clone());
        let thread = std::thread::Builder::new()
            .name("etw".into())
            .spawn(move || receive(name, shared, report, filter));
        let thread = thread.map_err(Error::Thread)?;
        let Ok((handle, ticks_a_second)) = opened.recv() else {
            return Err(Error::Call { call: Call::Receive, code: join(thread) });
        };
        Ok(Self { kept, ticks_a_second, handle, go: Some(go), thread: Some(thread) })
    }

    pub fn begin(&mut self, filter: LiveFilter) {
        if let Some(go) = self.go.take() {
            let _ = go.send(filter);
        }
    }

    /// Whether the last event has come, which it does once the session is stopped by anyone.
    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the last event.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.go = None;
        match self.thread.take().map(join) {
            None | Some(ERROR_CANCELLED | ERROR_WMI_INSTANCE_NOT_FOUND) => Ok(()),
            Some(code) => Call::Receive.check(code),
        }
    }

    /// Ends the delivery of a session that may still be running.
    pub fn close(&mut self) {
        if let Some(handle) = Some(std::mem::take(&mut self.handle)).filter(|handle| handle.Value != 0) {
            // SAFETY: the handle came from `OpenTraceW`, and is closed once.
            unsafe { CloseTrace(handle) };
        }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.close();
        let _ = self.finish();
    }
}

fn join(thread: JoinHandle<u32>) -> u32 {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The consumer's thread. Returns the code of the call that ended it.
fn receive(
    mut name: Vec<u16>,
    kept: Arc<Kept>,
    report: mpsc::Sender<(PROCESSTRACE_HANDLE, u64)>,
    filter: mpsc::Receiver<LiveFilter>,
) -> u32 {
    let mut intake = None::<Intake>;
    let context = &raw mut intake;
    let mut log =
        EVENT_TRACE_LOGFILEW { LoggerName: name.as_mut_ptr(), Context: context.cast(), ..Default::default() };
    log.Anonymous1.ProcessTraceMode =
        PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD | PROCESS_TRACE_MODE_RAW_TIMESTAMP;
    log.Anonymous2.EventRecordCallback = Some(on_event);
    // SAFETY: the name ends with a zero, and it and the context outlive `ProcessTrace`, which alone uses them.
    let handle = unsafe { OpenTraceW(&mut log) };
    if handle.Value == u64::MAX {
        // SAFETY: takes nothing.
        return unsafe { GetLastError() };
    }
    let _ = report.send((handle, log.LogfileHeader.PerfFreq.try_into().unwrap_or(0)));
    let Ok(filter) = filter.recv() else { return ERROR_SUCCESS };
    // SAFETY: no callback runs before `ProcessTrace`, and it takes one open handle and no time range.
    let code = unsafe {
        *context = Some(Intake { composer: Composer::default(), filter, kept });
        ProcessTrace(&handle, 1, null(), null())
    };
    if let Some(Intake { mut filter, kept, .. }) = intake {
        filter.release(&mut |record| kept.push(record));
    }
    code
}

/// # Safety
/// `count` values lie at `start`, unless there are none.
unsafe fn slice<'a, T>(start: *const T, count: u16) -> &'a [T] {
    // SAFETY: as the caller promises. An empty array may have a null pointer.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, count.into()) } }
}

unsafe extern "system" fn on_event(event: *mut EVENT_RECORD) {
    // SAFETY: ETW passes a whole record that lasts for the call, with our context, on the one thread that
    // uses that context. The header has no padding.
    let (intake, header, cpu, items, payload) = unsafe {
        let event = &*event;
        let items = slice(event.ExtendedData, event.ExtendedDataCount).iter();
        let has_wide_index = u32::from(event.EventHeader.Flags) & EVENT_HEADER_FLAG_PROCESSOR_INDEX != 0;
        (
            &mut *event.UserContext.cast::<Option<Intake>>(),
            &*(&raw const event.EventHeader).cast::<[u8; size_of::<EVENT_HEADER>()]>(),
            event.BufferContext.Anonymous.ProcessorIndex & if has_wide_index { 0xFFFF } else { 0xFF },
            items.map(|item| (item.ExtType, slice(item.DataPtr as *const u8, item.DataSize))),
            slice(event.UserData.cast::<u8>(), event.UserDataLength),
        )
    };
    let Some(Intake { composer, filter, kept }) = intake else { return };
    let Some(record) = composer.delivered(header, cpu, items, payload) else {
        kept.dropped.fetch_add(1, Ordering::Relaxed);
        return;
    };
    let kind = record.hook();
    if kind == Some(hook::HEADER) {
        return;
    }
    kept.first_tick.get_or_init(|| record.time);
    let mut targets_changed = filter.is_opening();
    filter.push(&record, &mut |record| {
        targets_changed |= matches!(kind, Some(hook::PROCESS_START..hook::IMAGE_LOAD));
        kept.push(record);
    });
    if targets_changed && !filter.is_opening() {
        kept.note_targets(filter);
    }
}
