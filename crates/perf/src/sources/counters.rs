//! CPU counters: their names, and the sources that sample or gather them.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use perf_event_open_sys::bindings as sys;
use tracesift_plan::Counters;
use tracesift_plan::counters::{perf_name, raw_code};
use tracesift_trace::{Metric, MetricId, MetricKind, Trace};

use super::{Abilities, Role, Source, Sources, Variant, each_switch, refuse_or_skip, timer, tracepoint};
use crate::Error;
use crate::kernel::event::{Attributes, Event, Subject};
use crate::kernel::settings;

const DEVICES: &str = "/sys/bus/event_source/devices";
const HARDWARE: u32 = sys::PERF_TYPE_HARDWARE;
const SOFTWARE: u32 = sys::PERF_TYPE_SOFTWARE;
/// Intervals are primes, so that they do not keep step with a loop.
const USUAL_INTERVAL: u64 = 100_003;
const CYCLE_INTERVAL: u64 = 2_000_003;

/// The kernel's portable events: name, type, code and default interval.
const GENERIC: &[(&str, u32, u32, u64)] = &[
    ("cycles", HARDWARE, sys::PERF_COUNT_HW_CPU_CYCLES, CYCLE_INTERVAL),
    ("cpu-cycles", HARDWARE, sys::PERF_COUNT_HW_CPU_CYCLES, CYCLE_INTERVAL),
    ("instructions", HARDWARE, sys::PERF_COUNT_HW_INSTRUCTIONS, CYCLE_INTERVAL),
    ("cache-references", HARDWARE, sys::PERF_COUNT_HW_CACHE_REFERENCES, USUAL_INTERVAL),
    ("cache-misses", HARDWARE, sys::PERF_COUNT_HW_CACHE_MISSES, 20_011),
    ("branches", HARDWARE, sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 400_009),
    ("branch-instructions", HARDWARE, sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 400_009),
    ("branch-misses", HARDWARE, sys::PERF_COUNT_HW_BRANCH_MISSES, 20_011),
    ("bus-cycles", HARDWARE, sys::PERF_COUNT_HW_BUS_CYCLES, USUAL_INTERVAL),
    ("stalled-cycles-frontend", HARDWARE, sys::PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, CYCLE_INTERVAL),
    ("stalled-cycles-backend", HARDWARE, sys::PERF_COUNT_HW_STALLED_CYCLES_BACKEND, CYCLE_INTERVAL),
    ("ref-cycles", HARDWARE, sys::PERF_COUNT_HW_REF_CPU_CYCLES, CYCLE_INTERVAL),
    ("cpu-clock", SOFTWARE, sys::PERF_COUNT_SW_CPU_CLOCK, 1_000_000),
    ("task-clock", SOFTWARE, sys::PERF_COUNT_SW_TASK_CLOCK, 1_000_000),
    ("page-faults", SOFTWARE, sys::PERF_COUNT_SW_PAGE_FAULTS, 101),
    ("minor-faults", SOFTWARE, sys::PERF_COUNT_SW_PAGE_FAULTS_MIN, 101),
    ("major-faults", SOFTWARE, sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1),
    ("context-switches", SOFTWARE, sys::PERF_COUNT_SW_CONTEXT_SWITCHES, 1),
    ("cpu-migrations", SOFTWARE, sys::PERF_COUNT_SW_CPU_MIGRATIONS, 1),
    ("alignment-faults", SOFTWARE, sys::PERF_COUNT_SW_ALIGNMENT_FAULTS, 1),
    ("emulation-faults", SOFTWARE, sys::PERF_COUNT_SW_EMULATION_FAULTS, 1),
    ("cgroup-switches", SOFTWARE, sys::PERF_COUNT_SW_CGROUP_SWITCHES, 1),
];

/// A counter that this user can read on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counter {
    pub name: String,
    pub hardware: bool,
    /// The default interval of `--pmc`; `None` if it can only be gathered.
    pub interval: Option<u64>,
}

/// Tries every counter that the kernel has a name for.
pub fn counters() -> Result<Vec<Counter>, Error> {
    let cpu = settings::online_cpus()?[0];
    Event::open(&Attributes::dummy(), Subject::own(), cpu, None).map_err(Error::of_first_event)?;
    let abilities = Abilities { cpu, kernel: settings::may_see_kernel(cpu), ..Abilities::default() };
    let devices = Path::new(DEVICES);
    let of_devices = entries(devices).into_iter().flat_map(|device| {
        let events =
            entries(&devices.join(&device).join("events")).into_iter().filter(|event| !event.contains('.'));
        events.map(move |event| format!("{device}/{event}"))
    });
    let usable = |name: String| {
        let (mut source, interval) = counter(devices, &name, Role::Readings, abilities).ok()?;
        source.try_out(abilities).ok()?;
        source.attributes.sample_period = interval;
        let interval = source.try_out(abilities).is_ok().then_some(interval);
        Some(Counter { name, hardware: source.attributes.type_ != SOFTWARE, interval })
    };
    Ok(GENERIC.iter().map(|row| row.0.to_owned()).chain(of_devices).filter_map(usable).collect())
}

fn entries(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort_unstable();
    names
}

/// The source that counts an event, and the event's default interval.
pub(super) fn counter(
    devices: &Path,
    name: &str,
    role: Role,
    abilities: Abilities,
) -> Result<(Source, u64), Error> {
    let spelled = perf_name(name).to_ascii_lowercase();
    let (attributes, interval) = match GENERIC.iter().find(|row| row.0 == spelled) {
        Some(&(_, kind, config, interval)) => Some((Attributes::new(kind, config.into()), interval)),
        None => raw_code(name)
            .map(|code| Attributes::new(sys::PERF_TYPE_RAW, code))
            .or_else(|| device_event(devices, &spelled))
            .map(|attributes| (attributes, USUAL_INTERVAL)),
    }
    .ok_or_else(|| Error::unavailable(name, "there is no such counter; `tracesift counters` lists them"))?;
    // The scheduler's events happen in the kernel, so in user mode they would count nothing.
    if !abilities.kernel && ["context-switches", "cpu-migrations", "cgroup-switches"].contains(&&*spelled) {
        return Err(Error::NeedsRights(name.into()));
    }
    let variants = variants(devices, &attributes);
    Ok((Source { variants, ..Source::new(name, role, attributes, 0, abilities) }, interval))
}

/// The attributes of a portable event, by its name in `perf list`.
pub(super) fn software_event(name: &str, role: Role, abilities: Abilities) -> Result<Source, Error> {
    Ok(counter(Path::new(DEVICES), name, role, abilities)?.0)
}

/// An event that a driver describes, as `DEVICE/EVENT`. Its text is like `event=0x3c,umask=1`, and the
/// file `format/umask` says which bits that term fills, like `config:8-15`.
fn device_event(devices: &Path, name: &str) -> Option<Attributes> {
    let (device, event) = name.trim_end_matches('/').split_once('/')?;
    let folder = devices.join(device);
    let mut attributes = Attributes::new(settings::value(folder.join("type"))?, 0);
    for term in settings::value::<String>(folder.join("events").join(event))?.split(',') {
        let (key, text) = term.split_once('=').unwrap_or((term, "1"));
        let value =
            text.strip_prefix("0x").map_or_else(|| text.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
        let format: String = settings::value(folder.join("format").join(key))?;
        let (word, bits) = format.split_once(':')?;
        let bits = settings::number_list(bits)?.into_iter().zip(0..64);
        let placed = bits.fold(0, |word, (to, from)| word | (value >> from & 1) << (to % 64));
        match word {
            "config" => attributes.config |= placed,
            "config1" => attributes.config1 |= placed,
            "config2" => attributes.config2 |= placed,
            _ => return None,
        }
    }
    Some(attributes)
}

/// A hybrid processor has a device for each kind of core, and an event must name the one it is for.
fn variants(devices: &Path, attributes: &Attributes) -> Vec<Variant> {
    let variant = |folder: PathBuf| {
        let cpus = settings::number_list(&settings::value::<String>(folder.join("cpus"))?)?;
        let device: u32 = settings::value(folder.join("type"))?;
        match attributes.type_ {
            HARDWARE => {
                Some(Variant { cpus, kind: HARDWARE, config: u64::from(device) << 32 | attributes.config })
            }
            sys::PERF_TYPE_RAW => Some(Variant { cpus, kind: device, config: attributes.config }),
            _ => None,
        }
    };
    let variants: Vec<_> =
        entries(devices).iter().map(|device| devices.join(device)).filter_map(variant).collect();
    if variants.len() > 1 { variants } else { Vec::new() }
}

fn why_not(source: &Source, cause: io::Error) -> Error {
    let cause = match cause.raw_os_error() {
        Some(libc::ENOENT | libc::ENODEV) => {
            "this machine does not have that counter, and most virtual machines have no hardware counters \
             at all; `tracesift counters` lists what there is"
        }
        Some(libc::EOPNOTSUPP | libc::EINVAL) if source.attributes.sample_period != 0 => {
            "it cannot interrupt the processor; use --gather to read it instead"
        }
        Some(libc::EINVAL) if source.attributes.exclude_kernel() != 0 => {
            return Error::NeedsRights(source.name.clone());
        }
        _ => return Error::of_event(&source.name, Subject::Machine, cause),
    };
    Error::unavailable(&source.name, cause)
}

impl Sources {
    pub(super) fn add_counters(
        &mut self,
        counters: &Counters,
        period_ns: u64,
        trace: &mut Trace,
    ) -> Result<(), Error> {
        let abilities = self.abilities;
        let checked = |name: &str, sampled: Option<Option<u64>>| {
            let (mut source, usual) = counter(Path::new(DEVICES), name, Role::Readings, abilities)?;
            source.attributes.sample_period = sampled.map_or(0, |interval| interval.unwrap_or(usual));
            source.try_out(abilities).map_err(|cause| why_not(&source, cause))?;
            Ok(source)
        };
        for sampled in &counters.sampled {
            match checked(&sampled.name, Some(sampled.interval)) {
                Ok(source) => {
                    let metric = trace.metrics.intern(Metric::new(&sampled.name, MetricKind::Sampled));
                    let role = Role::Samples { metric, weight: source.attributes.sample_period };
                    self.all.push(Source { role, ..source }.with_stacks(abilities));
                }
                Err(error) => refuse_or_skip(error, counters.strict, trace)?,
            }
        }
        let mut gathered = Vec::new();
        for name in &counters.gathered {
            match checked(name, None) {
                Ok(source) => {
                    let metric: MetricId = trace.metrics.intern(Metric::new(name, MetricKind::Gathered));
                    gathered.push(Source { role: Role::Gathered(metric), ..source });
                }
                Err(error) => refuse_or_skip(error, counters.strict, trace)?,
            }
        }
        if gathered.is_empty() {
            return Ok(());
        }
        self.add_group(gathered, period_ns).or_else(|error| refuse_or_skip(error, counters.strict, trace))
    }

    /// Puts counters in a group with the events that read them: the timer, and where the rights allow,
    /// each context switch and the thread's exit.
    fn add_group(&mut self, counters: Vec<Source>, period_ns: u64) -> Result<(), Error> {
        let abilities = self.abilities;
        let mut group = vec![timer(Role::Readings, period_ns, abilities)];
        group.extend(abilities.kernel.then(|| each_switch(Role::Readings, abilities)));
        if let Some(format) =
            self.tracefs().ok().and_then(|tracefs| tracefs.format("sched", "sched_process_exit"))
        {
            let exit = tracepoint("thread exits", Role::Readings, format.id, abilities);
            if let Ok(trial) = exit.try_out(abilities) {
                self.trials.push((trial, self.all.len()));
                group.push(exit);
            }
        }
        for trigger in &mut group {
            trigger.attributes.sample_type |= u64::from(sys::PERF_SAMPLE_READ);
            trigger.attributes.sample_type &= !u64::from(sys::PERF_SAMPLE_RAW);
            trigger.attributes.read_format = (sys::PERF_FORMAT_GROUP | sys::PERF_FORMAT_ID).into();
        }
        // Before Linux 6.12, new threads cannot inherit such a group, so whole CPUs are counted.
        let mut inherited = group[0].attributes.clone();
        inherited.set_inherit(1);
        let machine_wide = Event::open(&inherited, Subject::own(), abilities.cpu, None).is_err();
        if machine_wide && Event::open(&group[0].attributes, Subject::Machine, abilities.cpu, None).is_err() {
            return Err(Error::NeedsRights("gathering counters before Linux 6.12".into()));
        }
        let members = group.into_iter().chain(counters).enumerate();
        self.all.extend(members.map(|(at, source)| Source { in_group: at > 0, machine_wide, ..source }));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hybrid_machine() -> tempfile::TempDir {
        let devices = tempfile::tempdir().unwrap();
        let files = [
            ("cpu_core/type", "4"),
            ("cpu_core/cpus", "0-1"),
            ("cpu_core/events/mem-loads", "event=0x1cd,umask=0x2,ldlat=3"),
            ("cpu_core/format/event", "config:0-7,32-35"),
            ("cpu_core/format/umask", "config:8-15"),
            ("cpu_core/format/ldlat", "config1:0-15"),
            ("cpu_atom/type", "10"),
            ("cpu_atom/cpus", "2-5"),
        ];
        for (path, text) in files {
            let path = devices.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        devices
    }

    #[test]
    fn each_kind_of_core_gets_its_own_event() {
        let devices = hybrid_machine();
        let abilities = Abilities { kernel: true, ..Abilities::default() };
        let codes = |name| {
            let (source, _) = counter(devices.path(), name, Role::Readings, abilities).unwrap();
            [1, 2]
                .map(|cpu| source.attributes_on(cpu))
                .map(|attributes| (attributes.type_, attributes.config))
        };
        assert_eq!(codes("InstructionRetired"), [(HARDWARE, 4 << 32 | 1), (HARDWARE, 10 << 32 | 1)]);
        assert_eq!(codes("r01c2"), [(4, 0x1c2), (10, 0x1c2)]);
        assert_eq!(codes("page-faults"), [(SOFTWARE, 2); 2]);
    }

    #[test]
    fn the_terms_of_a_device_event_fill_their_bits() {
        let attributes = device_event(hybrid_machine().path(), "cpu_core/mem-loads/").unwrap();
        assert_eq!((attributes.type_, attributes.config, attributes.config1), (4, 0x1_0000_02cd, 3));
    }
}
