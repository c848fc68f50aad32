//! Chooses kinds of events by their provider and name.

/// An empty list lets all pass. In a pattern `*` stands for any text, and letter case plays no part.
#[derive(Clone, Debug, Default)]
pub struct EventPatterns {
    /// For a provider's name or GUID.
    pub providers: Vec<String>,
    /// For an event's name, alone or after its provider's and a slash.
    pub names: Vec<String>,
}

impl EventPatterns {
    pub fn allow(&self, provider: &str, provider_guid: &str, name: &str) -> bool {
        let any = |patterns: &[String], names: [&str; 2]| {
            patterns.is_empty()
                || patterns.iter().any(|pattern| names.iter().any(|name| matches(pattern, name)))
        };
        any(&self.providers, [provider, provider_guid])
            && any(&self.names, [name, &format!("{provider}/{name}")])
    }
}

/// In any letter case, and without the braces of a GUID.
fn matches(pattern: &str, name: &str) -> bool {
    let [pattern, name] = [pattern, name].map(|text| text.trim().trim_matches(['{', '}']).to_lowercase());
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(head).and_then(|name| name.strip_suffix(tail));
    inside
        .and_then(|inside| middle.split('*').try_fold(inside, |left, part| Some(left.split_once(part)?.1)))
        .is_some()
}
