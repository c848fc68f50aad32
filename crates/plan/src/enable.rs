//! Provider strings: etwprof's `--enable`, and the `WPT_XPERF` variable of MSO-Scripts.
//!
//! Both are `SOURCE[:KEYWORDS[:LEVEL[:stack]]]`, joined by `+`. Text in double quotes is literal.

use crate::{Guid, Provider, Source};

/// A mistake in a provider string. It shows the string with the field underlined.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}\n  {text}\n  {:column$}{:^<width$}", "", "")]
pub struct EnableError {
    pub problem: String,
    text: String,
    column: usize,
    width: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Etwprof,
    Xperf,
}

/// Reads the value of `--enable`.
pub fn parse_enable(text: &str) -> Result<Vec<Provider>, EnableError> {
    Parser { text, dialect: Dialect::Etwprof }.providers()
}

/// Reads the value of `WPT_XPERF`. A blank one enables nothing.
pub fn parse_xperf(text: &str) -> Result<Vec<Provider>, EnableError> {
    let text = text.replace(['<', '>'], " ");
    // `set WPT_XPERF="A + B"` in cmd.exe keeps the quotes in the value.
    let inner = text.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let text = inner.filter(|inner| !inner.contains(['"', '/'])).unwrap_or(&text);
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    Parser { text, dialect: Dialect::Xperf }.providers()
}

/// Every `&str` that its methods take is a slice of `text`, which is how errors find their column.
struct Parser<'a> {
    text: &'a str,
    dialect: Dialect,
}

fn split_unquoted(text: &str, separator: char) -> Vec<&str> {
    let mut quoted = false;
    let parts = text.split(|character| {
        quoted ^= character == '"';
        character == separator && !quoted
    });
    parts.map(str::trim).collect()
}

/// Splits off the last part of a path. A slash in quotes counts only if there is none outside them.
fn split_last(path: &str) -> Option<(&str, &str)> {
    let mut quoted = false;
    let unquoted = path.rsplit_once(|character| {
        quoted ^= character == '"';
        character == '/' && !quoted
    });
    unquoted.or_else(|| path.rsplit_once('/'))
}

impl Parser<'_> {
    fn error(&self, field: &str, problem: impl Into<String>) -> EnableError {
        let start = field.as_ptr().addr() - self.text.as_ptr().addr();
        EnableError {
            problem: problem.into(),
            text: self.text.replace(char::is_control, " "),
            column: self.text[..start].chars().count(),
            width: field.chars().count().max(1),
        }
    }

    fn providers(&self) -> Result<Vec<Provider>, EnableError> {
        if let Some(last) = self.text.rfind('"').filter(|_| self.text.matches('"').count() % 2 == 1) {
            return Err(self.error(&self.text[last..], "this double quote is never closed"));
        }
        let mut entries = split_unquoted(self.text, '+');
        if self.dialect == Dialect::Xperf && entries.len() == 1 {
            entries = split_unquoted(self.text, ';');
        }
        let mut providers: Vec<Provider> = Vec::new();
        for entry in entries {
            let provider = self.provider(entry)?;
            match providers.iter_mut().find(|earlier| earlier.source.same_as(&provider.source)) {
                Some(earlier) if self.dialect == Dialect::Xperf => _ = earlier.merge(provider),
                Some(_) => return Err(self.error(entry, "this provider is given twice; keep one entry")),
                None => providers.push(provider),
            }
        }
        Ok(providers)
    }

    fn provider(&self, entry: &str) -> Result<Provider, EnableError> {
        let fields = split_unquoted(entry, ':');
        if let Some(extra) = fields.get(4) {
            let problem = "too many fields: write PROVIDER:KEYWORDS:LEVEL:stack, \
                           and put a name that holds `::` in double quotes";
            return Err(self.error(extra, problem));
        }
        let field = |index: usize| fields.get(index).copied().filter(|field| !field.is_empty());
        let mut provider = Provider::new(self.source(fields[0])?);
        provider.strict = true;
        if self.dialect == Dialect::Xperf {
            provider.level = 5;
        }
        if let Some(keywords) = field(1) {
            provider.keywords = self.keywords(keywords)?;
        }
        if let Some(field) = field(2) {
            // etwprof appends 'stack' to the level, and a Unix shell removes its quotes.
            let word_start = field.find(['\'', 's', 'S']).unwrap_or(field.len());
            let (level, word) = field.split_at(word_start);
            if !level.is_empty() {
                provider.level = self.level(level)?;
            }
            provider.stack = !word.is_empty() && self.stack(word)?;
        }
        if let Some(word) = field(3) {
            provider.stack = self.stack(word)?;
        }
        Ok(provider)
    }

    fn source(&self, field: &str) -> Result<Source, EnableError> {
        let plain = |part: &str| part.replace('"', "");
        let name = plain(field);
        let bare = name.trim_matches(['{', '}', ' ']);
        if bare.trim_start_matches('*').is_empty() {
            return Err(self.error(field, "a provider's name or GUID is missing here"));
        }
        if !name.contains('/') || (name.starts_with('*') && !name.starts_with("*/")) {
            let guid_like = bare.len() > 24 && bare.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
            let braced = name.starts_with('{') && self.dialect == Dialect::Etwprof;
            if (guid_like || braced) && Guid::parse(bare).is_none() {
                return Err(
                    self.error(field, "this is not a GUID, which has groups of 8-4-4-4-12 hex digits")
                );
            }
            return Ok(Source::named(bare));
        }

        let whole = field.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let path = whole.filter(|inner| !inner.contains('"')).unwrap_or(field);
        let (kind, rest) = path.split_once('/').unwrap_or((path, ""));
        let filled = |(first, last): &(&str, &str)| !plain(first).is_empty() && !plain(last).is_empty();
        let (source, form) = match plain(kind).to_ascii_lowercase().as_str() {
            "uprobe" => {
                let parts = split_last(rest).filter(filled);
                let source = parts
                    .map(|(binary, symbol)| Source::Uprobe { binary: plain(binary), symbol: plain(symbol) });
                (source, "a function is written uprobe/BINARY/SYMBOL")
            }
            "usdt" => {
                let source = split_last(rest).filter(filled).and_then(|(rest, name)| {
                    let (binary, provider) = split_last(rest).filter(filled)?;
                    Some(Source::Usdt { binary: plain(binary), provider: plain(provider), name: plain(name) })
                });
                (source, "a USDT probe is written usdt/BINARY/PROVIDER/NAME")
            }
            system => {
                let source = (filled(&(kind, rest)) && !rest.contains('/'))
                    .then(|| Source::Tracepoint { system: system.to_owned(), name: plain(rest) });
                (source, "a tracepoint is written SYSTEM/NAME, such as sched/sched_switch")
            }
        };
        source.ok_or_else(|| self.error(field, form))
    }

    fn number(&self, field: &str) -> Option<u64> {
        // etwprof reads numbers as C does, so a leading zero means octal.
        let octal = field.strip_prefix('0').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        match octal.filter(|_| self.dialect == Dialect::Etwprof) {
            Some(digits) => u64::from_str_radix(digits, 8).ok(),
            None => crate::number(field),
        }
    }

    fn keywords(&self, field: &str) -> Result<u64, EnableError> {
        let mask = match field.strip_prefix('~') {
            Some(inverted) => self.number(inverted).map(|mask| !mask),
            None => self.number(field),
        };
        match mask {
            Some(0) => Err(self.error(field, "these keywords select nothing; leave the field empty for all")),
            Some(mask) => Ok(mask),
            None if field.contains('_') => {
                Err(self.error(field, "keywords must be a number; a tracepoint is written SYSTEM/NAME"))
            }
            None => Err(self.error(field, "keywords must be a number of up to 64 bits, such as 0x10")),
        }
    }

    fn level(&self, field: &str) -> Result<u8, EnableError> {
        let level = self.number(field).and_then(|level| u8::try_from(level).ok()).filter(|&level| level > 0);
        level.ok_or_else(|| self.error(field, "the level must be a number from 1 to 255"))
    }

    fn stack(&self, word: &str) -> Result<bool, EnableError> {
        let bare = word.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(word);
        if bare.eq_ignore_ascii_case("stack") {
            return Ok(true);
        }
        Err(self.error(word, "only 'stack' may follow the level; a name that holds `::` needs double quotes"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(providers: Vec<Provider>) -> Vec<(String, u64, u8, bool)> {
        providers.into_iter().map(|p| (p.source.to_string(), p.keywords, p.level, p.stack)).collect()
    }

    #[test]
    fn etwprof_strings_give_keywords_level_and_stack() {
        let text = "A+*B:~0x10:4'stack'+{E13C0D23-CCBC-4E12-931B-D9CC2EEE27E4}:010+C::stack+D:::'stack'";
        let expected = [
            ("A", u64::MAX, 255, false),
            ("*B", !0x10, 4, true),
            ("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4", 8, 255, false),
            ("C", u64::MAX, 255, true),
            ("D", u64::MAX, 255, true),
        ];
        assert_eq!(
            summary(parse_enable(text).unwrap()),
            expected.map(|(n, k, l, s)| (n.to_owned(), k, l, s))
        );
    }

    #[test]
    fn xperf_strings_default_to_level_five() {
        let expected = vec![("A".to_owned(), u64::MAX, 5, false), ("B".to_owned(), 0xA4, 4, true)];
        for text in [" A + <B>:0x00A4:4:Stack ", "A;B:164:4:'STACK'", "\"A + {B}:0xa4:4:stack\""] {
            assert_eq!(summary(parse_xperf(text).unwrap()), expected, "{text}");
        }
        assert_eq!(parse_xperf(" "), Ok(Vec::new()));
    }

    #[test]
    fn quotes_make_a_name_literal() {
        let expected = Source::Uprobe { binary: "/lib/libstdc++.so".into(), symbol: "a::b".into() };
        for text in
            [r#""uprobe//lib/libstdc++.so/a::b"::stack"#, r#"uprobe/"/lib/libstdc++.so"/"a::b"::stack"#]
        {
            let providers = parse_enable(text).unwrap();
            assert_eq!((&providers[0].source, providers[0].stack), (&expected, true));
        }
    }

    #[test]
    fn linux_sources_are_told_apart() {
        let providers = parse_enable("syscalls/sys_enter_*+usdt/./a/b/python/gc__start+faults").unwrap();
        let sources: Vec<Source> = providers.into_iter().map(|provider| provider.source).collect();
        let usdt =
            Source::Usdt { binary: "./a/b".into(), provider: "python".into(), name: "gc__start".into() };
        let tracepoint = Source::Tracepoint { system: "syscalls".into(), name: "sys_enter_*".into() };
        assert_eq!(sources, [tracepoint, usdt, Source::Software("page-faults".into())]);
    }

    #[test]
    fn an_error_underlines_its_field() {
        for (text, underline) in [
            ("A:0", "  ^"),
            ("A+B:1:256", "      ^^^"),
            ("A:1:0", "    ^"),
            ("A:1:4'heap'", "     ^^^^^^"),
            ("A:1:2:3", "      ^"),
            ("A+", "  ^"),
            ("A+a", "  ^"),
            ("uprobe/x", "^^^^^^^^"),
            ("A+\"B", "  ^^"),
            ("{12}", "^^^^"),
        ] {
            let message = parse_enable(text).unwrap_err().to_string();
            assert!(message.ends_with(&format!("\n  {text}\n  {underline}")), "{message}");
        }
    }
}
