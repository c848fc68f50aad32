//! The inputs that a fuzzer starts from. Most are cut from the real files in `../shared`, where that is.

use std::path::Path;

fn own_folder() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Fills a target's corpus, unless an earlier run has.
pub fn sow(target: &str, seeds: impl FnOnce() -> Vec<Vec<u8>>) {
    let corpus = own_folder().join("corpus").join(target);
    std::fs::create_dir_all(&corpus).unwrap();
    if corpus.read_dir().unwrap().next().is_none() {
        for (number, seed) in seeds().into_iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
    }
}

/// The content of each file with this ending in a folder of `../shared`.
pub fn shared(folder: &str, ending: &str) -> impl Iterator<Item = Vec<u8>> {
    let folder = own_folder().join("../../shared").join(folder);
    let paths = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .filter(move |path| path.to_string_lossy().ends_with(ending))
        .map(|path| std::fs::read(path).unwrap())
}
