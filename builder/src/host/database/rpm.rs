//! Reads rpm's database with one query, since its files have had three formats.

use std::process::Command;

use super::Package;
use crate::host::probe;

/// One line for each fact, led by a letter that says which.
const FORMAT: &str = "N%{NAME}\\nV%{VERSION}\\nA%{ARCH}\\nS%{SOURCERPM}\\n\
                      [F%{FILENAMES}\\n][P%{PROVIDENAME}\\n][R%{REQUIRENAME}\\n]\\n";

pub(super) fn read() -> Vec<Package> {
    // The user's environment is kept: ~/.rpmmacros may say where the database is.
    let query = |rpm| probe::answer(Command::new(rpm).args(["-qa", "--queryformat", FORMAT]));
    parse(
        &probe::system_program("rpm")
            .and_then(query)
            .unwrap_or_default(),
    )
}

fn parse(answer: &str) -> Vec<Package> {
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
            "R" => package.requires.push(vec![fact.to_owned()]),
            _ => {}
        }
    }
    (!package.name.is_empty()).then_some(package)
}

#[cfg(test)]
mod tests {
    use super::*;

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
