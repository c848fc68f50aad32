mod container;
mod real_files;
mod support;
