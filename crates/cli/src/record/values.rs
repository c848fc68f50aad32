//! The values that options take. An error is the text that follows clap's "invalid value".

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Seconds, or a number with `ms`, `s`, `m` or `h`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let units = [("", 1.0), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0)];
    let duration = quantity(text, &units).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a time above zero, such as 2.5, 500ms or 10m".into())
}

/// Seconds from the start of a trace, as nanoseconds.
pub fn time_ns(text: &str) -> Result<u64, String> {
    let seconds = quantity(text, &[("", 1.0), ("s", 1.0), ("ms", 1e-3)]).filter(|&seconds| seconds >= 0.0);
    seconds
        .map(|seconds| (seconds * 1e9).round() as u64)
        .ok_or("give seconds from the start, such as 2.5".into())
}

/// A number with a unit such as `kB`, `MB` or `GiB`. A bare number is megabytes.
pub fn size(text: &str) -> Result<u64, String> {
    const SMALLEST: f64 = 1000.0;
    let (kib, mib, gib) = (1024.0, 1_048_576.0, 1_073_741_824.0);
    let decimal =
        [("", 1e6), ("b", 1.0), ("k", 1e3), ("kb", 1e3), ("m", 1e6), ("mb", 1e6), ("g", 1e9), ("gb", 1e9)];
    let bytes = quantity(text, &[&decimal[..], &[("kib", kib), ("mib", mib), ("gib", gib)]].concat());
    let bytes = bytes.filter(|&bytes| bytes >= SMALLEST);
    bytes.map(|bytes| bytes as u64).ok_or("give a size of 1kB or more, such as 500kB, 64MB or 2GB".into())
}

fn quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (_, scale) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    Some(number.trim().parse::<f64>().ok()? * scale)
}

/// Hexadecimal, with or without `0x`.
pub fn hexadecimal(text: &str) -> Result<u32, String> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u32::from_str_radix(digits, 16).map_err(|_| "give a hexadecimal number, such as 0x2".into())
}

/// Replaces each `%NAME%` that names a variable, as Windows does.
pub fn expand_variables(path: PathBuf) -> PathBuf {
    let Some(mut rest) = path.to_str() else { return path };
    let mut expanded = OsString::new();
    while let Some((before, after)) = rest.split_once('%') {
        expanded.push(before);
        let found = after.split_once('%').and_then(|(name, after)| Some((variable(name)?, after)));
        let (value, after) = found.unwrap_or(("%".into(), after));
        expanded.push(value);
        rest = after;
    }
    expanded.push(rest);
    expanded.into()
}

/// The folders that command lines for Windows name have a meaning on Linux too.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).or_else(|| match name.to_ascii_uppercase().as_str() {
        "TMP" | "TEMP" => Some(std::env::temp_dir().into()),
        "USERPROFILE" => Some(std::env::home_dir()?.into()),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_take_units_in_any_case_and_refuse_the_rest() {
        assert_eq!(
            ["1.5", "1500ms", "0.025 M"].map(duration),
            [0; 3].map(|_| Ok(Duration::from_millis(1500)))
        );
        assert_eq!(
            ["2", "2mb", "2000 kB", "1KiB"].map(size),
            [2_000_000, 2_000_000, 2_000_000, 1024].map(Ok)
        );
        for text in ["", "0", "-1", "1x", "nan", "inf", "1e3", "1,5"] {
            assert!(duration(text).is_err() && size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_percent_sign_that_names_no_variable_stays() {
        let path = std::env::var("PATH").unwrap();
        let expanded = expand_variables("5% of %PATH%, %no such%%%".into());
        assert_eq!(expanded, PathBuf::from(format!("5% of {path}, %no such%%%")));
    }
}
