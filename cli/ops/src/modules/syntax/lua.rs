//! Module files for Lmod.

use std::path::Path;

use hstore_spec::EnvOp;
use hstore_store::profile::{Piece, pieces};

use super::{Syntax, quoted};

pub(super) struct Lua;

impl Syntax for Lua {
    fn extension(&self) -> &'static str {
        ".lua"
    }

    fn heading(&self) -> &'static str {
        "-- Written by hstore.\n"
    }

    fn quote(&self, text: &str) -> String {
        quote(text)
    }

    fn whatis(&self, line: &str) -> String {
        call("whatis", &[line])
    }

    fn help(&self, lines: &[String]) -> String {
        call("help", &[&lines.join("\n")]).replace('\n', "\\n")
    }

    fn family(&self, name: &str) -> String {
        call("family", &[name])
    }

    fn conflict(&self, name: &str) -> String {
        call("conflict", &[name])
    }

    fn prerequisite(&self, name: &str) -> String {
        call("prereq", &[name])
    }

    fn load(&self, name: &str) -> String {
        call("depends_on", &[name])
    }

    fn inherit(&self, _name: &str) -> String {
        call("inherit", &[])
    }

    fn change(&self, operation: &EnvOp) -> Option<String> {
        change(operation)
    }

    fn condition(&self, variables: &[(String, String)]) -> String {
        let test = |(name, value): &(String, String)| {
            format!("{} == {}", call("os.getenv", &[name]), quote(value))
        };
        Vec::from_iter(variables.iter().map(test)).join(" and ")
    }

    fn provided(&self, condition: &str, statement: &str) -> String {
        format!("if {condition} then {statement} end")
    }

    fn choose(&self, variable: &str, earlier: &[(String, String)], current: &str) -> String {
        // Lmod also reads a loaded module again to check its dependencies, and in a new shell.
        let loaded = format!(
            "local hstore_loaded = ({{unload = true, dependencyCk = true, refresh = true}})[mode()] and ({} or \"\")",
            call("os.getenv", &[variable])
        );
        let branch = |(value, code): &(String, String)| {
            format!("if hstore_loaded == {} then\n{code}else", quote(value))
        };
        let branches: String = earlier.iter().map(branch).collect();
        format!("{loaded}\n{branches}\n{current}end\n")
    }

    fn hide(&self, name: &str) -> String {
        call("hide_version", &[name])
    }

    fn hide_file(&self, file: &Path) -> Option<String> {
        let file = file
            .to_str()
            .filter(|file| !file.contains(char::is_control))?;
        Some(call("hide_modulefile", &[file]))
    }

    fn make_default(&self, name: &str) -> String {
        call("module_version", &[name, "default"])
    }
}

fn change(change: &EnvOp) -> Option<String> {
    let list = |function: &str, name: &str, value: &str, separator: &str| {
        let arguments = [quote(name), expression(value), quote(separator)];
        format!("{function}({})", arguments.join(", "))
    };
    Some(match change {
        EnvOp::Set { name, value } => format!("setenv({}, {})", quote(name), expression(value)),
        EnvOp::Unset { name } => call("unsetenv", &[name]),
        EnvOp::Prepend {
            name,
            value,
            separator,
        } => list("prepend_path", name, value, separator),
        EnvOp::Append {
            name,
            value,
            separator,
        } => list("append_path", name, value, separator),
        EnvOp::Remove {
            name,
            value,
            separator,
        } => list("remove_path", name, value, separator),
        // Lmod never adds an item twice.
        EnvOp::Dedupe { .. } => return None,
    })
}

/// A recorded value, with the home and the name of whoever loads the module.
fn expression(value: &str) -> String {
    let code = |piece| match piece {
        Piece::Text(text) => quote(text),
        Piece::Variable(name) => format!("({} or \"\")", call("os.getenv", &[name])),
    };
    match value {
        "" => quote(""),
        _ => Vec::from_iter(pieces(value).into_iter().map(code)).join(" .. "),
    }
}

fn call(function: &str, arguments: &[&str]) -> String {
    let arguments: Vec<_> = arguments.iter().map(|argument| quote(argument)).collect();
    format!("{function}({})", arguments.join(", "))
}

fn quote(text: &str) -> String {
    quoted(text, "\\\"")
}
