//! `go.sum`. A build finds its modules in a folder that stands in for a proxy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use hstore_diagnostic::{Diagnostic, diagnostic};
use serde_json::json;

use super::download::{Reach, folder_of, read_settings};
use super::pin::from_base64;
use super::{Contents, Download, Format, Invocation, Lock, Package, Pin, Project, unpinned};
use crate::unpack::{Limits, Tree, UnpackError};

/// The user's settings that are passed on.
const SETTINGS: [&str; 4] = ["GOPROXY", "GONOPROXY", "GOPRIVATE", "GOINSECURE"];

/// What keeps `go` from running another toolchain or a version control system, or asking for sums.
const FIXED: [(&str, &str); 5] = [
    ("GOENV", "off"),
    ("GOFLAGS", "-modcacherw"),
    ("GOSUMDB", "off"),
    ("GOTOOLCHAIN", "local"),
    ("GOVCS", "*:off"),
];

pub(super) struct Go;

impl Format for Go {
    fn read(&self, text: &str, project: &Project<'_>) -> Result<Contents, Diagnostic> {
        let mut contents = Contents::default();
        // A module may be replaced by any folder of the source, or share a workspace with it.
        for name in ["go.mod", "go.sum", "go.work", "go.work.sum"] {
            let files = project.all_named(name);
            (contents.manifests).extend(files.map(|(path, text)| (path.to_owned(), text)));
        }
        let manifest = project.read("go.mod").unwrap_or_default();
        let required = Vec::from_iter(directives(&manifest, "require"));
        let replaced = Vec::from_iter(directives(&manifest, "replace"));
        let above = project.folder.ancestors();
        let workspace = above.filter_map(|path| contents.manifests.get(&path.join("go.work.sum")));
        let lines = workspace.flat_map(|sums| sums.lines()).chain(text.lines());
        let lines = BTreeSet::from_iter(lines.map(str::trim).filter(|line| !line.is_empty()));
        let mut packages = lines
            .into_iter()
            .map(package)
            .collect::<Result<Vec<_>, _>>()?;
        for package in &mut packages {
            let module = [package.name.as_str(), &package.version];
            let mut named = required.iter().chain(&replaced);
            package.is_required = named.any(|words| words.ends_with(&module));
        }

        let own = contents.manifests.values();
        let own = own.flat_map(|manifest| directives(manifest, "module"));
        let known = own
            .chain(replaced)
            .filter_map(|words| words.first().copied());
        let known = BTreeSet::from_iter(known.chain(packages.iter().map(|each| &*each.name)));
        for words in &required {
            if let [name, version] = words[..]
                && !known.contains(name)
            {
                return Err(unpinned(name, version));
            }
        }
        Ok(Contents {
            packages,
            ..contents
        })
    }

    fn download(&self, download: &mut Download<'_>) -> Result<(), Diagnostic> {
        let lock = download.lock;
        let folder = lock.path.parent().unwrap_or(Path::new(""));
        let mut go = Invocation::new(download.directory().join("source").join(folder));
        if !choose_proxies(download, &mut go)? {
            return Ok(());
        }
        for (path, text) in &lock.contents.manifests {
            download.write(Path::new("source").join(path), text)?;
        }
        let modules = download.directory().join("go");
        let cache = modules.join("pkg/mod/cache/download");
        self.vendor(&[lock], &cache).map_err(Diagnostic::new)?;
        go.set("GOPATH", modules.display());
        for (name, value) in FIXED {
            go.set(name, value);
        }
        let outcome = download.run(&go.with_arguments(&["mod", "download"]));
        for package in lock.missing() {
            download.deliver(package, &cache.join(file_name(package)))?;
        }
        outcome
    }

    fn vendor(&self, locks: &[&Lock], directory: &Path) -> Result<(), UnpackError> {
        let mut tree = Tree::new(directory, Limits::SOURCE)?;
        let mut lists = BTreeMap::<PathBuf, BTreeSet<String>>::new();
        for (package, file) in locks.iter().flat_map(|lock| lock.files()) {
            let name = file_name(package);
            tree.file(&name, false, None, &mut fs_err::File::open(file)?)?;
            let about = json!({"Version": package.version}).to_string();
            tree.text(&name.with_extension("info"), &about)?;
            let versions = lists.entry(name.with_file_name("list")).or_default();
            versions.insert(format!("{}\n", package.version));
        }
        let mut lists = lists.into_iter();
        lists.try_for_each(|(name, versions)| tree.text(&name, &String::from_iter(versions)))
    }
}

pub(super) fn has_dependencies(project: &Project<'_>) -> bool {
    let manifest = project.read("go.mod").unwrap_or_default();
    let replaced = Vec::from_iter(directives(&manifest, "replace"));
    let is_replaced = |words: &Vec<&str>| replaced.iter().any(|old| old.first() == words.first());
    directives(&manifest, "require").any(|words| !is_replaced(&words))
}

/// A line such as `example.org/greet v1.0.0/go.mod h1:BASE64`.
fn package(line: &str) -> Result<Package, Diagnostic> {
    let [name, version, sum] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(diagnostic!("`{line}` is not a module and its checksum"));
    };
    let sum = sum.strip_prefix("h1:").and_then(from_base64);
    let sum = sum.ok_or_else(|| unpinned(name, version))?;
    Ok(match version.strip_suffix("/go.mod") {
        Some(version) => Package::new(name, version, "", Pin::GoManifest(sum)),
        None => Package::new(name, version, "", Pin::GoArchive(sum)),
    })
}

/// The words of each directive that starts with `verb`, on a line of its own or in a block.
fn directives<'a>(manifest: &'a str, verb: &'a str) -> impl Iterator<Item = Vec<&'a str>> {
    let mut block = None;
    manifest.lines().filter_map(move |line| {
        let words = line.split("//").next()?.split_whitespace();
        let words = Vec::from_iter(words.map(|word| word.trim_matches('"')));
        match (block, &words[..]) {
            (None, &[opened, "("]) => block = Some(opened),
            (Some(_), [")"]) => block = None,
            (Some(opened), [_, ..]) if opened == verb => return Some(words),
            (None, &[first, ref rest @ ..]) if first == verb => return Some(rest.into()),
            _ => {}
        }
        None
    })
}

/// Where a proxy keeps it. Each capital is written as `!` and its small letter.
fn file_name(package: &Package) -> PathBuf {
    let ending = match package.pin {
        Pin::GoManifest(_) => "mod",
        _ => "zip",
    };
    let mut escaped = String::new();
    for letter in format!("{}/@v/{}.{ending}", package.name, package.version).chars() {
        escaped.extend(letter.is_ascii_uppercase().then_some('!'));
        escaped.push(letter.to_ascii_lowercase());
    }
    escaped.into()
}

/// Gives `go` the user's proxies and their logins, and returns whether it may ask any.
fn choose_proxies(download: &mut Download<'_>, go: &mut Invocation) -> Result<bool, Diagnostic> {
    let user = download.user;
    let usual = user.path("XDG_CONFIG_HOME", ".config");
    let file = user.variable("GOENV").map(PathBuf::from);
    let file = read_settings(file.or(usual.map(|folder| folder.join("go/env"))))?;
    for name in SETTINGS {
        let mut lines = file.iter().flat_map(|text| text.lines());
        let written = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        if let Some(value) = user.variable(name).or(written) {
            go.set(name, value);
        }
    }
    let Some(list) = go.variables.get("GOPROXY").cloned() else {
        return Ok(download.may_ask(None));
    };
    let (mut allowed, mut logins) = (String::new(), String::new());
    for item in list.split_inclusive([',', '|']) {
        let proxy = item.trim_end_matches([',', '|']).trim();
        if download.may_ask(Some(proxy).filter(|proxy| !["direct", "off"].contains(proxy))) {
            allowed.push_str(item);
            go.readable.extend(folder_of(proxy));
            logins.extend(download.network.netrc_entry(proxy));
        }
    }
    if download.reach != Reach::Anywhere {
        go.set("GONOPROXY", "none");
    }
    go.set("NETRC", download.write("netrc", logins)?.display());
    go.set("GOPROXY", allowed.trim_end_matches([',', '|']));
    Ok(!allowed.is_empty())
}
