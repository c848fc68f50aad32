//! What the machine is, and the limits that it sets.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::str::FromStr;

use tracesift_trace::Info;

use super::event::{Attributes, Event, Subject};
use crate::Error;

/// The value in a one-line file of `/proc` or `/sys`.
pub fn value<T: FromStr>(path: impl AsRef<std::path::Path>) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

pub fn paranoid() -> i32 {
    value("/proc/sys/kernel/perf_event_paranoid").unwrap_or(2)
}

pub fn max_rate_hz() -> u32 {
    // The kernel's timer takes no period below 10 µs, whatever the setting.
    value("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or(u32::MAX).min(100_000)
}

/// The numbers in a list such as `0-3,8`.
pub fn number_list(list: &str) -> Option<Vec<u16>> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u16>().ok()?..=last.parse().ok()?)
    };
    let ranges: Vec<_> = list.trim().split(',').map(range).collect::<Option<_>>()?;
    Some(ranges.into_iter().flatten().collect())
}

pub fn online_cpus() -> Result<Vec<u16>, Error> {
    let path = "/sys/devices/system/cpu/online";
    let read = || number_list(&fs::read_to_string(path)?).ok_or(std::io::ErrorKind::InvalidData.into());
    read().map_err(Error::system(format!("reading {path} (is /sys mounted?)")))
}

pub fn may_see_kernel(cpu: u16) -> bool {
    let mut attributes = Attributes::dummy();
    attributes.include_kernel(true);
    Event::open(&attributes, Subject::own(), cpu, None).is_ok()
}

/// Where the kernel's code starts, unless its addresses are hidden from this user.
pub fn kernel_text_address() -> Option<u64> {
    // The kernel formats as many lines as a read has room for, and this one is among the first.
    let mut lines =
        BufReader::with_capacity(1024, File::open("/proc/kallsyms").ok()?).lines().map_while(Result::ok);
    let line = lines.by_ref().take(4096).find(|line| line.ends_with(" _text"))?;
    u64::from_str_radix(line.split(' ').next()?, 16).ok().filter(|&address| address != 0)
}

pub fn is_in_first_pid_namespace() -> bool {
    // The kernel gives that namespace a fixed number.
    fs::read_link("/proc/self/ns/pid").is_ok_and(|name| name.as_os_str() == "pid:[4026531836]")
}

pub fn page_bytes() -> usize {
    // SAFETY: the call has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Raises one of this process's soft limits to the hard one, and returns that.
pub fn raise_limit(resource: u32) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to a live rlimit.
    unsafe {
        if libc::getrlimit(resource as _, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(resource as _, &limit);
        }
    }
    limit.rlim_cur
}

/// The most that rings may take together, if there is a limit. Other profilers may hold some of it.
pub fn lockable_bytes(cpus: usize) -> Option<u64> {
    let own = raise_limit(libc::RLIMIT_MEMLOCK as _);
    // SAFETY: the call has no preconditions.
    let unlimited = unsafe { libc::geteuid() } == 0 || paranoid() < 0 || own == libc::RLIM_INFINITY;
    let each_cpu_kb: u64 = value("/proc/sys/kernel/perf_event_mlock_kb").unwrap_or(516);
    (!unlimited).then(|| own.saturating_add(each_cpu_kb * 1024 * cpus as u64))
}

/// Asks the scheduler to run this thread soon after it wakes, so that rings are drained on a busy
/// machine. Either request may be refused, and children inherit neither.
pub fn prefer_this_thread() {
    const SHORTEST_SLICE_NS: u64 = 100_000;
    // SAFETY: these calls take no pointer.
    let (policy, nice) = unsafe { (libc::sched_getscheduler(0), libc::getpriority(libc::PRIO_PROCESS, 0)) };
    let request = |sched_nice| {
        let attributes = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: libc::SCHED_OTHER as u32,
            sched_flags: libc::SCHED_FLAG_RESET_ON_FORK as u64,
            sched_nice,
            sched_priority: 0,
            sched_runtime: SHORTEST_SLICE_NS,
            sched_deadline: 0,
            sched_period: 0,
        };
        // SAFETY: the pointer is to a whole sched_attr, which gives its own size.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) == 0 }
    };
    if policy == libc::SCHED_OTHER && !request((nice - 10).max(-20)) {
        request(nice);
    }
}

pub fn kernel_value(name: &str) -> String {
    value(format!("/proc/sys/kernel/{name}")).unwrap_or_default()
}

pub fn describe_machine(info: &mut Info) {
    info.source = "perf_event".into();
    info.host = kernel_value("hostname");
    info.os = format!("Linux {}", kernel_value("osrelease"));
    info.architecture = std::env::consts::ARCH.into();
}
