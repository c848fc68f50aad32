//! Records a command and its children into a .sift file.
//!
//! Usage: `record_command FILE.sift COMMAND…`

use anyhow::Context;
use tracesift_record::launch::Launch;
use tracesift_record::{Destination, Format, Recording, Request};

fn main() -> anyhow::Result<()> {
    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let parts = arguments.split_first().filter(|(_, command)| !command.is_empty());
    let (path, command) = parts.context("usage: record_command FILE.sift COMMAND…")?;

    let request =
        Request { launch: Some(Launch::new(command.to_vec())), children: true, ..Request::default() };
    let mut recording = Recording::start(request, &Destination::file(path, Format::Sift))?;
    recording.run();
    let finished = recording.finish();
    println!("{} samples are in {}", finished.progress.samples, finished.saved?.display());
    Ok(())
}
