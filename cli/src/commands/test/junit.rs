//! Test results as JUnit XML, which CI systems show.

use hstore_builder::build::{TestResult, TestRun, TestStatus};
use hstore_ops::words::label;

/// A document with one suite for each package.
pub(super) fn render(runs: &[TestRun]) -> String {
    let suites: String = runs.iter().map(suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

fn suite(run: &TestRun) -> String {
    let cases = run.tests.iter().map(|test| case(run.entry.name(), test));
    format!(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\" time=\"{:.3}\">\n    \
         <properties><property name=\"hash\" value=\"{}\"/></properties>\n{}  </testsuite>\n",
        escape(&label(&run.entry)),
        run.tests.len(),
        run.count(TestStatus::Failed),
        run.count(TestStatus::Skipped),
        run.tests.iter().fold(0.0, |sum, test| sum + test.seconds),
        run.entry.hash(),
        cases.collect::<String>(),
    )
}

fn case(package: &str, test: &TestResult) -> String {
    let message = escape(&test.message).replace('\n', "&#10;");
    let verdict = match test.status {
        TestStatus::Passed => String::new(),
        TestStatus::Failed => format!("      <failure message=\"{message}\"/>\n"),
        TestStatus::Skipped => format!("      <skipped message=\"{message}\"/>\n"),
    };
    format!(
        "    <testcase classname=\"{}\" name=\"{}\" time=\"{:.3}\">\n{verdict}      \
         <system-out>{}</system-out>\n    </testcase>\n",
        escape(package),
        escape(&test.name),
        test.seconds,
        escape(&test.output),
    )
}

/// XML has no way to hold most control characters, such as those of colours.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\n' | '\t' => escaped.push(letter),
            '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(letter),
        }
    }
    escaped
}
