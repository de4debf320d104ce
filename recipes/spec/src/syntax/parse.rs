//! The grammar of specs.
//!
//! ```text
//! spec       = node { "%" edge node } { "^" edge node { "%" edge node } }
//! edge       = [ "[" { key "=" value } "]" ] [ virtual { "," virtual } "=" ]
//! node       = [ [ namespace "." ] name ] { "@" versions | "/" hash | switch | setting }
//! switch     = ( "+" | "~" | "-" | "++" | "~~" | "--" ) name
//! setting    = name ( "=" | "==" | ":=" | ":==" ) value
//! ```

use std::str::FromStr;

use super::{
    ParseError,
    cursor::{Cursor, continues_word, starts_word},
};
use crate::{
    Arch, Dependency, FLAG_NAMES, FlagSpec, Name, Spec, VariantSpec, Version, VersionSet, Wanted,
    compare::agree,
};

/// The longest text that is parsed, in bytes.
const MAX_LENGTH: usize = 1 << 20;
/// The most variants, values, flags, ranges, virtuals and dependencies in one spec.
const MAX_PARTS: usize = 4096;

/// What compilers were called before they were packages.
const OLD_COMPILER_NAMES: [(&str, &str); 5] = [
    ("arm", "acfl"),
    ("clang", "llvm"),
    ("intel", "intel-oneapi-compilers-classic"),
    ("oneapi", "intel-oneapi-compilers"),
    ("rocmcc", "llvm-amdgpu"),
];

const REFERENCE_IN_RANGE: &str = "a git reference takes no range; write `@git.REF=VERSION`";

type Result<T> = std::result::Result<T, ParseError>;

impl FromStr for Spec {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self> {
        Parser::new(text)?.only_spec()
    }
}

impl Spec {
    /// Parses any number of specs. Each bare name starts the next one.
    pub fn parse_many(text: &str) -> Result<Vec<Self>> {
        Parser::new(text)?.specs()
    }

    /// The same, with each package's name in lower case.
    pub(super) fn parse_typed(text: &str) -> Result<Vec<Self>> {
        let mut parser = Parser::new(text)?;
        parser.lowers_names = true;
        parser.specs()
    }
}

/// Naming one dependency twice can bring these together, which no text could say again.
fn has_reference_and_range(spec: &Spec) -> bool {
    let is_exact = |version: &Version| spec.versions == VersionSet::exact(version.clone());
    spec.git_ref.is_some()
        && !spec.versions.is_any()
        && !spec.versions.as_single().is_some_and(is_exact)
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    parts: usize,
    /// Whether this is the value of `when=`, which cannot hold another.
    in_condition: bool,
    lowers_names: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self> {
        let cursor = Cursor::new(text);
        if text.len() > MAX_LENGTH {
            return Err(cursor.error(0, format!("a request may have at most {MAX_LENGTH} bytes")));
        }
        Ok(Self {
            cursor,
            parts: 0,
            in_condition: false,
            lowers_names: false,
        })
    }

    fn specs(mut self) -> Result<Vec<Spec>> {
        let mut specs = Vec::new();
        self.cursor.skip_space();
        while self.cursor.peek().is_some() {
            specs.push(self.spec()?);
        }
        Ok(specs)
    }

    fn only_spec(mut self) -> Result<Spec> {
        let spec = self.spec()?;
        let start = self.cursor.at;
        match self.cursor.word() {
            None => Ok(spec),
            Some(_) => Err(self
                .cursor
                .error(start, "expected one spec; put `^` before a dependency")),
        }
    }

    /// Reads up to the end of the text, or up to the name that starts the next spec.
    fn spec(&mut self) -> Result<Spec> {
        self.parts = 0;
        let start = self.cursor.at;
        let mut root = self.node()?;
        self.dependencies(&mut root, '%')?;
        self.dependencies(&mut root, '^')?;
        if !root.deps.is_empty() && root.parts().into_iter().any(has_reference_and_range) {
            return Err(self.cursor.error(start, REFERENCE_IN_RANGE));
        }
        match self.cursor.peek() {
            Some(c) if !starts_word(c) => {
                let shown = if c.is_control() {
                    c.escape_debug().to_string()
                } else {
                    c.into()
                };
                Err(self
                    .cursor
                    .error(self.cursor.at, format!("unexpected `{shown}`")))
            }
            _ => Ok(root),
        }
    }

    fn count_part(&mut self) -> Result<()> {
        self.parts += 1;
        if self.parts > MAX_PARTS {
            let message = format!("a spec may have at most {MAX_PARTS} parts");
            return Err(self.cursor.error(self.cursor.at, message));
        }
        Ok(())
    }

    /// Counts each item of a list but the first, which is counted with what it belongs to.
    fn count_items(&mut self, list: &str) -> Result<()> {
        let mut items = list.split(|c: char| c == ',' || c.is_whitespace()).skip(1);
        items.try_for_each(|_| self.count_part())
    }

    fn dependencies(&mut self, parent: &mut Spec, sigil: char) -> Result<()> {
        loop {
            let start = self.cursor.at;
            if !self.cursor.eat(sigil) {
                return Ok(());
            }
            let direct = sigil == '%';
            let propagate = direct && self.cursor.eat(sigil);
            let mut dep = Dependency {
                direct,
                propagate,
                ..Dependency::default()
            };
            self.edge(&mut dep)?;
            dep.spec = self.node()?;
            if dep.spec.name.is_none() && dep.spec.hash.is_none() && dep.virtuals.is_empty() {
                return Err(self
                    .cursor
                    .error(start, format!("expected a package after `{sigil}`")));
            }
            if !direct {
                self.dependencies(&mut dep.spec, '%')?;
            } else if let Some((_, new)) = OLD_COMPILER_NAMES
                .iter()
                .find(|(old, _)| dep.spec.name.as_deref() == Some(old))
            {
                dep.spec.name = Some(Name::from(*new));
            }
            parent
                .add_dependency(dep)
                .map_err(|error| self.cursor.error(start, error))?;
        }
    }

    fn edge(&mut self, dep: &mut Dependency) -> Result<()> {
        let open = self.cursor.at;
        if self.cursor.eat('[') {
            self.cursor.skip_space();
            while !self.cursor.eat(']') {
                if self.cursor.peek().is_none() {
                    return Err(self.cursor.error(open, "this `[` is never closed"));
                }
                self.edge_attribute(dep)?;
                self.cursor.skip_space();
            }
        }
        self.cursor.skip_space();
        let mut ahead = self.cursor;
        let virtuals = ahead.take_while(|c| continues_word(c) || c == ',');
        if ahead.eat('=') && !virtuals.is_empty() {
            self.count_items(virtuals)?;
            dep.virtuals.extend(virtuals.split(',').map(Name::from));
            self.cursor = ahead;
        }
        dep.virtuals.retain(|name| !name.is_empty());
        dep.virtuals.sort_unstable();
        dep.virtuals.dedup();
        Ok(())
    }

    fn edge_attribute(&mut self, dep: &mut Dependency) -> Result<()> {
        let start = self.cursor.at;
        let word = self.cursor.word();
        let key = if word.is_some() && self.cursor.eat('=') {
            word
        } else {
            None
        };
        let value = match key {
            Some("when") if !matches!(self.cursor.peek(), Some('"' | '\'')) => self
                .cursor
                .take_while(|c| c != ']' && !c.is_whitespace())
                .into(),
            Some("virtuals" | "deptypes" | "when") => self.cursor.value()?,
            _ => {
                return Err(self
                    .cursor
                    .error(start, "expected `virtuals=`, `deptypes=` or `when=`"));
            }
        };
        self.count_items(&value)?;
        let wrong = |message: String| self.cursor.error(start, message);
        match key {
            Some("virtuals") if value.chars().all(|c| continues_word(c) || c == ',') => {
                dep.virtuals.extend(value.split(',').map(Name::from));
            }
            Some("virtuals") => {
                return Err(wrong("expected names with commas between them".into()));
            }
            Some("deptypes") => dep.types |= value.parse().map_err(wrong)?,
            _ => {
                if self.in_condition {
                    return Err(wrong("a condition cannot hold another".into()));
                }
                let parser = Parser {
                    in_condition: true,
                    lowers_names: self.lowers_names,
                    ..Parser::new(&value)?
                };
                dep.when = Some(Box::new(
                    parser.only_spec().map_err(|error| wrong(error.message))?,
                ));
            }
        }
        Ok(())
    }

    /// Reads a name and its attributes, and any space after them.
    fn node(&mut self) -> Result<Spec> {
        let mut spec = Spec::default();
        self.cursor.skip_space();
        self.name(&mut spec)?;
        loop {
            self.count_part()?;
            self.cursor.skip_space();
            let start = self.cursor.at;
            match self.cursor.peek() {
                Some('@') => self.versions(&mut spec)?,
                Some(sign @ ('+' | '~' | '-')) => self.switch(&mut spec, sign)?,
                Some('/') => {
                    self.cursor.eat('/');
                    let hash = self.cursor.take_while(|c| c.is_ascii_alphanumeric());
                    if hash.is_empty() || spec.hash.replace(hash.into()).is_some() {
                        return Err(self.cursor.error(start, "expected one hash after `/`"));
                    }
                }
                _ => {
                    if !self.cursor.at_setting() {
                        return Ok(spec);
                    }
                    self.setting(&mut spec)?;
                }
            }
        }
    }

    fn name(&mut self, spec: &mut Spec) -> Result<()> {
        let start = self.cursor.at;
        if self.cursor.eat('*') || self.cursor.at_setting() {
            return Ok(());
        }
        let Some(word) = self.cursor.word() else {
            return Ok(());
        };
        let (namespace, name) = word
            .rsplit_once('.')
            .map_or((None, word), |(a, b)| (Some(a), b));
        if !name.starts_with(starts_word) {
            return Err(self
                .cursor
                .error(start, "expected a package's name after the `.`"));
        }
        let mut name = Name::from(name);
        if self.lowers_names {
            name.make_ascii_lowercase();
        }
        (spec.namespace, spec.name) = (namespace.map(Name::from), Some(name));
        Ok(())
    }

    fn versions(&mut self, spec: &mut Spec) -> Result<()> {
        let start = self.cursor.at;
        self.cursor.eat('@');
        self.cursor.skip_space();
        let repeated = !spec.versions.is_any() || spec.git_ref.is_some();
        spec.git_ref = self.git_ref().map(Name::from);
        let list = self.cursor.at;
        if spec.git_ref.is_none() {
            self.version_list()?;
        } else if self.cursor.eat('=') {
            self.cursor.word();
        }
        if repeated {
            let message = "a package takes one `@`; put commas between ranges";
            return Err(self.cursor.error(start, message));
        }
        spec.versions = match self.cursor.since(list) {
            "" if spec.git_ref.is_some() => Ok(VersionSet::any()),
            "" => Err("expected a version after `@`".to_owned()),
            text => text
                .parse::<VersionSet>()
                .map_err(|error| error.to_string()),
        }
        .map_err(|message| self.cursor.error(start, message))?;
        Ok(())
    }

    /// Reads `git.REF`, or a whole commit by itself.
    fn git_ref(&mut self) -> Option<&'a str> {
        let mut ahead = self.cursor;
        let word = ahead.take_while(|c| continues_word(c) || c == '/');
        let is_commit = word.len() == 40 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
        let reference = if is_commit {
            word
        } else {
            word.strip_prefix("git.")?
        };
        reference.starts_with(starts_word).then(|| {
            self.cursor = ahead;
            reference
        })
    }

    /// Reads one version, and says whether it looks like a git reference.
    fn version(&mut self) -> bool {
        let start = self.cursor;
        let is_reference = self.git_ref().is_some();
        self.cursor = start;
        self.cursor.word();
        is_reference
    }

    fn version_list(&mut self) -> Result<()> {
        loop {
            self.count_part()?;
            let start = self.cursor.at;
            let is_exact = self.cursor.eat('=');
            let is_reference = self.version();
            if is_reference && (!is_exact || self.cursor.peek() == Some(':')) {
                return Err(self.cursor.error(start, REFERENCE_IN_RANGE));
            }
            // In `@1.2:shared=true` the range is open, and a setting follows.
            if self.cursor.eat(':') && !self.cursor.at_setting() {
                self.cursor.eat('=');
                if self.version() {
                    return Err(self.cursor.error(start, REFERENCE_IN_RANGE));
                }
            }
            let mut ahead = self.cursor;
            ahead.skip_space();
            if !ahead.eat(',') {
                return Ok(());
            }
            ahead.skip_space();
            self.cursor = ahead;
        }
    }

    fn switch(&mut self, spec: &mut Spec, sign: char) -> Result<()> {
        let start = self.cursor.at;
        self.cursor.eat(sign);
        let propagate = self.cursor.eat(sign);
        self.cursor.skip_space();
        let Some(name) = self.cursor.word() else {
            return Err(self
                .cursor
                .error(start, format!("expected a variant after `{sign}`")));
        };
        spec.add_variant(VariantSpec {
            name: name.into(),
            wanted: Wanted::Bool(sign == '+'),
            propagate,
        })
        .map_err(|error| self.cursor.error(start, error))
    }

    fn setting(&mut self, spec: &mut Spec) -> Result<()> {
        let start = self.cursor.at;
        let name = Name::from(self.cursor.take_while(continues_word));
        self.cursor.skip_space();
        let exactly = self.cursor.eat(':');
        self.cursor.eat('=');
        let propagate = self.cursor.eat('=');
        self.cursor.skip_space();
        let value = self.cursor.value()?;
        self.count_items(&value)?;
        let wrong = |message: String| self.cursor.error(start, message);

        if FLAG_NAMES.contains(&name.as_str()) {
            let flags = value.split_whitespace().map(Name::from).collect();
            spec.add_flags(FlagSpec {
                name,
                flags,
                propagate,
            });
            return Ok(());
        }
        match arch(&name, &value).map_err(wrong)? {
            Some(arch) if arch == Arch::default() => Ok(()),
            Some(arch) => spec.arch.get_or_insert_default().constrain(&arch),
            None if name == "namespace" => match Cursor::new(&value).word() {
                Some(word) if word == value => {
                    agree("namespace=", &mut spec.namespace, &Some(word.into()))
                }
                _ => return Err(wrong("expected the name of a repository".to_owned())),
            },
            None => spec.add_variant(VariantSpec {
                name,
                wanted: Wanted::parse(&value, exactly),
                propagate,
            }),
        }
        .map_err(|error| wrong(error.to_string()))
    }
}

/// What `key=value` says of the machine, or `None` if the key is about something else.
fn arch(key: &str, value: &str) -> std::result::Result<Option<Arch>, String> {
    let [platform, os, target] = match key {
        "platform" => [value, "", ""],
        "os" | "operating_system" => ["", value, ""],
        "target" => ["", "", value],
        "arch" | "architecture" => match *value.splitn(3, '-').collect::<Vec<_>>() {
            [platform, os, target] => [platform, os, target],
            [platform @ ("linux" | "darwin" | "windows" | "freebsd" | "cray")] => {
                [platform, "", ""]
            }
            [target] => ["", "", target],
            _ => return Err("expected PLATFORM-OS-TARGET, such as linux-rhel8-zen3".to_owned()),
        },
        _ => return Ok(None),
    }
    .map(|part| Some(part).filter(|part| !matches!(*part, "" | "None" | "*")));
    let target = target.map(str::parse).transpose()?;
    Ok(Some(Arch {
        platform: platform.map(Name::from),
        os: os.map(Name::from),
        target,
    }))
}
