//! Exceptions end the right calls, and each gets the right status.

use crate::support::{Desk, RUNTIMES};

const TREES: [(&str, &str); 10] = [
    ("Caught", "Middle!(Throw!) Mark Mark"),
    ("ThroughFinally", "CleansUp!(Middle!(Throw!) Mark) Mark"),
    ("ThrowInFinally", "FinallyThrows!(Throw! Middle!(Throw!)) Mark"),
    ("ThrowInCatch", "CatchThrows!(Throw! Middle!(Throw!)) Mark"),
    ("Nested", "Throw! Middle!(Throw!) Mark Mark"),
    ("Rethrows", "Throw! Mark"),
    // A filter runs before anything is unwound, on top of the call that threw.
    ("ThrowInFilter", "Filtered!(Middle!(Throw!(BadFilter!(Throw!)))) Mark Mark"),
    ("Recurse", "Recurse(Recurse!(Recurse!(Throw!) Mark) Mark)"),
    ("InInitializer", "Touch!(cctor!(Throw!)) Mark"),
    ("Hardware", "Length! Mark"),
];

/// The start of the message, the status, and where it was thrown and caught.
const EXCEPTIONS: [[&str; 4]; 16] = [
    ["caught", "Caught", "Throw", "Caught"],
    ["passes finally", "Caught", "Throw", "ThroughFinally"],
    ["replaced in finally", "Superseded", "Throw", ""],
    ["from finally", "Caught", "Throw", "ThrowInFinally"],
    ["replaced in catch", "Superseded", "Throw", "CatchThrows"],
    ["from catch", "Caught", "Throw", "ThrowInCatch"],
    ["outer", "Caught", "Throw", "Nested"],
    ["inner", "Caught", "Throw", "Nested"],
    ["rethrown", "Superseded", "Throw", "Rethrows"],
    ["rethrown", "Caught", "Rethrows", "Rethrows"],
    ["filtered", "Caught", "Throw", "ThrowInFilter"],
    ["from filter", "UnhandledInFilter", "Throw", ""],
    ["deep", "Caught", "Throw", "Recurse"],
    ["in initializer", "UnmanagedCaught", "Throw", ""],
    ["The type initializer", "Caught", "Touch", "InInitializer"],
    ["Object reference not", "Caught", "Length", "Hardware"],
];

fn check_statuses(desk: &Desk, with_places: bool) {
    let listed = desk.json("dotnet exceptions");
    let rows = listed["exceptions"].as_array().unwrap().iter().map(|exception| {
        let field = |name: &str| exception[name].as_str().unwrap_or_default();
        let place = |name| field(name).rsplit('.').next().unwrap();
        [
            &field("message")[..field("message").len().min(20)],
            field("status"),
            place("thrown_in"),
            place("caught_in"),
        ]
    });
    let columns = |row: [&str; 4]| row[..if with_places { 4 } else { 2 }].join("|");
    assert_eq!(rows.map(columns).collect::<Vec<_>>(), EXCEPTIONS.map(columns));
}

pub fn check_exceptions(desk: &Desk) {
    desk.trace("", "Exceptions.All");
    let scenarios = TREES.map(|(name, tree)| format!("{name}({tree})")).join(" ");
    assert_eq!(desk.tree("--called-from All"), format!("All({scenarios} Mark)"));
    check_statuses(desk, true);
    let initializer = desk.json("dotnet exceptions --type typeinit*");
    assert_eq!(initializer["exceptions"][0]["type"], "System.TypeInitializationException");
}

#[test]
fn throws_in_handlers_filters_and_initializers_leave_a_true_tree() {
    for runtime in RUNTIMES {
        check_exceptions(&Desk::new(runtime));
        check_exceptions(&Desk::new(runtime).with("DOTNET_TieredCompilation", "0"));
    }
}

#[test]
fn statuses_hold_when_the_runtimes_own_exception_code_is_traced() {
    for runtime in RUNTIMES {
        let desk = Desk::new(runtime);
        desk.trace("--ignore-default-blacklist --detailed --value-depth 2", "Exceptions.All");
        check_statuses(&desk, false);
        assert_eq!(desk.frames("--module Sample --parent-method All").len(), TREES.len() + 1);
    }
}
