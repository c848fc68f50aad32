//! Choosing calls by their names and values.

use crate::support::{Desk, text};

fn names(desk: &Desk, options: &str) -> String {
    let frames = desk.frames(options);
    frames
        .iter()
        .map(|frame| frame["name"].as_str().unwrap().rsplit('.').next().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn each_value_filter_finds_its_own_type_only() {
    let desk = Desk::new(10);
    desk.trace("--detailed --value-depth 3", "Values.All");
    let primitives = "bool=true char=é sbyte=-8 byte=200 int16=-16 uint16=60000 int32=-32 uint32=4000000000 \
        int64=-9223372036854775808 uint64=0xffffffffffffffff float=1.5 intptr=-1 uintptr=2";
    for option in primitives.split(' ') {
        assert_eq!(names(&desk, &format!("--{}", option.replace('=', "-value "))), "Primitives", "{option}");
    }
    assert_eq!(names(&desk, "--int64-value -32 --double-value 1.5"), "");
    assert_eq!(names(&desk, "--double-value 2.5"), "Objects Arrays Pointers References Echo");
    assert_eq!(names(&desk, "--string-value SECOND --string-value pin*"), "Objects Pointers");
    assert_eq!(names(&desk, "--string-value *! --int32-value 10"), "Texts References");
    assert_eq!(names(&desk, "--class-type-name Holder"), "Objects");
    assert_eq!(names(&desk, "--struct-type-name *.mixed --method Echo"), "Echo");
    assert_eq!(names(&desk, "--void-value --method Texts,Nothing"), "Nothing");
    assert!(desk.stdout("dotnet show --string-value second").contains("  node.Next.Name = \"second\"\n"));
    assert_eq!(desk.frames("--string-value c")[0]["matched_at"], "matrix[1, 0]");
    assert!(desk.error("dotnet frames --byte-value 256").contains("cannot hold"));
}

#[test]
fn name_filters_combine_with_or_inside_a_list_and_with_and_between_lists() {
    let desk = Desk::new(10);
    desk.trace("", "Exceptions.All");
    assert_eq!(names(&desk, "--include hard* --include *BROKEN"), "cctor Hardware");
    assert_eq!(names(&desk, "--include Exceptions.Nested,Sample.Exceptions.Touch"), "Nested Touch");
    assert_eq!(names(&desk, "--called-from Caught --exclude Mark"), "Middle Throw");
    assert_eq!(names(&desk, "--parent-method Caught"), "Middle Mark Mark");
    assert_eq!(names(&desk, "--parent-type *Broken --parent-module sample"), "Throw");
    assert_eq!(names(&desk, "--type Program --module Sample.dll --method Main"), "Main");
    assert_eq!(names(&desk, "--module Plugin"), "");
    assert_eq!(names(&desk, "--sequence 1,4"), "Main Caught");
    assert_eq!(desk.tree("--under 4"), "Caught(Middle!(Throw!) Mark Mark)");
    assert_eq!(desk.tree("--method Length"), "Main(All(Hardware(Length!)))");
    assert_eq!(desk.stdout("dotnet frames --parent-method Caught --method-info").lines().count(), 2);
    assert_eq!(
        desk.counts("--name Exceptions --name *Filter --exclude Bad*").into_keys().collect::<Vec<_>>(),
        ["Exceptions.ThrowInFilter"]
    );

    let late = desk.frames("--method Hardware")[0]["time_s"].clone();
    assert_eq!(names(&desk, &format!("--from {late}")), "Main All Hardware Length Mark Mark");
    assert_eq!(desk.counts(&format!("--from {late}"))["Exceptions.Mark"], 2);
    let warned = desk.command("dotnet show --int32-value 1").output().unwrap();
    assert!(text(&warned.stderr).contains("without --detailed"));
}

#[test]
fn unique_shows_each_method_once_and_depth_limits_the_tree() {
    let desk = Desk::new(10);
    desk.trace("", "Calls.End return");
    assert_eq!(desk.tree("--unique"), "Main(cctor End(Work(Add Countdown Forward)))");
    let levels = |options: &str| {
        let shown = desk.stdout(&format!("dotnet show {options}"));
        shown.lines().map(|line| line.matches('│').count() + 1).max().unwrap()
    };
    assert_eq!(
        [levels(""), levels("--depth 2"), levels("--unlimited"), levels("--method Countdown")],
        [10, 2, 13, 13]
    );
    let shown = desk.stdout("dotnet show --simple --highlight forward --include-module --include-sequence");
    assert!(shown.contains("* │ │ │ #1015 Sample.dll!Calls.Forward  "), "{shown}");
}
