//! Looks up all names of a recording anew, and says how many were found and how long that took.
//!
//!     cargo run --release -p tracesift-symbols --example name_again -- FILE.sift [SYMBOL_FOLDER…]

use std::error::Error;
use std::fs::File;
use std::path::PathBuf;
use std::time::Instant;

use tracesift_symbols::Symbolizer;

fn main() -> Result<(), Box<dyn Error>> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let mut trace = tracesift_trace::sift::read(File::open(paths.next().ok_or("name a .sift file")?)?)?;
    trace.symbols = Default::default();

    let start = Instant::now();
    let outcomes = Symbolizer { folders: paths.collect(), ..Symbolizer::default() }.name_frames(&mut trace);
    let time = start.elapsed();
    for module in outcomes {
        let name = trace.modules[module.id].name();
        println!(
            "{name}: {} addresses, {} named, {} with lines",
            module.frames, module.named, module.with_lines
        );
    }
    println!("{:.1} ms", time.as_secs_f64() * 1e3);
    Ok(())
}
