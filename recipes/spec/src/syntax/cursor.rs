//! The words, values and punctuation of a spec.

use std::borrow::Cow;

use super::ParseError;
use crate::quoting::is_bare;

/// A position in the text of a spec. Copy it to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    pub(super) at: usize,
}

pub(super) fn starts_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub(super) fn continues_word(c: char) -> bool {
    starts_word(c) || c == '-' || c == '.'
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    pub(super) fn eat(&mut self, expected: char) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len_utf8() } else { 0 };
        found
    }

    pub(super) fn take_while(&mut self, accept: impl Fn(char) -> bool) -> &'a str {
        let start = self.at;
        // A solve parses thousands of specs, nearly all ASCII, which needs no decoding.
        let bytes = self.text.as_bytes();
        while bytes
            .get(self.at)
            .is_some_and(|&byte| byte.is_ascii() && accept(byte.into()))
        {
            self.at += 1;
        }
        if bytes.get(self.at).is_some_and(|byte| !byte.is_ascii()) {
            let rest = self.rest();
            self.at += rest.find(|c| !accept(c)).unwrap_or(rest.len());
        }
        self.since(start)
    }

    pub(super) fn skip_space(&mut self) {
        if self.peek().is_some_and(char::is_whitespace) {
            self.take_while(char::is_whitespace);
        }
    }

    pub(super) fn word(&mut self) -> Option<&'a str> {
        self.rest()
            .starts_with(starts_word)
            .then(|| self.take_while(continues_word))
    }

    /// Whether `name=` or `name:=` comes next.
    pub(super) fn at_setting(mut self) -> bool {
        let named = self.word().is_some();
        self.skip_space();
        self.eat(':');
        named && self.eat('=')
    }

    /// The value after `=`. Between quotes, a backslash makes a quote or a backslash plain.
    pub(super) fn value(&mut self) -> Result<Cow<'a, str>, ParseError> {
        let start = self.at;
        let Some(quote) = ['"', '\''].into_iter().find(|&quote| self.eat(quote)) else {
            return match self.take_while(is_bare) {
                "" => Err(self.error(start, "expected a value after `=`")),
                bare => Ok(bare.into()),
            };
        };
        let mut value = String::new();
        loop {
            value.push_str(self.take_while(|c| c != quote && c != '\\'));
            if self.eat(quote) {
                return Ok(value.into());
            }
            if !self.eat('\\') {
                return Err(self.error(start, "this quote is never closed"));
            }
            value.push(
                [quote, '\\']
                    .into_iter()
                    .find(|&c| self.eat(c))
                    .unwrap_or('\\'),
            );
        }
    }

    /// An error about the text from `start` to here, or about the next character if that is empty.
    pub(super) fn error(&self, start: usize, message: impl ToString) -> ParseError {
        let next = if start == self.at {
            self.peek().map_or(0, char::len_utf8)
        } else {
            0
        };
        ParseError {
            message: message.to_string(),
            text: self.text.to_owned(),
            span: start..self.at + next,
        }
    }
}
