//! One module's share of the work.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use tracesift_trace::Module;

use crate::chain::Chain;
use crate::mapped;
use crate::search::Folder;
use crate::servers::{Downloaded, Server};

pub struct Request<'a> {
    pub module: &'a Module,
    /// Sorted.
    pub addresses: &'a [u64],
    pub open_binary: Option<&'a File>,
    pub folders: &'a [Folder<'a>],
    pub servers: &'a [Server],
    pub downloaded: &'a Downloaded,
    pub refused: RefCell<BTreeSet<PathBuf>>,
}

pub struct Names {
    /// One for each address of the request.
    pub chains: Vec<Chain>,
    /// Likewise, or none: where the address's function starts, which a stripped binary still tells.
    pub starts: Vec<Option<u64>>,
    pub text_bias: Option<u64>,
}

impl From<Vec<Chain>> for Names {
    fn from(chains: Vec<Chain>) -> Self {
        Self { chains, starts: Vec::new(), text_bias: None }
    }
}

impl Request<'_> {
    /// What `read` makes of each candidate that exists. One that it makes nothing of is noted as refused.
    pub fn accepted<T>(
        &self,
        candidates: impl Iterator<Item = PathBuf>,
        mut read: impl FnMut(File, &Path) -> Option<T>,
    ) -> impl Iterator<Item = T> {
        candidates.filter_map(move |path| {
            let result = read(mapped::regular_file(&path)?, &path);
            if result.is_none() {
                self.refuse(path);
            }
            result
        })
    }

    pub fn refuse(&self, path: PathBuf) {
        self.refused.borrow_mut().insert(path);
    }
}
