//! The files of the page, embedded as they are.

use crate::http::Response;

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/page.rs"));

pub(crate) fn file(name: &str) -> Option<Response> {
    let is_index = name.is_empty();
    let (name, text) =
        FILES.iter().find(|(known, _)| *known == if is_index { "index.html" } else { name })?;
    let media_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let body = if is_index { text.replace("<!-- assets -->", &links()) } else { (*text).to_owned() };
    Some(Response::ok(media_type, body.into()))
}

/// Names every module at once, which saves a round trip for each level of imports.
fn links() -> String {
    let link = |(name, _): &(&str, &str)| match name.rsplit('.').next() {
        Some("css") => format!(r#"<link rel="stylesheet" href="{name}">"#),
        Some("js") if *name == "main.js" => format!(r#"<script type="module" src="{name}"></script>"#),
        Some("js") if *name != "core/types.js" => format!(r#"<link rel="modulepreload" href="{name}">"#),
        _ => String::new(),
    };
    FILES.iter().map(link).collect()
}
