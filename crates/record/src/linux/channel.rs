//! A socket in a session's private folder.

use std::fs::File;
use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

pub type Connection = UnixStream;

pub struct Listener(UnixListener);

impl Listener {
    pub fn bind(folder: &Path) -> io::Result<Self> {
        at_socket(folder, UnixListener::bind).map(Self)
    }

    pub fn accept(&mut self) -> io::Result<Connection> {
        Ok(self.0.accept()?.0)
    }
}

pub fn connect(folder: &Path) -> io::Result<Connection> {
    at_socket(folder, UnixStream::connect)
}

/// A socket's path may have only 107 bytes, so the folder is named by a descriptor.
fn at_socket<T>(folder: &Path, act: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(folder)?;
    act(super::links::path_of(&folder).join("control"))
}
