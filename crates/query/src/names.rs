//! The text of functions' names.

use std::borrow::Cow;

use tracesift_trace::{FrameId, Location, Trace};

/// Names up to this length are left whole, as are brackets that hold up to `SHORT_BRACKETS`.
const SHORT_NAME: usize = 48;
const SHORT_BRACKETS: usize = 12;

/// Whether a function is known only by its place, as `module+0x…` or `0x…`.
pub(crate) fn is_address(name: &str, module: &str) -> bool {
    name.starts_with("0x") || name.strip_prefix(module).is_some_and(|rest| rest.starts_with("+0x"))
}

/// A frame's innermost location, if that has a real name.
pub fn named_location(trace: &Trace, frame: FrameId) -> Option<&Location> {
    trace.symbols.of(frame).last().filter(|location| {
        let function = trace.symbols.functions[location.function];
        let name = &trace.strings[function.name];
        !(name.contains("0x") && is_address(name, trace.modules[function.module].name()))
    })
}

/// A long name of C++ or Rust without what hides its point: `<a::B<C…> as d::E>::f(g…)` is `a::B<…>::f(…)`.
pub fn brief(name: &str) -> Cow<'_, str> {
    if name.len() <= SHORT_NAME {
        return name.into();
    }
    // The type of a method is all that says whose it is, so it is taken out of its brackets.
    let unwrapped = name.starts_with('<').then(|| closing(name)).flatten().map(|end| {
        let owner = collapsed(&name[1..end]);
        format!("{}{}", owner.split(" as ").next().unwrap_or_default(), collapsed(&name[end + 1..]))
    });
    unwrapped.unwrap_or_else(|| collapsed(name)).into()
}

fn collapsed(mut rest: &str) -> String {
    let mut text = String::new();
    while let Some(start) = rest.find(['<', '('])
        && let Some(length) = closing(&rest[start..])
    {
        let (inside, end) = (&rest[start + 1..start + length], start + length);
        text.extend([
            &rest[..=start],
            if inside.len() > SHORT_BRACKETS { "…" } else { inside },
            &rest[end..=end],
        ]);
        rest = &rest[end + 1..];
    }
    text + rest
}

/// Where the bracket that starts the text is closed.
fn closing(text: &str) -> Option<usize> {
    let (bytes, mut depth) = (text.as_bytes(), 0);
    (0..bytes.len()).find(|&at| {
        match bytes[at] {
            b'<' | b'(' => depth += 1,
            b'>' if bytes[at - 1] == b'-' => {}
            b'>' | b')' => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}

#[cfg(test)]
mod tests {
    use super::brief;

    #[test]
    fn long_names_lose_their_arguments_and_keep_their_owner() {
        for (name, expected) in [
            (
                "<fold::Folder<ty::Context, fn() -> u8> as fold::TypeFolder<ty::Context>>::fold",
                "fold::Folder<…>::fold",
            ),
            (
                "std::vector<größe, std::allocator<größe> >::insert(int) const",
                "std::vector<…>::insert(int) const",
            ),
            (
                "some::rather::long::scope::for::an::operator<<(std::ostream&)",
                "some::rather::long::scope::for::an::operator<<(std::ostream&)",
            ),
            ("std::sort<std::vector<int>::iterator>", "std::sort<std::vector<int>::iterator>"),
        ] {
            assert_eq!(brief(name), expected);
        }
    }
}
