//! `--enable`, `WPT_XPERF`, `--pmc` and `--gather`.
#![no_main]

use std::hint::black_box;

use tracesift_plan::{Options, Plan};

const SEEDS: [&str; 4] = [
    "A+*B:~0x10:4'stack'+{E13C0D23-CCBC-4E12-931B-D9CC2EEE27E4}:010+DotNetProvider::stack",
    "\"A + <B>:::Stack;{C}:0x00A4:4:Stack\"",
    r#"syscalls/sys_enter_*+uprobe/"/lib/libstdc++.so"/"a::b"::stack+usdt/./a/python/gc__start+faults"#,
    "*, cache-misses=0x100,r01c4,msr/tsc",
];

libfuzzer_sys::fuzz_target!(
    init: tracesift_fuzz::seeds::sow("fuzz_provider_strings", || SEEDS.map(Vec::from).to_vec()),
    |bytes: &[u8]| {
        let text = || String::from_utf8_lossy(bytes).into_owned();
        for options in [
            Options { enable: vec![text()], ..Options::default() },
            Options { wpt_xperf: Some(text()), ..Options::default() },
            Options { pmc: vec![text()], gather: vec![text()], ..Options::default() },
        ] {
            _ = black_box(Plan::resolve(&options).map(|plan| plan.on_linux()).map_err(|error| error.to_string()));
        }
    }
);
