//! Help with mistakes: the name that was probably meant, and where the mistake is.

use std::ops::Range;

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<T: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let word = word.to_lowercase();
    let allowed = word.len().div_ceil(3).min(3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(word.len()) <= allowed)
        .map(|candidate| {
            (
                strsim::osa_distance(&word, &candidate.as_ref().to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= allowed)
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
