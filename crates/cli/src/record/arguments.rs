//! From the process's raw arguments to a parsed command line.

/// Parses the command line, or prints help or a usage error and exits.
pub fn parse<T: clap::Parser>() -> T {
    T::parse()
}
