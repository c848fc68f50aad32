//! The files of the page, embedded as they are.
//!
//! They are joined into one script and one style sheet when asked for: a browser spends several
//! milliseconds on each request, which for all modules would be half the time to the first picture.

use crate::http::Response;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

pub(crate) fn file(name: &str) -> Option<Response> {
    let (media_type, body) = match name {
        "" => ("text/html; charset=utf-8", text("index.html").to_owned()),
        "icon.svg" => ("image/svg+xml", text(name).to_owned()),
        "page.css" => ("text/css; charset=utf-8", styles()),
        "page.js" => ("text/javascript; charset=utf-8", script("main.js")),
        _ => return None,
    };
    Some(Response::ok(media_type, body.into()).cached())
}

/// The page as one file that holds `data`, which is JSON, and may load nothing.
pub(crate) fn standalone(data: &str) -> String {
    let policy = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; require-trusted-types-for 'script'";
    let icon = text("icon.svg").replace('"', "'").replace('#', "%23").replace('\n', "");
    // Without a `<`, no name in the data can end its element.
    let data = data.replace('<', "\\u003c");
    let scripts = format!(
        r#"<script id="data" type="application/json">{data}</script><script type="module">{}</script>"#,
        script("exported.js")
    );
    text("index.html")
        .replace(
            "<title>",
            &format!(r#"<meta http-equiv="Content-Security-Policy" content="{policy}" /><title>"#),
        )
        .replace("icon.svg", &format!("data:image/svg+xml,{icon}"))
        .replace(r#"<link rel="stylesheet" href="page.css" />"#, &format!("<style>{}</style>", styles()))
        .replace(r#"<script type="module" src="page.js"></script>"#, &scripts)
}

fn text(name: &str) -> &'static str {
    FILES.iter().find(|(known, _)| *known == name).expect("the page names only its own files").1
}

fn styles() -> String {
    FILES.iter().filter(|(name, _)| name.ends_with(".css")).map(|(_, text)| *text).collect()
}

/// A module after all that it imports, each in a scope of its own.
fn script(entry: &str) -> String {
    let mut script = String::from("const modules = {};\n");
    add_module(entry, &mut script, &mut Vec::new());
    script
}

/// Knows only the forms that the page uses: `import { names } from "./path";` and `export` before a
/// declaration, both at the start of a line.
fn add_module(name: &str, script: &mut String, added: &mut Vec<String>) {
    if added.iter().any(|other| other == name) {
        return;
    }
    added.push(name.to_owned());
    let (mut body, mut exports) = (String::new(), Vec::new());
    for line in text(name).lines() {
        if let Some((names, path)) = line.strip_prefix("import ").and_then(|rest| rest.split_once(" from ")) {
            let imported = resolve(name, path.trim_matches(['"', ';']));
            add_module(&imported, script, added);
            body += &format!("const {names} = modules[{imported:?}];");
        } else if let Some(declaration) = line.strip_prefix("export ") {
            exports.extend(declaration.trim_start_matches("async ").split([' ', '(']).nth(1));
            body += declaration;
        } else {
            body += line;
        }
        body.push('\n');
    }
    *script +=
        &format!("modules[{name:?}] = (() => {{\n{body}return {{ {} }};\n}})();\n", exports.join(", "));
}

fn resolve(importer: &str, path: &str) -> String {
    let mut parts: Vec<&str> = importer.split('/').collect();
    parts.pop();
    for part in path.split('/').filter(|&part| part != ".") {
        if part == ".." {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}
