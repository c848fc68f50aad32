use proptest::prelude::*;
use tracesift_testkit::seeded;
use tracesift_trace::{Builder, Frame, Mapping, Module, Space};

const ADDRESSES: u64 = 32;

proptest! {
    #![proptest_config(seeded(200))]

    /// Against a copy of the whole address space after each change.
    #[test]
    fn an_address_means_what_was_mapped_there_at_its_time(
        changes in prop::collection::vec((0..ADDRESSES, 0..ADDRESSES, prop::option::of((0..3u8, 0..4u64))), 1..20),
    ) {
        let mut builder = Builder::default();
        let process = builder.process(1);
        let (mut history, mut now) = (Vec::new(), [None; ADDRESSES as usize]);
        for (time_ns, (start, end, mapped)) in (0..).zip(changes) {
            let mapping = mapped.map(|(name, offset)| Mapping { start, end, offset, module: builder.module(Module::elf(&[name])) });
            match mapping {
                Some(mapping) => builder.map(time_ns, Space::Process(process), mapping),
                None => builder.unmap(time_ns, Space::Process(process), start, end),
            }
            for address in start..end {
                now[address as usize] = mapping.map(|it| Frame { module: it.module, address: it.offset + address - start });
            }
            history.push((time_ns, process, now));
        }
        history.push((100, builder.process_forked(100, 2, process), now));
        builder.process_execed(101, process, "next");
        history.push((101, process, [None; ADDRESSES as usize]));
        for (time_ns, process, expected) in history {
            let found = (0..ADDRESSES).map(|address| Some(builder.mapping(time_ns, process, address)?.frame(address)));
            prop_assert_eq!(found.collect::<Vec<_>>(), expected);
        }
    }
}
