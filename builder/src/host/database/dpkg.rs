//! Reads dpkg's database from its files: one `dpkg-query` for each question would take seconds.

use std::path::{Path, PathBuf};

use super::Package;

pub(super) const DIRECTORY: &str = "/var/lib/dpkg";

pub(super) fn read(directory: &Path) -> Vec<Package> {
    let text =
        |path: PathBuf| Some(String::from_utf8_lossy(&fs_err::read(path).ok()?).into_owned());
    let status = text(directory.join("status")).unwrap_or_default();
    let parse = |stanza: &str| {
        let field = |name: &str| {
            let value = stanza
                .lines()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            value.unwrap_or_default()
        };
        let (name, architecture) = (field("Package"), field("Architecture"));
        if field("Status").ends_with("not-installed") || field("Status").ends_with("config-files") {
            return None;
        }
        let list = text(directory.join(format!("info/{name}:{architecture}.list")))
            .or_else(|| text(directory.join(format!("info/{name}.list"))))?;
        let relations = ["Pre-Depends", "Depends"]
            .into_iter()
            .flat_map(|name| field(name).split(','));
        Some(Package {
            name: name.to_owned(),
            source: bare_name(field("Source")).unwrap_or_else(|| name.to_owned()),
            version: upstream_version(field("Version")).to_owned(),
            files: list.lines().map(PathBuf::from).collect(),
            provides: field("Provides").split(',').filter_map(bare_name).collect(),
            requires: relations
                .map(|choices| choices.split('|').filter_map(bare_name).collect::<Vec<_>>())
                .filter(|choices| !choices.is_empty())
                .collect(),
        })
    };
    let native = |stanza: &&str| !stanza.lines().any(|line| line == "Architecture: i386");
    status
        .split("\n\n")
        .filter(native)
        .filter_map(parse)
        .collect()
}

/// `perl` of `perl:any (>= 5.10)`.
fn bare_name(relation: &str) -> Option<String> {
    let name = relation.trim().split([' ', ':', '(']).next()?;
    (!name.is_empty()).then(|| name.to_owned())
}

/// `1.2.13` of `1:1.2.13.dfsg-1`.
fn upstream_version(version: &str) -> &str {
    let version = version
        .split_once(':')
        .map_or(version, |(_epoch, rest)| rest);
    let version = version.split(['-', '+', '~']).next().unwrap_or(version);
    version.split(".dfsg").next().unwrap_or(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn installed_packages_are_read_with_their_relations() {
        let directory = tempfile::tempdir().unwrap();
        let write = |name, text| fs_err::write(directory.path().join(name), text).unwrap();
        fs_err::create_dir(directory.path().join("info")).unwrap();
        write("info/zlib1g-dev:amd64.list", "/usr/include/zlib.h\n");
        write("info/gone.list", "/etc/gone.conf\n");
        write(
            "status",
            "Package: gone\nStatus: deinstall ok config-files\n\n\
             Package: zlib1g-dev\nStatus: install ok installed\nArchitecture: amd64\n\
             Source: zlib (1:1.2.13)\nVersion: 1:1.2.13.dfsg-1\nProvides: libz-dev\n\
             Depends: zlib1g (= 1:1.2.13), libc6-dev:any | libc-dev\n",
        );
        let expected = Package {
            name: "zlib1g-dev".into(),
            source: "zlib".into(),
            version: "1.2.13".into(),
            files: vec!["/usr/include/zlib.h".into()],
            provides: vec!["libz-dev".into()],
            requires: vec![
                vec!["zlib1g".into()],
                vec!["libc6-dev".into(), "libc-dev".into()],
            ],
        };
        assert_eq!(read(directory.path()), [expected]);
    }
}
