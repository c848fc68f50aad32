//! Resolves one profile: follows its bases and references, and gathers what its collectors enable.

use std::collections::HashSet;

use super::document::{Document, Element, Operation};
use super::providers::{EventProvider, Kernel};
use super::{ProfileEntry, ProfileError, builtin};
use crate::{Buffers, Collector, CollectorKind, Plan, StackCaching, system, unite};

/// Real files go six deep.
const MAX_BASES: usize = 256;

impl Document {
    /// What one of [`Document::profiles`] records.
    pub fn resolve(&self, profile: &ProfileEntry) -> Result<Plan, ProfileError> {
        resolve(self, &profile.id)
    }
}

fn resolve(document: &Document, id: &str) -> Result<Plan, ProfileError> {
    let mut resolver = Resolver { document, warnings: document.warnings.clone(), stand_ins: Vec::new() };
    let mut sessions: Vec<Session<'_>> = Vec::new();
    let profile = resolver.find("Profile", id, &document.root)?;
    for list in resolver.lineage(profile)?.into_iter().flat_map(|layer| layer.all("Collectors")) {
        resolver.edit_sessions(&mut sessions, list)?;
    }

    let mut plan = Plan::default();
    for Session { collector, kernel, providers } in sessions {
        for Use { settings: Kernel { keywords, stacks, pool_tags, counters, heap_process_ids }, .. } in kernel
        {
            let system_keywords =
                keywords.into_iter().map(|name| system::spelled(system::KEYWORDS, name)).collect();
            let stacks = stacks.into_iter().map(|name| system::spelled(system::STACKS, name)).collect();
            plan.merge(Plan {
                system_keywords,
                stacks,
                pool_tags,
                counters,
                heap_process_ids,
                ..Plan::default()
            });
        }
        for Use { definition, settings } in providers {
            let mut provider = settings
                .finish()
                .ok_or_else(|| definition.error("this <EventProvider> needs a Name attribute".to_owned()))?;
            provider.collector = Some(collector.name.clone());
            plan.add_provider(provider);
        }
        plan.add_collector(collector);
    }
    plan.system_keywords.sort();
    plan.stacks.sort();
    if !resolver.stand_ins.is_empty() {
        let (file, names) = (document.file(), resolver.stand_ins.join(", "));
        resolver.warnings.push(format!(
            "{file} builds on definitions inside WPR, so tracesift's own stand-ins are used for {names}"
        ));
    }
    let mut seen = HashSet::new();
    plan.warnings.extend(resolver.warnings.into_iter().filter(|warning| seen.insert(warning.clone())));
    Ok(plan)
}

/// A definition as one collector uses it.
struct Use<'a, T> {
    definition: &'a Element,
    settings: T,
}

struct Session<'a> {
    collector: Collector,
    kernel: Vec<Use<'a, Kernel>>,
    providers: Vec<Use<'a, EventProvider>>,
}

struct Resolver<'a> {
    document: &'a Document,
    warnings: Vec<String>,
    stand_ins: Vec<String>,
}

fn id_of(definition: &Element) -> &str {
    definition.get("Id").unwrap_or_default()
}

impl<'a> Resolver<'a> {
    /// Looks in the file of `user`, and then among the built-in definitions.
    fn find(&mut self, kind: &str, id: &str, user: &Element) -> Result<&'a Element, ProfileError> {
        let in_file = user.is_beside(&self.document.root);
        let (own, built_in) = (
            self.document.definition(kind, id).filter(|_| in_file),
            builtin::document().definition(kind, id),
        );
        // A definition may take the id of the built-in one that it is based on.
        if let Some(own) = own.filter(|&own| built_in.is_none() || !std::ptr::eq(own, user)) {
            return Ok(own);
        }
        unite(&mut self.stand_ins, in_file.then(|| id.to_owned()));
        built_in.ok_or_else(|| user.error(format!("no <{kind}> has the Id `{id}`, here or among the built-in definitions; define it, or correct the name")))
    }

    /// A definition after its bases, the most basic first.
    fn lineage(&mut self, definition: &'a Element) -> Result<Vec<&'a Element>, ProfileError> {
        let (mut layers, mut last) = (vec![definition], definition);
        while let Some(id) = last.get("Base") {
            let base = self.find(&last.name, id, last)?;
            if let Some(first) = layers.iter().position(|&layer| std::ptr::eq(layer, base)) {
                let path: Vec<&str> =
                    layers[first..].iter().chain([&base]).map(|layer| id_of(layer)).collect();
                return Err(last.error(format!(
                    "the bases form a cycle, {}; remove one Base attribute",
                    path.join(" -> ")
                )));
            }
            if layers.len() > MAX_BASES {
                return Err(definition.error(format!("this has more than {MAX_BASES} bases in a row")));
            }
            layers.push(base);
            last = base;
        }
        layers.reverse();
        Ok(layers)
    }

    /// The definition that an `<…Id>` element refers to. Any other element is its own.
    fn definition(&mut self, element: &'a Element) -> Result<&'a Element, ProfileError> {
        match element.name.split_at_checked(element.name.len().saturating_sub(2)) {
            Some((kind, suffix)) if suffix.eq_ignore_ascii_case("Id") => {
                self.find(kind, element.require("Value")?, element)
            }
            _ => Ok(element),
        }
    }

    fn edit_sessions(
        &mut self,
        sessions: &mut Vec<Session<'a>>,
        list: &'a Element,
    ) -> Result<(), ProfileError> {
        let operation = list.operation()?;
        if operation == Operation::Set {
            sessions.clear();
        }
        for reference in &list.children {
            let definition = self.definition(reference)?;
            let kinds = [
                ("SystemCollector", CollectorKind::System),
                ("EventCollector", CollectorKind::Event),
                ("HeapEventCollector", CollectorKind::Heap),
            ];
            let Some((_, kind)) = kinds.into_iter().find(|row| definition.is(row.0)) else {
                return Err(
                    reference.error(format!("<Collectors> holds collectors, not <{}>", reference.name))
                );
            };
            let id = id_of(definition);
            let known = sessions.iter().position(|session| {
                session.collector.kind == kind && session.collector.id.eq_ignore_ascii_case(id)
            });
            if operation == Operation::Remove {
                known.map(|index| sessions.remove(index));
                continue;
            }
            if known.is_none() {
                let mut collector = Collector {
                    kind,
                    id: id.to_owned(),
                    name: id.to_owned(),
                    buffer_size_kb: None,
                    buffers: None,
                    stack_caching: None,
                };
                self.lineage(definition)?
                    .into_iter()
                    .try_for_each(|layer| apply_buffers(&mut collector, layer))?;
                sessions.push(Session { collector, kernel: Vec::new(), providers: Vec::new() });
            }
            let index = known.unwrap_or(sessions.len() - 1);
            self.extend_session(&mut sessions[index], reference)?;
        }
        Ok(())
    }

    fn extend_session(
        &mut self,
        session: &mut Session<'a>,
        reference: &'a Element,
    ) -> Result<(), ProfileError> {
        apply_buffers(&mut session.collector, reference)?;
        for child in &reference.children {
            if ["SystemProviderId", "SystemProvider", "HardwareCounterId", "HardwareCounter"]
                .iter()
                .any(|name| child.is(name))
            {
                self.add_use(&mut session.kernel, child, Kernel::apply)?;
            } else if child.is("HeapEventProviders") {
                self.edit_uses(&mut session.kernel, child, Kernel::apply)?;
            } else if child.is("EventProviders") {
                self.edit_uses(&mut session.providers, child, |provider, layer, _| provider.apply(layer))?;
            }
        }
        Ok(())
    }

    fn edit_uses<T: Default>(
        &mut self,
        uses: &mut Vec<Use<'a, T>>,
        list: &'a Element,
        apply: Apply<T>,
    ) -> Result<(), ProfileError> {
        let operation = list.operation()?;
        if operation == Operation::Set {
            uses.clear();
        }
        for child in &list.children {
            if operation == Operation::Remove {
                let id = id_of(self.definition(child)?);
                uses.retain(|known| !id_of(known.definition).eq_ignore_ascii_case(id));
            } else {
                self.add_use(uses, child, apply)?;
            }
        }
        Ok(())
    }

    fn add_use<T: Default>(
        &mut self,
        uses: &mut Vec<Use<'a, T>>,
        element: &'a Element,
        apply: Apply<T>,
    ) -> Result<(), ProfileError> {
        let definition = self.definition(element)?;
        let known = uses.iter().position(|known| std::ptr::eq(known.definition, definition));
        if known.is_none() {
            let mut settings = T::default();
            self.lineage(definition)?
                .into_iter()
                .try_for_each(|layer| apply(&mut settings, layer, &mut self.warnings))?;
            uses.push(Use { definition, settings });
        }
        if std::ptr::eq(element, definition) {
            return Ok(());
        }
        // What a reference holds applies to this use alone.
        let index = known.unwrap_or(uses.len() - 1);
        apply(&mut uses[index].settings, element, &mut self.warnings)
    }
}

type Apply<T> = fn(&mut T, &Element, &mut Vec<String>) -> Result<(), ProfileError>;

fn apply_buffers(collector: &mut Collector, element: &Element) -> Result<(), ProfileError> {
    if let Some(name) = element.get("Name") {
        name.clone_into(&mut collector.name);
    }
    for size in element.all("BufferSize") {
        collector.buffer_size_kb = Some(size.value()?);
    }
    for buffers in element.all("Buffers") {
        let given = if buffers.flag("PercentageOfTotalMemory")? == Some(true) {
            let percent = |text: &str| text.parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
            let percent_of_memory = buffers.parsed("Value", "a percentage", percent)?.unwrap_or_default();
            Buffers::Share { percent_of_memory, max_mb: buffers.number("MaximumBufferSpace")? }
        } else {
            Buffers::Count(buffers.value()?)
        };
        let adds = buffers.operation()? == Operation::Add;
        collector.buffers = Some(match (collector.buffers, given) {
            (Some(Buffers::Count(inherited)), Buffers::Count(more)) if adds => {
                Buffers::Count(inherited.saturating_add(more))
            }
            _ => given,
        });
    }
    for caching in element.all("StackCaching") {
        let (cache_size_kb, bucket_count) =
            (caching.number("CacheSize")?.unwrap_or(0), caching.number("BucketCount")?.unwrap_or(0));
        collector.stack_caching = (cache_size_kb > 0).then_some(StackCaching { cache_size_kb, bucket_count });
    }
    Ok(())
}
