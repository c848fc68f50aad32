//! Facts about this machine and this process.

use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use tracesift_etl::Header;
use windows_sys::Wdk::System::SystemServices::RtlGetVersion;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_PARAMETER, ERROR_SUCCESS, FILETIME, GetLastError, HANDLE, WAIT_OBJECT_0,
};
use windows_sys::Win32::Security::{
    AdjustTokenPrivileges, GetTokenInformation, LookupPrivilegeValueW, SE_DEBUG_NAME, SE_PRIVILEGE_ENABLED,
    SE_SYSTEM_PROFILE_NAME, TOKEN_ADJUST_PRIVILEGES, TOKEN_ELEVATION, TOKEN_PRIVILEGES, TOKEN_QUERY,
    TokenElevation,
};
use windows_sys::Win32::System::Performance::QueryPerformanceFrequency;
use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_REG_DWORD, RegGetValueW};
use windows_sys::Win32::System::SystemInformation::{
    GetSystemTimeAdjustment, GetSystemTimePreciseAsFileTime, GetTickCount64, GlobalMemoryStatusEx,
    MEMORYSTATUSEX, OSVERSIONINFOW,
};
use windows_sys::Win32::System::Threading::{
    ALL_PROCESSOR_GROUPS, CreateMutexW, GetActiveProcessorCount, GetCurrentProcess, GetProcessTimes,
    OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_SYNCHRONIZE, ReleaseMutex,
    WaitForSingleObject,
};
use windows_sys::Win32::System::Time::{GetTimeZoneInformation, TIME_ZONE_INFORMATION};
use windows_sys::core::PCWSTR;

use crate::Error;

pub fn wide(text: &str) -> Vec<u16> {
    text.encode_utf16().chain([0]).collect()
}

/// The UTF-16 text at the start of `bytes`, up to its zero.
pub fn text_in(bytes: &[u8]) -> String {
    let units = bytes.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
    String::from_utf16_lossy(&Vec::from_iter(units.take_while(|&unit| unit != 0)))
}

/// Major, minor and build. Unlike `GetVersionEx`, this does not depend on the executable's manifest.
pub fn version() -> [u32; 3] {
    let mut info =
        OSVERSIONINFOW { dwOSVersionInfoSize: size_of::<OSVERSIONINFOW>() as u32, ..Default::default() };
    // SAFETY: the structure states its own size.
    unsafe { RtlGetVersion(&mut info) };
    [info.dwMajorVersion, info.dwMinorVersion, info.dwBuildNumber]
}

pub fn check_version() -> Result<(), Error> {
    match version() {
        _ if usize::BITS < 64 => Err(Error::OldWindows("a 32-bit build of tracesift".into())),
        [major @ ..10, minor, build] => Err(Error::OldWindows(format!("Windows {major}.{minor}.{build}"))),
        _ => Ok(()),
    }
}

pub fn cpus() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) }.max(1)
}

pub fn memory_bytes() -> u64 {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the structure states its own size.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys
}

/// # Safety
/// `handle` is null, or open and owned by nothing else.
unsafe fn own(handle: HANDLE) -> Option<OwnedHandle> {
    // SAFETY: the caller gives the handle up.
    (!handle.is_null()).then(|| unsafe { OwnedHandle::from_raw_handle(handle) })
}

fn token(access: u32) -> Option<OwnedHandle> {
    let mut token = null_mut();
    // SAFETY: the call leaves the handle null, or opens a new one.
    unsafe {
        OpenProcessToken(GetCurrentProcess(), access, &mut token);
        own(token)
    }
}

/// Whether this process has an administrator's rights.
pub fn is_elevated() -> bool {
    let Some(token) = token(TOKEN_QUERY) else { return false };
    let mut elevation = TOKEN_ELEVATION::default();
    let size = size_of_val(&elevation) as u32;
    // SAFETY: the buffer has the type of the class and the stated size.
    unsafe {
        GetTokenInformation(token.as_raw_handle(), TokenElevation, (&raw mut elevation).cast(), size, &mut 0)
    };
    elevation.TokenIsElevated != 0
}

/// Says whether this process has it. `name` is one of Windows' constants.
fn enable_privilege(name: PCWSTR) -> bool {
    let mut privileges = TOKEN_PRIVILEGES { PrivilegeCount: 1, ..Default::default() };
    privileges.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    // SAFETY: the name ends with a zero, the structure holds the one entry it counts, and no previous state
    // is asked for.
    token(TOKEN_ADJUST_PRIVILEGES).is_some_and(|token| unsafe {
        LookupPrivilegeValueW(null(), name, &mut privileges.Privileges[0].Luid) != 0
            && AdjustTokenPrivileges(token.as_raw_handle(), 0, &privileges, 0, null_mut(), null_mut()) != 0
            // The call also succeeds when the token lacks the privilege.
            && GetLastError() == ERROR_SUCCESS
    })
}

/// Lets an administrator read the processes of other accounts, such as services.
pub fn enable_debug_privilege() {
    enable_privilege(SE_DEBUG_NAME);
}

pub(crate) fn enable_profile_privilege() -> Result<(), Error> {
    match enable_privilege(SE_SYSTEM_PROFILE_NAME) {
        true => Ok(()),
        false if is_elevated() => Err(Error::NoProfilePrivilege),
        false => Err(Error::NotElevated),
    }
}

fn creation_time(process: HANDLE) -> Option<u64> {
    let [mut created, mut ended, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: all four pointers are to FILETIMEs, and a bad handle only fails the call.
    let known = unsafe { GetProcessTimes(process, &mut created, &mut ended, &mut kernel, &mut user) } != 0;
    known.then(|| ticks(created))
}

fn ticks(time: FILETIME) -> u64 {
    u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime)
}

/// The header of a trace that starts now, but for the tick of its first event.
pub fn header() -> Header {
    let (mut now, mut frequency, mut zone) = (FILETIME::default(), 0, TIME_ZONE_INFORMATION::default());
    let (mut adjustment, mut timer_resolution, mut is_unadjusted) = (0, 0, 0);
    // SAFETY: each call fills in the values that it is given, and the time zone has no padding.
    let (uptime_ms, time_zone) = unsafe {
        GetSystemTimePreciseAsFileTime(&mut now);
        GetSystemTimeAdjustment(&mut adjustment, &mut timer_resolution, &mut is_unadjusted);
        QueryPerformanceFrequency(&mut frequency);
        GetTimeZoneInformation(&mut zone);
        (GetTickCount64(), std::slice::from_raw_parts((&raw const zone).cast(), size_of_val(&zone)).to_vec())
    };
    let [major, minor, os_build] = version();
    Header {
        os_major: major as u8,
        os_minor: minor as u8,
        os_build,
        processors: cpus(),
        timer_resolution,
        pointer_size: size_of::<usize>() as u32,
        cpu_mhz: cpu_mhz(),
        time_zone,
        boot_time: ticks(now).saturating_sub(uptime_ms * 10_000),
        perf_frequency: frequency as u64,
        start_time: ticks(now),
        clock_type: crate::session::PERFORMANCE_COUNTER,
        ..Header::default()
    }
}

fn cpu_mhz() -> u32 {
    let key = windows_sys::w!(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0");
    let mut mhz = 0_u32;
    // SAFETY: both names end with a zero, and the buffer has the stated size.
    unsafe {
        RegGetValueW(
            HKEY_LOCAL_MACHINE,
            key,
            windows_sys::w!("~MHz"),
            RRF_RT_REG_DWORD,
            null_mut(),
            (&raw mut mhz).cast(),
            &mut 4,
        )
    };
    mhz
}

pub fn own_creation_time() -> u64 {
    // SAFETY: takes nothing, and the handle needs no closing.
    creation_time(unsafe { GetCurrentProcess() }).unwrap_or(0)
}

/// Whether the process, or the one with its pid that was created at this time, has surely ended.
pub fn has_ended(pid: u32, created: Option<u64>) -> bool {
    // SAFETY: the call returns null or a new handle.
    let Some(process) =
        (unsafe { own(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_SYNCHRONIZE, 0, pid)) })
    else {
        return std::io::Error::last_os_error().raw_os_error() == Some(ERROR_INVALID_PARAMETER as i32);
    };
    // SAFETY: the handle is open.
    let has_exited = unsafe { WaitForSingleObject(process.as_raw_handle(), 0) } == WAIT_OBJECT_0;
    has_exited || created.zip(creation_time(process.as_raw_handle())).is_some_and(|(then, now)| then != now)
}

/// Runs `work` while no other tracesift changes the machine's settings.
pub fn exclusively<T>(work: impl FnOnce() -> T) -> T {
    /// Any program can take the name, and must not be able to block recording by that.
    const PATIENCE_MS: u32 = 5000;
    // SAFETY: the name ends with a zero, and the call returns null or a new handle.
    let mutex = unsafe { own(CreateMutexW(null(), 0, windows_sys::w!(r"Global\tracesift-etw"))) };
    if let Some(mutex) = &mutex {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(mutex.as_raw_handle(), PATIENCE_MS) };
    }
    let result = work();
    if let Some(mutex) = &mutex {
        // SAFETY: the handle is open, and releasing a mutex that is not held only fails.
        unsafe { ReleaseMutex(mutex.as_raw_handle()) };
    }
    result
}
