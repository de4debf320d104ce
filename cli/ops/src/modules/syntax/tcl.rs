//! Module files for Environment Modules, from version 4 on. Lmod reads them too.

use hstore_spec::EnvOp;

use super::{Module, Opening, Syntax, quoted};

pub(super) struct Tcl;

impl Syntax for Tcl {
    fn extension(&self) -> &'static str {
        ""
    }

    fn heading(&self) -> &'static str {
        "#%Module1.0\n# Written by hstore.\n"
    }

    fn statements(&self, module: &Module) -> Vec<String> {
        let mut lines = vec![command("module-whatis", &[&module.whatis()])];
        lines.extend(
            module
                .families
                .iter()
                .map(|name| where_known("family", name, None)),
        );
        lines.extend(
            module
                .conflicts
                .iter()
                .map(|name| command("conflict", &[name])),
        );
        lines.extend(
            module
                .prerequisites
                .iter()
                .map(|name| command("prereq", &[name])),
        );
        lines.extend(
            module
                .loads
                .iter()
                .map(|name| where_known("depends-on", name, Some("module load"))),
        );
        lines.extend(module.environment.iter().filter_map(change));
        lines.extend(module.opens.iter().map(opening));
        lines
    }

    fn marks(&self, module: &Module) -> Vec<String> {
        let hidden = module.hidden.then(|| {
            ["module-hide", "hide-version"].map(|name| where_known(name, &module.name, None))
        });
        let default = module
            .is_default()
            .then(|| command("module-version", &[&module.name, "default"]));
        hidden.into_iter().flatten().chain(default).collect()
    }
}

/// A command that some systems or versions lack. Its argument is a checked name, and so holds no brace.
fn where_known(name: &str, argument: &str, otherwise: Option<&str>) -> String {
    let otherwise = otherwise.map(|older| format!(" else {{{}}}", command(older, &[argument])));
    format!(
        "if {{[llength [info commands {name}]]}} {{{}}}{}",
        command(name, &[argument]),
        otherwise.unwrap_or_default()
    )
}

fn change(change: &EnvOp) -> Option<String> {
    let list = |verb: &str, name: &str, value: &str, separator: &str| match separator {
        ":" => command(verb, &[name, value]),
        _ => command(&format!("{verb} --delim"), &[separator, name, value]),
    };
    Some(match change {
        EnvOp::Set { name, value } => command("setenv", &[name, value]),
        EnvOp::Unset { name } => command("unsetenv", &[name]),
        EnvOp::Prepend {
            name,
            value,
            separator,
        } => list("prepend-path", name, value, separator),
        EnvOp::Append {
            name,
            value,
            separator,
        } => list("append-path", name, value, separator),
        EnvOp::Remove {
            name,
            value,
            separator,
        } => list("remove-path", name, value, separator),
        // Environment Modules never adds an item twice.
        EnvOp::Dedupe { .. } => return None,
    })
}

fn opening(opening: &Opening) -> String {
    let open = command("prepend-path", &["MODULEPATH", &opening.folder]);
    if opening.when.is_empty() {
        return open;
    }
    let test = |(name, value): &(String, String)| {
        format!(
            "[info exists ::env({name})] && $::env({name}) eq {}",
            quote(value)
        )
    };
    let tests: Vec<_> = opening.when.iter().map(test).collect();
    format!("if {{{}}} {{{open}}}", tests.join(" && "))
}

fn command(name: &str, arguments: &[&str]) -> String {
    arguments.iter().fold(name.to_owned(), |line, argument| {
        format!("{line} {}", quote(argument))
    })
}

fn quote(text: &str) -> String {
    quoted(text, "\\\"$[]{}")
}
