//! Picks the few lines of a log that explain a failure.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

/// Python echoes each phase and command after this.
const COMMAND_MARK: &str = "==> ";
const MAX_LINES: usize = 24;
const LINES_WITHOUT_ERROR: usize = 12;
const LINES_BEFORE: usize = 1;
const LINES_AFTER: usize = 3;
const WIDEST_LINE: usize = 400;

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let signs = [
        r"(?i:(^|[\s:])(fatal )?error( [A-Z]*\d+)?:)",
        r"^CMake Error|^FAILED: |\*\*\* .*(Error \d+|Stop\.)$",
        r"undefined reference to|multiple definition of|: cannot find -l",
        r": (command )?not found$|^Can't locate |Segmentation fault|No space left on device",
    ];
    Regex::new(&signs.join("|")).expect("the pattern is valid")
});

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("the pattern is valid"));

/// A line as a terminal would have left it, with nothing that could command ours.
pub(super) fn printable(line: &str) -> String {
    let line = line
        .rsplit('\r')
        .find(|part| !part.is_empty())
        .unwrap_or_default();
    let mut line = ESCAPE.replace_all(line, "").into_owned();
    line.retain(|character| character == '\t' || !character.is_control());
    line
}

/// The output of the last command: earlier ones succeeded, whatever they printed.
pub(super) fn last_command(lines: &[String]) -> &[String] {
    let start = lines
        .iter()
        .rposition(|line| line.starts_with(COMMAND_MARK));
    &lines[start.map_or(0, |command| command + 1)..]
}

/// The first errors, which cause the rest, and the last lines. `...` stands for a gap.
pub(super) fn select(lines: &[String]) -> Vec<String> {
    let lines = without_traceback(lines);
    let mut chosen = BTreeSet::new();
    for (position, _) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| ERROR.is_match(line))
    {
        if chosen.len() >= MAX_LINES {
            break;
        }
        let end = lines.len().min(position + LINES_AFTER + 1);
        chosen.extend(position.saturating_sub(LINES_BEFORE)..end);
    }
    let ending = if chosen.is_empty() {
        LINES_WITHOUT_ERROR
    } else {
        LINES_AFTER
    };
    chosen.extend(lines.len().saturating_sub(ending)..lines.len());

    let mut excerpt = Vec::new();
    let mut expected = chosen.first().copied();
    for position in chosen {
        if expected.replace(position + 1) != Some(position) {
            excerpt.push("...".to_owned());
        }
        if !lines[position].trim().is_empty() {
            excerpt.push(shortened(&lines[position]));
        }
    }
    excerpt
}

/// The log ends with the recipe's traceback, whose message the error already gives.
fn without_traceback(lines: &[String]) -> &[String] {
    let start = lines
        .iter()
        .rposition(|line| line == "Traceback (most recent call last):");
    &lines[..start.unwrap_or(lines.len())]
}

fn shortened(line: &str) -> String {
    match line.char_indices().nth(WIDEST_LINE) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::super::Diagnosis;

    fn excerpt(log: &str) -> String {
        Diagnosis::of_text(log).excerpt.join("\n")
    }

    #[test]
    fn an_error_is_found_under_the_output_of_parallel_jobs() {
        let noise = |count| "CC other.o\n".repeat(count);
        let log = format!(
            "==> configure\nconftest.c: error: harmless\n==> make\n{}\
             a.c:3:1: \x1b[31merror:\x1b[0m expected ';'\n    3 | }}\n{}make: *** [all] Error 2\n\
             Traceback (most recent call last):\n  File \"package.py\"\nProcessError: make\n",
            noise(50),
            noise(500),
        );
        assert_snapshot!(excerpt(&log), @r"
        CC other.o
        a.c:3:1: error: expected ';'
            3 | }
        CC other.o
        CC other.o
        ...
        CC other.o
        CC other.o
        make: *** [all] Error 2
        ");
    }

    #[test]
    fn with_no_error_the_end_is_shown() {
        let log: String = (1..=100)
            .map(|line| format!("0%\rline {line}\r\n"))
            .collect();
        let excerpt = excerpt(&log);
        assert!(
            excerpt.starts_with("line 89\n") && excerpt.ends_with("line 100"),
            "{excerpt}"
        );
    }

    #[test]
    fn a_flood_is_cut_short() {
        let excerpt = excerpt(&format!("a.c: error: {}\n", "é".repeat(5000)).repeat(100));
        assert!(excerpt.lines().count() < 32 && excerpt.len() < 32_000);
    }
}
