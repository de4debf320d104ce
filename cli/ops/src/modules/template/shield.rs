//! Keeping the values that a template prints from becoming code.
//!
//! A template writes `"{{ value }}"` or `[[{{ value }}]]`, and the engine knows nothing of those
//! quotes. So each character of a value that means something in Lua or Tcl is first moved to a
//! private range of Unicode. The finished text is then read as its language would read it, and each
//! such character comes back, quoted as its place requires.

use crate::modules::syntax::Language;

const SPECIAL: &str = "\"'\\$[]{}();#";
/// The start of Unicode's first private plane.
const PRIVATE: u32 = 0xF_0000;
/// The commands of Tcl module files that take words in braces as text, and never run them.
const TEXT_COMMANDS: [&str; 11] = [
    "append-path",
    "conflict",
    "depends-on",
    "module-whatis",
    "prepend-path",
    "prereq",
    "pushenv",
    "puts",
    "remove-path",
    "set",
    "setenv",
];

/// A value on one line, with its special characters out of the way.
pub(super) fn protect(value: &str) -> String {
    let hide = |character: char| match character {
        '\t' => character,
        _ if character.is_control() => ' ',
        _ if SPECIAL.contains(character) => {
            char::from_u32(PRIVATE + u32::from(character)).unwrap_or(' ')
        }
        _ => character,
    };
    value.chars().map(hide).collect()
}

/// `text` with the protected characters back. The error is one that stands among Lua's code.
pub(super) fn resolve(text: &str, language: Language) -> Result<String, char> {
    match language {
        Language::Lua => lua(text),
        Language::Tcl => Ok(tcl(text)),
    }
}

/// The character that a protected one stands for.
fn original(character: char) -> Option<char> {
    let original = char::from_u32(u32::from(character).checked_sub(PRIVATE)?)?;
    SPECIAL.contains(original).then_some(original)
}

fn restored(text: &str) -> String {
    text.chars().map(|c| original(c).unwrap_or(c)).collect()
}

/// `text` with a backslash before each protected character that `needs_one`.
fn escaped(text: &str, needs_one: fn(char) -> bool) -> String {
    let (mut result, mut is_escaped) = (String::new(), false);
    for character in text.chars() {
        match original(character) {
            Some(special) => {
                // A backslash of the template's own must not use ours up.
                result.extend(is_escaped.then_some('\\'));
                result.extend(needs_one(special).then_some('\\'));
                result.push(special);
            }
            None => result.push(character),
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    result
}

/// The length of `text` up to and with the first character that `is_end`, skipping escaped ones.
fn length_through(text: &str, mut is_end: impl FnMut(char) -> bool) -> usize {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
        } else if is_end(character) {
            return at + character.len_utf8();
        }
    }
    text.len()
}

fn lua(mut rest: &str) -> Result<String, char> {
    let mut result = String::new();
    while let Some(first) = rest.chars().next() {
        let dashes = if rest.starts_with("--") { "--" } else { "" };
        if let Some((inside, after)) = long_brackets(&rest[dashes.len()..]) {
            let inside = restored(inside);
            let mut level = String::new();
            while format!("{inside}]").contains(&format!("]{level}]")) {
                level.push('=');
            }
            result += &format!("{dashes}[{level}[{inside}]{level}]");
            rest = after;
            continue;
        }
        let length = match first {
            '-' if !dashes.is_empty() => rest.find('\n').unwrap_or(rest.len()),
            '"' | '\'' => 1 + length_through(&rest[1..], |character| character == first),
            _ => original(first).map_or(Ok(first.len_utf8()), Err)?,
        };
        let (token, after) = rest.split_at(length);
        result += &match token.strip_prefix("--").map(restored) {
            // A bracket right after the dashes would start a long comment.
            Some(comment) if comment.starts_with('[') => format!("-- {comment}"),
            Some(comment) => format!("--{comment}"),
            None => escaped(token, |special| "\"'\\".contains(special)),
        };
        rest = after;
    }
    Ok(result)
}

/// What lies inside and after the brackets, such as `[==[` and `]==]`, that `text` starts with.
fn long_brackets(text: &str) -> Option<(&str, &str)> {
    let opened = text.strip_prefix('[')?;
    let level = &opened[..opened.len() - opened.trim_start_matches('=').len()];
    let inside = opened[level.len()..].strip_prefix('[')?;
    inside.split_once(&format!("]{level}]"))
}

/// A backslash protects any character in Tcl, except in braces that hold text, where it would show.
/// Such a word is written in quotes instead.
fn tcl(text: &str) -> String {
    // Lmod turns Tcl into Lua, and puts descriptions between `[===[` and `]===]` as they are.
    let text = text.replace(&protect("]==="), &protect("] ==="));
    let (mut result, mut rest, mut command) = (String::new(), text.as_str(), None);
    while let Some(first) = rest.chars().next() {
        let takes_text = command.is_some_and(|name| TEXT_COMMANDS.contains(&name));
        let mut depth = 0;
        let length = match first {
            '#' if command.is_none() => length_through(rest, |character| character == '\n'),
            '"' => 1 + length_through(&rest[1..], |character| character == '"'),
            '{' if takes_text => length_through(rest, |character| {
                depth += i32::from(character == '{') - i32::from(character == '}');
                depth == 0
            }),
            _ if ends_word(first) => 1,
            _ => {
                let through = length_through(rest, ends_word);
                through - usize::from(through < rest.len())
            }
        };
        let (token, after) = rest.split_at(length);
        let braced = token
            .strip_prefix('{')
            .and_then(|word| word.strip_suffix('}'));
        result += &match braced.filter(|inside| inside.chars().any(|c| original(c).is_some())) {
            Some(inside) => Language::Tcl.syntax().quote(&restored(inside)),
            None => escaped(token, |_| true),
        };
        command = match token {
            "\n" | ";" | "{" | "}" | "[" => None,
            " " | "\t" => command,
            _ if first == '#' => command,
            _ => command.or(Some(token)),
        };
        rest = after;
    }
    result
}

fn ends_word(character: char) -> bool {
    " \t\n;{}[".contains(character)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(template: &str, value: &str, language: Language) -> Result<String, char> {
        resolve(&template.replace('@', &protect(value)), language)
    }

    #[test]
    fn a_value_is_quoted_for_its_place_in_lua() {
        for (template, value, expected) in [
            (
                r#"setenv("A", "@")"#,
                r#"a" .. b\"#,
                r#"setenv("A", "a\" .. b\\")"#,
            ),
            (r#"f('@', "\"@")"#, "'$", r#"f('\'$', "\"\'$")"#),
            (r#"f("\@")"#, "\"", r#"f("\\\"")"#),
            ("help([[@]])", "a]] b]=]", "help([==[a]] b]=]]==])"),
            (
                "help([[@]]) -- it's @\nx",
                "c[0]",
                "help([=[c[0]]=]) -- it's c[0]\nx",
            ),
            ("--@\nx", "[[", "-- [[\nx"),
            ("--[[ @ ]] x", "]]", "--[=[ ]] ]=] x"),
        ] {
            assert_eq!(filled(template, value, Language::Lua).unwrap(), expected);
        }
        assert_eq!(filled("x = @", "f()", Language::Lua), Err('('));
    }

    #[test]
    fn a_value_is_quoted_for_its_place_in_tcl() {
        for (template, value, expected) in [
            ("setenv A {@}\n", "plain text", "setenv A {plain text}\n"),
            (
                "setenv A {$x @}\n",
                "} [f]",
                "setenv A \"\\$x \\} \\[f\\]\"\n",
            ),
            ("setenv A \"{@}\"\n", "$x", "setenv A \"{\\$x}\"\n"),
            ("setenv A @\n", "a;b", "setenv A a\\;b\n"),
            (
                "proc p {} {puts \"@\"}\n",
                "[f]",
                "proc p {} {puts \"\\[f\\]\"}\n",
            ),
            (
                "if {1} {\n  puts {@}\n}\n",
                "$x",
                "if {1} {\n  puts \"\\$x\"\n}\n",
            ),
            ("# \"@\nputs {@}\n", "\\", "# \"\\\\\nputs \"\\\\\"\n"),
        ] {
            assert_eq!(filled(template, value, Language::Tcl).unwrap(), expected);
        }
    }
}
