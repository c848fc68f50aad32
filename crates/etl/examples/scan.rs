//! Decodes every record of a trace in time order, and prints their number and the seconds that it took.
//!
//! Usage: `scan FILE`

use tracesift_etl::Reader;
use tracesift_etl::decode::decode;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: scan FILE")?;
    let started = std::time::Instant::now();
    let mut records = 0_u64;
    Reader::new(std::fs::File::open(path)?)?.for_each(|record| {
        std::hint::black_box(decode(record));
        records += 1;
    })?;
    println!("{records} {}", started.elapsed().as_secs_f64());
    Ok(())
}
