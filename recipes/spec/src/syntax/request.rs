//! Specs as people type and paste them.

use super::ParseError;
use crate::quoting::Quoted;
use crate::suggest::{is_odd_dash, is_odd_space, without_curly_quotes};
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
        .map(|word| without_curly_quotes(word.as_ref()))
        .map(|word| requoted(word).unwrap_or(word.into()));
    words.collect::<Vec<_>>().join(" ")
}

/// Parses specs that a person wrote. Names may have capitals, and the dashes, quotes and tildes
/// may be those of a word processor.
pub fn parse_request(text: &str) -> Result<Vec<Spec>, ParseError> {
    let text: String = text.chars().map(plain).collect();
    let specs = Spec::parse_typed(&text)?;
    let mut parts = specs.iter().flat_map(Spec::parts);
    if let Some(word) = parts.find_map(name_with_version) {
        let start = text.find(&word).unwrap_or_default();
        return Err(ParseError {
            message: "put `@` between a package and its version".into(),
            span: start..text.ceil_char_boundary(start + word.len()),
            text,
        });
    }
    Ok(specs)
}

/// `hdf5-1.10`, which the grammar takes for the package `10` of the repository `hdf5-1`.
fn name_with_version(spec: &Spec) -> Option<String> {
    let (namespace, name) = (spec.namespace.as_ref()?, spec.name.as_ref()?);
    let is_number = name.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| format!("{namespace}.{name}"))
}

fn plain(c: char) -> char {
    match c {
        dash if is_odd_dash(dash) => '-',
        '‘' | '’' => '\'',
        '“' | '”' | '„' => '"',
        '˜' | '∼' | '～' => '~',
        'ˆ' => '^',
        space if is_odd_space(space) => ' ',
        _ => c,
    }
}
