//! Help with mistakes: the name that was probably meant, and where the mistake is.

use std::ops::Range;

/// What stands before the names of a language's packages, the most used first.
const PREFIXES: [&str; 8] = [
    "py-", "r-", "perl-", "ruby-", "lua-", "octave-", "rkt-", "lib",
];

/// The candidate that `word` is most likely meant to be, if any is close: `word` as a language's
/// package, as `py-numpy` is for `numpy`, or else what it misspells.
pub fn nearest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let word = word.to_lowercase();
    let allowed = word.len().div_ceil(3).min(3);
    // PyPI, CRAN and CPAN spell with `_`, `.` and `::` where recipes have `-`.
    let dashed = word.replace("::", "-").replace(['_', '.'], "-");
    let unprefixed = ["python3-", "python-"]
        .iter()
        .find_map(|prefix| dashed.strip_prefix(prefix));
    let rank = |candidate: &str| {
        let is_prefixed =
            |prefix: &&str| candidate.strip_prefix(prefix) == Some(unprefixed.unwrap_or(&dashed));
        if candidate.eq_ignore_ascii_case(&word) || candidate == dashed {
            Some((0, 0))
        } else if let Some(position) = PREFIXES.iter().position(is_prefixed) {
            Some((1, position))
        } else if candidate.len().abs_diff(word.len()) <= allowed {
            let distance = strsim::osa_distance(&word, &candidate.to_lowercase());
            (distance <= allowed).then_some((2, distance))
        } else {
            None
        }
    };
    candidates
        .into_iter()
        .filter_map(|candidate| Some((rank(candidate.as_ref())?, candidate)))
        .min_by(|(a, first), (b, second)| (a, first.as_ref()).cmp(&(b, second.as_ref())))
        .map(|(_, candidate)| candidate)
}

/// Two lines: the part of `text` around `span`, and carets under `span`.
pub fn underline(text: &str, span: Range<usize>) -> String {
    const CONTEXT: usize = 60;
    let printable = |text: &str| -> Vec<char> {
        text.chars()
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect()
    };
    let before = printable(&text[..span.start]);
    let before = &before[before.len().saturating_sub(CONTEXT)..];
    let rest = printable(&text[span.start..]);
    let line: String = before.iter().chain(rest.iter().take(CONTEXT)).collect();
    let width = text[span].chars().count().clamp(1, CONTEXT);
    format!("{line}\n{}{}", " ".repeat(before.len()), "^".repeat(width))
}

/// [`underline`] for the first place where `word` stands whole in `text`.
pub fn underline_word(text: &str, word: &str) -> Option<String> {
    let continues = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let mut spans = text
        .match_indices(word)
        .map(|(start, _)| start..start + word.len());
    let whole = |span: &Range<usize>| {
        !text[..span.start].ends_with(continues) && !text[span.end..].starts_with(continues)
    };
    spans.find(whole).map(|span| underline(text, span))
}

/// The quotes of word processors and web pages: each that opens, and the one that closes it.
pub const CURLY_QUOTES: [(char, char); 3] = [('“', '”'), ('‘', '’'), ('„', '“')];

/// Whether `c` is a typographic dash.
pub fn is_odd_dash(c: char) -> bool {
    matches!(c, '\u{2010}'..='\u{2015}' | '\u{2212}')
}

/// Whether `c` looks like a space or like nothing, and is neither to TOML and YAML.
pub fn is_odd_space(c: char) -> bool {
    matches!(c, '\u{feff}' | '\u{200b}') || (c.is_whitespace() && !c.is_ascii())
}

/// What stands between curly quotes, if one pair of them encloses all of `text`.
pub fn without_curly_quotes(text: &str) -> &str {
    let inside = |(open, close): (char, char)| {
        let inside = text.strip_prefix(open)?.strip_suffix(close)?;
        (!inside.contains([open, close])).then_some(inside)
    };
    CURLY_QUOTES.into_iter().find_map(inside).unwrap_or(text)
}

/// Advice if `line` holds a look-alike of a space, dash or quote, worded to follow "line 3 ".
pub fn lookalike(line: &str) -> Option<&'static str> {
    let mut code = line.chars().take_while(|&c| c != '#');
    code.find_map(|c| {
        if is_odd_space(c) {
            Some("holds a no-break or invisible space; type an ordinary one")
        } else if is_odd_dash(c) {
            Some("holds a typographic dash; type a plain `-`")
        } else if CURLY_QUOTES
            .iter()
            .any(|&(open, close)| c == open || c == close)
        {
            Some("holds a curly quote; type a straight one")
        } else {
            None
        }
    })
}
