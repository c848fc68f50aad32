//! The PE file around an assembly.

use object::pe::{IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR, IMAGE_DIRECTORY_ENTRY_DEBUG};
use object::read::pe::{DataDirectories, ImageNtHeaders, PeFile, SectionTable};

use crate::bytes::{number, u32_at};

pub struct Assembly<'a> {
    contents: &'a [u8],
    sections: SectionTable<'a>,
    directories: DataDirectories<'a>,
}

impl<'a> Assembly<'a> {
    pub fn parse(contents: &'a [u8]) -> Option<Self> {
        fn parts<'a>(file: &PeFile<'a, impl ImageNtHeaders>) -> Assembly<'a> {
            Assembly {
                contents: file.data(),
                sections: file.section_table(),
                directories: file.data_directories(),
            }
        }
        match object::File::parse(contents).ok()? {
            object::File::Pe32(file) => Some(parts(&file)),
            object::File::Pe64(file) => Some(parts(&file)),
            _ => None,
        }
    }

    /// ReadyToRun mixes a number for the operating system into this.
    pub fn machine(&self) -> Option<u16> {
        number(self.contents, u32_at(self.contents, 0x3C)? as usize + 4, 2).map(|machine| machine as u16)
    }

    /// The bytes from an image-relative address to the end of its section.
    pub fn at(&self, address: u32) -> Option<&'a [u8]> {
        self.sections.pe_data_at(self.contents, address)
    }

    fn directory(&self, index: usize) -> Option<&'a [u8]> {
        self.directories.get(index)?.data(self.contents, &self.sections).ok()
    }

    /// What an address in the CLI header leads to.
    fn cli_part(&self, offset: usize) -> Option<&'a [u8]> {
        self.at(u32_at(self.directory(IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR)?, offset)?)
    }

    pub fn metadata(&self) -> Option<&'a [u8]> {
        self.cli_part(8)
    }

    pub fn native_header(&self) -> Option<&'a [u8]> {
        self.cli_part(64).filter(|header| header.starts_with(b"RTR\0"))
    }

    /// The content of each debug record that starts with `magic`, after that.
    pub fn debug_records(&self, magic: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        let entries = self.directory(IMAGE_DIRECTORY_ENTRY_DEBUG).unwrap_or_default().as_chunks::<28>().0;
        entries.iter().filter_map(move |entry| {
            let (size, offset) = (u32_at(entry, 16)?, u32_at(entry, 24)?);
            self.contents.get(offset as usize..)?.get(..size as usize)?.strip_prefix(magic)
        })
    }
}
