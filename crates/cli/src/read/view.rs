//! `tracesift view`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tracesift_query::{SourceMap, Sources};
use tracesift_viewer::{Api, Server};

use super::filters::{Filters, StackOptions};
use super::input::{Detail, Input};
use super::notes;
use crate::symbolize::SymbolOptions;
use crate::terminal::print_json;

pub const EXAMPLES: &str = "\
Examples:
  tracesift view app.sift
  tracesift view customer.etl --symbols build --source-map 'D:\\src\\app=.'
  tracesift view app.sift --no-open --port 7000";

#[derive(clap::Args, Default)]
pub struct Options {
    /// A trace of any supported kind; several are shown as one [default: the last one saved]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show the change since this earlier trace
    #[arg(long, value_name = "BEFORE")]
    baseline: Option<PathBuf>,
    /// Only print the address
    #[arg(long)]
    no_open: bool,
    /// Listen on this port of 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
    /// Also show source files under this folder, besides the working folder; may be repeated
    #[arg(long, value_name = "DIR", value_parser = folder)]
    source: Vec<PathBuf>,
    /// Find source that was built under the folder FROM under TO; may be repeated
    #[arg(long, value_name = "FROM=TO")]
    source_map: Vec<SourceMap>,
    /// Print the address as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    symbols: SymbolOptions,
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    stacks: StackOptions,
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("it is not a folder")
}

/// Opens a file in the browser, and serves it until the process is interrupted.
pub fn view(path: &Path) -> anyhow::Result<()> {
    // Standard output belongs to the program that was recorded.
    Options { files: vec![path.to_owned()], ..Options::default() }
        .serve(|url| Ok(writeln!(std::io::stderr(), "{url}")?))
}

impl Options {
    pub fn run(self) -> anyhow::Result<()> {
        let json = self.json;
        self.serve(|url| {
            if json {
                print_json(&serde_json::json!({ "url": url }))
            } else {
                Ok(writeln!(std::io::stdout(), "{url}")?)
            }
        })
    }

    fn serve(mut self, announce: impl FnOnce(&str) -> anyhow::Result<()>) -> anyhow::Result<()> {
        if self.files.is_empty() {
            self.files.push(tracesift_record::session::last_saved()?);
        }
        let port = self.port.unwrap_or(0);
        let server = Server::bind(port)
            .with_context(|| format!("cannot listen on port {port}; give another with --port"))?;
        let input = Input::open(&self.files, &self.symbols, Detail::Everything)?;
        let (mut query, title) = (self.stacks.query(&self.filters, &input)?, input.title());
        let Input { engine, name } = input;
        let has_idle = engine.trace().processes.rows().iter().any(|process| process.pid == 0)
            && engine.idle_samples() > 0;
        if has_idle && query.selection.threads.is_none() {
            query.selection.threads = Some(engine.without_idle(None));
        }
        self.source.push(".".into());
        let mut api = Api::new(title, engine, Sources::confined(self.source_map, &self.source));
        if let Some(baseline) = self.baseline {
            api.compare_with(Input::open(&[baseline], &self.symbols, Detail::Everything)?.engine);
        }
        let fragment = api.fragment(&query);
        announce(&(server.url() + &fragment))?;
        notes::print_note(&format!("Serving {} at this address. Press Ctrl+C to stop.", name.display()))?;
        if !self.no_open {
            let url = server.single_use_url() + &fragment;
            std::thread::spawn(move || {
                if !tracesift_viewer::open_browser(&url) {
                    let _ = notes::print_note(
                        "No browser could be started. Open the address yourself; from another machine, through `ssh -L`.",
                    );
                }
            });
        }
        server.serve(&api)
    }
}
