//! .wprp files: each profile resolves or is refused, and what resolves can be exported and read again.
#![no_main]

use std::hint::black_box;

use tracesift_fuzz::seeds;
use tracesift_plan::wprp::{self, Document, Spec};

/// The built-in profiles, and the real files without their comments.
fn seeds() -> Vec<Vec<u8>> {
    let built_in = Spec::parse("").with_document(|document| Ok(document.profiles())).unwrap();
    let exported = built_in.iter().step_by(4).map(|entry| {
        let (entry, plan) = wprp::load(&Spec::parse(&entry.id), false).unwrap();
        wprp::export(&entry, &plan).into_bytes()
    });
    let lean = seeds::shared("wprp", ".wprp").map(|file| {
        let text = String::from_utf8_lossy(&file);
        let outside_comments = text.split("<!--").map(|part| part.rsplit("-->").next().unwrap_or_default());
        outside_comments.flat_map(str::lines).map(str::trim).collect::<Vec<_>>().join(" ").into_bytes()
    });
    exported.chain(lean).collect()
}

libfuzzer_sys::fuzz_target!(init: seeds::sow("fuzz_wprp", seeds), |bytes: &[u8]| {
    let Ok(document) = Document::parse("F", &String::from_utf8_lossy(bytes)) else { return };
    for entry in document.profiles().iter().rev().take(2) {
        let Ok(plan) = document.resolve(entry) else { continue };
        black_box((plan.on_linux(), plan.group_masks(), plan.stack_events()));
        let exported = Document::parse("E", &wprp::export(entry, &plan)).unwrap();
        exported.resolve(&exported.profiles()[0]).unwrap();
    }
});
