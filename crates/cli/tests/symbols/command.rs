use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;

#[test]
fn names_are_added_for_both_systems_and_the_file_keeps_its_mode_and_links() {
    for case in [Case::elf(), Case::windows()] {
        case.sh("mv customer.sift real.sift; chmod 640 real.sift; ln -s real.sift customer.sift");
        let output = succeed(&mut case.symbolize(&["--symbols", "build", "--json"]));
        let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((&result["improved"], &result["modules"][0]["with_lines"]), (&1.into(), &1.into()));
        assert_eq!(case.stored_name(), answer());
        assert!(case.path("customer.sift").is_symlink());

        let before = case.path("real.sift").metadata().unwrap();
        assert_eq!(before.permissions().mode() & 0o777, 0o640);
        assert!(messages(succeed(&mut case.symbolize(&["--symbols", "build"]))).contains("already has all"));
        assert_eq!(case.path("real.sift").metadata().unwrap().ino(), before.ino());
    }
}

#[test]
fn a_file_of_another_build_is_named_and_not_used() {
    let case = Case::elf();
    case.sh("gcc -g -nostdlib -shared build/app.c -o build/app");
    let output = succeed(&mut case.symbolize(&["--symbols", "build"]));
    assert!(String::from_utf8_lossy(&output.stdout).contains(BUILD_ID));
    assert!(messages(output).contains("build/app is not of the build of app that was recorded"));
    assert_eq!(case.stored_name(), None);
}

#[test]
fn bad_input_is_explained_and_left_alone() {
    for (damage, folder, expected) in [
        ("true", "typo", "cannot search typo"),
        ("truncate -s -3 customer.sift", "build", "cut short"),
        ("echo text >customer.sift", "build", "not a .sift file"),
    ] {
        let case = Case::elf();
        case.sh(&format!("{damage}; cp customer.sift before"));
        let output = case.symbolize(&["--symbols", folder]).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(messages(output).contains(expected), "{expected}");
        case.sh("cmp customer.sift before");
    }
}
