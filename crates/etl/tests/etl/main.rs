mod container;
mod conversion;
mod fields;
mod filtering;
#[cfg(unix)]
mod other_reader;
mod real_files;
mod script;
mod support;
