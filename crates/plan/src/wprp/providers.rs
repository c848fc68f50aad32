//! Applies a definition's attributes and lists to what it inherits.

use super::ProfileError;
use super::document::{Element, Operation};
use crate::{Counters, Filter, Provider, SampledCounter, Source, system};

/// Applies each `<name>` list of `element` in turn. `same` tells which entries are one.
fn edit_list<T>(
    entries: &mut Vec<T>,
    element: &Element,
    name: &str,
    same: impl Fn(&T, &T) -> bool,
    mut read: impl FnMut(&Element) -> Result<T, ProfileError>,
) -> Result<(), ProfileError> {
    for list in element.all(name) {
        let operation = list.operation()?;
        if operation == Operation::Set {
            entries.clear();
        }
        for child in &list.children {
            let entry = read(child)?;
            entries.retain(|known| !same(known, &entry));
            entries.extend((operation != Operation::Remove).then_some(entry));
        }
    }
    Ok(())
}

fn edit_names(names: &mut Vec<String>, element: &Element, list: &str) -> Result<(), ProfileError> {
    edit_list(
        names,
        element,
        list,
        |a, b| a.eq_ignore_ascii_case(b),
        |child| Ok(child.require("Value")?.to_owned()),
    )
}

/// Warns of the names in each `<list>` that `is_known` rejects.
fn check_names(element: &Element, list: &str, is_known: impl Fn(&str) -> bool, warnings: &mut Vec<String>) {
    for child in element.all(list).flat_map(|list| &list.children) {
        if let Some(name) = child.get("Value").filter(|name| !is_known(name)) {
            warnings.push(child.warning(format!("the <{}> `{name}` is unknown, and is not recorded; `tracesift providers --etw` lists the known ones", child.name)));
        }
    }
}

/// What a system provider, a hardware counter or a heap provider sets.
#[derive(Clone, Debug, Default)]
pub(super) struct Kernel {
    pub keywords: Vec<String>,
    pub stacks: Vec<String>,
    pub pool_tags: Vec<String>,
    pub counters: Counters,
    pub heap_process_ids: Vec<u32>,
}

impl Kernel {
    pub fn apply(&mut self, element: &Element, warnings: &mut Vec<String>) -> Result<(), ProfileError> {
        check_names(element, "Keywords", |name| system::keyword_mask(name).is_some(), warnings);
        check_names(element, "Stacks", |name| system::stack_hook(name).is_some(), warnings);
        edit_names(&mut self.keywords, element, "Keywords")?;
        edit_names(&mut self.stacks, element, "Stacks")?;
        edit_names(&mut self.pool_tags, element, "PoolTags")?;
        edit_list(&mut self.heap_process_ids, element, "HeapProcessIds", u32::eq, Element::value)?;

        let counters = &mut self.counters;
        counters.strict = element.flag("Strict")?.unwrap_or(counters.strict);
        edit_names(&mut counters.gathered, element, "Counters")?;
        edit_names(&mut counters.gathered_on, element, "Events")?;
        edit_list(
            &mut counters.sampled,
            element,
            "SampledCounters",
            |a, b| a.name.eq_ignore_ascii_case(&b.name),
            |child| {
                let interval = child.number("Interval")?.filter(|&interval| interval > 0);
                Ok(SampledCounter { name: child.require("Value")?.to_owned(), interval })
            },
        )
    }
}

/// An event provider whose keyword mask is zero until [`EventProvider::finish`].
#[derive(Clone, Debug)]
pub(super) struct EventProvider {
    provider: Provider,
    is_named: bool,
}

impl Default for EventProvider {
    fn default() -> Self {
        Self {
            provider: Provider { keywords: 0, ..Provider::new(Source::Registered(String::new())) },
            is_named: false,
        }
    }
}

impl EventProvider {
    pub fn apply(&mut self, element: &Element) -> Result<(), ProfileError> {
        let provider = &mut self.provider;
        if let Some(name) = element.get("Name") {
            // A name with a slash is a source of Linux, written as for --enable.
            let linux =
                name.contains('/').then(|| crate::parse_enable(&format!("\"{name}\"")).ok()?.pop()).flatten();
            (provider.source, self.is_named) =
                (linux.map_or_else(|| Source::named(name), |linux| linux.source), true);
        }
        if let Some(level) = element.number("Level")? {
            // To ETW, level 0 is every level.
            provider.level = if level == 0 { u8::MAX } else { level };
        }
        for (attribute, flag) in [
            ("Stack", &mut provider.stack),
            ("NonPagedMemory", &mut provider.non_paged),
            ("CaptureStateOnly", &mut provider.capture_only),
            ("Strict", &mut provider.strict),
        ] {
            *flag = element.flag(attribute)?.unwrap_or(*flag);
        }
        for list in element.all("Keywords") {
            edit_keywords(&mut provider.keywords, &mut provider.keyword_names, list)?;
        }
        for (name, capture) in [
            ("CaptureStateOnStart", &mut provider.capture_on_start),
            ("CaptureStateOnSave", &mut provider.capture_on_save),
            ("CaptureStateOnDemand", &mut provider.capture_on_demand),
        ] {
            element
                .all(name)
                .try_for_each(|list| edit_keywords(capture.get_or_insert(0), &mut Vec::new(), list))?;
        }
        edit_names(&mut provider.stacks, element, "Stacks")?;

        let filters = &mut provider.filters;
        let name = |child: &Element| Ok(child.require("Value")?.to_owned());
        edit_filter(&mut filters.event_ids, element, "EventFilters", Element::value)?;
        edit_filter(&mut filters.stack_ids, element, "StackFilters", Element::value)?;
        edit_filter(&mut filters.event_names, element, "EventNameFilters", name)?;
        edit_filter(&mut filters.stack_names, element, "StackEventNameFilters", name)?;
        if let Some(list) = element.all("StackKeywordLevelFilter").last() {
            let mut keywords = filters.stack_level.take().map(|(_, keywords)| keywords);
            edit_filter(&mut keywords, element, "StackKeywordLevelFilter", Element::value)?;
            filters.stack_level = Some(list.number("Level")?.unwrap_or(u8::MAX)).zip(keywords);
        }
        if let Some(executables) = element.get("ProcessExeFilter") {
            filters.executables = Some(executables.to_owned());
        }
        Ok(())
    }

    /// `None` if no definition gave it a name.
    pub fn finish(self) -> Option<Provider> {
        let all_if_none = |mask| if mask == 0 { u64::MAX } else { mask };
        let mut provider = self.provider;
        let ids = [&mut provider.filters.event_ids, &mut provider.filters.stack_ids];
        ids.into_iter().flatten().for_each(|filter| filter.values.sort_unstable());
        self.is_named.then(|| Provider {
            keywords: all_if_none(provider.keywords),
            capture_on_start: provider.capture_on_start.map(all_if_none),
            capture_on_save: provider.capture_on_save.map(all_if_none),
            capture_on_demand: provider.capture_on_demand.map(all_if_none),
            ..provider
        })
    }
}

fn edit_keywords(mask: &mut u64, names: &mut Vec<String>, list: &Element) -> Result<(), ProfileError> {
    let operation = list.operation()?;
    if operation == Operation::Set {
        (*mask, *names) = (0, Vec::new());
    }
    for keyword in &list.children {
        let text = keyword.require("Value")?;
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            names.retain(|name| !name.eq_ignore_ascii_case(text));
            names.extend((operation != Operation::Remove).then(|| text.to_owned()));
        } else if operation == Operation::Remove {
            *mask = if *mask == 0 { u64::MAX } else { *mask } & !keyword.value::<u64>()?;
        } else {
            *mask |= keyword.value::<u64>()?;
        }
    }
    Ok(())
}

fn edit_filter<T: PartialEq>(
    filter: &mut Option<Filter<T>>,
    element: &Element,
    name: &str,
    read: impl FnMut(&Element) -> Result<T, ProfileError>,
) -> Result<(), ProfileError> {
    let Some(last) = element.all(name).last() else { return Ok(()) };
    let Filter { filter_in, mut values } =
        filter.take().unwrap_or(Filter { filter_in: true, values: Vec::new() });
    edit_list(&mut values, element, name, T::eq, read)?;
    *filter = Some(Filter { filter_in: last.flag("FilterIn")?.unwrap_or(filter_in), values })
        .filter(|filter| !filter.values.is_empty());
    Ok(())
}
