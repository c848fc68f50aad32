use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use tracesift_trace::{FrameId, StackId, Stacks};

proptest! {
    #![proptest_config(tracesift_testkit::seeded(200))]

    #[test]
    fn each_stack_has_one_id(paths in vec((vec(0..4u32, 0..7), prop::bool::weighted(0.1)), 0..80)) {
        let (mut stacks, mut ids) = (Stacks::default(), BTreeMap::new());
        for (path, reserves) in paths {
            let id = stacks.extend(StackId::EMPTY, path.iter().copied().map(FrameId));
            prop_assert!(stacks.frames(id).eq(path.iter().rev().copied().map(FrameId)));
            prop_assert_eq!(*ids.entry(path).or_insert(id), id);
            if reserves {
                stacks.reserve();
            }
        }
    }
}
