//! Writing specs so that they parse back equal.

use std::fmt::{self, Write};

use crate::{DepTypes, Dependency, Spec, Wanted, quoting::Quoted};

impl Spec {
    /// The name, version and switches, which are written with no space between them.
    fn head(&self) -> Result<String, fmt::Error> {
        let mut head = String::new();
        match (&self.namespace, &self.name) {
            (Some(namespace), Some(name)) => write!(head, "{namespace}.{name}")?,
            (_, name) => head.push_str(name.as_deref().unwrap_or_default()),
        }
        match (&self.git_ref, self.versions.as_single()) {
            (Some(reference), Some(version)) => write!(head, "@git.{reference}={version}")?,
            (Some(reference), None) => write!(head, "@git.{reference}")?,
            (None, _) if !self.versions.is_any() => write!(head, "@{}", self.versions)?,
            (None, _) => {}
        }
        for variant in self
            .variants
            .iter()
            .filter(|variant| matches!(variant.wanted, Wanted::Bool(_)))
        {
            write!(head, "{variant}")?;
        }
        Ok(head)
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = vec![self.head()?];
        let settings = self
            .variants
            .iter()
            .filter(|variant| !matches!(variant.wanted, Wanted::Bool(_)));
        words.extend(settings.map(ToString::to_string));
        words.extend(self.flags.iter().map(|flags| {
            let equals = if flags.propagate { "==" } else { "=" };
            format!("{}{equals}{}", flags.name, Quoted(&flags.flags.join(" ")))
        }));
        if let (Some(namespace), None) = (&self.namespace, &self.name) {
            words.push(format!("namespace={namespace}"));
        }
        words.extend(
            self.platform()
                .map(|platform| format!("platform={}", Quoted(platform))),
        );
        words.extend(self.os().map(|os| format!("os={}", Quoted(os))));
        words.extend(self.target().map(|target| format!("target={target}")));
        words.extend(self.hash.as_ref().map(|hash| format!("/{hash}")));
        words.extend(self.deps.iter().map(ToString::to_string));
        words.retain(|word| !word.is_empty());
        f.pad(&words.join(" "))
    }
}

impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.direct, self.propagate) {
            (false, _) => "^",
            (true, false) => "%",
            (true, true) => "%%",
        })?;
        let mut attributes = Vec::new();
        if self.types != DepTypes::NONE {
            attributes.push(format!("deptypes={}", self.types));
        }
        attributes.extend(
            self.when
                .as_ref()
                .map(|when| format!("when={}", Quoted(&when.to_string()))),
        );
        if !attributes.is_empty() {
            write!(f, "[{}] ", attributes.join(" "))?;
        }
        if !self.virtuals.is_empty() {
            write!(f, "{}=", self.virtuals.join(","))?;
        }
        let spec = self.spec.to_string();
        // Without the star, a leading `key=value` would be read as `virtual=provider`.
        let star = if self.spec.name.is_some() || spec.starts_with('/') {
            ""
        } else {
            "* "
        };
        write!(f, "{star}{spec}")
    }
}
