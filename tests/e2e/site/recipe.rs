//! Toy recipes, written in a few lines.

/// A `package.py` in the making. Its first directive stands on line 5.
#[derive(Clone)]
pub(crate) struct Recipe {
    name: String,
    lines: Vec<String>,
    install: Vec<String>,
}

/// A recipe with no source. Unless it is given versions, it has the one version `1.0`.
pub(crate) fn recipe(name: &str) -> Recipe {
    Recipe {
        name: name.into(),
        lines: Vec::new(),
        install: Vec::new(),
    }
}

impl Recipe {
    /// Adds Python to the class's body, as if it began at the left margin.
    pub(crate) fn body(mut self, python: &str) -> Self {
        self.lines.extend(python.lines().map(str::to_owned));
        self
    }

    pub(crate) fn version(self, version: &str) -> Self {
        self.body(&format!("version({version:?})"))
    }

    /// A version with a source from [`Site::archive`](super::Site::archive).
    pub(crate) fn source(self, version: &str, archive: &str) -> Self {
        self.body(&format!("version({version:?}, {archive})"))
    }

    pub(crate) fn depends_on(self, spec: &str) -> Self {
        self.body(&format!("depends_on({spec:?})"))
    }

    /// A dependency of one type: `build`, `link` or `run`.
    pub(crate) fn needs(self, spec: &str, kind: &str) -> Self {
        self.body(&format!("depends_on({spec:?}, type={kind:?})"))
    }

    /// Adds Python to `install(self, spec, prefix)`.
    pub(crate) fn install(mut self, python: &str) -> Self {
        self.install.extend(python.lines().map(str::to_owned));
        self
    }

    /// Adds a shell script to `install`, with the prefix in `$out` and the version in `$version`.
    pub(crate) fn shell(self, script: &str) -> Self {
        let script = serde_json::to_string(&format!("out=$1 version=$2\n{script}")).unwrap();
        self.install(&format!(
            r#"which("sh")("-ec", {script}, "sh", prefix, str(spec.version))"#
        ))
    }

    pub(super) fn directory(&self) -> String {
        self.name.replace('-', "_")
    }

    pub(crate) fn text(&self) -> String {
        let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
        let class: String = self.name.split('-').map(capitalised).collect();
        let mut lines = self.lines.clone();
        if !lines.iter().any(|line| line.contains("version(")) {
            lines.push(r#"version("1.0")"#.into());
        }
        if !lines
            .iter()
            .any(|line| line.contains("url") || line.contains("git"))
        {
            lines.push("has_code = False".into());
        }
        lines.push("def install(self, spec, prefix):".into());
        lines.extend(self.install.iter().map(|line| format!("    {line}")));
        if self.install.is_empty() {
            lines.push("    touch(join_path(prefix, self.name))".into());
        }
        let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
        format!("from spack.package import *\n\n\nclass {class}(Package):\n{body}")
    }
}
