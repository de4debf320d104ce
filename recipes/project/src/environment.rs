//! Changes to environment variables, as externals, modules and `env_vars` spell them.

use hstore_spec::EnvOp;

use crate::document::{Entry, Value};
use crate::error::Result;

/// Reads `set`, `unset`, `prepend_path`, `append_path` and `remove_path`, in the order written.
pub(crate) fn read(section: &Value) -> Result<Vec<(EnvOp, &Value)>> {
    let mut changes = Vec::new();
    for action in section.entries()? {
        if action.key == "unset" {
            for item in action.value.items() {
                // Early releases took a map here, and ignored its values.
                let names = match item.entries() {
                    Ok(entries) => entries.iter().map(|entry| entry.key.clone()).collect(),
                    Err(_) => vec![item.string()?],
                };
                changes.extend(names.into_iter().map(|name| (EnvOp::Unset { name }, item)));
            }
            continue;
        }
        for variable in action.value.entries()? {
            changes.push((change(action, variable)?, &variable.value));
        }
    }
    Ok(changes)
}

fn change(action: &Entry, variable: &Entry) -> Result<EnvOp> {
    let (name, separator) = (variable.key.clone(), ":".to_owned());
    let value = if variable.value.is_empty() {
        String::new()
    } else {
        variable.value.string()?
    };
    Ok(match action.key.replace('-', "_").as_str() {
        "set" => EnvOp::Set { name, value },
        "prepend_path" => EnvOp::Prepend {
            name,
            value,
            separator,
        },
        "append_path" => EnvOp::Append {
            name,
            value,
            separator,
        },
        "remove_path" => EnvOp::Remove {
            name,
            value,
            separator,
        },
        other => {
            let error = action
                .place
                .error(format_args!("`{other}` is not a change to a variable"));
            return Err(error.hint("use set, unset, prepend_path, append_path or remove_path"));
        }
    })
}

impl crate::interpolation::Scope<'_> {
    /// Reads changes whose values may hold Spack's variables.
    pub(crate) fn changes(&self, section: &Value) -> Result<Vec<EnvOp>> {
        let mut changes: Vec<_> = read(section)?
            .into_iter()
            .map(|(change, _)| change)
            .collect();
        for value in changes.iter_mut().filter_map(EnvOp::value_mut) {
            *value = self.expand(value);
        }
        Ok(changes)
    }
}
