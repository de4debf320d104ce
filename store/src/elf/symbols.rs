//! The symbols that a program or a library takes from others, and those that it offers.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache, SymbolKind};

/// What linkers put in every file, and so says nothing of any.
const LINKERS_OWN: [&str; 5] = ["_init", "_fini", "_end", "_edata", "__bss_start"];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Symbol {
    pub(crate) name: String,
    pub(crate) version: Option<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Symbols {
    /// What it cannot do without.
    pub(crate) imports: Vec<Symbol>,
    /// The variables that it defines. A program's may be copies of a library's, made at start-up.
    pub(crate) variables: Vec<Symbol>,
    /// The versions under which it offers each name.
    exports: HashMap<String, Vec<Option<String>>>,
}

impl Symbols {
    /// The dynamic symbols of a 64-bit ELF file.
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let data = &ReadCache::new(fs_err::File::open(path).ok()?);
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        let endian = file.endian();
        let versions = file.elf_section_table().versions(endian, data).ok()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let mut symbols = Self::default();
        for found in file.dynamic_symbols().filter(ObjectSymbol::is_global) {
            let version = versions.as_ref().and_then(|table| {
                let index = table.version_index(endian, found.index());
                table.version(index.index()).ok()?
            });
            let symbol = Symbol {
                name: text(found.name_bytes().ok()?),
                version: version.map(|version| text(version.name())),
            };
            if found.is_undefined() {
                symbols.imports.extend((!found.is_weak()).then_some(symbol));
            } else if !LINKERS_OWN.contains(&symbol.name.as_str()) {
                let is_variable = found.kind() == SymbolKind::Data;
                symbols
                    .variables
                    .extend(is_variable.then(|| symbol.clone()));
                let versions = symbols.exports.entry(symbol.name).or_default();
                versions.push(symbol.version);
            }
        }
        Some(symbols)
    }

    /// The names of the functions whose code a file holds, whether or not it offers them.
    pub(crate) fn functions_in(path: &Path) -> Option<Vec<String>> {
        let data = &ReadCache::new(fs_err::File::open(path).ok()?);
        let file = ElfFile64::<Endianness, _>::parse(data).ok()?;
        let all = file.symbols().chain(file.dynamic_symbols());
        // A weak one is a template or an inline function, which every user of a header has.
        let own = all.filter(|it| it.is_definition() && it.is_global() && !it.is_weak());
        let functions = own.filter(|symbol| symbol.kind() == SymbolKind::Text);
        Some(Vec::from_iter(
            functions.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())),
        ))
    }

    /// Whether it offers the name in any version.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.exports.contains_key(name)
    }

    /// Whether a file that asks for `symbol` may have been linked against this one for it.
    pub(crate) fn is_source_of(&self, symbol: &Symbol) -> bool {
        let versions = self.exports.get(&symbol.name);
        versions.is_some_and(|all| symbol.version.is_none() || all.contains(&symbol.version))
    }

    /// Whether the loader would find `symbol` here. A definition with no version serves for any.
    pub(crate) fn provides(&self, symbol: &Symbol) -> bool {
        let versions = self.exports.get(&symbol.name);
        self.is_source_of(symbol) || versions.is_some_and(|all| all.contains(&None))
    }

    /// How many names both offer.
    pub(crate) fn overlap(&self, other: &Self) -> usize {
        self.exports.keys().filter(|name| other.has(name)).count()
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{}@{version}", self.name),
            None => f.write_str(&self.name),
        }
    }
}
