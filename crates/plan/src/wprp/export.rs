//! Writes a plan as a .wprp file that stands alone.

use super::ProfileEntry;
use crate::{Buffers, Collector, CollectorKind, Filter, Plan, Provider};

struct Node {
    name: &'static str,
    attributes: Vec<(&'static str, String)>,
    children: Vec<Node>,
}

fn node(name: &'static str) -> Node {
    Node { name, attributes: Vec::new(), children: Vec::new() }
}

fn value(name: &'static str, value: impl ToString) -> Node {
    node(name).set("Value", value)
}

impl Node {
    fn set(self, name: &'static str, value: impl ToString) -> Self {
        self.maybe(name, Some(value))
    }

    fn maybe(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.attributes.extend(value.map(|value| (name, value.to_string())));
        self
    }

    fn with(mut self, children: impl IntoIterator<Item = Node>) -> Self {
        self.children.extend(children);
        self
    }

    /// Adds a list, unless it would be empty.
    fn list(self, name: &'static str, entries: impl IntoIterator<Item = Node>) -> Self {
        self.with(Some(node(name).with(entries)).filter(|list| !list.children.is_empty()))
    }

    fn write(&self, depth: usize, xml: &mut String) {
        let indent = "  ".repeat(depth);
        xml.push_str(&format!("{indent}<{}", self.name));
        for (name, value) in &self.attributes {
            let value = value
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('"', "&quot;")
                .replace(char::is_control, " ");
            xml.push_str(&format!(" {name}=\"{value}\""));
        }
        if self.children.is_empty() {
            return xml.push_str(" />\n");
        }
        xml.push_str(">\n");
        self.children.iter().for_each(|child| child.write(depth + 1, xml));
        xml.push_str(&format!("{indent}</{}>\n", self.name));
    }
}

/// Names, and then the numbers among them under the element for those.
fn names(element: &'static str, custom: &'static str, names: &[String]) -> Vec<Node> {
    let (numbers, words): (Vec<_>, Vec<_>) = names.iter().partition(|name| crate::number(name).is_some());
    words
        .into_iter()
        .map(|name| value(element, name))
        .chain(numbers.into_iter().map(|name| value(custom, name)))
        .collect()
}

/// The text of a file with one profile, in File and Memory variants, that resolves to `plan`.
pub fn export(entry: &ProfileEntry, plan: &Plan) -> String {
    let ProfileEntry { name, detail_level, description, .. } = entry;
    let counters = &plan.counters;
    let system = node("SystemProvider")
        .set("Id", "System")
        .list("Keywords", names("Keyword", "CustomKeyword", &plan.system_keywords))
        .list("Stacks", names("Stack", "CustomStack", &plan.stacks))
        .list("PoolTags", plan.pool_tags.iter().map(|tag| value("PoolTag", tag)));
    let heap = node("HeapEventProvider")
        .set("Id", "Heap")
        .list("HeapProcessIds", plan.heap_process_ids.iter().map(|pid| value("HeapProcessId", pid)));
    let hardware = node("HardwareCounter")
        .set("Id", "Counters")
        .maybe("Strict", counters.strict.then_some(true))
        .list("Counters", counters.gathered.iter().map(|name| value("Counter", name)))
        .list("Events", counters.gathered_on.iter().map(|name| value("Event", name)))
        .list(
            "SampledCounters",
            counters
                .sampled
                .iter()
                .map(|counter| value("SampledCounter", &counter.name).maybe("Interval", counter.interval)),
        );
    let has = |kind| plan.collectors.iter().any(|collector| collector.kind == kind);

    let mut collectors: Vec<(&Collector, String)> = plan
        .collectors
        .iter()
        .zip(1..)
        .map(|(collector, number)| (collector, format!("Collector{number}")))
        .collect();
    // WPR's schema fixes the order of the kinds.
    collectors.sort_by_key(|(collector, _)| collector.kind as u8);
    let providers =
        || plan.providers.iter().zip(1..).map(|(provider, number)| (provider, format!("Provider{number}")));
    let used = collectors.iter().map(|(collector, id)| match collector.kind {
        CollectorKind::System => value("SystemCollectorId", id)
            .with([value("SystemProviderId", "System")])
            .with((!counters.is_empty()).then(|| value("HardwareCounterId", "Counters"))),
        CollectorKind::Heap => value("HeapEventCollectorId", id)
            .list("HeapEventProviders", [value("HeapEventProviderId", "Heap")]),
        CollectorKind::Event => {
            let own =
                providers().filter(|(provider, _)| provider.collector.as_ref() == Some(&collector.name));
            value("EventCollectorId", id)
                .list("EventProviders", own.map(|(_, id)| value("EventProviderId", id)))
        }
    });
    let profile = |mode| {
        let profile = node("Profile").set("Id", format!("{name}.{detail_level}.{mode}")).set("Name", name);
        profile.set("DetailLevel", detail_level).set("LoggingMode", mode).set("Description", description)
    };
    let profiles = node("Profiles")
        .with(collectors.iter().map(|(collector, id)| collector_node(collector, id)))
        .with(has(CollectorKind::System).then_some(system))
        .with(providers().map(|(provider, id)| provider_node(provider, &id)))
        .with(has(CollectorKind::Heap).then_some(heap))
        .with((!counters.is_empty()).then_some(hardware))
        .with([
            profile("File").list("Collectors", used),
            profile("Memory").set("Base", format!("{name}.{detail_level}.File")),
        ]);
    let mut xml = "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n".to_owned();
    node("WindowsPerformanceRecorder").set("Version", "1.0").with([profiles]).write(0, &mut xml);
    xml
}

fn collector_node(collector: &Collector, id: &str) -> Node {
    let name = match collector.kind {
        CollectorKind::System => "SystemCollector",
        CollectorKind::Event => "EventCollector",
        CollectorKind::Heap => "HeapEventCollector",
    };
    let buffers = collector.buffers.map(|buffers| match buffers {
        Buffers::Count(count) => value("Buffers", count),
        Buffers::Share { percent_of_memory, max_mb } => value("Buffers", percent_of_memory)
            .set("PercentageOfTotalMemory", true)
            .maybe("MaximumBufferSpace", max_mb),
    });
    let caching = collector.stack_caching.map(|caching| {
        node("StackCaching").set("BucketCount", caching.bucket_count).set("CacheSize", caching.cache_size_kb)
    });
    let size = collector.buffer_size_kb.map(|size| value("BufferSize", size));
    node(name).set("Id", id).set("Name", &collector.name).with(size).with(buffers).with(caching)
}

fn provider_node(provider: &Provider, id: &str) -> Node {
    fn filter<T: ToString>(
        name: &'static str,
        entry: &'static str,
        filter: Option<&Filter<T>>,
    ) -> Option<Node> {
        filter.map(|filter| {
            node(name)
                .set("FilterIn", filter.filter_in)
                .with(filter.values.iter().map(|one| value(entry, one.to_string())))
        })
    }
    let mask = |mask: u64| value("Keyword", format!("{mask:#x}"));
    let keywords = (provider.keywords != u64::MAX).then(|| mask(provider.keywords));
    let filters = &provider.filters;
    let by_level = filters.stack_level.as_ref();
    node("EventProvider")
        .set("Id", id)
        .set("Name", &provider.source)
        .maybe("Level", Some(provider.level).filter(|&level| level != u8::MAX))
        .maybe("Stack", provider.stack.then_some(true))
        .maybe("NonPagedMemory", provider.non_paged.then_some(true))
        .maybe("CaptureStateOnly", provider.capture_only.then_some(true))
        .maybe("Strict", provider.strict.then_some(true))
        .maybe("ProcessExeFilter", filters.executables.as_ref())
        .list(
            "Keywords",
            keywords.into_iter().chain(provider.keyword_names.iter().map(|name| value("Keyword", name))),
        )
        .list("Stacks", names("Stack", "CustomStack", &provider.stacks))
        .list("CaptureStateOnStart", provider.capture_on_start.map(mask))
        .list("CaptureStateOnSave", provider.capture_on_save.map(mask))
        .list("CaptureStateOnDemand", provider.capture_on_demand.map(mask))
        .with(filter("EventFilters", "EventId", filters.event_ids.as_ref()))
        .with(filter("StackFilters", "EventId", filters.stack_ids.as_ref()))
        .with(filter("EventNameFilters", "EventName", filters.event_names.as_ref()))
        .with(filter("StackEventNameFilters", "EventName", filters.stack_names.as_ref()))
        .with(by_level.and_then(|(level, keywords)| {
            Some(filter("StackKeywordLevelFilter", "Keyword", Some(keywords))?.set("Level", level))
        }))
}
