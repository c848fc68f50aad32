//! The .sift file and the trackers, on random traces.

mod file;
mod mappings;
mod stacks;
