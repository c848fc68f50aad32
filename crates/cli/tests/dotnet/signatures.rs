//! Values decoded from registers, on generated signatures: against what the program passed, and against
//! where the runtime's own hooks say that they are.

use std::fmt::Write;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use tracesift_testkit::seeded;

use crate::support::{Desk, RUNTIMES, compile};

const METHODS: usize = 400;

const DECLARATIONS: &str = "
using System; using System.Collections.Generic; using System.Runtime.CompilerServices;
using System.Runtime.InteropServices; using System.Runtime.Intrinsics;
public struct B1 { public byte A; }
public struct B3 { public byte A, B, C; }
public struct F1 { public float A; }
public struct F2 { public float A, B; }
public struct F3 { public float A, B, C; }
public struct D1 { public double A; }
public struct D2 { public double A, B; }
public struct IF { public int A; public float B; }
public struct LD { public long A; public double B; }
public struct DL { public double A; public long B; }
public struct SD { public string A; public double B; }
public struct SS { public string A, B; }
public struct L3 { public long A, B, C; }
public struct I5 { public int A, B, C, D, E; }
public struct Nest { public F2 A; public IF B; }
public struct Pair<T, U> { public T A; public U B; }
public struct Empty { }
public struct DE { public double A; public Empty B; }
public struct FE { public float A; public Empty B; }
public struct WithEmpty { public Empty A; public double B; }
[StructLayout(LayoutKind.Sequential, Pack = 1)] public struct Packed { public byte A; public int B; }
[StructLayout(LayoutKind.Explicit)] public struct Union { [FieldOffset(0)] public float A; [FieldOffset(0)] public float B; [FieldOffset(8)] public long C; }
[StructLayout(LayoutKind.Explicit)] public struct Gap { [FieldOffset(8)] public double A; }
[StructLayout(LayoutKind.Sequential, Size = 16)] public struct Padded { public int A; public float B; }
[InlineArray(4)] public struct Floats { public float A; public static Floats Of(float a) { Floats f = default; f[0] = a; return f; } }
public enum Small : byte { }
public enum Wide : long { }
";

/// A type, and the types of its fields `A`, `B` and so on.
const STRUCTS: [(&str, &[&str]); 26] = [
    ("B1", &["byte"]),
    ("B3", &["byte", "byte", "byte"]),
    ("F1", &["float"]),
    ("F2", &["float", "float"]),
    ("F3", &["float", "float", "float"]),
    ("D1", &["double"]),
    ("D2", &["double", "double"]),
    ("IF", &["int", "float"]),
    ("LD", &["long", "double"]),
    ("DL", &["double", "long"]),
    ("SD", &["string", "double"]),
    ("SS", &["string", "string"]),
    ("L3", &["long", "long", "long"]),
    ("I5", &["int", "int", "int", "int", "int"]),
    ("Nest", &["F2", "IF"]),
    ("Pair<string, float>", &["string", "float"]),
    ("Pair<double, D1>", &["double", "D1"]),
    ("Pair<Pair<string, int>, Small>", &["Pair<string, int>", "Small"]),
    ("Pair<string, int>", &["string", "int"]),
    ("Empty", &[]),
    ("WithEmpty", &["Empty", "double"]),
    ("DE", &["double", "Empty"]),
    ("FE", &["float", "Empty"]),
    ("Packed", &["byte", "int"]),
    ("Gap", &["double"]),
    ("Padded", &["int", "float"]),
];
const OTHERS: [&str; 19] = [
    "byte",
    "short",
    "int",
    "long",
    "float",
    "double",
    "float",
    "double",
    "string",
    "object",
    "Small",
    "Wide",
    "int?",
    "double?",
    "Union",
    "Floats",
    "Vector128<int>",
    "Vector64<int>",
    "Int128",
];

/// An expression of a type, and its value without the names of types.
fn value(type_name: &str, counter: &mut u32) -> (String, Value) {
    *counter += 1;
    let (whole, real) = (*counter % 200, f64::from(*counter) + 0.5);
    if let Some((_, fields)) = STRUCTS.iter().find(|(name, _)| *name == type_name) {
        let fields = fields.iter().zip('A'..).map(|(field, name)| (name, value(field, counter)));
        let (code, values): (Vec<_>, serde_json::Map<_, _>) = fields
            .map(|(name, (code, value))| (format!("{name} = {code}"), (name.to_string(), value)))
            .unzip();
        return (format!("new {type_name} {{ {} }}", code.join(", ")), values.into());
    }
    match type_name {
        "string" => (format!("\"s{counter}\""), json!(format!("s{counter}"))),
        "float" | "double" | "double?" => (format!("({type_name}){real}"), json!(real)),
        "Union" => {
            (format!("new Union {{ A = {real}f, C = {whole} }}"), json!({"A": real, "B": real, "C": whole}))
        }
        "Floats" => (format!("Floats.Of({real}f)"), json!({"A": real})),
        "Vector64<int>" => (format!("Vector64.Create({whole}, 0)"), json!({"_00": whole})),
        "Vector128<int>" => (
            format!("Vector128.Create({whole}, 0, 1, 0)"),
            json!({"_lower": {"_00": whole}, "_upper": {"_00": 1}}),
        ),
        "Int128" => (format!("new Int128(1, {whole})"), json!({"_lower": whole, "_upper": 1})),
        _ => (format!("({type_name}){whole}"), json!(whole)),
    }
}

/// How an owner is declared and reached, and whether the method is static. Each has other hidden arguments.
const OWNERS: [(&str, &str, bool); 9] = [
    ("class Plain", "Plain", true),
    ("class Plain", "new Plain()", false),
    ("struct Value", "new Value()", false),
    ("class Generic<T>", "Generic<string>", true),
    ("class Generic<T>", "Generic<Pair<string, int>>", true),
    ("class Generic<T>", "Generic<double>", true),
    ("class Generic<T>", "new Generic<string>()", false),
    ("struct GenericValue<T>", "new GenericValue<string>()", false),
    ("interface IDefault<T>", "((IDefault<string>)new Implementation())", false),
];

/// The program's path, and each method's arguments followed by its result.
static PROGRAM: LazyLock<(String, Vec<Value>)> = LazyLock::new(|| {
    let types = || select(STRUCTS.iter().map(|(name, _)| *name).chain(OTHERS).collect::<Vec<_>>());
    let shapes = (select(&OWNERS[..]), prop::collection::vec(types(), 0..14), types(), 0..3);
    let mut runner = TestRunner::new(seeded(1));
    let mut source = format!("{DECLARATIONS} class Implementation : IDefault<string> {{ }}\n");
    let (mut main, mut expected, mut counter) = (String::new(), Vec::new(), 0);
    for index in 0..METHODS {
        let ((owner, receiver, is_static), parameters, result, variant) =
            shapes.new_tree(&mut runner).unwrap().current();
        let (code, mut values): (Vec<_>, Vec<_>) =
            parameters.iter().map(|it| value(it, &mut counter)).unzip();
        let (result_code, result_value) = value(result, &mut counter);
        let mut declared: Vec<_> =
            parameters.iter().enumerate().map(|(at, it)| format!("{it} p{at}")).collect();
        // Makes the first parameter generic: in the method, or in its owner where that has the same type.
        let mut method = format!("M{index}");
        if variant == 0 && !declared.is_empty() {
            (declared[0], method) = ("U p0".into(), method + "<U>");
        } else if parameters.first().is_some_and(|first| receiver.contains(&format!("<{first}>"))) {
            declared[0] = "T p0".into();
        }
        let modifier = if is_static { "static" } else { "" };
        let declared = declared.join(", ");
        writeln!(
            source,
            "partial {owner} {{ public {modifier} {result} {method}({declared}) => {result_code}; }}"
        )
        .unwrap();
        writeln!(main, "{receiver}.M{index}({});", code.join(", ")).unwrap();
        values.push(result_value);
        expected.push(values.into());
    }
    source += &format!("static class Program {{ static void Main() {{ {main} }} }}");
    (compile(&[("Signatures", &[&source])]), expected)
});

fn without_types(value: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    fields
        .iter()
        .filter(|(key, _)| *key != "$type")
        .map(|(key, value)| (key.clone(), without_types(value)))
        .collect()
}

pub fn check_signatures(desk: &Desk) {
    let (program, expected) = &*PROGRAM;
    desk.trace_program("--detailed --value-depth 5", &[program]);
    let frames = desk.frames("--method M* --exclude Main");
    assert_eq!(frames.len(), METHODS);
    for (frame, expected) in frames.iter().zip(expected) {
        let arguments = frame["args"].as_array().unwrap().iter().map(|argument| &argument["value"]);
        let values: Value = arguments.chain([&frame["return"]]).map(without_types).collect();
        assert!(values == *expected, "{:?}\n{frame}\nshould be {expected}", desk.variables);
    }
}

#[test]
fn values_from_registers_are_those_that_were_passed() {
    for runtime in RUNTIMES {
        check_signatures(&Desk::new(runtime));
        check_signatures(&Desk::new(runtime).with("DOTNET_TieredCompilation", "0"));
    }
}

#[test]
fn the_runtimes_own_hooks_give_the_same_values() {
    for runtime in RUNTIMES {
        check_signatures(&Desk::new(runtime).with("TRACESIFT_DOTNET_SLOW_HOOKS", "1"));
    }
}
