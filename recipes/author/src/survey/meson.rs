//! `meson.build`, those below it, and its options.

use std::path::PathBuf;

use super::calls::{arguments, calls, strings, uncommented};
use super::{Kind, Survey, Tree, at_least, is_aside};

/// How many files are followed.
const MAX_FILES: usize = 500;

pub(super) fn read(tree: &Tree, survey: &mut Survey) {
    let mut folders = vec![(PathBuf::new(), true)];
    for _ in 0..MAX_FILES {
        let Some((folder, is_always_read)) = folders.pop() else {
            break;
        };
        let text = uncommented(&tree.read(folder.join("meson.build")));
        for call in calls(&text, "'") {
            let all = arguments(call.inside, "'");
            let keyword = |key: &str| keyword(&all, key);
            let first = all.first().filter(|it| pattern!("^'[^']*'$").is_match(it));
            let first = first.map_or("", |it| it.trim_matches('\''));
            let is_reached = is_always_read && !is_in_block(&text[..call.start]);
            let is_required = is_reached && keyword("required").is_none_or(|it| it == "true");
            let least = |key| {
                at_least(
                    keyword(key)
                        .and_then(|it| strings(it).next()?.strip_prefix(">="))
                        .unwrap_or(""),
                )
            };
            match call.name {
                "project" | "add_languages" => {
                    let positional = all.iter().filter(|it| it.starts_with(['\'', '[']));
                    let names = positional
                        .skip(usize::from(call.name == "project"))
                        .flat_map(|it| strings(it));
                    names.for_each(|name| survey.need_language(name, is_required));
                    if call.name == "project" {
                        let literal = |key| {
                            Some(
                                keyword(key)?
                                    .strip_prefix('\'')?
                                    .trim_end_matches('\'')
                                    .to_owned(),
                            )
                        };
                        (survey.name, survey.version) = (Some(first.into()), literal("version"));
                        if let Some(need) = survey.need(Kind::Recipe, "meson", true) {
                            need.versions = least("meson_version");
                        }
                    }
                }
                "dependency" => {
                    survey.need_modules(first, is_required);
                }
                "find_library" => _ = survey.need(Kind::Library, first, is_required),
                "find_program"
                    if is_required
                        && !first.contains(['.', '/'])
                        && !tree.0.join(&folder).join(first).exists() =>
                {
                    survey.need(Kind::Tool, first, true);
                }
                "find_installation" => _ = survey.need(Kind::Recipe, "python", is_required),
                "subdir" if !first.is_empty() && !is_aside(first) => {
                    folders.push((folder.join(first), is_reached))
                }
                _ => {}
            }
        }
    }
    let options = uncommented(&(tree.read("meson.options") + &tree.read("meson_options.txt")));
    for call in calls(&options, "'").filter(|call| call.name == "option") {
        let all = arguments(call.inside, "'");
        if keyword(&all, "type") == Some("'boolean'") {
            let is_on = keyword(&all, "value").is_none_or(|value| value.contains("true"));
            survey.offer_switch(all[0].trim_matches('\''), is_on);
        }
    }
}

fn keyword<'a>(arguments: &[&'a str], key: &str) -> Option<&'a str> {
    let value = |argument: &&'a str| {
        Some(
            argument
                .strip_prefix(key)?
                .trim_start()
                .strip_prefix(':')?
                .trim(),
        )
    };
    arguments.iter().find_map(value)
}

/// Whether what follows `before` stands in an `if` or a loop.
fn is_in_block(before: &str) -> bool {
    let opened = pattern!(r"(?m)^\s*(if|foreach)\b")
        .find_iter(before)
        .count();
    opened
        > pattern!(r"(?m)^\s*end(if|foreach)\b")
            .find_iter(before)
            .count()
}
