use tracesift_testkit::succeed;

use crate::support::*;

#[test]
fn go_is_named_and_whole_even_when_stripped() {
    let builder = Bench::new();
    for (name, flags) in [("plain", "-ldflags="), ("stripped", "-ldflags=-s -w")] {
        let mut go = builder.command(tool("go/bin/go"));
        succeed(go.env("CGO_ENABLED", "0").args(["build", "-o", name, flags, &program("work.go")]));
        Bench::for_each_user(|bench| {
            let profile = bench.run("", &[&builder.path(name).display().to_string()]).0;
            let callers = [&["main.main.func1"][..], &["main.compute"; 51], &["main.leaf"]].concat();
            profile.assert_called_by(&callers, "main.mix");
            profile.assert_hot_line("main.mix", "work.go", hot_line(include_str!("programs/work.go")));
            assert!(profile.named_percent(|module| module == name) > 99.9);
            profile.assert_whole(98.0);
        });
    }
}
