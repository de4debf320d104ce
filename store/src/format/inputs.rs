//! The hash that names an entry, and what goes into it.

use std::collections::BTreeMap;

use hstore_spec::{EntryHash, Link, Node, Value};
use serde::{Deserialize, Serialize};

use super::Encoder;

/// All that decides a build besides its node and its dependencies.
///
/// Each table maps a label that people can read to a checksum. The record keeps them, so that
/// `hstore diff` can say why two hashes differ.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HashInputs {
    /// The build interface number, which stands for hstore's `spack.package` and wrapper.
    pub interface: u32,
    /// Whether the build sees only what it declares.
    pub isolated: bool,
    /// The code of the recipe, and of the recipes and build systems that it imports.
    pub code: BTreeMap<String, String>,
    /// The source, the resources, the patches and any files that the request named.
    pub sources: BTreeMap<String, String>,
    /// The base and the compiler layers; for an external, its identity.
    pub host: BTreeMap<String, String>,
}

impl HashInputs {
    /// The hash of `node` built from these inputs against `deps`, in whichever order they come.
    ///
    /// Of an external's node only the name and version count. What else tells it from another is
    /// for the caller to put in [`host`](Self::host): a compiler stays the same compiler when it
    /// gains a language.
    pub fn hash(&self, node: &Node, deps: &[Link]) -> EntryHash {
        let Self {
            interface,
            isolated,
            code,
            sources,
            host,
        } = self;
        let mut encoder = Encoder::new("hstore entry 1");
        encode_node(&mut encoder, node);
        let mut deps: Vec<&Link> = deps.iter().collect();
        deps.sort_by_key(|link| (link.hash, link.types));
        encoder.list(deps, |encoder, link| {
            let types: Vec<_> = link.types.names().collect();
            encoder
                .bytes(link.hash.as_bytes())
                .strings(types)
                .strings(&link.virtuals)
        });
        encoder
            .number((*interface).into())
            .number((*isolated).into());
        for table in [code, sources, host] {
            encoder.list(table, |encoder, (label, checksum)| {
                encoder.bytes(label).bytes(checksum)
            });
        }
        EntryHash::from_digest(encoder.finish().as_bytes())
    }
}

fn encode_node(encoder: &mut Encoder, node: &Node) {
    // Naming every field makes whoever adds one decide here whether it counts. What a package
    // provides does not: it changes no build, and its dependents' edges name the virtuals.
    let Node {
        name,
        namespace,
        version,
        git_ref,
        variants,
        flags,
        platform,
        os,
        target,
        provides: _,
        patches,
        external,
    } = node;
    encoder
        .bytes(name)
        .bytes(version.as_str())
        .number(external.is_some().into());
    if external.is_some() {
        return;
    }
    encoder
        .bytes(namespace)
        .strings(git_ref)
        .bytes(platform)
        .bytes(os)
        .bytes(target);
    encoder.list(variants, |encoder, (name, value)| match value {
        Value::Bool(on) => encoder.bytes(name).number((*on).into()),
        Value::One(value) => encoder.bytes(name).number(2).bytes(value),
        Value::Many(values) => encoder.bytes(name).number(3).strings(values),
    });
    let flags: Vec<_> = flags
        .iter()
        .filter(|(_, flags)| !flags.is_empty())
        .collect();
    encoder.list(flags, |encoder, (name, flags)| {
        encoder.bytes(name).strings(flags)
    });
    encoder.strings(patches);
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use hstore_spec::DepTypes;

    use super::*;

    #[derive(Clone)]
    struct Case {
        inputs: HashInputs,
        node: Node,
        deps: Vec<Link>,
    }

    impl Case {
        fn new() -> Self {
            let table = |label: &str, sum: &str| BTreeMap::from([(label.into(), sum.into())]);
            let link = |name: &str, byte| Link {
                name: name.into(),
                version: "1".parse().unwrap(),
                hash: EntryHash::from_digest(&[byte; 32]),
                external: false,
                types: DepTypes::BUILD | DepTypes::LINK,
                virtuals: vec![],
            };
            let mut node = Node::new("core", "toy", "1.0".parse().unwrap());
            node.variants.insert("shared".into(), Value::Bool(true));
            node.variants
                .insert("libs".into(), Value::Many(vec!["a".into(), "b".into()]));
            node.flags
                .insert("cflags".into(), vec!["-g".into(), "-O2".into()]);
            let inputs = HashInputs {
                interface: 1,
                isolated: true,
                code: table("recipe", "c0"),
                sources: table("source", "50"),
                host: table("base", "ba"),
            };
            Self {
                inputs,
                node,
                deps: vec![link("a", 1), link("b", 2)],
            }
        }

        fn hash_after(change: fn(&mut Self)) -> EntryHash {
            let mut case = Self::new();
            change(&mut case);
            case.inputs.hash(&case.node, &case.deps)
        }
    }

    /// If this changes, every store and cache is out of date: change the domain's version instead.
    #[test]
    fn the_encoding_is_pinned() {
        insta::assert_snapshot!(Case::hash_after(|_| ()), @"i2r6ljnibuspb47prn66vov2bxccb6f2");
    }

    #[test]
    fn every_input_counts() {
        let changes: [fn(&mut Case); 14] = [
            |_| (),
            |case| case.node.version = "1.1".parse().unwrap(),
            |case| case.node.target = "zen4".into(),
            |case| case.node.patches.push("ab".into()),
            |case| {
                drop(
                    case.node
                        .variants
                        .insert("shared".into(), Value::Bool(false)),
                )
            },
            |case| {
                drop(
                    case.node
                        .variants
                        .insert("libs".into(), Value::Many(vec!["ab".into()])),
                )
            },
            |case| {
                case.node
                    .flags
                    .values_mut()
                    .for_each(|flags| flags.reverse())
            },
            |case| case.deps[0].hash = EntryHash::from_digest(&[3; 32]),
            |case| case.deps[0].types = DepTypes::BUILD,
            |case| case.deps[0].virtuals.push("mpi".into()),
            |case| case.inputs.interface += 1,
            |case| case.inputs.isolated = false,
            |case| case.inputs.host.clear(),
            |case| std::mem::swap(&mut case.inputs.code, &mut case.inputs.sources),
        ];
        let hashes: HashSet<_> = changes.into_iter().map(Case::hash_after).collect();
        assert_eq!(hashes.len(), changes.len());
    }

    #[test]
    fn the_order_of_dependencies_does_not_count() {
        assert_eq!(
            Case::hash_after(|case| case.deps.reverse()),
            Case::hash_after(|_| ())
        );
    }
}
