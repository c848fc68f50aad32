use std::io::Cursor;

use proptest::collection::vec;
use proptest::prelude::*;
use tracesift_etl::{
    Composer, Descriptor, Events, NO_ID, Origin, ReadError, Reader, Records, Writer, read_trace,
};
use tracesift_plan::Guid;

use crate::script::header;
use crate::support::{reader, records};

/// The kind of header, the processor, the time since the last record, the payload's pattern and its length.
type Shape = (u8, u16, u64, u8, usize);

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    vec(
        (0..8u8, 0..3u16, 1..1000u64, any::<u8>(), prop_oneof![4 => 0..100usize, 1 => 0..30_000usize]),
        1..120,
    )
}

fn write(shapes: &[Shape], compressed: bool) -> (Records, Vec<u8>) {
    let mut writer = Writer::new(Cursor::new(Vec::new()), &header(), compressed).unwrap();
    let (mut composer, mut written, mut time) = (Composer::default(), Records::default(), 0);
    for &(kind, cpu, step, pattern, length) in shapes {
        time += step;
        let origin = Origin { time, cpu, pid: 8, tid: 12, pointer_size: if kind & 4 == 0 { 8 } else { 4 } };
        let payload: Vec<u8> = (0..length).map(|index| (index * usize::from(pattern) / 7) as u8).collect();
        let descriptor =
            Descriptor { provider: Guid::of_name("Test"), id: pattern.into(), ..Descriptor::default() };
        let hook = [0x0301, 0x0F2E, 0x1820, 0x0524, 0x0525, 0x0443, 0x0503, 0x1403][usize::from(pattern % 8)];
        let record = match kind & 3 {
            0 => composer.kernel(origin, hook, 3, &payload),
            1 => composer.kernel(Origin { pid: NO_ID, tid: NO_ID, ..origin }, hook, 2, &payload),
            2 => composer.classic(origin, descriptor, &payload),
            _ => composer.event(
                origin,
                descriptor,
                &[(11, &payload[..length / 3]), (6, &payload[..length / 5])],
                &payload,
            ),
        };
        let record = record.unwrap();
        assert_eq!(record.payload().rest, payload);
        writer.push(&record);
        written.push(&record);
    }
    (written, writer.finish().unwrap().into_inner())
}

proptest! {
    #![proptest_config(tracesift_testkit::seeded(48))]

    #[test]
    fn written_records_are_read_back_in_order(shapes in shapes(), compressed: bool) {
        let (written, file) = write(&shapes, compressed);
        prop_assert!(records(&file).iter().eq(written.iter()));
        prop_assert_eq!(reader(&file).for_each(|_| {}).unwrap().describe(), None);
    }

    #[test]
    fn a_cut_file_gives_only_true_records_and_says_so(shapes in shapes(), compressed: bool, cut: prop::sample::Index) {
        let (written, file) = write(&shapes, compressed);
        let part = &file[..512 + cut.index(file.len() - 512)];
        let mut expected = written.iter();
        prop_assert!(records(part).iter().all(|record| expected.any(|original| original == record)));
        prop_assert!(reader(part).for_each(|_| ()).unwrap().cut);
    }

    #[test]
    fn random_damage_gives_a_trace_or_an_error(shapes in shapes(), compressed: bool, faults in vec(any::<(prop::sample::Index, bool, u8)>(), 0..20)) {
        let (_, mut file) = write(&shapes, compressed);
        for (place, in_header, byte) in faults {
            let offset = place.index(if in_header { 640.min(file.len()) } else { file.len() });
            file[offset] = byte;
        }
        if let Ok(reader) = Reader::new(file) {
            let trace = read_trace(&reader, Events::All).unwrap();
            prop_assert!(trace.samples.len() as u64 <= trace.info.source_records.unwrap());
        }
    }
}

#[test]
fn a_damaged_buffer_costs_only_its_own_records() {
    let shapes: Vec<Shape> = (0..1000).map(|index| (0, 0, 1, index as u8, 968)).collect();
    let per_buffer = (65536 - 72) / 1000;
    for compressed in [false, true] {
        let (_, mut file) = write(&shapes, compressed);
        let next = |offset: usize| {
            offset + u32::from_le_bytes(file[offset..offset + 4].try_into().unwrap()) as usize
        };
        let third = next(next(0));
        file[third..third + 100].fill(0xAB);
        assert_eq!(records(&file).iter().count(), 1000 - per_buffer);
        let damage = reader(&file).for_each(|_| {}).unwrap();
        assert_eq!((damage.buffers, damage.cut), (1, false));
        assert!(!read_trace(&reader(&file), Events::None).unwrap().complete);
    }
}

#[test]
fn a_wrapped_circular_file_is_read_oldest_first() {
    let (written, mut file) = write(&vec![(0, 0, 1, 1, 20_000); 12], false);
    file[72 + 32 + 32] = 0x02;
    file[65536..].rotate_left(65536);
    assert!(records(&file).iter().eq(written.iter()));
}

#[test]
fn buffers_of_any_size_are_read() {
    let (written, small) =
        write(&(0..200).map(|index| (index as u8, 0, 1, 1, 50 * index)).collect::<Vec<_>>(), false);
    let size: u32 = 2 << 20;
    let mut file = small[..65536 + 72].to_vec();
    for record in written.iter() {
        file.extend_from_slice(record.bytes());
        file.resize(file.len().next_multiple_of(8), 0);
    }
    let end = file.len() as u32 - 65536;
    file.resize(65536 + size as usize, 0xFF);
    for (offset, value) in [(72 + 32, size), (72 + 32 + 36, 2), (65536, size), (65536 + 48, end)] {
        file[offset..offset + 4].copy_from_slice(&value.to_le_bytes());
    }
    assert!(records(&file).iter().eq(written.iter()));
    assert_eq!(reader(&file).for_each(|_| ()).unwrap().describe(), None);
}

#[test]
fn other_files_are_refused() {
    for bytes in [Vec::new(), vec![0; 4096], b"MZ".repeat(100)] {
        assert!(matches!(Reader::new(bytes), Err(ReadError::NotEtl)));
    }
}
