use std::path::Path;

use tracesift_symbols::Symbolizer;
use tracesift_trace::{Frame, Module, ModuleIdentity, ModuleKind, SymbolStatus, Trace};

use crate::support::*;

#[track_caller]
fn check_build(command: &str) -> Vec<Vec<Place>> {
    let shop = Workshop::new();
    shop.run(&format!("{command} -O2 shapes.cpp library.cpp -o app"));
    let recorded = Recorded::functions(&shop.path("app"), 1);
    let (ours, reference) = (recorded.named(&[]), recorded.reference(&shop.path("app")));
    assert_same_lines(&ours, &reference);
    assert_same_functions(&ours, &reference);
    assert!(ours.iter().all(|chain| !chain.is_empty()));
    assert!(functions(&ours).is_superset(&["main", "shapes::Circle::area", "shapes::scramble"].into()));
    ours
}

#[test]
fn gcc_lines_agree_and_private_functions_are_qualified() {
    let ours = check_build("g++ -g");
    let functions = functions(&ours);
    assert!(functions.contains("shapes::(anonymous namespace)::hidden_step"), "{functions:#?}");
    assert!(functions.contains("shapes::scramble::{lambda}::operator()"), "{functions:#?}");
}

#[test]
fn dwarf_4_at_a_fixed_address_with_dropped_code_agrees() {
    check_build("g++ -gdwarf-4 -no-pie -ffunction-sections -Wl,--gc-sections");
}

#[test]
fn clang_and_lld_without_an_address_index_agree() {
    check_build("clang++ -g -fuse-ld=lld -ffunction-sections -Wl,--gc-sections");
}

#[test]
fn compressed_units_that_refer_to_each_other_agree() {
    let shop = Workshop::new();
    shop.run("g++ -g -gz -O2 -flto -shared -fPIC -fno-semantic-interposition library.cpp -o app");
    let recorded = Recorded::functions(&shop.path("app"), 1);
    let (ours, reference) = (recorded.named(&[]), recorded.reference(&shop.path("app")));
    assert_same_lines(&ours, &reference);
    assert!(functions(&ours).contains("maths::square"));
}

#[test]
fn rust_agrees_and_is_demangled() {
    let this_test = std::env::current_exe().unwrap();
    let recorded = Recorded::functions(&this_test, 997);
    let ours = recorded.named(&[]);
    assert_same_lines(&ours, &recorded.reference(&this_test));
    let functions = functions(&ours);
    assert!(functions.iter().any(|name| name.starts_with("tracesift_symbols::dwarf::")));
    assert!(!functions.iter().any(|name| name.starts_with("_ZN") || name.starts_with("_R")));
}

#[test]
fn the_system_c_library_agrees_and_keeps_its_public_names() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let library = Path::new(maps.split_whitespace().find(|word| word.ends_with("/libc.so.6")).unwrap());
    let recorded = Recorded::functions(library, 61);
    // The second time, its inflated copy is in the cache.
    let ours = recorded.named(&[]);
    assert_eq!(ours, recorded.named(&[]));
    assert_same_lines(&ours, &recorded.reference(library));
    assert!(functions(&ours).is_superset(&["malloc", "free"].into()));
}

#[test]
fn a_private_function_of_a_stripped_build_goes_by_its_start_until_its_name_is_found() {
    let shop = Workshop::new();
    shop.run("g++ -O1 -shared -fPIC -fno-toplevel-reorder library.cpp -o full.so; strip full.so -o app.so");
    let full = Recorded::functions(&shop.path("full.so"), 1);
    let mut recorded = Recorded::at(&shop.path("app.so"), full.addresses.clone());
    let (stripped, full) = (recorded.named(&[]), full.named(&[]));
    assert!(functions(&full).contains("private_leaf") && functions(&stripped).contains("public_leaf"));
    for (ours, truth) in stripped.iter().zip(&full) {
        let start = recorded.addresses[full.iter().position(|chain| chain == truth).unwrap()];
        let label = format!("app.so+{start:#x}");
        let expected = if truth[0].0.starts_with("private") { &label } else { &truth[0].0 };
        assert!(ours.iter().map(|place| &place.0).eq([expected]), "{ours:?} is not {expected}");
    }

    let outcome = Symbolizer::default().name_frames(&mut recorded.trace).remove(0);
    assert_eq!(outcome.named, full.iter().filter(|chain| !chain[0].0.starts_with("private")).count());
    assert_eq!(recorded.named(&[shop.path("full.so")]), full);
}

#[test]
fn stubs_are_named_as_objdump_names_them() {
    let shop = Workshop::new();
    std::fs::write(
        shop.path("calls.c"),
        "int one(), two(), three(); int all() { return one() + two() + three(); }",
    )
    .unwrap();
    for (build, section, disassembler) in [
        ("gcc", ".plt", "objdump"),
        ("gcc -fcf-protection -Wl,-z,ibtplt", ".plt.sec", "objdump"),
        ("clang -fuse-ld=lld", ".plt", "llvm-objdump"),
        ("clang -fuse-ld=lld --target=aarch64-linux-gnu", ".plt", "llvm-objdump"),
    ] {
        shop.run(&format!("{build} -nostdlib -shared -fPIC calls.c -o app; {disassembler} -d app >listing"));
        let recorded = Recorded::section(&shop.path("app"), section);
        let ours = recorded.named(&[]);
        let listing = std::fs::read_to_string(shop.path("listing")).unwrap();
        for name in ["one@plt", "two@plt", "three@plt"] {
            let start = listing.lines().find_map(|line| line.strip_suffix(&format!(" <{name}>:"))).unwrap();
            let first = recorded.addresses.binary_search(&u64::from_str_radix(start, 16).unwrap()).unwrap();
            assert_eq!(functions(&ours[first..first + 16]), [name].into(), "{build}");
        }
    }
}

#[test]
fn a_replaced_binary_is_refused_and_the_open_one_is_used() {
    for build_id in ["sha1", "none"] {
        let shop = Workshop::new();
        let build = |level| {
            format!("rm -f app; g++ -g -O{level} -shared -fPIC -Wl,--build-id={build_id} library.cpp -o app")
        };
        shop.run(&build(2));
        let mut recorded = Recorded::functions(&shop.path("app"), 1);
        let (expected, open) = (recorded.named(&[]), std::fs::File::open(shop.path("app")).unwrap());
        assert!(has_lines(&expected));
        shop.run(&build(0));

        let outcome = Symbolizer::default().name_frames(&mut recorded.trace).remove(0);
        assert_eq!(outcome.refused, [shop.path("app")].into());
        assert_eq!((outcome.named, recorded.module().symbols), (0, SymbolStatus::NotFound));
        Symbolizer { binaries: [(outcome.id, open)].into(), ..Default::default() }
            .name_frames(&mut recorded.trace);
        assert_eq!((places(&recorded.trace), recorded.module().symbols), (expected, SymbolStatus::Lines));
    }
}

#[test]
fn kernel_frames_are_named_only_under_the_boot_that_was_recorded() {
    let symbols = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let address = |name: &str| {
        let line = symbols.lines().find(|line| line.ends_with(&format!(" T {name}"))).unwrap();
        u64::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap()
    };
    if address("schedule") == 0 {
        return tracesift_testkit::skip("kernel addresses need root");
    }
    let name_under = |boot_id: &str| {
        let mut trace = Trace::default();
        let identity = ModuleIdentity::Boot(boot_id.trim().into());
        let module =
            trace.modules.push(Module { identity, ..Module::new(ModuleKind::LinuxKernel, b"[kernel]") });
        for name in ["schedule", "vfs_read"] {
            trace.frames.intern(Frame { module, address: address(name) + 5 - address("_text") });
        }
        Symbolizer::default().name_frames(&mut trace);
        places(&trace)
    };
    let this_boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    // The second time, the table comes from the cache.
    for _ in 0..2 {
        assert_eq!(functions(&name_under(&this_boot)), ["schedule", "vfs_read"].into());
    }
    assert!(functions(&name_under("another boot")).is_empty());
}

#[test]
fn a_function_is_found_by_its_readable_name_at_its_one_entry() {
    let shop = Workshop::new();
    shop.run("g++ -O2 -no-pie shapes.cpp -o app; nm app >symbols; grep -q main.cold symbols");
    shop.run("objcopy --only-keep-debug app app.dbg; strip app; objcopy --add-gnu-debuglink=app.dbg app");
    let symbols = std::fs::read_to_string(shop.path("symbols")).unwrap();
    let entry = symbols.lines().find(|line| line.contains("Circle4area") && !line.contains("cold")).unwrap();
    let recorded = Recorded::at(&shop.path("app"), vec![u64::from_str_radix(&entry[..16], 16).unwrap()]);
    let offsets = |name| tracesift_symbols::function_offsets(&shop.path("app"), name).unwrap();
    assert_eq!(offsets("shapes::Circle::area"), [recorded.trace.frames.rows()[1].address]);
    assert!(offsets("area").is_empty());
    assert_eq!(offsets("main").len(), 1);
}

#[test]
fn a_symbol_without_a_size_runs_to_the_next_only_in_a_whole_table() {
    let shop = Workshop::new();
    let code = ".globl first, sized\nfirst: nop; nop\nsecond: nop; nop\n.type sized, %function\nsized: nop\n.size sized, .-sized\nnop\n";
    std::fs::write(shop.path("code.s"), code).unwrap();
    shop.run("clang --target=x86_64-linux-gnu -fuse-ld=lld -Wl,--build-id -nostdlib -shared code.s -o app");
    let recorded = Recorded::section(&shop.path("app"), ".text");
    let names =
        || Vec::from_iter(recorded.named(&[]).into_iter().map(|mut chain| chain.pop().unwrap_or_default().0));
    assert_eq!(names(), ["first", "first", "second", "second", "sized", ""]);
    shop.run("llvm-objcopy --only-keep-debug app app.debug; llvm-strip --discard-all app");
    assert_eq!(names(), ["", "", "", "", "sized", ""]);
    assert_eq!(functions(&recorded.named(&[shop.path("app.debug")])), ["first", "second", "sized"].into());
}
