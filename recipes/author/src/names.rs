//! The names of a package, its folder and its class, and what an archive's name says of them.

/// Python's keywords that could name a package.
const KEYWORDS: &str = "and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while \
    with yield";

/// `text` as the name of a package: `Foo_Bar++` becomes `foo-barpp`.
pub fn package(text: &str) -> String {
    let text = text.to_lowercase().replace('+', "p");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty())).join("-")
}

/// The folder of a recipe in a repository of this version of the Package API.
pub fn folder(package: &str, api: u8) -> String {
    let is_reserved = starts_with_digit(package) || KEYWORDS.split(' ').any(|it| it == package);
    match api {
        1 => package.to_owned(),
        _ => format!(
            "{}{}",
            if is_reserved { "_" } else { "" },
            package.replace('-', "_")
        ),
    }
}

/// The class of a recipe.
pub fn class(package: &str) -> String {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let words = package.split('-').filter(|word| !word.is_empty());
    let name: String = words.map(capitalised).collect();
    let is_reserved = starts_with_digit(&name) || matches!(&*name, "False" | "None" | "True");
    format!("{}{name}", if is_reserved { "_" } else { "" })
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

/// A file's name without the ending of an archive, if it has one.
pub(crate) fn stem(file: &str) -> Option<&str> {
    let ending = pattern!(r"(?i)(\.tar)?\.(tar|gz|bz2|xz|z|lz|lzma|zst|tgz|tbz2?|txz|zip)$");
    Some(&file[..ending.find(file)?.start()])
}

/// The last part of a URL's path that can be a file's name.
pub(crate) fn file_of(url: &str) -> &str {
    let path = url
        .split(['?', '#'])
        .next()
        .unwrap_or(url)
        .trim_end_matches('/');
    let path = path.strip_suffix("/download").unwrap_or(path);
    path.rsplit('/').next().unwrap_or(path)
}

/// The name and the version that the URL of an archive, a repository or a folder shows.
pub fn in_url(url: &str) -> (Option<String>, Option<String>) {
    let file = file_of(url);
    let text = stem(file).unwrap_or(file.trim_end_matches(".git"));
    let trailer = pattern!(r"(?i)([._-](orig|src|sources?|release|stable|full))*$");
    let text = trailer.replace(text, "");
    // Debian marks a repack with `+dfsg` or `~ds`, which a version cannot hold.
    let text = pattern!(r"[+~.](dfsg|ds|repack)[\w.]*$").replace(&text, "");
    let shapes = [
        pattern!(r"^()[vV]?(\d+(?:[._]\d\w*)+(?:-\w+)?|\d+$)$"),
        pattern!(r"^(.+?)[-_][vV]?(\d+(?:[._-]\d\w*)+(?:[-+~.]\w+)*)$"),
        pattern!(r"^(.+?)[-_][vVrR]?(\d+[a-z]?)$"),
        pattern!(r"^(.*?[^\d.])\.?[vV]?(\d+(?:\.\d\w*)+)$"),
    ];
    let (name, version) = match shapes.iter().find_map(|shape| shape.captures(&text)) {
        Some(found) => (
            found[1].to_owned(),
            Some(found[2].replace('_', ".").replace(['+', '~'], "-")),
        ),
        None => (text.to_string(), None),
    };
    // A forge names an archive after its tag alone.
    let forge = pattern!(r"/([^/]+)/(?:-/)?(?:archive|releases|tarball|zipball|get)/");
    let is_tag = name.is_empty() || matches!(&*name, "main" | "master" | "release" | "version");
    let name = match forge.captures(url) {
        Some(found) if is_tag => found[1].to_owned(),
        _ => name,
    };
    (
        Some(package(&name)).filter(|name| !name.is_empty()),
        version,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_shows_a_name_and_a_version() {
        for (url, expected) in [
            ("https://a.test/hdf5-1.14.3.tar.bz2", "hdf5 1.14.3"),
            ("https://a.test/x/Boost_1_84_0.zip?raw=1", "boost 1.84.0"),
            (
                "https://a.test/me/Toy/archive/refs/tags/v2.0.tar.gz",
                "toy 2.0",
            ),
            (
                "https://a.test/me/toy/-/archive/2.0/toy-2.0-rc1.tgz",
                "toy 2.0-rc1",
            ),
            (
                "https://a.test/lib-3d-2.1.src.tar.xz/download",
                "lib-3d 2.1",
            ),
            ("/tmp/cjson_1.7.15+dfsg.orig.tar.gz", "cjson 1.7.15"),
            ("/tmp/libsigc++-3.4.tar.gz", "libsigcpp 3.4"),
            ("/tmp/tcl8.6.13.tar.gz", "tcl 8.6.13"),
            ("/tmp/less-590.tar.gz", "less 590"),
            ("/tmp/lz4", "lz4 ?"),
            ("git@a.test:me/toy.git", "toy ?"),
        ] {
            let (name, version) = in_url(url);
            let found = [name, version].map(|part| part.unwrap_or("?".into()));
            assert_eq!(found.join(" "), expected, "{url}");
        }
    }
}
