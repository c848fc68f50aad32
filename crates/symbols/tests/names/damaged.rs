use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use crate::support::*;

/// Overwrites some bytes of a file. Naming must end, and must not name frames that were never recorded.
fn survives_damage(shop: &Workshop, recorded: &Recorded, name: &str) {
    let whole = std::fs::read(shop.path(name)).unwrap();
    let used: Vec<usize> = (0..whole.len()).filter(|&position| whole[position] != 0).collect();
    let changed = std::cell::Cell::new(0);
    let expected = recorded.named(&[]);
    let damage = proptest::collection::vec((any::<Index>(), any::<u8>()), 1..12);
    let outcome = TestRunner::new(tracesift_testkit::seeded(400)).run(&damage, |damage| {
        let mut contents = whole.clone();
        damage.iter().for_each(|(position, byte)| contents[*position.get(&used)] = *byte);
        std::fs::write(shop.path(name), contents).unwrap();
        let named = recorded.named(&[]);
        prop_assert_eq!(named.len(), expected.len());
        changed.set(changed.get() + usize::from(named != expected));
        Ok(())
    });
    outcome.unwrap();
    assert!(changed.get() > 20, "the damage missed what is read");
}

#[test]
fn a_damaged_elf_file_causes_no_panic() {
    for flags in ["", "-gz"] {
        let shop = Workshop::new();
        shop.run(&format!("g++ -g {flags} -O2 -shared -fPIC library.cpp -o app"));
        survives_damage(&shop, &Recorded::functions(&shop.path("app"), 3), "app");
    }
}

#[test]
fn a_damaged_pdb_or_image_causes_no_panic() {
    let shop = Workshop::new();
    let recorded = crate::pe::build(&shop, "x86_64", 1);
    survives_damage(&shop, &recorded, "App.pdb");
    shop.run("rm App.pdb");
    survives_damage(&shop, &recorded, "App.dll");
}

#[test]
fn a_pipe_in_place_of_a_binary_is_not_opened() {
    let shop = Workshop::new();
    shop.run("g++ -shared -fPIC library.cpp -o app");
    let recorded = Recorded::functions(&shop.path("app"), 1);
    shop.run("rm app; mkfifo app");
    assert!(functions(&recorded.named(&[shop.path("")])).is_empty());
}
