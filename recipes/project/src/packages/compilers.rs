//! The `compilers` section of Spack 0.x, whose items are externals now.

use std::path::Path;

use hstore_spec::{External, Name};

use super::external::{DeclaredExternal, attributes, program};
use crate::document::Value;
use crate::error::Result;
use crate::interpolation::Scope;

/// The old key for each language's program. `fc` comes last, and so wins over `f77`.
const PROGRAMS: [(&str, &str); 4] = [
    ("cc", "c"),
    ("cxx", "cxx"),
    ("f77", "fortran"),
    ("fc", "fortran"),
];

pub(super) fn read(item: &Value, scope: Scope<'_>) -> Result<DeclaredExternal> {
    let mut fields = item.fields()?.require("compiler")?.fields()?;
    let spec = fields.require("spec")?.compiler_spec()?;

    let mut external = External {
        modules: fields.list("modules", Value::string)?,
        ..External::default()
    };
    external.modules.retain(|module| module != "None");
    let mut paths = fields.require("paths")?.fields()?;
    for (key, language) in PROGRAMS {
        if let Some(program) = paths.read(key, |path| program(path, scope))?.flatten() {
            external.compilers.insert(Name::from(language), program);
        }
    }
    let folder = external
        .compilers
        .values()
        .next()
        .and_then(|program| program.parent());
    let above_bin = folder
        .into_iter()
        .flat_map(Path::ancestors)
        .find(|path| path.ends_with("bin"));
    external.prefix = above_bin
        .and_then(Path::parent)
        .or(folder)
        .map(Path::to_owned)
        .unwrap_or_default();
    attributes(&mut external, &mut fields, scope)?;
    Ok(DeclaredExternal {
        spec,
        external,
        id: None,
        dependencies: Vec::new(),
        place: item.place.clone(),
    })
}
