//! A file of each released format version, with what the commands said of it then.

use serde_json::Value;
use tracesift_testkit::project;
use tracesift_trace::sift;

use crate::Folder;

/// Later versions may add keys.
fn holds(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            expected.iter().all(|(key, value)| found.get(key).is_some_and(|found| holds(found, value)))
        }
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len()
                && found.iter().zip(expected).all(|(found, value)| holds(found, value))
        }
        _ => found == expected,
    }
}

#[test]
fn every_released_version_opens_whole() {
    let folder = Folder::new();
    let released = project().join("crates/cli/tests/reading/released");
    // The files of every version hold the same two traces.
    let expected = std::fs::read_to_string(released.join("1/expected.jsonl")).unwrap();
    for version in 1..=sift::VERSION {
        for name in ["samples.sift", "calls.sift"] {
            let file = std::fs::read(released.join(format!("{version}/{name}"))).unwrap();
            assert_eq!(file[sift::MAGIC.len()..][..4], version.to_le_bytes());
            std::fs::write(folder.0.path().join(name), file).unwrap();
        }
        for (command, expected) in
            expected.lines().map(|line| serde_json::from_str::<(String, Value)>(line).unwrap())
        {
            let output = folder.text(&format!("{command} --json")).0;
            let found = serde_json::Deserializer::from_str(&output)
                .into_iter::<Value>()
                .map(Result::unwrap)
                .collect();
            assert!(holds(&found, &expected), "version {version}: `{command}` gave {found}");
        }
    }
}
