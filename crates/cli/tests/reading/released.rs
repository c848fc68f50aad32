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
    for version in 1..=sift::VERSION {
        let released = project().join(format!("crates/cli/tests/reading/released/{version}"));
        for name in ["samples.sift", "calls.sift"] {
            std::fs::copy(released.join(name), folder.0.path().join(name)).unwrap();
        }
        let expected = std::fs::read_to_string(released.join("expected.jsonl")).unwrap();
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
