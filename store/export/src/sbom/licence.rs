//! From the licences that recipes declare to expressions that SPDX allows.
//!
//! Recipes also say `custom`, `MIT license` or `GPLv3`. Guessing what those mean would put a claim
//! in the bill that nobody made, so each becomes a `LicenseRef-` that holds the recipe's words.

use std::collections::BTreeMap;
use std::iter::Peekable;

use spdx::identifiers::{EXCEPTIONS, LICENSES};

/// How deep parentheses may nest.
const MAX_DEPTH: usize = 16;

/// The text behind each `LicenseRef-` that has been used.
#[derive(Default)]
pub(super) struct Unlisted(pub(super) BTreeMap<String, String>);

impl Unlisted {
    /// One expression for all of `declared`.
    pub(super) fn expression(&mut self, declared: &[String]) -> Option<String> {
        let declared = declared.iter().filter(|text| !text.trim().is_empty());
        let parts = Vec::from_iter(declared.map(|text| self.one(text)));
        let bracket = |part: &String| match parts.len() > 1 && part.contains(" OR ") {
            true => format!("({part})"),
            false => part.clone(),
        };
        (!parts.is_empty()).then(|| Vec::from_iter(parts.iter().map(bracket)).join(" AND "))
    }

    fn one(&mut self, text: &str) -> String {
        let spaced = text.replace('(', " ( ").replace(')', " ) ");
        let mut words = spaced.split_whitespace().peekable();
        let mut attempt = Self(self.0.clone());
        match attempt.parse(&mut words, 0) {
            Some(expression) if words.next().is_none() => {
                *self = attempt;
                expression
            }
            _ => self.reference(text.trim()),
        }
    }

    fn parse<'a>(
        &mut self,
        words: &mut Peekable<impl Iterator<Item = &'a str>>,
        depth: usize,
    ) -> Option<String> {
        let mut text = match words.next()? {
            "(" if depth < MAX_DEPTH => {
                let inner = self.parse(words, depth + 1)?;
                words.next_if_eq(&")").map(|_| format!("({inner})"))?
            }
            "(" | ")" => return None,
            name => match words.next_if(|word| word.eq_ignore_ascii_case("with")) {
                Some(_) => self.with_exception(name, words.next()?),
                None => listed(name).unwrap_or_else(|| self.reference(name)),
            },
        };
        let is_operator = |word: &&str| ["AND", "OR"].contains(&word.to_uppercase().as_str());
        if let Some(operator) = words.next_if(is_operator) {
            text = format!(
                "{text} {} {}",
                operator.to_uppercase(),
                self.parse(words, depth)?
            );
        }
        Some(text)
    }

    fn with_exception(&mut self, name: &str, exception: &str) -> String {
        let known = (EXCEPTIONS.iter()).find(|it| it.name.eq_ignore_ascii_case(exception));
        match listed(name).zip(known) {
            Some((name, exception)) => format!("{name} WITH {}", exception.name),
            None => self.reference(&format!("{name} WITH {exception}")),
        }
    }

    fn reference(&mut self, text: &str) -> String {
        let name = super::identifier(text.strip_prefix("LicenseRef-").unwrap_or(text));
        let mut id = format!("LicenseRef-{name}");
        while self.0.entry(id.clone()).or_insert_with(|| text.into()) != text {
            id.push_str("-1");
        }
        id
    }
}

/// Today's identifier for a name on SPDX's list, in any case.
fn listed(name: &str) -> Option<String> {
    let (base, or_later) = name
        .strip_suffix('+')
        .map_or((name, false), |it| (it, true));
    let found = (LICENSES.iter()).find(|it| it.name.eq_ignore_ascii_case(base))?;
    let mut id = spdx::license_id(found.name)?;
    if id.is_gnu() {
        id = spdx::gnu_license_id(id.name, or_later).unwrap_or(id);
    } else if or_later {
        return None;
    }
    (!id.is_deprecated() && id.name != "NOASSERTION").then(|| id.name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_recipes_write_becomes_a_valid_expression() {
        let cases: [(&[&str], &str); 8] = [
            (&["bsd-2-clause"], "BSD-2-Clause"),
            (
                &["GPL-2.0+ or LGPL-2.1"],
                "GPL-2.0-or-later OR LGPL-2.1-only",
            ),
            (
                &["MIT OR custom", "Zlib"],
                "(MIT OR LicenseRef-custom) AND Zlib",
            ),
            (&["MIT AND ( ISC OR X11 )"], "MIT AND (ISC OR X11)"),
            (
                &["Apache-2.0 WITH LLVM-Exception"],
                "Apache-2.0 WITH LLVM-exception",
            ),
            (&["MIT WITH mine"], "LicenseRef-MIT-WITH-mine"),
            (&["MIT license"], "LicenseRef-MIT-license"),
            (&["(MIT", "MIT)"], "LicenseRef--MIT AND LicenseRef-MIT-"),
        ];
        for (declared, expected) in cases {
            let declared = Vec::from_iter(declared.iter().map(|text| (*text).to_owned()));
            let expression = Unlisted::default().expression(&declared).unwrap();
            assert_eq!(expression, expected);
            assert!(spdx::Expression::parse(&expression).is_ok(), "{expression}");
        }
    }
}
