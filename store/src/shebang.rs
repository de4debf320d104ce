//! The first lines of scripts: reading who runs one, and writing that so that it always works.

use memchr::{memchr, memmem};

/// Kernels before 5.1 read only this much of a script's first line.
pub(crate) const MAX_SHEBANG_BYTES: usize = 127;

/// What marks the comment into which a first line has been moved.
const MOVED: &str = "hstore: exec ";

/// A script, apart from the way in which it is started.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Script<'a> {
    pub(crate) interpreter: String,
    /// As for the kernel, all that follows the interpreter is one argument. It may be empty.
    pub(crate) argument: String,
    /// A line that declares an encoding, which is the second or has no effect. It may be empty.
    encoding: &'a [u8],
    body: &'a [u8],
}

impl<'a> Script<'a> {
    /// Takes the first line at its word.
    pub(crate) fn plain(text: &'a [u8]) -> Option<Self> {
        let (first, rest) = split_line(text);
        let command = std::str::from_utf8(first.strip_prefix(b"#!")?).ok()?.trim();
        let (interpreter, argument) = command.split_once([' ', '\t']).unwrap_or((command, ""));
        Some(Self::new(interpreter, argument.trim_start(), rest))
    }

    /// Also sees through the shell code that sealing, or pip, puts in place of a long first line.
    pub(crate) fn parse(text: &'a [u8]) -> Option<Self> {
        let plain = Self::plain(text)?;
        let inner = plain.moved_by_sealing().or_else(|| plain.moved_by_pip());
        Some(inner.unwrap_or(plain))
    }

    fn new(interpreter: &str, argument: &str, rest: &'a [u8]) -> Self {
        let (line, after) = split_line(rest);
        let is_encoding = line.starts_with(b"#")
            && memmem::find(line, b"coding").is_some()
            && memmem::find(line, MOVED.as_bytes()).is_none();
        let (encoding, body) = if is_encoding {
            (line, after)
        } else {
            (&[][..], rest)
        };
        Self {
            interpreter: interpreter.into(),
            argument: argument.into(),
            encoding,
            body,
        }
    }

    fn moved_by_sealing(&self) -> Option<Self> {
        let (line, body) = split_line(self.body);
        let (_, command) = std::str::from_utf8(line).ok()?.split_once(MOVED)?;
        let (interpreter, argument) = command_before_arguments(command)?;
        self.argument.starts_with("-S ").then_some(Self {
            interpreter,
            argument,
            encoding: self.encoding,
            body,
        })
    }

    /// pip writes two lines that `sh` takes for a command, and Python for a string.
    fn moved_by_pip(&self) -> Option<Self> {
        let (line, rest) = split_line(self.body);
        let command = std::str::from_utf8(line.strip_prefix(b"'''exec' ")?).ok()?;
        let (interpreter, argument) = command_before_arguments(command)?;
        let rest = rest.strip_prefix(b"' '''\n")?;
        Some(Self::new(&interpreter, &argument, rest))
    }

    /// The name of the program that runs it, which `env` may be asked to look for.
    pub(crate) fn program_name(&self) -> &str {
        let base_name = |path| str::rsplit(path, '/').next().unwrap_or_default();
        match base_name(&self.interpreter) {
            "env" => base_name(
                self.argument
                    .split_whitespace()
                    .find(|word| !word.starts_with('-') && !word.contains('='))
                    .unwrap_or(""),
            ),
            program => program,
        }
    }

    /// Its text, with an ordinary first line if a kernel can read that.
    pub(crate) fn text(&self) -> Vec<u8> {
        let first = format!("#!{} {}", self.interpreter, self.argument);
        let first = first.trim_end();
        if first.len() > MAX_SHEBANG_BYTES || self.interpreter.contains(char::is_whitespace) {
            return self.text_through_shell();
        }
        [first.as_bytes(), b"\n", &self.encoding_line(), self.body].concat()
    }

    /// Its text with the command in a comment, and a first line that has a shell run that.
    ///
    /// The script stays valid in its own language, so it can still be handed to its interpreter.
    /// The shell is bash, since dash would drop exported functions such as `module`; with `-p` and
    /// `--norc` it passes them on and reads no file of the user's.
    pub(crate) fn text_through_shell(&self) -> Vec<u8> {
        let quoted: Vec<_> = [&self.interpreter, &self.argument]
            .into_iter()
            .filter(|word| !word.is_empty())
            .map(|word| format!("'{}'", word.replace('\'', r"'\''")))
            .collect();
        let skip = "read -r _;".repeat(if self.encoding.is_empty() { 1 } else { 2 });
        let Language { name, open, close } = Language::of(self.program_name());
        let launch = format!(
            "#!/usr/bin/env -S /bin/bash --norc -pc \
             '{{ {skip}read -r _ _ _l;}}<\"$0\";eval \"$_l\"{name}'\n"
        );
        let comment = format!("{open}{MOVED}{} \"$0\" \"$@\"{close}\n", quoted.join(" "));
        let encoding = self.encoding_line();
        [launch.as_bytes(), &encoding, comment.as_bytes(), self.body].concat()
    }

    fn encoding_line(&self) -> Vec<u8> {
        match self.encoding {
            [] => Vec::new(),
            line => [line, b"\n"].concat(),
        }
    }
}

/// The interpreter and its argument in shell code such as `'/bin/python' -E "$0" "$@"`.
fn command_before_arguments(code: &str) -> Option<(String, String)> {
    let words = shlex::split(code.split_once(r#" "$0" "$@""#)?.0)?;
    let (interpreter, arguments) = words.split_first()?;
    Some((interpreter.clone(), arguments.join(" ")))
}

pub(crate) fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    memchr(b'\n', text).map_or((text, &[]), |end| (&text[..end], &text[end + 1..]))
}

/// How to write a comment that `read` sees as two words and a command.
struct Language {
    /// Perl and Ruby hand a script back to its first line unless that line holds their name.
    name: &'static str,
    open: &'static str,
    close: &'static str,
}

/// The interpreters whose [`Language`] is not the shell's, by how their names start.
const LANGUAGES: &[(&[&str], &str, &str, &str)] = &[
    (&["perl"], " #perl", "# ", ""),
    (&["ruby", "jruby"], " #ruby", "# ", ""),
    (&["lua", "texlua", "runghc", "runhaskell"], "", "-- ", ""),
    (&["node", "deno", "groovy", "scala"], "", "// ", ""),
    (&["php"], "", "<?php //", " # ?>"),
    (&["escript"], "", "% ", ""),
    (&["racket"], "", "; ", ""),
];

impl Language {
    fn of(program: &str) -> Self {
        let is = |names: &[&str]| names.iter().any(|name| program.starts_with(name));
        let found = LANGUAGES.iter().find(|(programs, ..)| is(programs));
        let (_, name, open, close) = found.copied().unwrap_or((&[], "", "# ", ""));
        Self { name, open, close }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_is_read_back_however_its_first_line_was_moved() {
        let script = Script::new("/it's here/python3", "-E", b"# coding: latin-1\npass\n");
        assert_eq!(Script::parse(&script.text()).as_ref(), Some(&script));
        let by_pip = b"#!/bin/sh\n'''exec' \"/it's here/python3\" -E \"$0\" \"$@\"\n' '''\n\
                       # coding: latin-1\npass\n";
        assert_eq!(Script::parse(by_pip).as_ref(), Some(&script));
        let released =
            br#"#!/usr/bin/env -S /bin/sh -c '{ read -r _;read -r _ _ _l;}<"$0";eval "$_l"'
# hstore: exec '/encoding/python3' "$0" "$@"
pass
"#;
        let plain = Script::parse(released).unwrap().text();
        assert_eq!(plain, b"#!/encoding/python3\npass\n");
    }
}
