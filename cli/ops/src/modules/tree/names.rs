//! What modules are called.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hstore_project::Subject;
use hstore_project::modules::Tree;
use hstore_spec::DepTypes;

use super::{Error, Member};

/// How many characters of the hash tell two equal names apart, when the settings do not say.
const USUAL_HASH_LENGTH: usize = 7;

/// The name of each member, by its position in the graph.
pub(super) fn assign(
    tree: &Tree,
    members: &[Member<'_>],
) -> Result<BTreeMap<usize, String>, Error> {
    let mut namesakes: BTreeMap<(&PathBuf, String), Vec<&Member<'_>>> = BTreeMap::new();
    for member in members {
        namesakes
            .entry((&member.folder, plain_name(tree, member)?))
            .or_default()
            .push(member);
    }

    let mut names = BTreeMap::new();
    let mut files: BTreeMap<PathBuf, Subject<'_>> = BTreeMap::new();
    for ((folder, plain), sharers) in namesakes {
        let explicit = sharers.iter().filter(|member| member.is_explicit).count();
        for member in &sharers {
            let keeps_it = sharers.len() == 1 || member.is_explicit && explicit == 1;
            let length = tree
                .hash_length
                .unwrap_or(if keeps_it { 0 } else { USUAL_HASH_LENGTH });
            let name = with_hash(&plain, member.subject, length);
            let file = folder.join(&name);
            // A name cannot be a file and also the folder of other names.
            if let Some(other) = file.ancestors().find_map(|path| files.get(path)) {
                let [first, second] =
                    [(*other, member.subject), (member.subject, *other)].map(contrast);
                return Err(Error::Clash {
                    system: tree.system,
                    name,
                    first,
                    second,
                });
            }
            files.insert(file, member.subject);
            names.insert(member.subject.position, name);
        }
    }
    Ok(names)
}

fn plain_name(tree: &Tree, member: &Member<'_>) -> Result<String, Error> {
    let (subject, node) = (member.subject, member.subject.node());
    let stem = match (
        tree.projections.find(subject),
        subject.compiler().map(|compiler| compiler.node()),
    ) {
        (Some(pattern), _) => pattern.name(subject)?,
        (None, Some(compiler)) if tree.hierarchy.is_none() => {
            format!(
                "{}/{}-{}-{}",
                node.name, node.version, compiler.name, compiler.version
            )
        }
        (None, _) => format!("{}/{}", node.name, node.version),
    };
    Ok(member
        .content
        .suffixes
        .iter()
        .fold(stem, |name, suffix| format!("{name}-{suffix}")))
}

fn with_hash(name: &str, subject: Subject<'_>, length: usize) -> String {
    let hash = subject.graph[subject.position].entry_hash().to_string();
    if length == 0 {
        name.to_owned()
    } else {
        format!("{name}-{}", &hash[..length])
    }
}

/// A package as a spec, with its compiler.
pub(super) fn describe(subject: Subject<'_>) -> String {
    let compiler = subject
        .compiler()
        .map(|compiler| format!(" %{}", compiler.node()));
    format!(
        "{}{}",
        subject.node().to_spec(),
        compiler.unwrap_or_default()
    )
}

/// A package with the dependencies that another lacks, which may be all that tells them apart.
fn contrast((subject, other): (Subject<'_>, Subject<'_>)) -> String {
    let graph = subject.graph;
    let theirs = graph.closure(&[other.position], DepTypes::RUNTIME);
    let ours = graph
        .closure(&[subject.position], DepTypes::RUNTIME)
        .into_iter()
        .skip(1);
    let unlike = ours
        .map(|position| &graph[position].node)
        .filter(|node| theirs.iter().all(|&their| graph[their].node != **node));
    let unlike: String = unlike.map(|node| format!(" ^{node}")).collect();
    format!(
        "{}{unlike} /{}",
        describe(subject),
        graph[subject.position].entry_hash().short()
    )
}
