//! Splits Python into logical lines of tokens, in the same way whichever Python will run it.

/// A statement's tokens, without comments or layout.
#[derive(Debug)]
pub(super) struct Line<'a> {
    /// The column at which it starts.
    pub indent: usize,
    pub tokens: Vec<Token<'a>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A name, a keyword or a number.
    Word(&'a [u8]),
    /// A string: its prefix, and what stands between its quotes.
    Text(&'a [u8], &'a [u8]),
    /// One character of an operator, or a bracket.
    Sign(u8),
}

/// Python refuses f-strings nested more deeply, so what follows in such a file does not matter.
const NESTING_LIMIT: usize = 150;

/// The logical lines of `source`. It need not be valid.
pub(super) fn lines(source: &[u8]) -> Vec<Line<'_>> {
    let source = source.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(source);
    let mut scanner = Scanner { source, at: 0 };
    let mut lines = Vec::new();
    while scanner.at < source.len() {
        let line = scanner.line();
        if !line.tokens.is_empty() {
            lines.push(line);
        }
    }
    lines
}

struct Scanner<'a> {
    source: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    fn peek(&self) -> Option<u8> {
        self.source.get(self.at).copied()
    }

    fn eat(&mut self, expected: &[u8]) -> bool {
        let found = self.source[self.at..].starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = &self.source[self.at..];
        let length = rest
            .iter()
            .position(|&byte| !wanted(byte))
            .unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn line(&mut self) -> Line<'a> {
        let column = |column: usize, byte: &u8| match byte {
            b'\t' => column / 8 * 8 + 8,
            b' ' => column + 1,
            _ => 0,
        };
        let indent = self
            .take_while(|byte| b" \t\x0c".contains(&byte))
            .iter()
            .fold(0, column);
        let (mut tokens, mut depth) = (Vec::new(), 0_usize);
        while let Some(byte) = self.peek() {
            match byte {
                b'#' => _ = self.take_while(|byte| byte != b'\n' && byte != b'\r'),
                b'\\' if self.eat(b"\\\r\n") || self.eat(b"\\\n") || self.eat(b"\\\r") => {}
                b'\n' | b'\r' if depth == 0 => {
                    self.at += 1;
                    break;
                }
                space if space.is_ascii_whitespace() => self.at += 1,
                _ => {
                    depth += usize::from(b"([{".contains(&byte));
                    depth = depth.saturating_sub(usize::from(b")]}".contains(&byte)));
                    tokens.push(self.token(0));
                }
            }
        }
        Line { indent, tokens }
    }

    /// The next token, of which there must be at least a byte.
    fn token(&mut self, nesting: usize) -> Token<'a> {
        let word =
            self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte >= 0x80);
        let is_prefix = word.len() <= 2 && word.iter().all(|byte| b"rRbBuUfF".contains(byte));
        match self.peek() {
            Some(quote @ (b'"' | b'\'')) if is_prefix => {
                let formatted = word.iter().any(|byte| b"fF".contains(byte));
                Token::Text(
                    word,
                    self.string(quote, formatted && nesting < NESTING_LIMIT, nesting),
                )
            }
            Some(sign) if word.is_empty() => {
                self.at += 1;
                Token::Sign(sign)
            }
            _ => Token::Word(word),
        }
    }

    fn string(&mut self, quote: u8, formatted: bool, nesting: usize) -> &'a [u8] {
        let triple = [quote; 3];
        let end = &triple[..if self.source[self.at..].starts_with(&triple) {
            3
        } else {
            1
        }];
        self.at += end.len();
        let (start, mut fields) = (self.at, 0_usize);
        while let Some(byte) = self.peek() {
            let before = self.at;
            match byte {
                // Since Python 3.12 a field may hold a string in the same quotes.
                b'"' | b'\'' if fields > 0 && self.opens_nested_string() => {
                    _ = self.token(nesting + 1)
                }
                b'"' | b'\'' if byte == quote && self.eat(end) => {
                    return &self.source[start..before];
                }
                b'\\'
                    if self
                        .source
                        .get(before + 1)
                        .is_some_and(|next| !b"{}".contains(next)) =>
                {
                    self.at += 2
                }
                b'{' if formatted && fields == 0 && self.eat(b"{{") => {}
                _ => {
                    fields += usize::from(formatted && byte == b'{');
                    fields = fields.saturating_sub(usize::from(byte == b'}'));
                    self.at += 1;
                }
            }
        }
        &self.source[start..]
    }

    /// Whether the quote here starts a string, and does not pad a field as in `{x:'>8}`.
    fn opens_nested_string(&self) -> bool {
        let aligns = self
            .source
            .get(self.at + 1)
            .is_some_and(|next| b"<>^=".contains(next));
        !(aligns && self.source[self.at - 1] == b':')
    }
}
