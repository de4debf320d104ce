//! Putting a name before the prompt of the shell that `hstore shell` starts.
//!
//! The user's own start-up files run as ever. They set the prompt, so it is marked after them.

use std::io;
use std::path::Path;
use std::process::Command;

use hstore_store::disk;
use tempfile::TempDir;

/// A hook that runs before each prompt, since themes make theirs anew each time.
const HOOK: &str = r#"_hstore_prompt() { case $PS1 in *"($HSTORE_PROMPT) "*) ;; *) PS1="($HSTORE_PROMPT) $PS1" ;; esac; }"#;

const BASH: &str = r#"
[ ! -r ~/.bashrc ] || . ~/.bashrc
PROMPT_COMMAND+=$'\n_hstore_prompt'
"#;

const ZSH: &str = r#"
if (( ${+HSTORE_ZDOTDIR} )); then ZDOTDIR=$HSTORE_ZDOTDIR; else unset ZDOTDIR; fi
unset HSTORE_ZDOTDIR
[[ ! -r ${ZDOTDIR:-$HOME}/.zshenv ]] || . ${ZDOTDIR:-$HOME}/.zshenv
precmd_functions+=(_hstore_prompt)
"#;

const FISH: &str = r#"
functions --copy fish_prompt _hstore_prompt
function fish_prompt
    set --local own (_hstore_prompt | string collect)
    printf '(%s) %s' $HSTORE_PROMPT "$own"
end
"#;

/// Makes the interactive `shell` show `name`. What is returned must last until it has started.
pub(crate) fn mark(shell: &mut Command, name: &str) -> io::Result<Option<TempDir>> {
    // A prompt is expanded again and again, so it gets only what no shell takes for code.
    let is_plain = |letter: char| letter.is_alphanumeric() || "@+~._- ".contains(letter);
    let name = name.replace(|letter| !is_plain(letter), "_");
    shell.env("HSTORE_PROMPT", &name);
    let start_up = |file: &str, code: &str| -> io::Result<TempDir> {
        let folder = tempfile::tempdir()?;
        disk::write_unflushed(folder.path().join(file), [HOOK, code].concat())?;
        Ok(folder)
    };
    let program = Path::new(shell.get_program()).file_name();
    match program.and_then(|program| program.to_str()) {
        Some("bash") => {
            let folder = start_up("bashrc", BASH)?;
            shell.arg("--rcfile").arg(folder.path().join("bashrc"));
            return Ok(Some(folder));
        }
        Some("zsh") => {
            let folder = start_up(".zshenv", ZSH)?;
            shell.envs(std::env::var_os("ZDOTDIR").map(|own| ("HSTORE_ZDOTDIR", own)));
            shell.env("ZDOTDIR", folder.path());
            return Ok(Some(folder));
        }
        Some("fish") => shell.args(["--init-command", FISH]),
        _ => shell.env("PS1", format!("({name}) $ ")),
    };
    Ok(None)
}
