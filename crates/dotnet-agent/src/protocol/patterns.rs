//! Names with wildcards. The agent chooses methods by the same rules as the reading commands.

use super::{Method, short_type_name};

/// Texts with `*` and `?`, in which letter case does not count.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patterns(pub(super) Vec<String>);

impl Patterns {
    pub fn new(texts: &[String]) -> Self {
        Self(texts.to_vec())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any pattern fits any of the texts.
    pub fn hit(&self, texts: &[&str]) -> bool {
        self.0.iter().any(|pattern| texts.iter().any(|text| fits(pattern, text)))
    }

    /// Whether any pattern fits a type, with or without its namespace.
    pub fn hit_type(&self, name: &str) -> bool {
        self.hit(&[name, short_type_name(name)])
    }

    /// Whether any pattern fits a method's name, its type's, or the two together.
    pub fn hit_method(&self, method: &Method) -> bool {
        !self.is_empty()
            && (self.hit_type(&method.type_name)
                || self.hit(&[&method.name, &method.full_name(), &method.short_name()]))
    }

    /// Whether any pattern fits a method's name or, if it has a dot, `Type.Method`.
    pub fn hit_name(&self, method: &Method) -> bool {
        self.0.iter().any(|pattern| {
            let qualified = || fits(pattern, &method.short_name()) || fits(pattern, &method.full_name());
            fits(pattern, &method.name) || (pattern.contains('.') && qualified())
        })
    }

    pub fn hit_module(&self, method: &Method) -> bool {
        let name = method.module_name();
        self.hit(&[name, name.rsplit_once('.').map_or(name, |(stem, _)| stem)])
    }
}

fn fits(pattern: &str, text: &str) -> bool {
    let same = |left: char, right: char| match left.is_ascii() && right.is_ascii() {
        true => left.eq_ignore_ascii_case(&right),
        false => left.to_lowercase().eq(right.to_lowercase()),
    };
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // What follows the latest star, and the text that this has not taken. Only that star need take more.
    let mut star = None;
    loop {
        match (pattern.next(), text.clone().next()) {
            (Some('*'), _) => star = Some((pattern.clone(), text.clone())),
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == '?' || same(wanted, found) => drop(text.next()),
            _ => {
                let Some((after, rest)) = &mut star else { return false };
                if rest.next().is_none() {
                    return false;
                }
                (pattern, text) = (after.clone(), rest.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::fits;

    fn by_definition(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['*', rest @ ..], _) => (0..=text.len()).any(|taken| by_definition(rest, &text[taken..])),
            ([wanted, rest @ ..], [found, more @ ..]) => {
                ['?', *found].contains(wanted) && by_definition(rest, more)
            }
            _ => false,
        }
    }

    fn words(letters: &str, longest: usize) -> Vec<Vec<char>> {
        let longer = |words: &Vec<Vec<char>>| {
            Some(
                words.iter().flat_map(|word| letters.chars().map(|it| [&word[..], &[it]].concat())).collect(),
            )
        };
        std::iter::successors(Some(vec![Vec::new()]), longer).take(longest + 1).flatten().collect()
    }

    #[test]
    fn every_short_pattern_fits_what_it_should_in_any_case() {
        let texts = words("aé", 5);
        for pattern in words("aé*?", 5) {
            for text in &texts {
                let (upper, lower) = (String::from_iter(&pattern).to_uppercase(), String::from_iter(text));
                assert_eq!(fits(&upper, &lower), by_definition(&pattern, text), "{upper} {lower}");
            }
        }
    }
}
