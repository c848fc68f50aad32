//! A call as one line: `result Type.Method(arguments)`.

use std::fmt::{Display, Formatter, Result};

use crate::{CallValues, Method, MethodKind, Outcome, Value};

/// More elements than this would make a line unreadable. JSON has them all.
const SHOWN_ELEMENTS: usize = 16;

pub struct CallText {
    /// What it returned and a space, if values were recorded.
    pub before: String,
    pub name: String,
    /// Its arguments, and anything unusual about it.
    pub after: String,
}

impl CallText {
    pub fn new(method: &Method, values: &CallValues, outcome: Outcome) -> Self {
        Self::with_namespaces(method, values, outcome, true)
    }

    pub fn with_namespaces(method: &Method, values: &CallValues, outcome: Outcome, namespaces: bool) -> Self {
        let text = |value: &Value| match namespaces {
            true => format!("{value:.SHOWN_ELEMENTS$}"),
            false => format!("{value:#.SHOWN_ELEMENTS$}"),
        };
        let arguments = values.arguments.iter().map(|argument| match &argument.value_after {
            Some(after) if *after != argument.value => format!("{} → {}", text(&argument.value), text(after)),
            _ => text(&argument.value),
        });
        let mut after = String::new();
        if values.result.is_some() || !values.arguments.is_empty() {
            after = format!("({})", arguments.collect::<Vec<_>>().join(", "));
        }
        if method.kind != MethodKind::Managed {
            after += &format!(" [{}]", method.kind.name());
        }
        if outcome != Outcome::Returned {
            after += &format!(" [{}]", outcome.name().replace('_', " "));
        }
        Self {
            before: values.result.as_ref().map(|result| text(result) + " ").unwrap_or_default(),
            name: if namespaces { method.full_name() } else { method.short_name() },
            after,
        }
    }
}

impl Display for CallText {
    fn fmt(&self, out: &mut Formatter) -> Result {
        write!(out, "{}{}{}", self.before, self.name, self.after)
    }
}
