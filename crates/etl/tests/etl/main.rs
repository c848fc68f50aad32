mod container;
mod conversion;
mod fields;
mod filtering;
mod real_files;
mod script;
mod support;
