//! Finding graphs whose packages have different compilers.

use std::collections::{BTreeMap, BTreeSet};

use hstore_spec::{DepTypes, Graph, LANGUAGES, Name};

use super::{Note, toolchain::languages};

/// The note for a planned graph in which a root runs with code from two compilers of one language.
pub fn mixed_compilers(graph: &Graph) -> Option<Note> {
    let roots = BTreeSet::from_iter(graph.roots.iter().copied());
    let mut mixed = roots
        .into_iter()
        .filter_map(|root| Some((root, mixture(graph, root)?)));
    let (root, compilers) = mixed.next()?;
    Some(Note::MixedCompilers {
        root: graph[root].node.name.clone(),
        compilers,
        other_roots: mixed.count(),
    })
}

/// The compilers of the first language that has several, nearest first, each with its packages.
fn mixture(graph: &Graph, root: usize) -> Option<Vec<(String, Vec<Name>)>> {
    let mut by_language: BTreeMap<Name, Vec<(String, Vec<Name>)>> = BTreeMap::new();
    for position in loaded_with(graph, root) {
        for edge in &graph[position].deps {
            for language in languages(edge) {
                let (compiler, name) = (
                    graph[edge.node].node.to_string(),
                    graph[position].node.name.clone(),
                );
                let known = by_language.entry(language).or_default();
                match known.iter_mut().find(|(other, _)| *other == compiler) {
                    Some((_, packages)) => packages.push(name),
                    None => known.push((compiler, vec![name])),
                }
            }
        }
    }
    by_language
        .into_values()
        .find(|compilers| compilers.len() > 1)
}

/// The root and what it links or runs, less compilers and their own libraries.
fn loaded_with(graph: &Graph, root: usize) -> Vec<usize> {
    let (mut found, mut seen, mut next) = (vec![root], BTreeSet::new(), 0);
    while let Some(&position) = found.get(next) {
        next += 1;
        for edge in &graph[position].deps {
            let node = &graph[edge.node].node;
            let is_toolchain = node.name == super::toolchain::RUNTIME
                || LANGUAGES
                    .iter()
                    .any(|&language| node.provides.contains_key(language));
            if edge.types.intersects(DepTypes::RUNTIME) && !is_toolchain && seen.insert(edge.node) {
                found.push(edge.node);
            }
        }
    }
    found
}
