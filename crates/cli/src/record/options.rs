//! The options that `run`, `profile` and `start` share.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracesift_plan::Plan;
use tracesift_record::launch::Launch;
use tracesift_record::{Destination, Minidumps, Request, Target, Until};

use super::destination::OutputOptions;
use super::values;

// Processes that already run.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Targets")]
pub struct TargetOptions {
    /// A process id, every process with this name, or '*' for the whole machine; repeatable
    #[arg(short, long = "target", value_name = "PID|NAME")]
    pub targets: Vec<Target>,
    /// Write a minidump of each target at the start, beside the trace
    #[arg(short, long)]
    pub mdump: bool,
    /// The minidumps' MINIDUMP_TYPE, such as 0x2 for all memory
    #[arg(long, value_name = "HEX", value_parser = values::hexadecimal, requires = "mdump")]
    pub mflags: Option<u32>,
}

#[derive(clap::Args)]
pub struct RecordingOptions {
    /// Record the whole machine
    #[arg(long, help_heading = "Targets")]
    pub all: bool,
    /// Record the targets' descendants too (`run` always does)
    #[arg(long, help_heading = "Targets")]
    pub children: bool,
    /// Run the command as the user who ran sudo, or as this one
    #[cfg(target_os = "linux")]
    #[arg(long, value_name = "USER", require_equals = true, help_heading = "Targets")]
    as_user: Option<Option<String>>,

    #[command(flatten)]
    pub output: OutputOptions,

    /// Stop after this time, in seconds or as 500ms, 10m, 2h
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "When to stop")]
    pub duration: Option<Duration>,
    /// Stop before the file outgrows this size, such as 500kB or 2GB
    #[arg(long, value_name = "SIZE", value_parser = values::size, help_heading = "When to stop")]
    pub max_size: Option<u64>,
    /// Go on until the last descendant has ended too
    #[arg(long, help_heading = "When to stop")]
    pub waitchildren: bool,

    #[command(flatten)]
    pub plan: PlanOptions,

    /// Say what is being recorded
    #[arg(short, long, help_heading = "Messages")]
    pub verbose: bool,
    /// As --verbose, with the whole plan, and keep the trace beside its .7z
    #[arg(short, long, help_heading = "Messages")]
    pub debug: bool,
    /// Accepted for etwprof's sake; there is no logo
    #[arg(long, help_heading = "Messages")]
    nologo: bool,
    /// Check the options and stop
    #[arg(long, hide = true)]
    pub noaction: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to record")]
pub struct PlanOptions {
    /// Samples a second, up to 20000 [default: 1000]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=20_000))]
    pub rate: Option<u32>,
    /// Record context switches, to see where threads wait
    #[arg(long)]
    pub cswitch: bool,
    /// Record providers, tracepoints or probes: NAME[:KEYWORDS[:LEVEL['stack']]], joined by +
    #[arg(long, value_name = "PROVIDERS")]
    pub enable: Vec<String>,
    /// Record what a profile asks for: a built-in name, or FILE.wprp!NAME[.Light|.Verbose]; repeatable
    #[arg(long = "profile", value_name = "PROFILE")]
    pub profiles: Vec<String>,
    /// Take a stack every N events of a CPU counter; '*' is cache misses and branch mispredictions
    #[arg(long, value_name = "NAME[=N],…")]
    pub pmc: Vec<String>,
    /// Read CPU counters at each context switch
    #[arg(long, value_name = "NAME,…")]
    pub gather: Vec<String>,
    /// Gather cycles and instructions
    #[arg(long)]
    pub cpi: bool,
    /// Use ETW's stack cache; a .sift always stores a stack once
    #[arg(long)]
    pub scache: bool,
}

impl PlanOptions {
    fn resolve(&self, circular: bool) -> Result<Plan> {
        let options = tracesift_plan::Options {
            profiles: self.profiles.clone(),
            circular,
            rate_hz: self.rate,
            cswitch: self.cswitch,
            stack_cache: self.scache,
            enable: self.enable.clone(),
            pmc: self.pmc.clone(),
            gather: self.gather.clone(),
            cpi: self.cpi,
            ..Default::default()
        };
        Ok(Plan::resolve(&options.with_environment())?)
    }
}

impl RecordingOptions {
    fn launch(&self, command: &[OsString]) -> Result<Option<Launch>> {
        let launch = (!command.is_empty()).then(|| Launch::new(command.to_vec()));
        #[cfg(target_os = "linux")]
        if let Some(name) = &self.as_user {
            let launch = anyhow::Context::context(launch, "--as-user needs a command to launch")?;
            return Ok(Some(Launch { user: super::sudo::target_user(name.as_deref())?, ..launch }));
        }
        Ok(launch)
    }

    /// Fails for options that make no sense together.
    pub fn request(
        &self,
        running: &TargetOptions,
        command: &[OsString],
        destination: &Destination,
        loop_bytes: Option<u64>,
    ) -> Result<Request> {
        let mut targets = running.targets.clone();
        targets.extend(self.all.then_some(Target::WholeMachine));
        let launch = self.launch(command)?;
        let names_processes = targets.iter().any(|target| *target != Target::WholeMachine);
        ensure!(
            launch.is_some() || !targets.is_empty(),
            "say what to record: -t PID|NAME, --all, or -- COMMAND"
        );
        ensure!(launch.is_none() || !names_processes, "give either --target or a command, not both");
        ensure!(!running.mdump || names_processes, "--mdump needs a running process: give -t PID|NAME");
        ensure!(!self.waitchildren || self.children, "--waitchildren needs --children");

        let plan = self.plan.resolve(loop_bytes.is_some())?;
        let folder = destination.folder().to_owned();
        Ok(Request {
            launch,
            targets,
            children: self.children,
            until: if self.waitchildren { Until::DescendantsEnd } else { Until::TargetsEnd },
            duration: self.duration,
            max_bytes: self.max_size,
            loop_bytes,
            plan,
            minidumps: running.mdump.then(|| Minidumps { folder, flags: running.mflags.unwrap_or(0) }),
            ..Request::default()
        })
    }
}
