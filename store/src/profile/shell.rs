//! Shell code that changes the environment. Whatever a value holds, it stays text.

use std::fmt::Write;

use hstore_spec::EnvOp;

use super::environment::{by_variable, outcome};

/// A family of shells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    /// sh, bash, zsh and ksh.
    Posix,
    /// fish.
    Fish,
    /// tcsh.
    Csh,
}

/// Items to put around whatever a list holds when the code runs.
struct Extension<'a> {
    before: Vec<&'a str>,
    after: Vec<&'a str>,
    separator: &'a str,
}

impl Shell {
    /// The family of a program, such as `/bin/zsh` or a login shell's `-bash`.
    pub fn of(program: &str) -> Option<Self> {
        match program.trim().rsplit('/').next()?.trim_start_matches('-') {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "mksh" | "ash" => Some(Self::Posix),
            "fish" => Some(Self::Fish),
            "csh" | "tcsh" => Some(Self::Csh),
            _ => None,
        }
    }

    /// Code that makes the changes.
    ///
    /// Additions to a list are made to its value when the code runs, so the code can be saved.
    /// Anything else is worked out from `current`. A name that a shell cannot spell is left out.
    pub fn code(self, operations: &[EnvOp], current: impl Fn(&str) -> Option<String>) -> String {
        let mut code = String::new();
        for (name, operations) in by_variable(operations)
            .into_iter()
            .filter(|(name, _)| is_identifier(name))
        {
            let line = match Extension::of(&operations) {
                Some(extension) => self.extend(name, &extension),
                None => self.assign(name, outcome(name, current(name), &operations).as_deref()),
            };
            // tcsh's `eval` joins the lines, so each ends in a semicolon.
            writeln!(code, "{line};").expect("a string takes any text");
        }
        code
    }

    /// `text` as one word.
    pub fn quote(self, text: &str) -> String {
        let escaped = match self {
            Self::Posix => text.replace('\'', r"'\''"),
            Self::Fish => text
                .replace('\\', r"\\")
                .replace('\'', r"\'")
                .replace('\n', r"'\n'"),
            Self::Csh => text.chars().fold(String::new(), |mut escaped, letter| {
                match letter {
                    '\'' | '!' | '\\' => escaped.extend(['\'', '\\', letter, '\'']),
                    '\n' => escaped.push_str(r"'$'\n''"),
                    _ => escaped.push(letter),
                }
                escaped
            }),
        };
        format!("'{escaped}'")
    }

    fn assign(self, name: &str, value: Option<&str>) -> String {
        match (self, value.map(|value| self.quote(value))) {
            (Self::Posix, Some(value)) => format!("export {name}={value}"),
            (Self::Posix, None) => format!("unset {name}"),
            (Self::Fish, Some(value)) => format!("set -gx {name} {value}"),
            (Self::Fish, None) => format!("set -e {name}; or true"),
            (Self::Csh, Some(value)) => format!("setenv {name} {value}"),
            (Self::Csh, None) => format!("unsetenv {name}"),
        }
    }

    fn extend(self, name: &str, extension: &Extension<'_>) -> String {
        let Extension {
            before,
            after,
            separator,
        } = extension;
        let alone = self.assign(name, Some(&[&before[..], after].concat().join(separator)));
        let word = |parts: &[&str]| {
            if parts.len() > 1 {
                self.quote(&parts.join(separator))
            } else {
                String::new()
            }
        };
        let (head, tail) = (
            word(&[&before[..], &[""]].concat()),
            word(&[&[""], &after[..]].concat()),
        );
        match self {
            Self::Posix => {
                format!(
                    r#"if [ -n "${{{name}-}}" ]; then export {name}={head}"${name}"{tail}; else {alone}; fi"#
                )
            }
            Self::Fish => {
                format!(
                    r#"if test -n "${name}"; set -gx {name} {head}"${name}"{tail}; else; {alone}; end"#
                )
            }
            Self::Csh => format!(
                "if (! $?{name}) setenv {name} ''; \
                 if (x${{{name}:q}} != x) setenv {name} {head}${{{name}:q}}{tail}; \
                 if (x${{{name}:q}} == x) {alone}"
            ),
        }
    }
}

impl<'a> Extension<'a> {
    /// What the operations amount to, if they only add to one list.
    fn of(operations: &[&'a EnvOp]) -> Option<Self> {
        let mut extension: Option<Self> = None;
        for operation in operations {
            let (EnvOp::Prepend {
                value, separator, ..
            }
            | EnvOp::Append {
                value, separator, ..
            }) = operation
            else {
                return None;
            };
            let list = extension.get_or_insert(Self {
                before: Vec::new(),
                after: Vec::new(),
                separator,
            });
            if list.separator != separator {
                return None;
            }
            match operation {
                EnvOp::Prepend { .. } => list.before.insert(0, value),
                _ => list.after.push(value),
            }
        }
        extension
    }
}

fn is_identifier(name: &str) -> bool {
    !name.starts_with(|letter: char| letter.is_ascii_digit())
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
