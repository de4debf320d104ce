//! The calls in a file of CMake, Meson, m4 or Python, without its grammar.

/// `name(arguments)`.
pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    /// Where it starts.
    pub(super) start: usize,
    /// All between its parentheses.
    pub(super) inside: &'a str,
}

/// The calls in `text`, outer ones first. Parentheses between any of `quotes` do not count.
pub(super) fn calls<'a>(text: &'a str, quotes: &'a str) -> impl Iterator<Item = Call<'a>> {
    let openings = pattern!(r"([A-Za-z_]\w*)[ \t]*\(").captures_iter(text);
    openings.filter_map(move |found| {
        let (name, rest) = (found.get(1)?, &text[found.get(0)?.end()..]);
        let end = outside(rest, quotes).find(|(_, c)| *c == ')')?.0;
        Some(Call {
            name: name.as_str(),
            start: name.start(),
            inside: &rest[..end],
        })
    })
}

/// The arguments that commas separate.
pub(super) fn arguments<'a>(inside: &'a str, quotes: &'a str) -> Vec<&'a str> {
    let commas = outside(inside, quotes)
        .filter(|(_, c)| *c == ',')
        .map(|(at, _)| at);
    let mut start = 0;
    let cut = |end: usize| inside[std::mem::replace(&mut start, end + 1)..end].trim();
    commas.chain([inside.len()]).map(cut).collect()
}

/// The characters that stand in no brackets and no quotes.
fn outside<'a>(text: &'a str, quotes: &'a str) -> impl Iterator<Item = (usize, char)> {
    let (mut round, mut square, mut quote, mut is_escaped) = (0, 0, None, false);
    text.char_indices().filter(move |&(_, c)| {
        let is_outside = (round, square, quote) == (0, 0, None);
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = (c != open).then_some(open),
            (None, '[') => square += 1,
            (None, ']') => square = (square - 1).max(0),
            // In m4 square brackets are quotes, and a shell's `case` leaves parentheses unmatched.
            (None, '(') if square == 0 => round += 1,
            (None, ')') if square == 0 => round -= 1,
            _ => quote = quotes.contains(c).then_some(c),
        }
        is_outside
    })
}

/// `text` without the comments that start with `#`.
pub(super) fn uncommented(text: &str) -> String {
    let token = pattern!(r#"("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|#\[\[(?s:.*?)\]\]|#.*"#);
    token.replace_all(text, "$1").into_owned()
}

/// The contents of the string literals in `text`.
pub(super) fn strings(text: &str) -> impl Iterator<Item = &str> {
    let literals = pattern!(r#""[^"]*"|'[^']*'"#).find_iter(text);
    literals.map(|found| &found.as_str()[1..found.len() - 1])
}
