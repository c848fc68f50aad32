//! The calls that control a session.

use tracesift_plan::Guid;
use windows_sys::Win32::Foundation::{
    ERROR_ACTIVE_CONNECTIONS, ERROR_MORE_DATA, ERROR_SUCCESS, ERROR_WMI_INSTANCE_NOT_FOUND,
};
use windows_sys::Win32::System::Diagnostics::Etw::*;
use windows_sys::core::GUID;

use crate::buffers::Pool;
use crate::error::{Call, Error};
use crate::system::{text_in, wide};

/// The handle for settings that belong to the whole machine.
pub const MACHINE: CONTROLTRACE_HANDLE = CONTROLTRACE_HANDLE { Value: 0 };

/// The clock of a session's events.
pub const PERFORMANCE_COUNTER: u32 = 1;

/// 1,024 characters and a zero, rounded up.
const NAME_BYTES: usize = 2056;

#[repr(C)]
#[derive(Clone)]
struct Properties {
    fixed: EVENT_TRACE_PROPERTIES,
    session_name: [u8; NAME_BYTES],
    file_name: [u8; NAME_BYTES],
}

impl Properties {
    fn new() -> Self {
        let mut fixed = EVENT_TRACE_PROPERTIES {
            LoggerNameOffset: std::mem::offset_of!(Self, session_name) as u32,
            LogFileNameOffset: std::mem::offset_of!(Self, file_name) as u32,
            ..Default::default()
        };
        fixed.Wnode.BufferSize = size_of::<Self>() as u32;
        fixed.Wnode.Flags = WNODE_FLAG_TRACED_GUID;
        Self { fixed, session_name: [0; NAME_BYTES], file_name: [0; NAME_BYTES] }
    }

    fn as_ptr(&mut self) -> *mut EVENT_TRACE_PROPERTIES {
        std::ptr::from_mut(self).cast()
    }
}

/// What a session has dropped since it started.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lost {
    pub events: u32,
    pub buffers: u32,
}

/// Starts a real-time kernel session of our own, timed by the performance counter.
pub fn start(name: &str, flags: u32, pool: Pool) -> Result<CONTROLTRACE_HANDLE, Error> {
    let mut properties = Properties::new();
    let fixed = &mut properties.fixed;
    fixed.Wnode.ClientContext = PERFORMANCE_COUNTER;
    fixed.LogFileNameOffset = 0;
    fixed.LogFileMode = EVENT_TRACE_REAL_TIME_MODE | EVENT_TRACE_SYSTEM_LOGGER_MODE;
    fixed.EnableFlags = flags;
    fixed.FlushTimer = 1;
    (fixed.BufferSize, fixed.MinimumBuffers, fixed.MaximumBuffers) = (pool.buffer_kb, pool.least, pool.most);
    let mut handle = CONTROLTRACE_HANDLE::default();
    // SAFETY: the name ends with a zero, and the block has the size and the room for it that it states.
    Call::Start.check(unsafe { StartTraceW(&mut handle, wide(name).as_ptr(), properties.as_ptr()) })?;
    Ok(handle)
}

fn control(name: &str, action: EVENT_TRACE_CONTROL) -> (u32, Lost) {
    let mut properties = Properties::new();
    // SAFETY: the name ends with a zero, and the block has the size and the room for names that it states.
    let code = unsafe { ControlTraceW(MACHINE, wide(name).as_ptr(), properties.as_ptr(), action) };
    let fixed = properties.fixed;
    (
        code,
        Lost {
            events: fixed.EventsLost,
            buffers: fixed.LogBuffersLost.saturating_add(fixed.RealTimeBuffersLost),
        },
    )
}

pub fn lost(name: &str) -> Option<Lost> {
    let (code, lost) = control(name, EVENT_TRACE_CONTROL_QUERY);
    (code == ERROR_SUCCESS).then_some(lost)
}

/// Stops a session, unless it is gone already.
pub fn stop(name: &str) -> Result<Lost, Error> {
    match control(name, EVENT_TRACE_CONTROL_STOP) {
        (ERROR_MORE_DATA | ERROR_ACTIVE_CONNECTIONS | ERROR_WMI_INSTANCE_NOT_FOUND, lost) => Ok(lost),
        (code, lost) => Call::Stop.check(code).map(|()| lost),
    }
}

/// The names of the running sessions that this process may see.
pub fn names() -> Vec<String> {
    let query = |capacity: u32| {
        let mut blocks = vec![Properties::new(); capacity as usize];
        let mut pointers: Vec<_> = blocks.iter_mut().map(Properties::as_ptr).collect();
        let mut count = 0;
        // SAFETY: there are `capacity` pointers, each to a block with the size and room that it states.
        let code = unsafe { QueryAllTracesW(pointers.as_mut_ptr(), capacity, &mut count) };
        let names = blocks.iter().take(count as usize).map(|block| text_in(&block.session_name));
        (code, count, names.collect())
    };
    // Older systems refuse an array of more than 64, and newer ones can have more sessions.
    match query(64) {
        (ERROR_MORE_DATA, count, _) => query(count).2,
        (.., names) => names,
    }
}

pub fn set<T>(session: CONTROLTRACE_HANDLE, class: TRACE_QUERY_INFO_CLASS, data: &[T]) -> u32 {
    // SAFETY: the call reads no more than the stated size.
    unsafe { TraceSetInformation(session, class, data.as_ptr().cast(), size_of_val(data) as u32) }
}

/// Returns the code and the size that the answer needs.
pub fn get(session: CONTROLTRACE_HANDLE, class: TRACE_QUERY_INFO_CLASS, data: &mut [u32]) -> (u32, u32) {
    let mut needed = 0;
    // SAFETY: the call writes no more than the stated size, and any bits make a `u32`.
    let code = unsafe {
        TraceQueryInformation(session, class, data.as_mut_ptr().cast(), size_of_val(data) as u32, &mut needed)
    };
    (code, needed)
}

pub fn event_ids(events: &[(Guid, u8)]) -> Vec<CLASSIC_EVENT_ID> {
    let id = |&(class, kind): &(Guid, u8)| CLASSIC_EVENT_ID {
        EventGuid: windows_guid(class),
        Type: kind,
        Reserved: [0; 7],
    };
    events.iter().map(id).collect()
}

pub fn windows_guid(guid: Guid) -> GUID {
    GUID::from_u128(guid.to_u128())
}
