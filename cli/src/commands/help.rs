//! The list of commands in `hstore --help`, and what to suggest for a command that is not in it.

use std::fmt::Write;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Command, Error};

/// The commands by task. One that is in no group is listed under the last.
#[rustfmt::skip]
const GROUPS: &[(&str, &str)] = &[
    ("Find packages", "search info spec graph"),

    ("Install and use packages", "install remove upgrade run shell profile realise"),

    ("Work in a project", "init add drop sync lock outdated module"),

    ("Package your own software", "recipe repo develop test enter"),

    ("Understand what happened", "why diff log"),

    ("Look after the store", "list gc pin verify"),

    ("Share builds and sources", "cache key mirror export sbom"),

    ("Set up", "doctor import host config completions"),
];

/// The commands of Spack, conda and others, each with the one that does its job here.
const FOREIGN: &[(&str, &str)] = &[
    ("activate", "shell"),
    ("audit", "recipe check"),
    ("build", "realise"),
    ("build-env", "develop"),
    ("buildcache", "cache"),
    ("checksum", "recipe checksum"),
    ("clean", "gc"),
    ("compiler", "host"),
    ("compilers", "host list"),
    ("concretize", "lock"),
    ("containerize", "export"),
    ("create", "recipe new"),
    ("dependencies", "spec"),
    ("dependents", "why"),
    ("dev-build", "develop"),
    ("edit", "recipe edit"),
    ("exec", "run"),
    ("external", "host"),
    ("find", "list"),
    ("gpg", "key"),
    ("history", "profile history"),
    ("load", "shell"),
    ("location", "list --paths"),
    ("providers", "info"),
    ("rollback", "profile rollback"),
    ("show", "info"),
    ("solve", "spec"),
    ("tree", "spec"),
    ("update", "upgrade"),
    ("versions", "info"),
];

/// Makes the help of `command` list its subcommands under their tasks.
pub(super) fn grouped(command: Command) -> Command {
    let (heading, literal) = {
        let styles = command.get_styles();
        (*styles.get_header(), *styles.get_literal())
    };
    let place = |listed: &Command| {
        let within =
            |(_, names): &(_, &str)| names.split(' ').position(|name| name == listed.get_name());
        let mut groups = GROUPS.iter().enumerate();
        let found = groups.find_map(|(group, names)| Some((group, within(names)?)));
        found.unwrap_or((GROUPS.len() - 1, usize::MAX))
    };
    let shown = command.get_subcommands().filter(|each| !each.is_hide_set());
    let mut shown: Vec<_> = shown.map(|each| (place(each), each)).collect();
    shown.sort_by_key(|(place, _)| *place);
    let width = shown.iter().map(|(_, each)| each.get_name().len()).max();
    let width = width.unwrap_or_default();

    let mut list = String::new();
    for group in shown.chunk_by(|((one, _), _), ((other, _), _)| one == other) {
        let ((position, _), _) = group[0];
        let _ = writeln!(list, "{heading}{}:{heading:#}", GROUPS[position].0);
        for (_, each) in group {
            let (name, about) = (each.get_name(), each.get_about().unwrap_or_default());
            let _ = writeln!(list, "  {literal}{name:width$}{literal:#}  {about}");
        }
        list.push('\n');
    }
    command.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{heading}Options:{heading:#}\n{{options}}"
    ))
}

/// Where `first` is another tool's command, suggests ours and not one that is spelt like it.
pub(crate) fn suggest_equivalent(mut error: Error, first: Option<&str>) -> Error {
    let equivalent = FOREIGN.iter().find(|(theirs, _)| Some(*theirs) == first);
    if let Some((theirs, ours)) = equivalent
        && error.kind() == ErrorKind::InvalidSubcommand
        && error.get(ContextKind::InvalidSubcommand)
            == Some(&ContextValue::String((*theirs).into()))
    {
        let ours = ContextValue::String((*ours).into());
        error.insert(ContextKind::SuggestedSubcommand, ours);
    }
    error
}
