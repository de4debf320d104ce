//! Specs as people type and paste them.

use super::{ParseError, Quoted};
use crate::{FLAG_NAMES, Spec};

/// Joins command-line arguments into the text of a request.
///
/// The shell has already removed the quotes of `cflags="-g -O"`. They are put back, or `-O` would
/// be read as a variant.
pub fn join_arguments(arguments: &[impl AsRef<str>]) -> String {
    let requoted = |argument: &str| {
        let (name, value) = argument.split_once('=')?;
        let (equals, value) = value
            .strip_prefix('=')
            .map_or(("=", value), |value| ("==", value));
        let unquoted = !value.starts_with(|c| matches!(plain(c), '"' | '\''));
        (FLAG_NAMES.contains(&name) && unquoted).then(|| format!("{name}{equals}{}", Quoted(value)))
    };
    let words = arguments
        .iter()
        .map(AsRef::as_ref)
        .map(|word| requoted(word).unwrap_or(word.into()));
    words.collect::<Vec<_>>().join(" ")
}

/// Parses specs that a person wrote. Names may have capitals, and the dashes, quotes and tildes
/// may be those of a word processor.
pub fn parse_request(text: &str) -> Result<Vec<Spec>, ParseError> {
    let text: String = text.chars().map(plain).collect();
    let mut specs = Spec::parse_many(&text)?;
    specs.iter_mut().for_each(lower_names);
    Ok(specs)
}

fn plain(c: char) -> char {
    match c {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '‘' | '’' => '\'',
        '“' | '”' | '„' => '"',
        '˜' | '∼' | '～' => '~',
        'ˆ' => '^',
        '\u{feff}' | '\u{200b}' => ' ',
        _ => c,
    }
}

fn lower_names(spec: &mut Spec) {
    if let Some(name) = &mut spec.name {
        name.make_ascii_lowercase();
    }
    spec.deps
        .iter_mut()
        .for_each(|dep| lower_names(&mut dep.spec));
}
