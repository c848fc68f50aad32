//! One source of events, and how it is to be enabled.

use std::fmt;

use serde::Serialize;

use crate::{Guid, known, linux};

/// Where events come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Guid(Guid),
    /// `*Name`: an EventSource or TraceLogging provider, whose GUID follows from its name.
    Hashed(String),
    /// A provider that is registered on Windows, or that a .NET runtime knows, by this name.
    Registered(String),
    /// A software event of Linux, under the name that `perf list` gives first, such as `page-faults`.
    Software(String),
    /// `SYSTEM/NAME`. Both may hold the wildcards `*` and `?`.
    Tracepoint {
        system: String,
        name: String,
    },
    /// `uprobe/BINARY/SYMBOL`
    Uprobe {
        binary: String,
        symbol: String,
    },
    /// `usdt/BINARY/PROVIDER/NAME`
    Usdt {
        binary: String,
        provider: String,
        name: String,
    },
}

impl Source {
    /// Reads a name that has no parts: a GUID, `*Name`, a software event or a registered name.
    pub fn named(name: &str) -> Self {
        let name = name.trim();
        if let Some(guid) = Guid::parse(name) {
            Self::Guid(guid)
        } else if let Some(hashed) = name.strip_prefix('*') {
            Self::Hashed(hashed.to_owned())
        } else if let Some(event) = linux::software_event(name) {
            Self::Software(event.to_owned())
        } else {
            Self::Registered(name.to_owned())
        }
    }

    /// The ETW GUID, where it can be told without asking Windows.
    pub fn guid(&self) -> Option<Guid> {
        match self {
            Self::Guid(guid) => Some(*guid),
            Self::Hashed(name) => Some(Guid::of_name(name)),
            Self::Registered(name) => known::guid_of(name),
            _ => None,
        }
    }

    /// Whether only the Linux kernel has such a source.
    pub fn is_linux(&self) -> bool {
        !matches!(self, Self::Guid(_) | Self::Hashed(_) | Self::Registered(_))
    }

    /// Whether both name one source, however each is spelled.
    pub fn same_as(&self, other: &Self) -> bool {
        match (self.guid(), other.guid(), self, other) {
            (Some(ours), Some(theirs), ..) => ours == theirs,
            (.., Self::Registered(ours), Self::Registered(theirs)) => ours.eq_ignore_ascii_case(theirs),
            _ => self == other,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Guid(guid) => write!(formatter, "{guid}"),
            Self::Hashed(name) => write!(formatter, "*{name}"),
            Self::Registered(name) | Self::Software(name) => formatter.write_str(name),
            Self::Tracepoint { system, name } => write!(formatter, "{system}/{name}"),
            Self::Uprobe { binary, symbol } => write!(formatter, "uprobe/{binary}/{symbol}"),
            Self::Usdt { binary, provider, name } => write!(formatter, "usdt/{binary}/{provider}/{name}"),
        }
    }
}

/// A list of events to let in, or to keep out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Filter<T> {
    pub filter_in: bool,
    pub values: Vec<T>,
}

impl<T: PartialEq> Filter<T> {
    pub fn passes(&self, value: &T) -> bool {
        self.values.contains(value) == self.filter_in
    }
}

/// The filters of a .wprp provider.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Filters {
    #[serde(rename = "event_id_filter", skip_serializing_if = "Option::is_none")]
    pub event_ids: Option<Filter<u16>>,
    #[serde(rename = "event_name_filter", skip_serializing_if = "Option::is_none")]
    pub event_names: Option<Filter<String>>,
    #[serde(rename = "stack_id_filter", skip_serializing_if = "Option::is_none")]
    pub stack_ids: Option<Filter<u16>>,
    #[serde(rename = "stack_name_filter", skip_serializing_if = "Option::is_none")]
    pub stack_names: Option<Filter<String>>,
    /// The level, and the keyword masks, of the events that get stacks.
    #[serde(rename = "stack_level_filter", skip_serializing_if = "Option::is_none")]
    pub stack_level: Option<(u8, Filter<u64>)>,
    /// Executables' file names, joined by `;`.
    #[serde(rename = "process_exe_filter", skip_serializing_if = "Option::is_none")]
    pub executables: Option<String>,
}

/// A source with its settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provider {
    pub source: Source,
    /// An event passes if it has any of these bits, or no keyword at all. Never zero.
    pub keywords: u64,
    /// Keywords that a .wprp file gives by name. The provider's manifest has their bits.
    pub keyword_names: Vec<String>,
    /// The most detailed level that passes; 255 is all.
    pub level: u8,
    pub stack: bool,
    /// The name of the session that a profile puts it in.
    pub collector: Option<String>,
    pub non_paged: bool,
    /// The recording must fail if this provider cannot be enabled. Otherwise it is skipped, with a notice.
    pub strict: bool,
    /// The keywords with which it is asked to log its state when the recording starts.
    pub capture_on_start: Option<u64>,
    /// The same, when the recording is saved.
    pub capture_on_save: Option<u64>,
    pub capture_on_demand: Option<u64>,
    /// It is enabled only while it logs its state.
    pub capture_only: bool,
    pub filters: Filters,
    /// Stack names that a profile lists under the provider.
    pub stacks: Vec<String>,
}

impl Provider {
    /// Every event of `source`, without stacks.
    pub fn new(source: Source) -> Self {
        Self {
            source,
            keywords: u64::MAX,
            keyword_names: Vec::new(),
            level: u8::MAX,
            stack: false,
            collector: None,
            non_paged: false,
            strict: false,
            capture_on_start: None,
            capture_on_save: None,
            capture_on_demand: None,
            capture_only: false,
            filters: Filters::default(),
            stacks: Vec::new(),
        }
    }

    /// Whether ETW would deliver an event with this id, level and keyword mask.
    pub fn passes(&self, id: u16, level: u8, keywords: u64) -> bool {
        let wanted = self.keywords | self.capture_on_start.unwrap_or(0) | self.capture_on_save.unwrap_or(0);
        level <= self.level
            && (keywords == 0 || keywords & wanted != 0)
            && self.filters.event_ids.as_ref().is_none_or(|filter| filter.passes(&id))
    }

    /// Widens this to cover `other` too. Says whether filters were dropped because the two disagree.
    pub fn merge(&mut self, other: Self) -> bool {
        let either =
            |ours: Option<u64>, theirs: Option<u64>| ours.into_iter().chain(theirs).reduce(|a, b| a | b);
        self.keywords |= other.keywords;
        crate::unite(&mut self.keyword_names, other.keyword_names);
        crate::unite(&mut self.stacks, other.stacks);
        self.level = self.level.max(other.level);
        self.stack |= other.stack;
        self.non_paged |= other.non_paged;
        self.strict |= other.strict;
        self.capture_only &= other.capture_only;
        self.capture_on_start = either(self.capture_on_start, other.capture_on_start);
        self.capture_on_save = either(self.capture_on_save, other.capture_on_save);
        self.capture_on_demand = either(self.capture_on_demand, other.capture_on_demand);

        fn drop_unless_equal<T: PartialEq>(ours: &mut Option<T>, theirs: Option<T>) -> bool {
            let differs = *ours != theirs;
            ours.take_if(|_| differs);
            differs
        }
        let (ours, theirs) = (&mut self.filters, other.filters);
        drop_unless_equal(&mut ours.event_ids, theirs.event_ids)
            | drop_unless_equal(&mut ours.event_names, theirs.event_names)
            | drop_unless_equal(&mut ours.stack_ids, theirs.stack_ids)
            | drop_unless_equal(&mut ours.stack_names, theirs.stack_names)
            | drop_unless_equal(&mut ours.stack_level, theirs.stack_level)
            | drop_unless_equal(&mut ours.executables, theirs.executables)
    }
}

impl Serialize for Provider {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            name: String,
            guid: Option<Guid>,
            #[serde(serialize_with = "crate::as_hex")]
            keywords: u64,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            keyword_names: &'a [String],
            level: u8,
            stack: bool,
            collector: Option<&'a str>,
            non_paged: bool,
            strict: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            capture_state_on_start: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            capture_state_on_save: Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            capture_state_on_demand: Option<String>,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            capture_state_only: bool,
            #[serde(flatten)]
            filters: &'a Filters,
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            stacks: &'a [String],
        }
        let hex = |mask: Option<u64>| mask.map(|mask| format!("{mask:#018x}"));
        let shown = Shown {
            name: self.source.to_string(),
            guid: self.source.guid(),
            keywords: self.keywords,
            keyword_names: &self.keyword_names,
            level: self.level,
            stack: self.stack,
            collector: self.collector.as_deref(),
            non_paged: self.non_paged,
            strict: self.strict,
            capture_state_on_start: hex(self.capture_on_start),
            capture_state_on_save: hex(self.capture_on_save),
            capture_state_on_demand: hex(self.capture_on_demand),
            capture_state_only: self.capture_only,
            filters: &self.filters,
            stacks: &self.stacks,
        };
        shown.serialize(serializer)
    }
}
