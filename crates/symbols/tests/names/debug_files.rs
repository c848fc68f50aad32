//! Wherever the debugging data has been moved, the names are those of the plain build.

use tracesift_symbols::Symbolizer;
use tracesift_trace::SymbolStatus;

use crate::support::*;

const BUILD: &str = "g++ -g -O2 -shared -fPIC library.cpp";

/// Builds `app`, rearranges it with `script`, and searches `folders`.
#[track_caller]
fn check(flags: &str, script: &str, folders: &[&str]) {
    let shop = Workshop::new();
    shop.run(&format!("{BUILD} {flags} -o app"));
    let before = Recorded::functions(&shop.path("app"), 1);
    let expected = before.named(&[]);
    assert!(functions(&expected).contains("maths::square"));
    shop.run(script);
    let folders: Vec<_> = folders.iter().map(|folder| shop.path(folder)).collect();
    assert_eq!(Recorded::at(&shop.path("app"), before.addresses).named(&folders), expected);
}

#[test]
fn a_debug_link_is_followed_with_or_without_a_build_id() {
    let script = "mkdir .debug; objcopy --only-keep-debug app .debug/app.dbg; strip app; objcopy --add-gnu-debuglink=.debug/app.dbg app";
    check("", script, &[]);
    check("-Wl,--build-id=none", script, &[]);
}

#[test]
fn a_debug_link_to_another_build_is_refused() {
    for flags in ["", "-Wl,--build-id=none"] {
        let shop = Workshop::new();
        shop.run(&format!("{BUILD} {flags} -o app; objcopy --only-keep-debug app app.dbg; strip app"));
        shop.run(&format!("objcopy --add-gnu-debuglink=app.dbg app; {BUILD} {flags} -O1 -o app.dbg"));
        let named = Recorded::functions(&shop.path("app"), 1).named(&[shop.path("")]);
        assert!(functions(&named).contains("public_leaf") && !has_lines(&named));
    }
}

#[test]
fn folders_are_searched_by_build_id() {
    let flags = "-Wl,--build-id=0xabcdef0123456789";
    for place in [".build-id/ab/cdef0123456789.debug", "abcdef0123456789/debuginfo", "any name"] {
        check(
            flags,
            &format!(
                "mkdir -p \"$(dirname 'kept/{place}')\"; objcopy --only-keep-debug app 'kept/{place}'; strip app"
            ),
            &["kept"],
        );
    }
    check(flags, "cp app unstripped; strip app", &["unstripped"]);
}

#[test]
fn compressed_sections_are_read() {
    for method in ["zlib-gabi", "zlib-gnu", "zstd"] {
        check("", &format!("objcopy --compress-debug-sections={method} app"), &[]);
    }
}

#[test]
fn data_shared_by_dwz_is_read() {
    check("", "cp app twin; dwz -m shared.debug -M shared.debug app twin; test -s shared.debug", &[]);
}

#[test]
fn split_units_are_read_from_their_files_and_from_packages() {
    for (compiler, packer) in
        [("g++ -gdwarf-4", "dwp"), ("g++ -gdwarf-5", ""), ("clang++ -gdwarf-5", "llvm-dwp")]
    {
        let shop = Workshop::new();
        let build = |flags| {
            format!("{compiler} {flags} -O2 -fPIC -c library.cpp; {compiler} -shared library.o -o app")
        };
        shop.run(&build(""));
        let expected = Recorded::functions(&shop.path("app"), 1).named(&[]);
        shop.run(&build("-gsplit-dwarf"));
        let recorded = Recorded::functions(&shop.path("app"), 1);
        assert_eq!(recorded.named(&[]), expected, "{compiler}");
        shop.run("mkdir moved; mv library.dwo moved");
        assert_eq!(recorded.named(&[shop.path("moved")]), expected, "{compiler}");
        let without = recorded.named(&[]);
        assert!(has_lines(&without) && !functions(&without).contains("maths::square"));
        if !packer.is_empty() {
            shop.run(&format!("{packer} moved/library.dwo -o app.dwp"));
            assert_eq!(recorded.named(&[]), expected, "{packer}");
        }
    }
}

#[test]
fn an_embedded_symbol_table_names_private_functions() {
    let shop = Workshop::new();
    shop.run(&format!("{BUILD} -o app"));
    let recorded = Recorded::functions(&shop.path("app"), 1);
    shop.run("objcopy --only-keep-debug app mini; strip -g mini; xz mini; strip app");
    assert!(!functions(&recorded.named(&[])).contains("private_leaf"));
    shop.run("objcopy --add-section .gnu_debugdata=mini.xz app");
    assert!(functions(&recorded.named(&[])).contains("private_leaf"));
}

#[test]
fn a_debug_file_alone_adds_lines_to_the_recording_of_a_stripped_build() {
    let shop = Workshop::new();
    shop.run(&format!("{BUILD} -fuse-ld=lld -Wl,--build-id -o app"));
    let mut recorded = Recorded::functions(&shop.path("app"), 1);
    let expected = recorded.named(&[]);
    shop.run("mkdir kept; objcopy --only-keep-debug app kept/app.debug; strip app");
    Symbolizer::default().name_frames(&mut recorded.trace);
    assert_eq!(recorded.module().symbols, SymbolStatus::Names);
    shop.run("rm app");
    assert_eq!(recorded.named(&[shop.path("kept")]), expected);
}
