//! Turns the kernel's paths into those that users see.

/// The start of a kernel path, and what stands for it.
#[derive(Debug)]
pub(super) struct Paths(Vec<(String, String)>);

impl Default for Paths {
    fn default() -> Self {
        Self(
            [(r"\??\", ""), (r"\Device\Mup\", r"\\")]
                .map(|(device, drive)| (device.to_owned(), drive.to_owned()))
                .into(),
        )
    }
}

impl Paths {
    pub fn add_volume(&mut self, device: String, drive: String) {
        if device.ends_with('\\') && drive.ends_with('\\') {
            self.0.push((device, drive));
        }
    }

    pub fn set_windows_folder(&mut self, folder: &str) {
        self.add_volume(r"\SystemRoot\".to_owned(), format!("{}\\", folder.trim_end_matches('\\')));
    }

    pub fn for_users(&self, path: String) -> String {
        let replaced = self.0.iter().find_map(|(device, drive)| {
            let (start, rest) = path.split_at_checked(device.len())?;
            start.eq_ignore_ascii_case(device).then(|| format!("{drive}{rest}"))
        });
        replaced.unwrap_or(path)
    }
}
