//! Small edits to the text of a recipe, which leave the rest of it as it is.

use std::ops::Range;

/// `text` as a Python string.
pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        c if c.is_control() => format!("\\x{:02x}", u32::from(c)),
        c => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// A `version(...)` statement.
struct Statement<'a> {
    /// Its whole lines.
    span: Range<usize>,
    indent: &'a str,
    /// The version, if it is written out.
    version: Option<&'a str>,
}

fn statements(text: &str) -> Vec<Statement<'_>> {
    let start = pattern!(r#"(?m)^([ \t]+)version\(\s*(?:["']([^"']+)["'])?"#);
    let statement = |found: regex::Captures<'_>| {
        let whole = found.get(0)?;
        let mut depth = 0;
        let mut tokens =
            pattern!(r#""[^"\n]*"|'[^'\n]*'|#.*|[()\n]"#).find_iter(&text[whole.start()..]);
        let end = tokens.find(|token| {
            depth += i32::from(token.as_str() == "(") - i32::from(token.as_str() == ")");
            depth == 0 && token.as_str() == "\n"
        });
        Some(Statement {
            span: whole.start()..end.map_or(text.len(), |end| whole.start() + end.end()),
            indent: &text[found.get(1)?.range()],
            version: found.get(2).map(|version| &text[version.range()]),
        })
    };
    start.captures_iter(text).filter_map(statement).collect()
}

/// Puts `directive` among the versions in the class's body, which run from newest to oldest.
/// Returns `None` if the text has no class.
pub fn add_version(text: &str, version: &hstore_spec::Version, directive: &str) -> Option<String> {
    let body = pattern!(r"(?m)^class \w+\((?s:.*?):\s*?\n([ \t]+)\S").captures(text)?;
    let indent = &body[1];
    let all = statements(text);
    let plain = || all.iter().filter(|each| each.indent == indent);
    let is_older = |each: &&Statement<'_>| {
        let its = each
            .version
            .and_then(|text| text.parse::<hstore_spec::Version>().ok());
        its.is_some_and(|its| its < *version)
    };
    // A comment just above a version belongs to it.
    let above_comments = |at: usize| {
        let lines = text[..at].split_inclusive('\n').rev();
        at - lines
            .take_while(|line| line.trim_start().starts_with('#'))
            .map(str::len)
            .sum::<usize>()
    };
    let place = match (plain().find(is_older), plain().next_back()) {
        (Some(older), _) => above_comments(older.span.start),
        (None, Some(last)) => last.span.end,
        (None, None) => {
            let start = body.get(1)?.start();
            let next = format!(r"(?m)^{indent}(for |with |if |def |@|\w+\()");
            let next = regex::Regex::new(&next).ok()?.find_at(text, start);
            next.map_or(text.len(), |next| above_comments(next.start()))
        }
    };
    let (before, after) = text.split_at(place);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if before.ends_with('\n') { "" } else { newline };
    Some(format!("{before}{gap}{indent}{directive}{newline}{after}"))
}

/// Gives the statement of `version` this SHA-256 sum, in place of any that it has.
pub fn set_checksum(text: &str, version: &str, sha256: &str) -> Option<String> {
    let all = statements(text);
    let span = all
        .iter()
        .rfind(|each| each.version == Some(version))?
        .span
        .clone();
    let old = pattern!(
        r#"^(\s*version\(\s*["'][^"']+["'])\s*,\s*["'][^"']*["']|,\s*(?:sha\d+|md5|checksum)\s*=\s*(?:["'][^"']*["']|None)"#
    );
    let bare = old.replace_all(&text[span.clone()], "$1");
    let after_version = pattern!(r#"["'][^"']+["']"#).find(&bare)?.end();
    let (head, tail) = bare.split_at(after_version);
    let (before, after) = (&text[..span.start], &text[span.end..]);
    Some(format!("{before}{head}, sha256=\"{sha256}\"{tail}{after}"))
}

/// Makes the relative imports of a recipe absolute, so that they work from another repository.
/// `folder` is the dotted name of the folder that it was in.
pub fn anchor_imports(text: &str, folder: &str) -> String {
    let import = pattern!(r"(?m)^([ \t]*from )(\.+)([\w.]*)( import )");
    let anchored = |found: &regex::Captures<'_>| {
        let base = folder.rsplitn(found[2].len(), '.').last().unwrap_or(folder);
        let dot = if found[3].is_empty() { "" } else { "." };
        format!("{}{base}{dot}{}{}", &found[1], &found[3], &found[4])
    };
    import.replace_all(text, anchored).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_goes_among_the_others() {
        let add = |body: &str, version: &str| {
            let text = format!("class A(Package):\n  url = 'u'\n{body}");
            let added = add_version(&text, &version.parse().unwrap(), "NEW").unwrap();
            added.split_once("'u'\n").unwrap().1.to_owned()
        };
        let two = "  version('main')\n  # Old.\n  version(\n    '1.0',  # )\n  )\n  variant('a')";
        assert_eq!(add(two, "2"), two.replace("  # Old", "  NEW\n  # Old"));
        assert_eq!(
            add(two, "0.9"),
            two.replace("  variant", "  NEW\n  variant")
        );
        let looped = "  for each in ALL:\n    version(each)\n";
        assert_eq!(add(looped, "2"), format!("  NEW\n{looped}"));
        assert_eq!(add("  version('3')", "2"), "  version('3')\n  NEW\n");
    }

    #[test]
    fn a_checksum_replaces_any_form_of_one() {
        for old in [", sha256='TODO'", ", 'abc'", ",\n md5=None", ""] {
            let text = format!(" version('1'{old}, preferred=True)\n");
            let new = set_checksum(&text, "1", "ab").unwrap();
            assert_eq!(new, " version('1', sha256=\"ab\", preferred=True)\n");
        }
    }

    #[test]
    fn imports_keep_their_meaning() {
        let text = "from ..b.package import B\nfrom . import c\n";
        assert_eq!(
            anchor_imports(text, "r.packages.a"),
            "from r.packages.b.package import B\nfrom r.packages.a import c\n"
        );
    }
}
