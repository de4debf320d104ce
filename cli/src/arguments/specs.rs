//! Specs as they are typed.

use hstore_diagnostic::{Diagnostic, Result, bail, diagnostic};
use hstore_ops::Usage;
use hstore_spec::{Spec, join_arguments, parse_request};

/// The specs in a command's arguments. Each names a package or a hash.
pub(crate) fn parse_specs(words: &[String]) -> Result<Vec<Spec>> {
    let specs = parse_request(&join_arguments(words)).map_err(|error| {
        Usage(diagnostic!(
            "{error}",
            hint = "a spec looks like `hdf5@1.10 +mpi ~cxx ^mpich`"
        ))
    })?;
    if specs.is_empty() && !words.is_empty()
        || specs
            .iter()
            .any(|spec| spec.name.is_none() && spec.hash.is_none())
    {
        bail!(Usage(diagnostic!(
            "`{}` names no package",
            words.join(" "),
            hint = "put the name first; `hstore search` finds names"
        )));
    }
    Ok(specs)
}

/// The specs in `words`, for a command that only looks things up. A store path is its hash.
pub(crate) fn parse_queries(words: &[String]) -> Result<Vec<Spec>> {
    let words: Vec<_> = words
        .iter()
        .map(|word| hash_of_path(word).unwrap_or(word.clone()))
        .collect();
    let (hashes, rest): (Vec<_>, Vec<_>) =
        words.into_iter().partition(|word| word.starts_with('/'));
    let texts = hashes.into_iter().chain([join_arguments(&rest)]);
    let parse =
        |text: String| Spec::parse_many(&text).map_err(|error| Usage(Diagnostic::new(error)));
    Ok(texts
        .filter(|text| !text.is_empty())
        .map(parse)
        .collect::<Result<Vec<_>, _>>()?
        .concat())
}

/// `/hash`, if `word` is the path of an entry in any form.
fn hash_of_path(word: &str) -> Option<String> {
    let (hash, _) = word
        .trim_end_matches('/')
        .rsplit_once('/')?
        .1
        .split_once('-')?;
    Some(format!("/{}", hash.parse::<hstore_spec::EntryHash>().ok()?))
}
