//! From what the user typed to a plan.

use crate::counters::CounterError;
use crate::wprp::{self, ProfileError, Spec};
use crate::{Counters, EnableError, Plan, parse_enable, parse_xperf};

/// The recording options, as they were typed.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub rate_hz: Option<u32>,
    pub cswitch: bool,
    pub stack_cache: bool,
    /// The recording keeps only its newest data, so the Memory variants of profiles apply.
    pub circular: bool,
    /// Each `--profile`.
    pub profiles: Vec<String>,
    /// Each `--enable`.
    pub enable: Vec<String>,
    /// Each `--pmc`.
    pub pmc: Vec<String>,
    /// Each `--gather`.
    pub gather: Vec<String>,
    pub cpi: bool,
    /// The value of `WPT_XPERF`.
    pub wpt_xperf: Option<String>,
    /// The value of `WPT_WPRP`.
    pub wpt_wprp: Option<String>,
}

impl Options {
    /// Adds what the environment variables of MSO-Scripts ask for.
    pub fn with_environment(self) -> Self {
        let variable = |name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned());
        Self { wpt_xperf: variable("WPT_XPERF"), wpt_wprp: variable("WPT_WPRP"), ..self }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}: {1}")]
    Providers(&'static str, EnableError),
    #[error("{0}: {1}")]
    Counters(&'static str, CounterError),
    #[error("{0}: {1}")]
    Profile(&'static str, ProfileError),
}

impl Plan {
    pub fn resolve(options: &Options) -> Result<Self, Error> {
        let Options { rate_hz, cswitch, stack_cache, .. } = *options;
        let mut plan = Self { rate_hz, cswitch, stack_cache, ..Self::default() };
        for text in &options.profiles {
            let loaded = wprp::load(&Spec::parse(text), options.circular);
            plan.merge(loaded.map_err(|error| Error::Profile("--profile", error))?.1);
        }
        for text in
            options.wpt_wprp.iter().flat_map(|list| list.split(';')).filter(|text| !text.trim().is_empty())
        {
            match wprp::load(&Spec::parse(text), options.circular) {
                Ok((_, profile)) => plan.merge(profile),
                // The variable outlives the folder that it was set for.
                Err(ProfileError::Unreadable { file, cause })
                    if cause.kind() == std::io::ErrorKind::NotFound =>
                {
                    plan.warnings.push(format!("WPT_WPRP: {file} does not exist, and is skipped"));
                }
                Err(error) => return Err(Error::Profile("WPT_WPRP", error)),
            }
        }
        let xperf = options.wpt_xperf.iter().map(|text| ("WPT_XPERF", parse_xperf(text)));
        for (origin, providers) in
            xperf.chain(options.enable.iter().map(|text| ("--enable", parse_enable(text))))
        {
            let providers = providers.map_err(|error| Error::Providers(origin, error))?;
            providers.into_iter().for_each(|provider| plan.add_provider(provider));
        }
        let sampled = options.pmc.iter().map(|list| ("--pmc", Counters::parse_sampled(list)));
        let gathered = options.gather.iter().map(|list| ("--gather", Counters::parse_gathered(list)));
        for (origin, counters) in sampled.chain(gathered) {
            plan.counters.merge(counters.map_err(|error| Error::Counters(origin, error))?);
        }
        if options.cpi {
            plan.counters.merge(Counters::cpi());
        }
        Ok(plan)
    }
}
