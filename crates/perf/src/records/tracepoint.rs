//! The layout of a tracepoint's data, from its `format` file.

use std::borrow::Cow;

use tracesift_trace::Value;
use tracesift_unwind::Piece;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Signed,
    Unsigned,
    Pointer,
    Text,
    Bytes,
}

/// Where a field's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Place {
    Inline,
    /// The field holds their length, and their offset in the record.
    Elsewhere,
    /// The same, with the offset counted from the field's end.
    Relative,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: String,
    /// Its C type.
    pub declared: String,
    offset: usize,
    size: usize,
    kind: Kind,
    place: Place,
    /// For a thread's name, the position of the field with that thread's id.
    owner: Option<usize>,
    /// For a path that a system call is given, the offset of its pointer.
    pub path_pointer: Option<usize>,
}

impl Field {
    /// Reads a line like `field:char comm[16]; offset:8; size:16; signed:0;`.
    fn parse(line: &str) -> Option<Self> {
        let mut parts = line.split(';').map(|part| part.split_once(':').map(|(_, value)| value));
        let declaration = parts.next()??;
        let mut number = || parts.next()??.parse::<u16>().ok().map(usize::from);
        let (offset, mut size, signed) = (number()?, number()?, number()? != 0);
        let array_at = declaration.rfind('[').filter(|_| declaration.ends_with(']'));
        let (declaration, length) = declaration.split_at(array_at.unwrap_or(declaration.len()));
        let (declared, name) = declaration.split_at(declaration.rfind([' ', '*'])? + 1);
        let (place, declared) = match declared.trim().split_once(' ') {
            Some(("__data_loc", rest)) => (Place::Elsewhere, rest),
            Some(("__rel_loc", rest)) => (Place::Relative, rest),
            _ => (Place::Inline, declared.trim()),
        };
        let kind = match declared.trim_start_matches("const ").trim_end_matches("[]") {
            "char" if place != Place::Inline || !length.is_empty() => Kind::Text,
            _ if place != Place::Inline || !length.is_empty() || size > 8 => Kind::Bytes,
            pointer if pointer.contains('*') => Kind::Pointer,
            // A system call's arguments are whole registers, of which an int is the lower half.
            "int" | "pid_t" | "clockid_t" => {
                size = size.min(4);
                Kind::Signed
            }
            "unsigned int" | "unsigned" | "u32" => {
                size = size.min(4);
                Kind::Unsigned
            }
            _ if signed => Kind::Signed,
            _ => Kind::Unsigned,
        };
        Some(Self {
            name: name.into(),
            declared: format!("{declared}{length}"),
            offset,
            size,
            kind,
            place,
            owner: None,
            path_pointer: None,
        })
    }

    #[inline]
    fn bytes<'a>(&self, raw: &'a [u8]) -> Option<&'a [u8]> {
        let inline = raw.get(self.offset..self.offset + self.size)?;
        let base = match self.place {
            Place::Inline => return Some(inline),
            Place::Elsewhere => 0,
            Place::Relative => self.offset + self.size,
        };
        let location = u32::from_le_bytes(*inline.first_chunk()?) as usize;
        raw.get(base + (location & 0xffff)..)?.get(..location >> 16)
    }

    /// The field's bits, without sign extension.
    #[inline]
    pub fn number(&self, raw: &[u8]) -> Option<u64> {
        Some(match *self.bytes(raw)? {
            [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            ref bytes => bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)),
        })
    }

    #[inline]
    fn value<'a>(&self, raw: &'a [u8], paths: &[Piece<'a>]) -> Option<Value<'a>> {
        let pointer = self.path_pointer.and_then(|offset| raw.get(offset..)?.first_chunk());
        if let Some(path) =
            pointer.and_then(|&bytes| paths.iter().rfind(|path| path.address == !u64::from_le_bytes(bytes)))
        {
            return Some(text(path.bytes));
        }
        Some(match self.kind {
            Kind::Signed => {
                let unused = 64 - 8 * self.size.max(1) as u32;
                Value::Signed((self.number(raw)? << unused) as i64 >> unused)
            }
            Kind::Unsigned => Value::Unsigned(self.number(raw)?),
            Kind::Pointer => Value::Hex(self.number(raw)?),
            Kind::Text => text(self.bytes(raw)?),
            Kind::Bytes => Value::Bytes(self.bytes(raw)?.into()),
        })
    }
}

fn text(bytes: &[u8]) -> Value<'_> {
    Value::Text(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()))
}

#[derive(Clone, Debug)]
pub struct Format {
    pub id: u64,
    pub fields: Vec<Field>,
}

impl Format {
    pub fn parse(text: &str) -> Option<Self> {
        let id = text.lines().find_map(|line| line.strip_prefix("ID: "))?.parse().ok()?;
        let lines = text.lines().filter(|line| line.trim_start().starts_with("field:"));
        let is_call = text.contains("__syscall_nr");
        let mut fields: Vec<Field> = Vec::new();
        for field in lines.filter_map(Field::parse).filter(|field| !field.name.starts_with("common_")) {
            // Newer kernels copy what some arguments point at. Paths take their pointers' place, while the
            // contents of buffers are not ours to keep.
            if let Some(name) = field.name.strip_prefix("__").and_then(|name| name.strip_suffix("_val")) {
                let is_path = |pointer: &&mut Field| pointer.name == name && pointer.path_pointer.is_some();
                if let Some(pointer) = fields.iter_mut().find(is_path) {
                    (pointer.offset, pointer.size) = (field.offset, field.size);
                    (pointer.kind, pointer.place) = (field.kind, field.place);
                }
            } else if !field.name.starts_with("__") {
                let is_path = is_call
                    && field.declared == "const char *"
                    && ["name", "path"].iter().any(|word| field.name.contains(word));
                fields.push(Field { path_pointer: is_path.then_some(field.offset), ..field });
            }
        }
        for at in 0..fields.len() {
            let prefix = fields[at].name.strip_suffix("comm");
            fields[at].owner =
                prefix.and_then(|prefix| fields.iter().position(|id| id.name == format!("{prefix}pid")));
        }
        Some(Self { id, fields })
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The values of a record's fields. The names of threads that are not targets are left out. `paths` are
    /// copies of what its pointers lead to, each under the inverse of its address.
    #[inline]
    pub fn values<'a>(
        &'a self,
        raw: &'a [u8],
        paths: &'a [Piece<'a>],
        is_target: impl Fn(u32) -> bool + 'a,
    ) -> impl Iterator<Item = Value<'a>> {
        self.fields.iter().map(move |field| {
            let owner = field.owner.and_then(|owner| self.fields[owner].number(raw));
            field
                .value(raw, paths)
                .filter(|_| owner.is_none_or(|tid| is_target(tid as u32)))
                .unwrap_or(Value::Null)
        })
    }

    /// The first path that a system call was given.
    pub fn path<'a>(&self, raw: &'a [u8], paths: &[Piece<'a>]) -> Option<Cow<'a, str>> {
        match self.fields.iter().find(|field| field.path_pointer.is_some())?.value(raw, paths)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Whether a record was written while serving an interrupt, going by its `common_flags`.
    pub fn in_interrupt(raw: &[u8]) -> bool {
        const HARD_SOFT_OR_NMI: u8 = 0x08 | 0x10 | 0x40;
        raw.get(2).is_some_and(|flags| flags & HARD_SOFT_OR_NMI != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "name: example\nID: 7\nformat:
\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;

\tfield:int __syscall_nr;\toffset:4;\tsize:4;\tsigned:1;
\tfield:int dfd;\toffset:8;\tsize:8;\tsigned:0;
\tfield:const char * filename;\toffset:16;\tsize:8;\tsigned:0;
\tfield:const char * buf;\toffset:24;\tsize:8;\tsigned:0;
\tfield:char next_comm[4];\toffset:32;\tsize:4;\tsigned:0;
\tfield:pid_t next_pid;\toffset:36;\tsize:4;\tsigned:1;
\tfield:__data_loc char[] __filename_val;\toffset:40;\tsize:4;\tsigned:0;
\tfield:__data_loc char[] __buf_val;\toffset:44;\tsize:4;\tsigned:0;
";

    fn record() -> Vec<u8> {
        let words = [0, 0xffff_ff9c, 0x1000, 0x2000u64].map(u64::to_le_bytes).concat();
        [&words[..], b"sh\0x", &[9, 0, 0, 0], &[48, 0, 3, 0], &[51, 0, 6, 0], b"/a\0secret"].concat()
    }

    #[test]
    fn paths_are_kept_and_buffers_are_not() {
        let (format, raw) = (Format::parse(TEXT).unwrap(), record());
        let expected = [
            Value::Signed(-100),
            Value::Text("/a".into()),
            Value::Hex(0x2000),
            Value::Text("sh".into()),
            Value::Signed(9),
        ];
        assert_eq!(format.values(&raw, &[], |tid| tid == 9).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_foreign_thread_keeps_only_its_id() {
        let (format, raw) = (Format::parse(TEXT).unwrap(), record());
        assert_eq!(
            format.values(&raw, &[], |_| false).skip(3).collect::<Vec<_>>(),
            [Value::Null, Value::Signed(9)]
        );
    }
}
