//! Adds what xperf's merge step would: all that a reader on another machine cannot find out.

use std::fs::File;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};
use tracesift_etl::decode::{Decoded, Image, SCHEMAS, SYSTEM_INFO, decode, hook};
use tracesift_etl::{Composer, Descriptor, Kind, NO_ID, Origin, Payload, Record};
use tracesift_plan::Guid;
use tracesift_symbols::{ImageId, image_path};
use windows_sys::Win32::Storage::FileSystem::QueryDosDeviceW;
use windows_sys::Win32::System::Diagnostics::Etw::EVENT_DESCRIPTOR;

use crate::catalog::event_schema;
use crate::counters::Selection;
use crate::lease::Intervals;
use crate::system::wide;

pub struct Merger {
    composer: Composer,
    /// Each device path, ending in a backslash, with its drive.
    volumes: Vec<(String, String)>,
    images: FxHashMap<ImageKey, Option<ImageId>>,
    described: FxHashSet<(Guid, u16, u8)>,
}

/// A path, with the size, checksum and link time that the kernel logged.
type ImageKey = (String, [u32; 3]);

impl Merger {
    pub fn new() -> Self {
        let volumes = ('A'..='Z').filter_map(volume).collect();
        Self {
            composer: Composer::default(),
            volumes,
            images: FxHashMap::default(),
            described: FxHashSet::default(),
        }
    }

    /// Emits the records that describe the machine and the counters.
    pub fn begin(
        &mut self,
        time: u64,
        counters: &Selection,
        intervals: &Intervals,
        emit: &mut impl FnMut(&Record),
    ) {
        let origin = Origin { time, cpu: 0, pid: NO_ID, tid: NO_ID, pointer_size: 8 };
        let windows = std::env::var("SystemRoot").unwrap_or_default();
        let folders = (33, Payload::default().wide(&format!(r"{windows}\system32")).wide(&windows));
        let volumes =
            self.volumes.iter().map(|(device, drive)| (35, Payload::default().wide(device).wide(drive)));
        for (id, payload) in [folders].into_iter().chain(volumes) {
            let descriptor = Descriptor { provider: SYSTEM_INFO, id, ..Descriptor::default() };
            self.composer.classic(origin, descriptor, &payload.0).iter().for_each(&mut *emit);
        }
        for (&id, &interval) in intervals {
            let source = counters.sampled.iter().find(|(source, _)| source.id == id);
            let name = source.map_or("Timer", |(source, _)| &source.name);
            let payload = Payload::default().u32(id).u32(interval).u32(interval).wide(name);
            self.composer.kernel(origin, hook::SAMPLING_START, 3, &payload.0).iter().for_each(&mut *emit);
        }
        if !counters.gathered.is_empty() {
            let count = Payload::default().u32(counters.gathered.len() as u32);
            let payload = counters.gathered.iter().fold(count, |payload, source| payload.wide(&source.name));
            self.composer.kernel(origin, hook::COUNTER_NAMES, 2, &payload.0).iter().for_each(emit);
        }
    }

    /// Emits a record, after any that are needed to understand it.
    pub fn push(&mut self, record: &Record, emit: &mut impl FnMut(&Record)) {
        match decode(record) {
            Decoded::Image(image) => {
                self.identify(&image, Origin { pid: image.pid, ..Origin::of(record) }, emit)
            }
            Decoded::Provider(event) if record.kind == Kind::Event => {
                self.describe(event, Origin::of(record), emit)
            }
            _ => {}
        }
        emit(record);
    }

    fn identify(&mut self, image: &Image, origin: Origin, emit: &mut impl FnMut(&Record)) {
        let path = image.path().text();
        let key = (path.clone(), [image.size as u32, image.checksum, image.link_time]);
        let identity = self.images.entry(key).or_insert_with(|| {
            let found = ImageId::read(&File::open(openable(&path, &self.volumes)?).ok()?)?;
            // An update may have put another build in the place of a running one.
            let is_same = (u64::from(found.size), found.checksum) == (image.size, image.checksum);
            (is_same && [0, found.link_time].contains(&image.link_time)).then_some(found)
        });
        let Some(identity) = identity else { return };
        let name = path.rsplit('\\').next().unwrap_or_default();
        self.composer
            .image_id(origin, image.base, identity.size, identity.link_time, name)
            .iter()
            .for_each(&mut *emit);
        if let Some(pdb) = &identity.pdb {
            self.composer
                .pdb_id(origin, image.base, Guid(pdb.guid), pdb.age, &pdb.path)
                .iter()
                .for_each(emit);
        }
    }

    fn describe(&mut self, event: Descriptor, origin: Origin, emit: &mut impl FnMut(&Record)) {
        if !self.described.insert((event.provider, event.id, event.version)) {
            return;
        }
        let wanted = EVENT_DESCRIPTOR { Id: event.id, Version: event.version, ..Default::default() };
        if let Some(schema) = event_schema(event.provider, &wanted) {
            let descriptor = Descriptor { provider: SCHEMAS, id: 32, ..Descriptor::default() };
            self.composer.classic(origin, descriptor, &schema).iter().for_each(emit);
        }
    }
}

fn volume(letter: char) -> Option<(String, String)> {
    let mut devices = [0; 1024];
    // SAFETY: the name ends with a zero, and the buffer has the stated length.
    unsafe {
        QueryDosDeviceW(wide(&format!("{letter}:")).as_ptr(), devices.as_mut_ptr(), devices.len() as u32)
    };
    let device = String::from_utf16_lossy(devices.split(|&unit| unit == 0).next()?);
    // The other drives are folders and network shares, whose paths are not the recording's business.
    let is_volume = device.strip_prefix(r"\Device\").is_some_and(|name| !name.contains('\\'));
    is_volume.then(|| (format!(r"{device}\"), format!(r"{letter}:\")))
}

/// Unlike a path in a file from elsewhere, this one may be on a share: the target is running from it.
fn openable(path: &str, volumes: &[(String, String)]) -> Option<PathBuf> {
    let on_drive =
        volumes.iter().find_map(|(device, drive)| Some(format!("{drive}{}", path.strip_prefix(device)?)));
    let on_device = || path.starts_with(r"\Device\").then(|| format!(r"\\?\GLOBALROOT{path}"));
    // Drivers that load at boot have no drive in their paths.
    let on_system_drive = || Some(format!("{}{path}", std::env::var("SystemDrive").ok()?).into());
    on_drive.or_else(on_device).map(PathBuf::from).or_else(|| image_path(path)).or_else(on_system_drive)
}
