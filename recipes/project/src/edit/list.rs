//! Where the items of a list lie in a text: one in brackets, of TOML or YAML, or one of YAML's dashes.

use std::ops::Range;

pub(super) struct List<'a> {
    text: &'a str,
    /// Just after the `=` or `:` that follows its key.
    start: usize,
    /// Where its `]` is, unless it is written with dashes.
    close: Option<usize>,
    /// Each item, without its dash, its comma or a comment after it.
    items: Vec<Range<usize>>,
}

impl<'a> List<'a> {
    /// The value of the first `key` from `line` on.
    pub(super) fn after_key(text: &'a str, line: usize, key: &str) -> Option<Self> {
        let key = line + text[line..].find(key)?;
        let start = key + text[key..].find(['=', ':'])? + 1;
        let mut list = Self {
            text,
            start,
            close: None,
            items: Vec::new(),
        };
        match code(text, start).next() {
            Some((open, '[')) => list.read_brackets(open + 1)?,
            _ => list.read_dashes(),
        }
        Some(list)
    }

    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    fn read_brackets(&mut self, start: usize) -> Option<()> {
        let (mut depth, mut item) = (0, None::<Range<usize>>);
        for (at, letter) in code(self.text, start) {
            if depth == 0 && matches!(letter, ',' | ']') {
                self.items.extend(item.take());
                if letter == ']' {
                    self.close = Some(at);
                    return Some(());
                }
                continue;
            }
            depth +=
                i32::from(matches!(letter, '[' | '{')) - i32::from(matches!(letter, ']' | '}'));
            item.get_or_insert(at..at).end = at + letter.len_utf8();
        }
        None
    }

    fn read_dashes(&mut self) {
        let (text, mut dashes) = (self.text, None);
        let key_depth = indentation(text, self.start).len();
        let mut after_dash = false;
        for (at, letter) in code(text, line_end(text, self.start)) {
            let depth = at - line_start(text, at);
            let leads_line = depth == indentation(text, at).len();
            if leads_line
                && letter == '-'
                && depth >= key_depth
                && *dashes.get_or_insert(depth) == depth
            {
                after_dash = true;
            } else if leads_line && dashes.is_none_or(|dashes| depth <= dashes) {
                return;
            } else if std::mem::take(&mut after_dash) {
                self.items.push(at..at + letter.len_utf8());
            } else if let Some(item) = self.items.last_mut() {
                item.end = at + letter.len_utf8();
            }
        }
    }

    pub(super) fn with_replaced(&self, position: usize, item: &str) -> String {
        let mut text = self.text.to_owned();
        text.replace_range(self.items[position].clone(), item);
        text
    }

    pub(super) fn with_pushed(&self, item: &str) -> String {
        let (old, mut text) = (self.text, self.text.to_owned());
        match (self.close, self.items.last()) {
            (None, last) => {
                let (first, end) = last.map_or((self.start, self.start), |last| {
                    (self.items[0].start, last.end)
                });
                let line = format!("\n{}- {item}", indentation(old, first));
                text.insert_str(line_end(old, end), &line);
            }
            (Some(close), last) if old[line_start(old, close)..close].trim().is_empty() => {
                let margin = match last {
                    Some(last) if line_start(old, last.start) > self.start => {
                        indentation(old, last.start).to_owned()
                    }
                    _ => format!("{}    ", indentation(old, self.start)),
                };
                text.insert_str(line_start(old, close), &format!("{margin}{item},\n"));
                if let Some(last) = last.filter(|last| self.comma_after(last).is_none()) {
                    text.insert(last.end, ',');
                }
            }
            (Some(_), Some(last)) => text.insert_str(last.end, &format!(", {item}")),
            (Some(close), None) => text.insert_str(close, item),
        }
        text
    }

    pub(super) fn without(&self, position: usize) -> String {
        let (old, item) = (self.text, &self.items[position]);
        let after_spaces = |at: usize| old.len() - old[at..].trim_start_matches(' ').len();
        let before = position.checked_sub(1).map(|before| self.items[before].end);
        let gone = match (self.close, self.comma_after(item), before) {
            (None, ..) => {
                old[..item.start].rfind('-').unwrap_or(item.start)..after_spaces(item.end)
            }
            (_, Some(comma), _) if comma < line_end(old, item.end) => {
                item.start..after_spaces(comma + 1)
            }
            (_, None, Some(before)) if before > line_start(old, item.start) => before..item.end,
            _ => item.start..after_spaces(item.end),
        };
        let mut text = old.to_owned();
        text.replace_range(gone.clone(), "");
        let line = line_start(&text, gone.start)..line_end(&text, gone.start);
        if text[line.clone()].trim().is_empty() {
            text.replace_range(line.start - 1..line.end, "");
        }
        // Spack takes a key with no value for a mistake.
        if self.close.is_none() && self.items.len() == 1 {
            text.insert_str(self.start, " []");
        }
        text
    }

    fn comma_after(&self, item: &Range<usize>) -> Option<usize> {
        let (at, next) = code(self.text, item.end).next()?;
        (next == ',').then_some(at)
    }
}

/// The characters from `start` on, but for spaces and comments. One between quotes is given as `"`.
fn code(text: &str, start: usize) -> impl Iterator<Item = (usize, char)> {
    let (mut quote, mut is_escaped, mut is_comment) = (None, false, false);
    let letters = text[start..].char_indices();
    letters.filter_map(move |(offset, letter)| {
        match (quote, letter) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) => quote = (open != letter).then_some(open),
            (None, _) if is_comment || letter == '#' || letter.is_whitespace() => {
                is_comment = (is_comment || letter == '#') && letter != '\n';
                return None;
            }
            (None, '"' | '\'') => quote = Some(letter),
            (None, _) => return Some((start + offset, letter)),
        }
        Some((start + offset, '"'))
    })
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |end| at + end)
}

/// The spaces that lead the line of `at`.
pub(super) fn indentation(text: &str, at: usize) -> &str {
    let line = &text[line_start(text, at)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}
