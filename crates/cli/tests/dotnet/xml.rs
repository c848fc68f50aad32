//! DebugTools' export, in both directions.

use crate::support::Desk;

/// In DebugTools' layout: `true Shop.Cart.Add("ab", Shop.Item { 7 })`, which calls native code.
const EXPORT: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<Root>
  <Methods>
    <MethodInfoDetailed FunctionID="7FF8A0" MethodName="Add" TypeName="Shop.Cart" ModulePath="C:\a&amp;b\Shop.dll" Token="6000001" />
    <MethodInfoDetailed FunctionID="7FF8B0" MethodName="Beep" TypeName="Shop.Native" ModulePath="C:\a&amp;b\Shop.dll" Token="6000002" />
  </Methods>
  <Frames>
    <RootFrame ThreadId="1000" ThreadName="UI">
      <MethodFrameDetailed FunctionID="7FF8A0" Sequence="5" Enter="ENTER" Leave="AgE=">
        <UnmanagedTransitionFrame FunctionID="7FF8B0" Sequence="9" Kind="M2U" />
      </MethodFrameDetailed>
    </RootFrame>
  </Frames>
</Root>
"#;
const ENTER: &str = "AgAAAA4DAAAAYQBiAAAAEgoAAABTAGgAbwBwAC4ASQB0AGUAbQAAAAAAAAAAAAAAAQAAAAgHAAAA";

#[test]
fn an_export_is_read_as_people_save_it_and_written_back_the_same() {
    let desk = Desk::new(8);
    let export = EXPORT.replace("ENTER", ENTER);
    std::fs::write(desk.path("saved.txt"), format!("\u{feff}{}", export.replace('\n', "\r\n"))).unwrap();
    desk.stdout("dotnet import saved.txt -o imported.sift");
    let shown = "Thread 1000 UI\n  #5 true Shop.Cart.Add(\"ab\", Shop.Item { #1 = 7 })\n  │ #9 Shop.Native.Beep [M2U]\n";
    assert_eq!(desk.stdout("dotnet show --include-sequence"), shown);
    desk.stdout("dotnet export -o again.xml");
    let again = std::fs::read_to_string(desk.path("again.xml")).unwrap();
    assert_eq!(again, export.replace("7FF8A0", "1").replace("7FF8B0", "2"));
}

#[test]
fn calls_and_values_survive_a_round_trip() {
    let desk = Desk::new(10);
    desk.trace("--detailed --value-depth 3", "Values.All");
    desk.stdout("dotnet export -o calls.gz");
    assert_eq!(desk.tree("calls.gz"), desk.tree("calls.sift"));
    assert_eq!(desk.counts("calls.gz"), desk.counts("calls.sift"));
    let values = |file| {
        let frames = desk.frames(&format!("{file} --method Primitives,Texts,Wrapped,Main"));
        let arguments = frames.iter().flat_map(|frame| frame["args"].as_array().unwrap());
        arguments.map(|argument| argument["value"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(values("calls.gz"), values("calls.sift"));
    assert_eq!(desk.frames("calls.gz --string-value second --string-value pinned --string-value d").len(), 3);

    std::fs::create_dir(desk.path("folder")).unwrap();
    desk.stdout("dotnet export --method Texts --raw -o folder");
    let generated = desk.path("folder").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(desk.tree(generated.to_str().unwrap()), "Main(All(Texts))");
}

#[test]
fn a_file_that_is_no_export_is_named_with_the_cause() {
    let desk = Desk::new(8);
    let utf16: Vec<u8> = "\u{feff}<Root/>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, cause) in [
        (EXPORT[..EXPORT.find("<Frames>").unwrap()].into(), "ends before </Root>"),
        (EXPORT.replace("ENTER", "?").into(), "Enter is not base64"),
        (EXPORT.replacen("7FF8A0", "1", 1).into(), "no method has the id 7FF8A0"),
        (b"<html></html>".to_vec(), "<html> does not belong"),
        (utf16, "UTF-16"),
        (b"plain text".to_vec(), ".sift"),
    ] {
        std::fs::write(desk.path("bad.xml"), content).unwrap();
        let message = desk.error("dotnet show bad.xml");
        assert!(message.contains("bad.xml") && message.contains(cause), "{message}");
    }
}
