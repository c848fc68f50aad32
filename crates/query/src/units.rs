//! Numbers as people read them.

/// What a number measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Count,
    Nanoseconds,
    Bytes,
    Ratio,
    /// A difference as text, which starts with its sign.
    Change,
    /// A name or an id.
    Text,
}

impl Unit {
    pub fn format(self, value: u64) -> String {
        match self {
            Self::Count => count(value),
            Self::Nanoseconds => duration(value),
            Self::Bytes => bytes(value),
            Self::Ratio | Self::Change | Self::Text => value.to_string(),
        }
    }
}

pub fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// Negative times become zero.
pub fn nanoseconds(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}

/// `1,234,567`
pub fn count(value: u64) -> String {
    let digits = value.to_string();
    let mut text = String::with_capacity(digits.len() + 6);
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// `1 sample`, `2,000 samples`
pub fn counted(value: u64, noun: &str) -> String {
    let ending = match value {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(value))
}

/// `12.5%`
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", part as f64 * 100.0 / whole.max(1) as f64)
}

/// `950 B`, `1.25 MB`
pub fn bytes(value: u64) -> String {
    scaled(value, &["B", "kB", "MB", "GB", "TB"])
}

/// `950 ns`, `12.5 ms`, `4,000 s`
pub fn duration(nanoseconds: u64) -> String {
    scaled(nanoseconds, &["ns", "µs", "ms", "s"])
}

fn scaled(value: u64, units: &[&str]) -> String {
    let (mut scaled, mut step) = (value as f64, 0);
    while scaled >= 999.5 && step + 1 < units.len() {
        scaled /= 1000.0;
        step += 1;
    }
    let unit = units[step];
    match scaled {
        ..9.995 if step > 0 => format!("{scaled:.2} {unit}"),
        ..99.95 if step > 0 => format!("{scaled:.1} {unit}"),
        _ => format!("{} {unit}", count(scaled.round() as u64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits_across_unit_boundaries() {
        let shown = [0, 999, 1000, 9_996, 999_499, 999_500, 4_000_000_000_000].map(duration);
        assert_eq!(shown, ["0 ns", "999 ns", "1.00 µs", "10.0 µs", "999 µs", "1.00 ms", "4,000 s"]);
        assert_eq!(counted(1_234_567, "process"), "1,234,567 processes");
    }
}
