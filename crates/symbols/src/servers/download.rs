//! Fetches one file over HTTP.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tempfile::NamedTempFile;
use ureq::tls::{RootCerts, TlsConfig};

/// Several times the debug file of a web browser.
const LARGEST_FILE: u64 = 32 << 30;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// debuginfod may have to unpack a package before it answers. Its own clients wait as long.
const DEFAULT_SILENCE_S: u64 = 90;

static AGENT: LazyLock<ureq::Agent> = LazyLock::new(|| {
    let silence_s = std::env::var("DEBUGINFOD_TIMEOUT").ok().and_then(|text| text.trim().parse().ok());
    let silence = Duration::from_secs(silence_s.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_SILENCE_S));
    // A company's server has a certificate that only the system's own list vouches for.
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and the other provider is slow to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = tls.unversioned_rustls_crypto_provider(Arc::new(provider));
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("tracesift/", env!("CARGO_PKG_VERSION")))
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(silence))
        .timeout_per_write(Some(silence));
    config.build().new_agent()
});

/// The bytes of all downloads so far, for a progress bar.
#[derive(Debug, Default)]
pub struct Downloaded {
    pub done: AtomicU64,
    /// Grows as downloads start.
    pub total: AtomicU64,
}

/// Saves `url` in a temporary file in `folder`. Nothing, if the server has no such file.
pub fn fetch(url: &str, folder: &Path, progress: &Downloaded) -> io::Result<Option<NamedTempFile>> {
    let mut response = match AGENT.get(url).call() {
        // Stores on Amazon S3 answer 403 for a file that they lack.
        Err(ureq::Error::StatusCode(403 | 404 | 410)) => return Ok(None),
        response => response.map_err(ureq::Error::into_io)?,
    };
    let announced = response.body().content_length();
    progress.total.fetch_add(announced.unwrap_or(0), Ordering::Relaxed);
    let mut body = response.body_mut().with_config().limit(LARGEST_FILE).reader();
    let mut file = temporary_file(folder)?;
    let mut buffer = vec![0; 256 << 10];
    loop {
        let size = body.read(&mut buffer)?;
        if size == 0 {
            return Ok(Some(file));
        }
        file.write_all(&buffer[..size])?;
        progress.total.fetch_add(announced.map_or(size as u64, |_| 0), Ordering::Relaxed);
        progress.done.fetch_add(size as u64, Ordering::Relaxed);
    }
}

/// The one file in a cabinet, as `symstore /compress` makes them.
pub fn unpack(mut cabinet: &File, folder: &Path) -> io::Result<NamedTempFile> {
    cabinet.rewind()?;
    let mut cabinet = cab::Cabinet::new(io::BufReader::new(cabinet))?;
    let first = cabinet.folder_entries().flat_map(|folder| folder.file_entries()).next();
    let name = first.ok_or(io::ErrorKind::InvalidData)?.name().to_owned();
    let mut file = temporary_file(folder)?;
    io::copy(&mut cabinet.read_file(&name)?, &mut file)?;
    Ok(file)
}

fn temporary_file(folder: &Path) -> io::Result<NamedTempFile> {
    let file = std::fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
    file.map_err(|error| {
        io::Error::new(error.kind(), format!("cannot write in {}: {error}", folder.display()))
    })
}
