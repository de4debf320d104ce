//! Commands that were pasted from a document.

use std::ffi::{OsStr, OsString};

use hstore_spec::suggest::{CURLY_QUOTES, is_odd_dash};

/// The shell has split what curly quotes enclose, and a flag's `--` has become two odd dashes or one
/// long one. What follows `--` is not ours.
pub(super) fn mend(typed: Vec<OsString>) -> Vec<OsString> {
    let (mut mended, mut rest) = (Vec::new(), typed.as_slice());
    while let Some(first) = rest.first().filter(|first| *first != "--") {
        let (words, after) = rest.split_at(quoted_words(rest).unwrap_or(1));
        let mut words = words.to_vec();
        words[0] = as_flag(first).unwrap_or_else(|| first.clone());
        mended.push(words.join(OsStr::new(" ")));
        rest = after;
    }
    [&mended, rest].concat()
}

/// How many words it takes to close a curly quote that the first one leaves open.
fn quoted_words(words: &[OsString]) -> Option<usize> {
    let first = words[0].to_str()?;
    let (_, close) = CURLY_QUOTES.into_iter().find(|&(open, close)| {
        first
            .rsplit_once(open)
            .is_some_and(|(before, after)| !before.contains('„') && !after.contains(close))
    })?;
    let mut later = words[1..].iter().take_while(|word| *word != "--");
    Some(2 + later.position(|word| word.to_string_lossy().contains(close))?)
}

fn as_flag(argument: &OsStr) -> Option<OsString> {
    let word = argument.to_str()?;
    let name = word.trim_start_matches(is_odd_dash);
    let dashes = word.strip_suffix(name)?;
    (dashes == "—" || dashes.chars().count() == 2).then(|| format!("--{name}").into())
}
