//! Module files for Lmod.

use hstore_spec::EnvOp;

use super::{Module, Opening, Syntax, quoted};

pub(super) struct Lua;

impl Syntax for Lua {
    fn extension(&self) -> &'static str {
        ".lua"
    }

    fn heading(&self) -> &'static str {
        "-- Written by hstore.\n"
    }

    fn statements(&self, module: &Module) -> Vec<String> {
        let mut lines = vec![call("whatis", &[&module.whatis()])];
        for (function, names) in [
            ("family", &module.families),
            ("conflict", &module.conflicts),
            ("prereq", &module.prerequisites),
            ("depends_on", &module.loads),
        ] {
            lines.extend(names.iter().map(|name| call(function, &[name])));
        }
        lines.extend(module.environment.iter().filter_map(change));
        lines.extend(module.opens.iter().map(opening));
        lines
    }

    fn marks(&self, module: &Module) -> Vec<String> {
        let hidden = module.hidden.then(|| call("hide_version", &[&module.name]));
        let default = module
            .is_default()
            .then(|| call("module_version", &[&module.name, "default"]));
        hidden.into_iter().chain(default).collect()
    }
}

fn change(change: &EnvOp) -> Option<String> {
    Some(match change {
        EnvOp::Set { name, value } => call("setenv", &[name, value]),
        EnvOp::Unset { name } => call("unsetenv", &[name]),
        EnvOp::Prepend {
            name,
            value,
            separator,
        } => call("prepend_path", &[name, value, separator]),
        EnvOp::Append {
            name,
            value,
            separator,
        } => call("append_path", &[name, value, separator]),
        EnvOp::Remove {
            name,
            value,
            separator,
        } => call("remove_path", &[name, value, separator]),
        // Lmod never adds an item twice.
        EnvOp::Dedupe { .. } => return None,
    })
}

fn opening(opening: &Opening) -> String {
    let open = call("prepend_path", &["MODULEPATH", &opening.folder]);
    if opening.when.is_empty() {
        return open;
    }
    let test = |(name, value): &(String, String)| {
        format!("{} == {}", call("os.getenv", &[name]), quote(value))
    };
    let tests: Vec<_> = opening.when.iter().map(test).collect();
    format!("if {} then {open} end", tests.join(" and "))
}

fn call(function: &str, arguments: &[&str]) -> String {
    let arguments: Vec<_> = arguments.iter().map(|argument| quote(argument)).collect();
    format!("{function}({})", arguments.join(", "))
}

fn quote(text: &str) -> String {
    quoted(text, "\\\"")
}
