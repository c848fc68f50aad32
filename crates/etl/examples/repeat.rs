//! Makes a large trace from a small one, by repeating its records with shifted times.
//!
//! Usage: `repeat IN OUT BYTES`

use std::fs::File;

use tracesift_etl::decode::{Decoded, decode, hook};
use tracesift_etl::{Kind, Reader, Record, Writer};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [input, output, size] = &arguments[..] else { return Err("usage: repeat IN OUT BYTES".into()) };
    let reader = Reader::new(File::open(input)?)?;
    let mut writer = Writer::new(File::create(output)?, reader.header(), false)?;
    let (mut shift, mut last_tick, mut bytes) = (0, 0, Vec::new());
    while writer.bytes() < size.parse()? {
        reader.for_each(|record| {
            // A second start would make another process of the same pid.
            let once = matches!(decode(record), Decoded::Process(_));
            if record.hook() == Some(hook::HEADER) || record.kind == Kind::Message || once && shift > 0 {
                return;
            }
            record.bytes().clone_into(&mut bytes);
            let payload_at = bytes.len() - record.payload().rest.len();
            let mut set = |offset: usize, tick: u64| {
                bytes[offset..][..8].copy_from_slice(&(tick + shift).to_le_bytes())
            };
            set(if record.kind == Kind::PerfInfo { 8 } else { 16 }, record.time);
            if let Decoded::Walk(walk) = decode(record) {
                set(payload_at, walk.event_time);
            }
            last_tick = record.time + shift;
            Record::parse(&bytes, record.cpu, last_tick).inspect(|shifted| writer.push(shifted));
        })?;
        shift = last_tick + 1 - reader.header().first_tick;
    }
    writer.header.end_time = 0;
    writer.finish()?;
    Ok(())
}
