//! What tells one build of a PE file from another.

use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{LittleEndian, Object};
use tracesift_trace::ModuleIdentity;

use crate::search::hex;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImageId {
    /// Zero where a trace does not give it, as is `checksum`.
    pub link_time: u32,
    pub size: u32,
    pub checksum: u32,
    pub pdb: Option<PdbId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PdbId {
    /// In the order of the image's debug record.
    pub guid: [u8; 16],
    pub age: u32,
    /// Where the linker wrote the file.
    pub path: String,
}

impl ImageId {
    /// The identity of an open PE file.
    pub fn read(file: &std::fs::File) -> Option<Self> {
        Self::of(&object::File::parse(&*crate::mapped::map(file)?).ok()?)
    }

    pub(super) fn of(file: &object::File) -> Option<Self> {
        match file {
            object::File::Pe32(image) => Some(Self::of_image(image)),
            object::File::Pe64(image) => Some(Self::of_image(image)),
            _ => None,
        }
    }

    fn of_image(image: &PeFile<impl ImageNtHeaders>) -> Self {
        let headers = image.nt_headers();
        Self {
            link_time: headers.file_header().time_date_stamp.get(LittleEndian),
            size: headers.optional_header().size_of_image(),
            checksum: headers.optional_header().check_sum(),
            pdb: image.pdb_info().ok().flatten().map(|record| PdbId {
                guid: record.guid(),
                age: record.age(),
                path: String::from_utf8_lossy(record.path()).into_owned(),
            }),
        }
    }

    pub(crate) fn recorded(identity: &ModuleIdentity) -> Option<Self> {
        let &ModuleIdentity::Pe { link_time, image_size, checksum, pdb_guid, pdb_age, ref pdb_path } =
            identity
        else {
            return None;
        };
        let pdb =
            (pdb_guid != [0; 16]).then(|| PdbId { guid: pdb_guid, age: pdb_age, path: pdb_path.clone() });
        Some(Self { link_time, size: image_size, checksum, pdb })
    }

    /// Whether a file's identity agrees with all that was recorded, and that is more than a size.
    pub(super) fn is_proved_by(&self, file: &Self) -> bool {
        if let Some(recorded) = &self.pdb {
            return file.pdb.as_ref().is_some_and(|pdb| (pdb.guid, pdb.age) == (recorded.guid, recorded.age));
        }
        let known = [(self.link_time, file.link_time), (self.checksum, file.checksum)];
        let mut known = known.into_iter().filter(|&(recorded, _)| recorded != 0).peekable();
        self.size == file.size && known.peek().is_some() && known.all(|(recorded, found)| recorded == found)
    }

    /// The image's folder in a symbol store.
    pub(crate) fn key(&self) -> String {
        format!("{:08X}{:x}", self.link_time, self.size)
    }
}

impl PdbId {
    pub(super) fn name(&self) -> &str {
        self.path.rsplit(['/', '\\', ':']).next().unwrap_or_default()
    }

    /// The PDB's folder in a symbol store.
    pub(crate) fn key(&self) -> String {
        let mut guid = self.guid;
        [0..4, 4..6, 6..8].into_iter().for_each(|number| guid[number].reverse());
        format!("{}{:X}", hex(&guid).to_uppercase(), self.age)
    }
}

impl From<ImageId> for ModuleIdentity {
    fn from(ImageId { link_time, size, checksum, pdb }: ImageId) -> Self {
        let PdbId { guid, age, path } = pdb.unwrap_or_default();
        Self::Pe { link_time, image_size: size, checksum, pdb_guid: guid, pdb_age: age, pdb_path: path }
    }
}
