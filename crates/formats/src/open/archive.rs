//! Takes the one trace out of a .7z or .zip archive.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};

use super::{Format, Problem, read_start, spool};

/// No trace comes near this, and a few kilobytes of archive could otherwise fill the disk.
const MAX_UNPACKED_BYTES: u64 = 64 << 30;

type Unpack = fn(File) -> Result<(Format, File), Problem>;

pub(super) fn unpacker(start: &[u8]) -> Option<Unpack> {
    match start {
        [b'7', b'z', 0xBC, 0xAF, 0x27, 0x1C, ..] => Some(seven_zip),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(zip),
        _ => None,
    }
}

fn broken(cause: impl Display) -> Problem {
    Problem::Archive(cause.to_string())
}

fn check_size(mut sizes: impl Iterator<Item = u64>) -> Result<(), Problem> {
    let fits = sizes.try_fold(MAX_UNPACKED_BYTES, u64::checked_sub).is_some();
    if fits { Ok(()) } else { Err(broken("it unpacks to more than 64 GiB")) }
}

#[derive(Default)]
struct Found {
    names: Vec<String>,
    first: Option<(Format, File)>,
}

impl Found {
    fn examine(&mut self, name: &str, member: &mut dyn Read) -> io::Result<()> {
        let start = read_start(member)?;
        if let Some(format) = Format::of(&start) {
            self.names.push(name.to_owned());
            if self.first.is_none() {
                self.first = Some((format, spool(&start, member)?));
            }
        }
        Ok(())
    }

    fn only(self) -> Result<(Format, File), Problem> {
        if self.names.len() > 1 {
            return Err(Problem::SeveralInArchive(self.names));
        }
        self.first.ok_or(Problem::NoneInArchive)
    }
}

fn seven_zip(file: File) -> Result<(Format, File), Problem> {
    let mut archive = sevenz_rust2::ArchiveReader::new(BufReader::new(file), sevenz_rust2::Password::empty())
        .map_err(broken)?;
    check_size(archive.archive().files.iter().map(|member| member.size))?;
    let mut found = Found::default();
    let examine = |member: &sevenz_rust2::ArchiveEntry, content: &mut dyn Read| {
        found.examine(member.name(), content)?;
        // The members share one stream, so the next begins where this one ends.
        io::copy(content, &mut io::sink())?;
        Ok(true)
    };
    archive.for_each_entries(examine).map_err(broken)?;
    found.only()
}

fn zip(file: File) -> Result<(Format, File), Problem> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(broken)?;
    let mut found = Found::default();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(broken)?;
        let (name, size) = (String::from_utf8_lossy(member.name_raw()).into_owned(), member.size());
        check_size([size].into_iter())?;
        // One byte more lets the reader reach the end, where it verifies the checksum.
        found.examine(&name, &mut member.take(size + 1)).map_err(broken)?;
    }
    found.only()
}
