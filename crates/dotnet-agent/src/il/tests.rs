use super::opcode::*;
use super::*;

/// `try { switch (0) {…} } filter {…} {…}` and a loop, in a fat header with a small table of clauses.
const SAMPLE: [u8; 56] = [
    0x1b,
    0x30,
    1,
    0,
    27,
    0,
    0,
    0,
    7,
    0,
    0,
    0x11, // header
    0x16,
    SWITCH,
    2,
    0,
    0,
    0,
    0,
    0,
    0,
    0,
    1,
    0,
    0,
    0,
    0x00,
    SHORT_LEAVE,
    7, // guarded
    0x26,
    0x17,
    EXTENDED,
    0x11, // filter
    0x26,
    SHORT_LEAVE,
    0, // handler
    0x2b,
    0xfe,
    RETURN,
    0, // a branch to itself, and padding
    CLAUSES,
    16,
    0,
    0,
    1,
    0,
    0,
    0,
    17,
    21,
    0,
    3,
    17,
    0,
    0,
    0,
];

fn additions() -> Additions {
    let mut code = Code::default();
    code.constant(5).call(6, 0x1100_0001);
    Additions { on_entry: code.clone(), on_return: code.clone(), on_unwind: code, result: None }
}

/// Checks that the wrapped body has the old one's instructions, and that all still lead to the same ones.
fn check_wrapping(old: &Body) {
    let Ok(wrapped) = old.wrap(&additions()) else { return };
    let new = Body::parse(&wrapped.bytes).unwrap();
    let (shift, count) = (5, old.instructions.len());
    for (index, (before, after)) in old.instructions.iter().zip(&new.instructions[shift..]).enumerate() {
        assert_eq!(wrapped.offsets[index], [before.offset, after.offset]);
        let expected = match &before.operation {
            Operation::Branch { opcode, target } => {
                &Operation::Branch { opcode: *opcode, target: target + shift }
            }
            Operation::Switch(targets) => &Operation::Switch(targets.iter().map(|it| it + shift).collect()),
            Operation::Return => &Operation::Branch { opcode: LEAVE, target: shift + count + 6 },
            same => same,
        };
        assert_eq!(&after.operation, expected);
    }
    let (outermost, inner) = new.clauses.split_last().unwrap();
    assert_eq!((outermost.kind, outermost.guarded), (FAULT, [shift, shift + count]));
    assert_eq!(inner.len(), old.clauses.len());
    for (before, after) in old.clauses.iter().zip(inner) {
        assert_eq!(
            [before.guarded, before.handler].map(|it| it.map(|at| at + shift)),
            [after.guarded, after.handler]
        );
        assert_eq!(after.condition, before.condition + shift * (before.kind & FILTER) as usize);
    }
}

#[test]
fn branches_switches_and_clauses_keep_their_targets() {
    let body = Body::parse(&SAMPLE).unwrap();
    assert_eq!(body.instructions[1].operation, Operation::Switch(vec![2, 3]));
    assert_eq!(body.instructions[9].operation, Operation::Branch { opcode: 0x38, target: 9 });
    assert_eq!(body.clauses, [Clause { kind: FILTER, guarded: [0, 4], handler: [7, 9], condition: 4 }]);
    assert!(body.wrap(&additions()).is_ok());
    check_wrapping(&body);
}

#[test]
fn any_changed_byte_gives_a_refusal_or_a_faithful_copy() {
    for (at, value) in (0..SAMPLE.len()).flat_map(|at| (0..=255).map(move |value| (at, value))) {
        let mut bytes = SAMPLE;
        bytes[at] = value;
        Body::parse(&bytes).iter().for_each(check_wrapping);
        assert_eq!(Body::parse(&SAMPLE[..at]), Err(Unfit::Malformed));
    }
}

#[test]
fn a_method_that_hands_its_frame_over_is_left_alone() {
    for code in [&[JUMP, 1, 0, 0, 6][..], &[EXTENDED, TAIL, 0x28, 1, 0, 0, 6, RETURN]] {
        let bytes = [&[(code.len() as u8) << 2 | TINY], code].concat();
        assert_eq!(Body::parse(&bytes).unwrap().wrap(&additions()).err(), Some(Unfit::TailCall));
    }
}
