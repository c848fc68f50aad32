//! GUIDs, as ETW uses them to name providers.

use std::fmt;

/// A GUID. The bytes are in Windows' memory order: the first three groups are little-endian.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Guid(pub [u8; 16]);

/// Converts between written order and memory order, either way.
const fn swap_groups(b: [u8; 16]) -> [u8; 16] {
    [b[3], b[2], b[1], b[0], b[5], b[4], b[7], b[6], b[8], b[9], b[10], b[11], b[12], b[13], b[14], b[15]]
}

impl Guid {
    /// The GUID whose written digits are those of `value`.
    pub const fn from_u128(value: u128) -> Self {
        Self(swap_groups(value.to_be_bytes()))
    }

    pub const fn to_u128(self) -> u128 {
        u128::from_be_bytes(swap_groups(self.0))
    }

    /// Reads the usual five groups, with or without braces.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let text = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text).trim();
        let well_formed = text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
        well_formed
            .then(|| u128::from_str_radix(&text.replace('-', ""), 16).ok())
            .flatten()
            .map(Self::from_u128)
    }

    /// The GUID that EventSource and TraceLogging derive from a provider's name.
    pub fn of_name(name: &str) -> Self {
        const NAMESPACE: u128 = 0x482C2DB2_C390_47C8_87F8_1A15BFC130FB;
        let mut hash = sha1_smol::Sha1::from(NAMESPACE.to_be_bytes());
        for unit in name.to_uppercase().encode_utf16() {
            hash.update(&unit.to_be_bytes());
        }
        let digest = hash.digest().bytes();
        let mut bytes: [u8; 16] = std::array::from_fn(|index| digest[index]);
        bytes[7] = bytes[7] & 0x0F | 0x50;
        Self(bytes)
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let d = format!("{:032x}", self.to_u128());
        formatter.pad(&[&d[..8], &d[8..12], &d[12..16], &d[16..20], &d[20..]].join("-"))
    }
}

impl fmt::Debug for Guid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl serde::Serialize for Guid {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::Guid;

    #[test]
    fn names_hash_to_their_published_guids() {
        for (name, guid) in [
            ("Microsoft-Diagnostics-DiagnosticSource", "adb401e1-5296-51f8-c125-5fda75826144"),
            ("microsoft.windows.applifecycle.ui", "{EE97CDC4-B095-5C70-6E37-A541EB74C2B5}"),
        ] {
            assert_eq!(Some(Guid::of_name(name)), Guid::parse(guid));
        }
    }
}
