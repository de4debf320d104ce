//! What modules are called.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hstore_project::Subject;
use hstore_project::modules::Tree;
use hstore_spec::DepTypes;

use super::{Error, Member, Neighbours, vendor};
use crate::modules::syntax::Language;

/// How many characters of the hash tell two equal names apart, when the settings do not say.
const USUAL_HASH_LENGTH: usize = 7;

/// What one module is called.
pub(super) struct Name {
    pub(super) text: String,
    /// Whether it is an earlier build that has left its name to a later one.
    pub(super) gave_way: bool,
}

/// The name of each member, by its position in the graph. `warnings` gets what people should know.
pub(super) fn assign(
    tree: &Tree,
    members: &[Member<'_>],
    neighbours: &Neighbours,
    warnings: &mut Vec<String>,
) -> Result<BTreeMap<usize, Name>, Error> {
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
        let claims = |member: &&&Member<'_>| !member.is_held_over || member.is_root();
        let claimants: Vec<_> = sharers.iter().filter(claims).collect();
        let explicit = claimants.iter().filter(|member| member.is_explicit).count();
        for member in &sharers {
            let gave_way = !claims(&member) && sharers.len() > 1;
            let keeps_it = claimants.len() <= 1 || member.is_explicit && explicit == 1;
            let length = match tree.hash_length {
                None | Some(0) if gave_way => USUAL_HASH_LENGTH,
                Some(length) => length,
                None if keeps_it => 0,
                None => USUAL_HASH_LENGTH,
            };
            let wanted = vendor::name(with_hash(&plain, member.subject, length), member.subject);
            let text = beside_neighbours(tree, member, wanted, neighbours, warnings)?;
            // A name cannot be a file and also the folder of other names.
            let file = folder.join(&text);
            let beneath = files.range(file.clone()..).next();
            let beneath = beneath.filter(|(other, _)| other.starts_with(&file));
            let above = || file.ancestors().find_map(|path| files.get(path));
            if let Some(other) = beneath.map(|(_, other)| other).or_else(above) {
                let [first, second] =
                    [(*other, member.subject), (member.subject, *other)].map(contrast);
                return Err(Error::Clash {
                    system: tree.system,
                    name: text,
                    first,
                    second,
                });
            }
            files.insert(file, member.subject);
            names.insert(member.subject.position, Name { text, gave_way });
        }
    }
    Ok(names)
}

/// `name`, or another if a neighbour in the same root has it for another build.
fn beside_neighbours(
    tree: &Tree,
    member: &Member<'_>,
    name: String,
    neighbours: &Neighbours,
    warnings: &mut Vec<String>,
) -> Result<String, Error> {
    let subject = member.subject;
    let build = subject.graph[subject.position].hash;
    let file = Language::of(tree.system).file(&member.folder, &name);
    let taken = neighbours.modules.get(&file);
    let Some((owner, theirs)) = taken.filter(|(_, theirs)| theirs.build != build) else {
        return Ok(name);
    };
    let is_fixed = tree.hash_length.is_some() && !member.is_held_over;
    if is_fixed || member.is_root() && theirs.root {
        return Err(Error::Taken {
            system: tree.system,
            name,
            owner: owner.clone(),
            package: describe(subject),
        });
    }
    let other = with_hash(&name, subject, USUAL_HASH_LENGTH);
    if member.is_explicit {
        warnings.push(format!(
            "{owner} has the {} module {name} for another build, so this one is {other}",
            tree.system
        ));
    }
    Ok(other)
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
