//! Module files for Environment Modules, from version 4 on. Lmod reads them too.

use std::path::Path;

use hstore_spec::EnvOp;
use hstore_store::profile::{Piece, pieces};

use super::{Syntax, quoted, text};

pub(super) struct Tcl;

impl Syntax for Tcl {
    fn extension(&self) -> &'static str {
        ""
    }

    fn heading(&self) -> &'static str {
        "#%Module1.0\n# Written by hstore.\n"
    }

    fn quote(&self, text: &str) -> String {
        quote(text)
    }

    fn whatis(&self, line: &str) -> String {
        command("module-whatis", &[&for_lmod(line)])
    }

    fn help(&self, lines: &[String]) -> String {
        let print = |line: &String| command("    puts stderr", &[&for_lmod(line)]);
        format!(
            "proc ModulesHelp {{}} {{\n{}}}",
            text(lines.iter().map(print))
        )
    }

    fn family(&self, name: &str) -> String {
        where_known("family", name, None)
    }

    fn conflict(&self, name: &str) -> String {
        command("conflict", &[name])
    }

    fn prerequisite(&self, name: &str) -> String {
        command("prereq", &[name])
    }

    fn load(&self, name: &str) -> String {
        where_known("depends-on", name, Some("module load"))
    }

    fn inherit(&self, name: &str) -> String {
        let script = include_str!("inherit.tcl").trim_end();
        format!("{}\n{script}", command("set hstore_name", &[name]))
    }

    fn change(&self, operation: &EnvOp) -> Option<String> {
        change(operation)
    }

    fn condition(&self, variables: &[(String, String)]) -> String {
        let test = |(name, value): &(String, String)| {
            let value = quote(value);
            format!("[info exists ::env({name})] && $::env({name}) eq {value}")
        };
        Vec::from_iter(variables.iter().map(test)).join(" && ")
    }

    fn provided(&self, condition: &str, statement: &str) -> String {
        format!("if {{{condition}}} {{{statement}}}")
    }

    fn choose(&self, variable: &str, earlier: &[(String, String)], current: &str) -> String {
        let loaded = format!(
            "set hstore_loaded -\nif {{[module-info mode] in {{unload remove refresh}}}} {{\n    \
             set hstore_loaded [lindex [array get ::env {variable}] 1]\n}}"
        );
        let branch = |(value, code): &(String, String)| {
            format!(
                "if {{$hstore_loaded eq {}}} {} else",
                quote(value),
                script(code)
            )
        };
        let branches: String = earlier.iter().map(branch).collect();
        format!("{loaded}\n{branches} {}\n", script(current))
    }

    fn hide(&self, name: &str) -> String {
        let commands = ["module-hide", "hide-version"];
        commands
            .map(|command| where_known(command, name, None))
            .join("\n")
    }

    fn hide_file(&self, _file: &Path) -> Option<String> {
        None
    }

    fn make_default(&self, name: &str) -> String {
        command("module-version", &[name, "default"])
    }
}

/// Lmod turns Tcl into Lua, and puts descriptions between `[===[` and `]===]` as they are.
fn for_lmod(line: &str) -> String {
    line.replace("]=", "] =")
}

/// `code` as one word. A comment in a site's template may hold a brace that has no partner.
fn script(code: &str) -> String {
    let (mut depth, mut characters) = (0, code.chars());
    while let Some(character) = characters.next().filter(|_| depth >= 0) {
        match character {
            '\\' => drop(characters.next()),
            '{' => depth += 1,
            '}' => depth -= 1,
            _ => {}
        }
    }
    if depth == 0 {
        format!("{{\n{code}}}")
    } else {
        quote(code)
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
    let list = |verb: &str, name: &str, value: &str, separator: &str| {
        let start = match separator {
            ":" => command(verb, &[name]),
            _ => command(&format!("{verb} --delim"), &[separator, name]),
        };
        format!("{start} {}", word(value))
    };
    Some(match change {
        EnvOp::Set { name, value } => format!("{} {}", command("setenv", &[name]), word(value)),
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

/// A recorded value, with the home and the name of whoever loads the module.
fn word(value: &str) -> String {
    let code = |piece| match piece {
        Piece::Text(text) => quote(text),
        Piece::Variable(name) => format!("[lindex [array get ::env {name}] 1]"),
    };
    match &Vec::from_iter(pieces(value).into_iter().map(code))[..] {
        [] => quote(""),
        [one] => one.clone(),
        several => format!("[join [list {}] {{}}]", several.join(" ")),
    }
}

fn command(name: &str, arguments: &[&str]) -> String {
    arguments.iter().fold(name.to_owned(), |line, argument| {
        format!("{line} {}", quote(argument))
    })
}

fn quote(text: &str) -> String {
    quoted(text, "\\\"$[]{}")
}
