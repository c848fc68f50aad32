//! Turns linker names into the names in the source: qualified, without parameters or hashes.

use msvc_demangler::DemangleFlags;

/// What compilers append to the name of a function's specialised copy or outlined part.
const COPY_SUFFIXES: [&str; 9] =
    ["cold", "constprop", "isra", "part", "lto_priv", "llvm", "localalias", "__uniq", "specialized"];

/// The readable form of a symbol. One that cannot be decoded stays as it is.
pub fn readable(symbol: &str) -> String {
    let symbol = without_copy_suffix(symbol);
    demangled(symbol).unwrap_or_else(|| symbol.to_owned())
}

/// The readable form of a Rust, Itanium C++ or Microsoft C++ symbol.
pub fn demangled(symbol: &str) -> Option<String> {
    if symbol.starts_with('?') {
        return msvc_demangler::demangle(symbol, DemangleFlags::NAME_ONLY | DemangleFlags::NO_CLASS_TYPE)
            .ok();
    }
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return None;
    }
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return Some(format!("{rust:#}"));
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let name = cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()?;
    Some(name.trim_end_matches(" const").to_owned())
}

fn without_copy_suffix(symbol: &str) -> &str {
    let is_suffix = |&(dot, _): &(usize, &str)| {
        let mut words = symbol[dot + 1..].split('.');
        words.next().is_some_and(|word| COPY_SUFFIXES.contains(&word))
            && words.all(|word| COPY_SUFFIXES.contains(&word) || word.bytes().all(|b| b.is_ascii_hexdigit()))
    };
    symbol.match_indices('.').find(is_suffix).map_or(symbol, |(dot, _)| &symbol[..dot])
}

#[cfg(test)]
mod tests {
    use super::readable;

    #[test]
    fn symbols_read_as_in_the_source() {
        for (symbol, expected) in [
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_ZN4core3fmt5write17h0123456789abcdefE.llvm.8812", "core::fmt::write"),
            ("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"),
            ("_ZN6shapes6Circle4areaEd", "shapes::Circle::area"),
            ("_ZN6shapes6Circle4areaEd.isra.0.cold", "shapes::Circle::area"),
            ("_Z3maxIiET_S0_S0_", "max<int>"),
            ("?area@Circle@shapes@@QEAANN@Z", "shapes::Circle::area"),
            ("lookup.part.0", "lookup"),
            ("example.com/a.part.Read", "example.com/a.part.Read"),
            ("_Zebra", "_Zebra"),
        ] {
            assert_eq!(readable(symbol), expected);
        }
    }
}
