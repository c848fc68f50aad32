//! XML from outside, which may nest deeply enough to overflow a parser's stack.

/// Parses a document whose elements nest at most `max_depth` deep. An error has its line.
pub fn parse(text: &str, max_depth: usize) -> Result<roxmltree::Document<'_>, (u32, String)> {
    if let Some(offset) = too_deep_at(text, max_depth) {
        return Err((
            1 + text[..offset].matches('\n').count() as u32,
            format!("elements nest more than {max_depth} deep"),
        ));
    }
    roxmltree::Document::parse(text).map_err(|error| {
        let at_end =
            matches!(error, roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream);
        (if at_end { text.lines().count() as u32 } else { error.pos().row }, error.to_string())
    })
}

fn too_deep_at(text: &str, max_depth: usize) -> Option<usize> {
    let (mut rest, mut depth) = (text, 0_usize);
    while depth <= max_depth {
        rest = &rest[rest.find('<')?..];
        let verbatim = [("<!--", "-->"), ("<![CDATA[", "]]>"), ("<?", "?>")];
        if let Some((inside, end)) =
            verbatim.into_iter().find_map(|(start, end)| Some((rest.strip_prefix(start)?, end)))
        {
            rest = inside.split_once(end)?.1;
            continue;
        }
        let mut quote = None;
        let (tag, after) = rest.split_once(|character| {
            if matches!(character, '"' | '\'') && quote.is_none_or(|open| open == character) {
                quote = quote.xor(Some(character));
            }
            character == '>' && quote.is_none()
        })?;
        depth = if tag.starts_with("</") {
            depth.saturating_sub(1)
        } else {
            depth + usize::from(!tag.ends_with('/'))
        };
        rest = after;
    }
    Some(text.len() - rest.len())
}
