//! Reads rpm's database with one query, since its files have had three formats.

use std::process::Command;

use super::Package;
use crate::host::probe;

/// One line for each fact, led by a letter that says which.
const FORMAT: &str = "N%{NAME}\\nV%{VERSION}\\nA%{ARCH}\\nS%{SOURCERPM}\\n\
                      [F%{FILENAMES}\\n][P%{PROVIDENAME}\\n][R%{REQUIRENAME}\\n]\\n";

pub(super) fn read() -> Vec<Package> {
    // The user's environment is kept: ~/.rpmmacros may say where the database is.
    let query = |rpm| probe::stdout_of(Command::new(rpm).args(["-qa", "--queryformat", FORMAT]));
    parse(
        &probe::system_program("rpm")
            .and_then(query)
            .unwrap_or_default(),
    )
}

pub(super) fn parse(answer: &str) -> Vec<Package> {
    let mut packages: Vec<_> = answer.split("\n\n").filter_map(parse_package).collect();
    packages.sort_by(|a, b| a.name.cmp(&b.name));
    packages
}

fn parse_package(lines: &str) -> Option<Package> {
    let mut package = Package::default();
    for (kind, fact) in lines.lines().filter_map(|line| line.split_at_checked(1)) {
        match kind {
            "N" => package.name = fact.to_owned(),
            "V" => package.version = fact.to_owned(),
            "A" if matches!(fact, "i586" | "i686") => return None,
            // A source's file is called NAME-VERSION-RELEASE.src.rpm.
            "S" => package.source = fact.rsplitn(3, '-').last()?.to_owned(),
            "F" => package.files.push(fact.into()),
            "P" => package.provides.push(fact.to_owned()),
            "R" => package
                .requires
                .extend(required_names(fact).map(|name| vec![name])),
            _ => {}
        }
    }
    (!package.name.is_empty()).then_some(package)
}

/// The names in one requirement. Of a rich one, such as `(a >= 1 or b if c)`, each name before the
/// condition counts, since only what is installed can be taken anyway.
fn required_names(requirement: &str) -> impl Iterator<Item = String> {
    let words = requirement.split_whitespace();
    words
        .take_while(|word| !matches!(*word, "if" | "unless"))
        .map(|word| {
            // A name can hold brackets of its own: `libz.so.1()(64bit)`.
            let mut name = word.trim_start_matches('(');
            while name.matches(')').count() > name.matches('(').count()
                && let Some(shorter) = name.strip_suffix(')')
            {
                name = shorter;
            }
            name.to_owned()
        })
        .filter(|name| !matches!(name.as_str(), "and" | "or" | "with" | "without"))
        .filter(|name| {
            !name.starts_with(|first: char| "<=>".contains(first) || first.is_ascii_digit())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rich_requirement_gives_the_names_before_its_condition() {
        let names = |text| required_names(text).collect::<Vec<_>>();
        assert_eq!(names("libz.so.1()(64bit)"), ["libz.so.1()(64bit)"]);
        assert_eq!(names("((a >= 1.2 or b(x86-64)) if c)"), ["a", "b(x86-64)"]);
    }

    #[test]
    fn packages_for_32_bits_are_passed_over() {
        let answer = "Nzlib-devel\nAi686\nSzlib-1.2.11-25.el8.src.rpm\nF/usr/lib/libz.so\n\n\
                      Nzlib-ng-devel\nV2.1\nAx86_64\nSzlib-ng-2.1-1.el8.src.rpm\nF/usr/lib64/libz.so\n\
                      Ppkgconfig(zlib)\nRlibz.so.1()(64bit)\n";
        let expected = Package {
            name: "zlib-ng-devel".into(),
            source: "zlib-ng".into(),
            version: "2.1".into(),
            files: vec!["/usr/lib64/libz.so".into()],
            provides: vec!["pkgconfig(zlib)".into()],
            requires: vec![vec!["libz.so.1()(64bit)".into()]],
        };
        assert_eq!(parse(answer), [expected]);
    }
}
