use tracesift_symbols::ImageId;
use tracesift_trace::ModuleIdentity;

use crate::support::*;

pub fn build(shop: &Workshop, architecture: &str, level: u8) -> Recorded {
    shop.run(&format!(
        "clang++ --target={architecture}-pc-windows-msvc -g -gcodeview -O{level} -c library.cpp -o library.obj
         lld-link /dll /noentry /nodefaultlib /debug /brepro /out:App.dll library.obj"
    ));
    let image = shop.path("App.dll");
    let all = Recorded::section(&image, ".text");
    let without_padding = all.addresses.iter().zip(all.reference(&image)).filter(|(_, chain)| chain[0].2 > 0);
    Recorded::at(&image, without_padding.map(|(&address, _)| address).collect())
}

#[test]
fn pdb_functions_inlines_and_lines_agree() {
    for architecture in ["x86_64", "i686", "aarch64"] {
        let shop = Workshop::new();
        let recorded = build(&shop, architecture, 1);
        let (ours, reference) = (recorded.named(&[]), recorded.reference(&shop.path("App.dll")));
        assert_same_lines(&ours, &reference);
        assert_same_functions(&ours, &reference);
        let expected = [
            "maths::Series::sum",
            "maths::Series::term",
            "maths::square",
            "private_caller",
            "private_leaf",
            "public_caller",
            "public_leaf",
        ];
        assert_eq!(functions(&ours), expected.into(), "{architecture}");
    }
}

#[test]
fn a_pdb_is_found_in_folders_and_stores_without_its_image_in_any_letter_case() {
    let shop = Workshop::new();
    let recorded = build(&shop, "x86_64", 1);
    let expected = recorded.named(&[]);
    shop.run(
        r#"guid=$(llvm-pdbutil dump --summary App.pdb | sed -n 's/.*GUID: //p' | tr -d '{}-')
           mkdir -p plain "store/App.pdb/${guid}1" "tiers/ap/app.pdb/${guid}1"
           cp App.pdb plain/APP.PDB; cp App.pdb store/*/*/; mv App.pdb tiers/*/*/*/; rm App.dll"#,
    );
    assert!(functions(&recorded.named(&[])).is_empty());
    for folder in ["plain", "store", "tiers"] {
        assert_eq!(recorded.named(&[shop.path(folder)]), expected, "{folder}");
    }
}

#[test]
fn files_of_another_build_or_age_are_refused() {
    let shop = Workshop::new();
    let mut recorded = build(&shop, "x86_64", 1);
    let original = recorded.module().identity.clone();
    let ModuleIdentity::Pe { pdb_age, .. } = &mut recorded.module().identity else { panic!() };
    *pdb_age += 1;
    assert!(functions(&recorded.named(&[shop.path("")])).is_empty());

    recorded.module().identity = original;
    build(&shop, "x86_64", 0);
    assert!(functions(&recorded.named(&[shop.path("")])).is_empty());
}

#[test]
fn an_image_known_only_by_its_link_time_leads_to_its_pdb() {
    let shop = Workshop::new();
    let mut recorded = build(&shop, "x86_64", 1);
    let expected = recorded.named(&[]);
    let image = ImageId::read(&std::fs::File::open(shop.path("App.dll")).unwrap()).unwrap();
    recorded.module().identity = ImageId { pdb: None, ..image.clone() }.into();
    assert_eq!(recorded.named(&[]), expected);
    recorded.module().identity = ImageId { size: image.size, ..ImageId::default() }.into();
    assert!(functions(&recorded.named(&[])).is_empty(), "a size proves nothing");
}

#[test]
fn exports_name_their_own_code_and_no_other() {
    for architecture in ["x86_64", "i686", "aarch64"] {
        let shop = Workshop::new();
        let recorded = build(&shop, architecture, 1);
        let truth = recorded.named(&[]);
        shop.run("rm App.pdb");
        let mut labels = std::collections::BTreeMap::new();
        for (ours, truth) in recorded.named(&[]).iter().zip(&truth) {
            let mut name = ours.first().map(|place| place.0.clone());
            if let Some(label) = name.take_if(|name| name.starts_with("App.dll+0x")) {
                assert_eq!(*labels.entry(label).or_insert(&truth[0].0), &truth[0].0);
            }
            assert_eq!(
                name.as_ref(),
                Some(&truth[0].0).filter(|name| name.starts_with("public")),
                "{architecture}"
            );
        }
        // 32-bit code has no unwind table.
        assert_eq!(labels.is_empty(), architecture == "i686", "{architecture}");
    }
}

#[test]
fn dwarf_inside_an_image_gives_lines() {
    let shop = Workshop::new();
    shop.run(
        "clang++ --target=x86_64-w64-mingw32 -gdwarf -O1 -fno-exceptions -c library.cpp
         lld-link /dll /noentry /nodefaultlib /debug:dwarf /out:App.dll library.o",
    );
    let recorded = Recorded::section(&shop.path("App.dll"), ".text");
    let (ours, reference) = (recorded.named(&[]), recorded.reference(&shop.path("App.dll")));
    // The padding between functions has lines too, but belongs to none.
    let (ours, reference): (Vec<_>, Vec<_>) =
        ours.into_iter().zip(reference).filter(|pair| !pair.0.is_empty()).unzip();
    assert_same_lines(&ours, &reference);
    assert!(functions(&ours).contains("private_leaf"));
}
