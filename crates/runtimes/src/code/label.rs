//! The name of a function, without what differs between its compilations.

use std::sync::Arc;

/// Generated code can have names of any length.
const MAX_NAME_BYTES: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    /// The path of its script or assembly, which reports show as its module.
    pub module: Option<Arc<str>>,
}

impl Label {
    /// Reads the text that a perf map or a jitdump gives for some code.
    pub fn parse(text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(&text[..text.len().min(MAX_NAME_BYTES)]);
        let known = Self::of_python(&text).or_else(|| Self::of_v8(&text)).or_else(|| Self::of_dotnet(&text));
        known.unwrap_or_else(|| Self { name: text.into_owned(), module: None })
    }

    /// `py::Class.method:/path/file.py`
    fn of_python(text: &str) -> Option<Self> {
        let (name, file) = text.strip_prefix("py::")?.split_once(':')?;
        Some(Self { name: name.into(), module: Some(file.into()) })
    }

    /// `JS:*name /path/file.js:12:34`. The mark before the name is the tier.
    pub(super) fn of_v8(text: &str) -> Option<Self> {
        let (kind, rest) = text.split_once(':')?;
        ["JS", "LazyCompile", "Function", "InterpretedFunction", "Eval", "Script"]
            .contains(&kind)
            .then_some(())?;
        let rest = rest.trim_start_matches(['~', '^', '+', '*', '\'']);
        let is_number = |text: &str| text.parse::<u32>().is_ok();
        let (rest, _column) = rest.rsplit_once(':').filter(|parts| is_number(parts.1))?;
        let (rest, line) = rest.rsplit_once(':').filter(|parts| is_number(parts.1))?;
        // Both a name and a path may hold spaces.
        let space = rest.find(" /").or_else(|| rest.find(" file:")).or_else(|| rest.rfind(' '))?;
        let (name, file) = (&rest[..space], &rest[space + 1..]);
        let name = if name.is_empty() { format!("(anonymous:{line})") } else { name.into() };
        Some(Self { name, module: (!file.is_empty()).then(|| file.into()) })
    }

    /// `instance void [Assembly] Namespace.Type::Method(int32)[Tier]`
    fn of_dotnet(text: &str) -> Option<Self> {
        let (before, after) = text.split_once("::")?;
        let (assembly, owner) = before.rsplit_once(" [")?.1.split_once("] ")?;
        Some(Self::of_method(owner, after.split_once('(')?.0, Some(format!("{assembly}.dll").into())))
    }

    /// A .NET method. The instances of a generic type are one, as in precompiled code.
    pub fn of_method(owner: &str, method: &str, assembly: Option<Arc<str>>) -> Self {
        let owner = owner.split_once('[').map_or(owner, |(plain, _)| plain);
        Self {
            name: if owner.is_empty() { method.into() } else { format!("{owner}.{method}") },
            module: assembly,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_runtime_gives_a_plain_name_and_a_module() {
        let cases = [
            ("py::Shop.<locals>.add:/a b/shop.py", "Shop.<locals>.add", "/a b/shop.py"),
            ("JS:*fib /a b/x.js:1:13", "fib", "/a b/x.js"),
            ("LazyCompile:~get size node:internal/url:5:1", "get size", "node:internal/url"),
            ("JS:^ file:///x.mjs:7:2", "(anonymous:7)", "file:///x.mjs"),
            (
                "instance class [Lib]A [App] N.List`1[System.__Canon]::Add(!0)[QuickJitted]",
                "N.List`1.Add",
                "App.dll",
            ),
            ("RegExp:a:1:2", "RegExp:a:1:2", ""),
            ("void std::sort(int*)", "void std::sort(int*)", ""),
        ];
        for (text, name, module) in cases {
            let label = Label::parse(text.as_bytes());
            assert_eq!((&*label.name, label.module.as_deref().unwrap_or_default()), (name, module));
        }
    }
}
