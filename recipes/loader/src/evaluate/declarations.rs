//! The digest of a recipe's directives.

use std::fmt::{self, Write};

use hstore_solver::Rules;

use crate::{DependencyPatch, Digest, Fetch, Patch, Placement, Resource};

/// Leaves out versions, messages, URLs and places in files, none of which changes a build.
pub(super) fn declarations(
    rules: &Rules,
    patches: &[Patch],
    others: &[DependencyPatch],
    resources: &[Resource],
) -> Digest {
    let mut text = String::new();
    write_rules(&mut text, rules)
        .and_then(|()| write_sources(&mut text, patches, others, resources))
        .expect("strings grow");
    Digest::of_bytes(text.as_bytes())
}

fn write_rules(text: &mut String, rules: &Rules) -> fmt::Result {
    for rule in &rules.variants {
        write!(
            text,
            "\nvariant {} {} {} {}|{}",
            rule.name, rule.default, rule.open, rule.sticky, rule.when
        )?;
        rule.values
            .iter()
            .try_for_each(|value| write!(text, "|{} {}", value.value, value.when))?;
        rule.disjoint_sets
            .iter()
            .try_for_each(|set| write!(text, "|set {}", set.join(",")))?;
    }
    for rule in &rules.dependencies {
        write!(
            text,
            "\ndepends {} {}|{}|{}",
            rule.types, rule.extends, rule.spec, rule.when
        )?;
    }
    for rule in &rules.provides {
        write!(text, "\nprovides {}", rule.when)?;
        rule.virtuals
            .iter()
            .try_for_each(|spec| write!(text, "|{spec}"))?;
    }
    for rule in &rules.conflicts {
        write!(text, "\nconflicts {}|{}", rule.spec, rule.when)?;
    }
    for requirement in rules.requirements.iter().map(|rule| &rule.requirement) {
        write!(
            text,
            "\nrequires {} {}",
            requirement.exactly_one, requirement.when
        )?;
        requirement
            .alternatives
            .iter()
            .try_for_each(|spec| write!(text, "|{spec}"))?;
    }
    Ok(())
}

fn write_sources(
    text: &mut String,
    patches: &[Patch],
    others: &[DependencyPatch],
    resources: &[Resource],
) -> fmt::Result {
    patches
        .iter()
        .try_for_each(|patch| write_patch(text, patch))?;
    for other in others {
        write_patch(text, &other.patch)?;
        write!(text, "|in {}|{}", other.dependency, other.when)?;
    }
    for resource in resources {
        write!(
            text,
            "\nresource {}|{}|{}|",
            resource.name, resource.when, resource.destination
        )?;
        match &resource.placement {
            Placement::Default => {}
            Placement::Folder(folder) => write!(text, "{folder}|")?,
            Placement::Parts(parts) => parts
                .iter()
                .try_for_each(|(from, to)| write!(text, "{from}>{to}|"))?,
        }
        match &resource.fetch {
            Fetch::Archive(archive) => {
                write!(text, "{} ", archive.expand)?;
                archive
                    .checksum
                    .iter()
                    .try_for_each(|checksum| write!(text, "{checksum}"))?;
            }
            Fetch::Git(git) => text.extend(
                [&git.commit, &git.tag, &git.branch]
                    .into_iter()
                    .flatten()
                    .cloned(),
            ),
            Fetch::Nothing | Fetch::Unsupported(_) => {}
        }
    }
    Ok(())
}

fn write_patch(text: &mut String, patch: &Patch) -> fmt::Result {
    let Patch {
        sha256,
        level,
        reverse,
        working_dir,
        when,
        ..
    } = patch;
    write!(
        text,
        "\npatch {sha256} {level} {reverse} {working_dir}|{when}"
    )
}
