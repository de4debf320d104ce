//! Digests of what a recipe's code does.
//!
//! Code is hashed as tokens, without comments, docstrings, layout, directives, blocks that hold
//! only directives, or the attributes that say where things are on the web. What those change is
//! in the node or in a checksum, and is hashed there. Python takes no part, so its version cannot.

mod tokens;

use std::fmt;

use serde::{Deserialize, Serialize};
use tokens::{Line, Token};

const DIRECTIVES: [&str; 15] = [
    "build_system",
    "can_splice",
    "conflicts",
    "depends_on",
    "extends",
    "generator",
    "license",
    "maintainers",
    "patch",
    "provides",
    "redistribute",
    "requires",
    "resource",
    "variant",
    "version",
];

/// Class attributes that no build reads, unless its code names them.
pub(crate) const METADATA: [&str; 17] = [
    "bioc",
    "cran",
    "git",
    "gnu_mirror_path",
    "hg",
    "homepage",
    "list_depth",
    "list_url",
    "maintainers",
    "pypi",
    "sourceforge_mirror_path",
    "sourceware_mirror_path",
    "svn",
    "tags",
    "url",
    "urls",
    "xorg_mirror_path",
];

/// Python allows 100 levels of indentation.
const DEPTH_LIMIT: usize = 100;

/// A BLAKE3 digest. It displays as hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The digest of a Python file's normal form.
    pub fn of_code(source: &[u8]) -> Self {
        Self::of_bytes(&normal_form(source))
    }

    /// The digest of these very bytes.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }

    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        data_encoding::HEXLOWER.encode_display(&self.0).fmt(f)
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The text of every string in `source`, if its code has one of `words`.
pub(crate) fn strings_if_mentioned<'a>(source: &'a [u8], words: &[&str]) -> Vec<&'a [u8]> {
    let tokens: Vec<_> = tokens::lines(source)
        .into_iter()
        .flat_map(|line| line.tokens)
        .collect();
    let mentioned = words
        .iter()
        .any(|word| tokens.contains(&Token::Word(word.as_bytes())));
    let text = |token| match token {
        Token::Text(_, text) if mentioned => Some(text),
        _ => None,
    };
    tokens.into_iter().filter_map(text).collect()
}

/// Whether `source` calls a method that goes through all the values that a variant lists. A build
/// system that defines one does not count.
pub(crate) fn lists_variant_values(source: &[u8]) -> bool {
    let source = String::from_utf8_lossy(source);
    let has = |text: String| source.contains(&text);
    [
        "with_or_without",
        "enable_or_disable",
        "get_variant",
        "variant_definitions",
    ]
    .into_iter()
    .any(|method| has(format!(".{method}(")) && !has(format!("def {method}(")))
}

/// A statement, and the block beneath it if it has one.
struct Statement<'a> {
    tokens: &'a [Token<'a>],
    body: Vec<Statement<'a>>,
}

/// Where a statement stands, looking through `if`, `for` and `with`.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Module,
    Class,
    Function,
}

fn normal_form(source: &[u8]) -> Vec<u8> {
    let lines = tokens::lines(source);
    let module = statements(&lines, 0);
    let mut output = Vec::with_capacity(source.len() / 2);
    Writer {
        module: &module,
        output: &mut output,
    }
    .block(&module, Scope::Module, 0);
    output
}

fn statements<'a>(mut lines: &'a [Line<'a>], depth: usize) -> Vec<Statement<'a>> {
    let mut block = Vec::new();
    while let [head, rest @ ..] = lines {
        let beneath = |line: &&Line<'_>| line.indent > head.indent && depth < DEPTH_LIMIT;
        let (body, after) = rest.split_at(rest.iter().take_while(beneath).count());
        block.push(Statement {
            tokens: &head.tokens,
            body: statements(body, depth + 1),
        });
        lines = after;
    }
    block
}

impl Statement<'_> {
    fn starts_with(&self, words: &[&str]) -> bool {
        matches!(self.tokens[0], Token::Word(first) if words.iter().any(|word| word.as_bytes() == first))
    }

    fn defines(&self, function: &str) -> bool {
        self.tokens
            .starts_with(&[Token::Word(b"def"), Token::Word(function.as_bytes())])
    }

    fn is_directive(&self) -> bool {
        self.starts_with(&DIRECTIVES)
            && self.tokens.get(1) == Some(&Token::Sign(b'('))
            && !self.tokens.contains(&Token::Sign(b';'))
    }

    fn does_nothing(&self) -> bool {
        let plain = |token: &Token<'_>| matches!(token, Token::Text(prefix, _) if !prefix.iter().any(|byte| b"fF".contains(byte)));
        self.tokens == [Token::Word(b"pass")] || self.tokens.iter().all(plain)
    }

    /// Whether it reads the attribute `name` of something, outside the code that makes URLs.
    fn reads(&self, name: Token<'_>) -> bool {
        !self.defines("url_for_version")
            && (self
                .tokens
                .windows(2)
                .any(|pair| pair == [Token::Sign(b'.'), name])
                || self.body.iter().any(|statement| statement.reads(name)))
    }
}

struct Writer<'a> {
    module: &'a [Statement<'a>],
    output: &'a mut Vec<u8>,
}

impl Writer<'_> {
    fn block(&mut self, block: &[Statement<'_>], scope: Scope, depth: usize) {
        // An `if` and its `else`, or a function and its decorators, stay or go together.
        let joined = |earlier: &Statement<'_>, later: &Statement<'_>| {
            earlier.tokens[0] == Token::Sign(b'@') || later.starts_with(&["elif", "else"])
        };
        for group in block.chunk_by(joined) {
            if !self.is_left_out(group, scope) {
                group
                    .iter()
                    .for_each(|statement| self.statement(statement, scope, depth));
            }
        }
    }

    fn is_left_out(&self, group: &[Statement<'_>], scope: Scope) -> bool {
        let unread = |name: Token<'_>| !self.module.iter().any(|statement| statement.reads(name));
        if matches!(group, [only] if only.does_nothing()) {
            return true;
        }
        if scope != Scope::Class {
            return false;
        }
        match group {
            [.., last] if last.defines("url_for_version") => unread(last.tokens[1]),
            [only]
                if only.starts_with(&METADATA)
                    && only.tokens.get(1) == Some(&Token::Sign(b'=')) =>
            {
                !only.tokens.contains(&Token::Sign(b';')) && unread(only.tokens[0])
            }
            _ => group.iter().all(|statement| self.only_declares(statement)),
        }
    }

    fn only_declares(&self, statement: &Statement<'_>) -> bool {
        let declares =
            |inner: &Statement<'_>| self.is_left_out(std::slice::from_ref(inner), Scope::Class);
        statement.is_directive()
            || statement.starts_with(&["if", "elif", "else", "for", "with"])
                && !statement.body.is_empty()
                && statement.body.iter().all(declares)
    }

    fn statement(&mut self, statement: &Statement<'_>, scope: Scope, depth: usize) {
        self.output.extend(std::iter::repeat_n(b'\t', depth));
        self.tokens(statement.tokens);
        self.output.push(b'\n');
        let inner = if statement.starts_with(&["def", "async"]) {
            Scope::Function
        } else if scope == Scope::Module && statement.starts_with(&["class"]) {
            Scope::Class
        } else {
            scope
        };
        self.block(&statement.body, inner, depth + 1);
    }

    fn tokens(&mut self, tokens: &[Token<'_>]) {
        for (position, token) in tokens.iter().enumerate() {
            match *token {
                Token::Sign(b',') if is_trailing_comma(tokens, position) => continue,
                Token::Sign(sign) => self.output.push(sign),
                Token::Word(word) => self.output.extend(word),
                Token::Text(prefix, text) => self.text(prefix, text),
            }
            self.output.push(b' ');
        }
    }

    /// Writes a string with its length, so that no choice of quotes or line endings shows.
    fn text(&mut self, prefix: &[u8], text: &[u8]) {
        let is_crlf = |at: usize| text[at] == b'\r' && text.get(at + 1) == Some(&b'\n');
        let kept = || {
            (0..text.len())
                .filter(|&at| !is_crlf(at))
                .map(|at| if text[at] == b'\r' { b'\n' } else { text[at] })
        };
        self.output
            .extend(prefix.iter().map(u8::to_ascii_lowercase));
        self.output.extend(format!("\"{}:", kept().count()).bytes());
        self.output.extend(kept());
    }
}

/// Whether the comma at `position` is one that a formatter adds before a closing bracket. In
/// `(x,)` and `y[x,]` it makes a tuple, and so changes the meaning.
fn is_trailing_comma(tokens: &[Token<'_>], position: usize) -> bool {
    const KEYWORDS: [&[u8]; 12] = [
        b"in", b"is", b"if", b"else", b"elif", b"and", b"or", b"not", b"return", b"yield",
        b"assert", b"for",
    ];
    if !matches!(
        tokens.get(position + 1),
        Some(Token::Sign(b')' | b']' | b'}'))
    ) {
        return false;
    }
    let mut depth = 0_usize;
    for (at, token) in tokens[..position].iter().enumerate().rev() {
        match token {
            Token::Sign(b')' | b']' | b'}') => depth += 1,
            Token::Sign(b'(' | b'[' | b'{') if depth > 0 => depth -= 1,
            Token::Sign(b',' | b'{') if depth == 0 => return true,
            Token::Sign(open @ (b'(' | b'[')) => {
                let follows_value = match tokens[..at].last() {
                    Some(Token::Word(word)) => !KEYWORDS.contains(word),
                    Some(Token::Sign(sign)) => b")]".contains(sign),
                    _ => false,
                };
                return follows_value == (*open == b'(');
            }
            _ => {}
        }
    }
    false
}

#[cfg(test)]
mod tests;
