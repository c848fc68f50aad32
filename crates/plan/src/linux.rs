//! What a plan means on Linux.

use crate::{Plan, Provider, Source};
use Counterpart::{Calls, Events};

/// The software events that can be enabled, each with its other names.
pub const SOFTWARE_EVENTS: &[&[&str]] = &[
    &["page-faults", "faults"],
    &["minor-faults"],
    &["major-faults"],
    &["context-switches", "cs"],
    &["cpu-migrations", "migrations"],
    &["alignment-faults"],
    &["emulation-faults"],
    &["cgroup-switches"],
];

pub(crate) fn software_event(name: &str) -> Option<&'static str> {
    let found =
        SOFTWARE_EVENTS.iter().find(|names| names.iter().any(|known| known.eq_ignore_ascii_case(name)));
    found.map(|names| names[0])
}

enum Counterpart {
    Events(&'static [&'static str]),
    /// The entry and the exit of these system calls.
    Calls(&'static [&'static str]),
}

#[rustfmt::skip]
const FILE_CALLS: &[&str] = &[
    "openat", "close", "read", "write", "pread64", "pwrite64", "readv", "writev", "fsync", "fdatasync",
    "renameat2", "unlinkat", "getdents64", "statx", "newfstatat",
];
const MEMORY_CALLS: &[&str] = &["mmap", "munmap", "mremap", "brk"];
const HANDLE_CALLS: &[&str] = &["openat", "close", "dup", "dup3", "pipe2", "socket", "accept4", "eventfd2"];

/// Keywords that the recorder serves with no extra event.
const BUILT_IN: &[(&str, &str)] = &[
    ("ProcessThread", "process and thread records"),
    ("Loader", "mapping records"),
    ("SampledProfile", "CPU samples"),
    ("PmcProfile", "counter samples"),
    ("CSwitch", "context switches"),
    ("CompactCSwitch", "context switches"),
    ("ReadyThread", "wake-ups"),
    ("Filename", "the paths in file events"),
];

/// A keyword, its events, and how the stack names that apply to them begin.
const COUNTERPARTS: &[(&str, Counterpart, Option<&str>)] = &[
    ("ThreadPriority", Events(&["sched/sched_pi_setprio"]), Some("ThreadSet")),
    ("LoadBalancer", Events(&["sched/sched_migrate_task"]), None),
    ("DPC", Events(&["irq/softirq_entry", "irq/softirq_exit"]), None),
    ("WDFDPC", Events(&["irq/softirq_entry", "irq/softirq_exit"]), None),
    ("Interrupt", Events(&["irq/irq_handler_entry", "irq/irq_handler_exit"]), None),
    ("WDFInterrupt", Events(&["irq/irq_handler_entry", "irq/irq_handler_exit"]), None),
    ("ClockInterrupt", Events(&["irq_vectors/local_timer_entry"]), None),
    ("InterProcessorInterrupt", Events(&["ipi/ipi_send_cpu"]), None),
    ("SystemCall", Events(&["raw_syscalls/sys_enter", "raw_syscalls/sys_exit"]), Some("SystemCall")),
    ("DiskIOInit", Events(&["block/block_bio_queue"]), Some("Disk")),
    ("DiskIO", Events(&["block/block_rq_issue", "block/block_rq_complete"]), None),
    ("SplitIO", Events(&["block/block_split"]), Some("SplitIO")),
    ("FileIOInit", Calls(FILE_CALLS), Some("File")),
    ("FileIO", Calls(FILE_CALLS), Some("File")),
    ("CC", Events(&["filemap/mm_filemap_add_to_page_cache", "writeback/writeback_dirty_folio"]), Some("Cc")),
    ("HardFaults", Events(&["major-faults"]), Some("HardFault")),
    ("AllFaults", Events(&["page-faults"]), Some("Pagefault")),
    ("VirtualAllocation", Calls(MEMORY_CALLS), Some("Virtual")),
    ("VAMap", Calls(MEMORY_CALLS), Some("MapFile")),
    ("MemoryInfoWS", Events(&["kmem/rss_stat"]), None),
    ("Memory", Events(&["kmem/mm_page_alloc"]), Some("PageAccess")),
    ("ReferenceSet", Events(&["page-faults"]), Some("PageAccess")),
    ("Pool", Events(&["kmem/kmalloc", "kmem/kfree"]), Some("Pool")),
    (
        "NetworkTrace",
        Events(&[
            "sock/inet_sock_set_state",
            "sock/sock_send_length",
            "sock/sock_recv_length",
            "tcp/tcp_retransmit_skb",
        ]),
        None,
    ),
    ("Handle", Calls(HANDLE_CALLS), Some("Handle")),
    ("SynchronizationObjects", Calls(&["futex"]), Some("KernelWait")),
    ("SpinLock", Events(&["lock/contention_begin", "lock/contention_end"]), None),
    ("KernelQueue", Events(&["workqueue/workqueue_queue_work"]), Some("KernelQueue")),
    ("Timer", Events(&["timer/hrtimer_start", "timer/hrtimer_expire_entry"]), Some("Timer")),
    ("Power", Events(&["power/cpu_frequency"]), Some("Power")),
    ("IdleStates", Events(&["power/cpu_idle"]), Some("PowerIdle")),
];

/// What one system keyword becomes.
#[derive(Debug, PartialEq, Eq)]
pub enum Mapping {
    /// The recorder has it anyway, as this.
    BuiltIn(&'static str),
    /// These are not `strict`, as kernels differ in the tracepoints that they have.
    Providers(Vec<Provider>),
    Skipped,
}

/// The Linux counterpart of a system keyword. Its events get stacks if one of `stacks` names them.
pub fn map_keyword(keyword: &str, stacks: &[String]) -> Mapping {
    if let Some((_, what)) = BUILT_IN.iter().find(|row| row.0.eq_ignore_ascii_case(keyword)) {
        return Mapping::BuiltIn(what);
    }
    let Some((_, counterpart, prefix)) = COUNTERPARTS.iter().find(|row| row.0.eq_ignore_ascii_case(keyword))
    else {
        return Mapping::Skipped;
    };
    let named =
        |prefix: &str| stacks.iter().any(|name| name.to_lowercase().starts_with(&prefix.to_lowercase()));
    let stack = prefix.is_some_and(named);
    let provider = |name: &str, stack| {
        let source = match name.split_once('/') {
            Some((system, name)) => Source::Tracepoint { system: system.to_owned(), name: name.to_owned() },
            None => Source::Software(name.to_owned()),
        };
        Provider { stack, ..Provider::new(source) }
    };
    let entry_and_exit = |call| {
        [
            provider(&format!("syscalls/sys_enter_{call}"), stack),
            provider(&format!("syscalls/sys_exit_{call}"), false),
        ]
    };
    Mapping::Providers(match counterpart {
        Events(names) => names.iter().map(|name| provider(name, stack)).collect(),
        Calls(calls) => calls.iter().flat_map(entry_and_exit).collect(),
    })
}

/// The events of a plan, sorted by who can record them on Linux.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct LinuxEvents {
    /// Tracepoints, software events and probes, each once.
    pub kernel: Vec<Provider>,
    /// ETW providers. Only a .NET runtime can serve any of them here.
    pub etw: Vec<Provider>,
    /// System keywords that have no counterpart.
    pub skipped: Vec<String>,
}

impl Plan {
    pub fn on_linux(&self) -> LinuxEvents {
        let (providers, etw) =
            self.session_providers().into_iter().partition(|provider| provider.source.is_linux());
        let mut kernel = Plan { providers, ..Plan::default() };
        let mut skipped = Vec::new();
        for keyword in &self.system_keywords {
            match map_keyword(keyword, &self.stacks) {
                Mapping::BuiltIn(_) => {}
                Mapping::Providers(providers) => {
                    providers.into_iter().for_each(|one| kernel.add_provider(one))
                }
                Mapping::Skipped => skipped.push(keyword.clone()),
            }
        }
        LinuxEvents { kernel: kernel.providers, etw, skipped }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_map_to_events_or_are_skipped() {
        let system_keywords =
            ["Loader", "HardFaults", "Registry", "DPC", "WDFDPC"].map(String::from).to_vec();
        let events = Plan { system_keywords, stacks: vec!["HardFault".into()], ..Plan::default() }.on_linux();
        let shown: Vec<_> = events.kernel.iter().map(|one| format!("{} {}", one.source, one.stack)).collect();
        assert_eq!(shown, ["major-faults true", "irq/softirq_entry false", "irq/softirq_exit false"]);
        assert_eq!(events.skipped, ["Registry"]);
    }
}
