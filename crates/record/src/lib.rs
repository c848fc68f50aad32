//! Runs a recording: targets, stop conditions and the output file.
