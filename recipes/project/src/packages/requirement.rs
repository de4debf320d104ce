//! An item of `require`, `prefer` or `conflict`.

use hstore_solver::{Requirement, Sourced};

use crate::document::Value;
use crate::error::Result;
use crate::specs::Toolchains;

pub(super) fn read(item: &Value, toolchains: &Toolchains) -> Result<Sourced<Requirement>> {
    let value = if item.is_map() {
        table(item, toolchains)?
    } else {
        Requirement {
            alternatives: vec![toolchains.spec(item)?],
            ..Requirement::default()
        }
    };
    Ok(Sourced {
        value,
        source: item.place.to_string(),
    })
}

fn table(item: &Value, toolchains: &Toolchains) -> Result<Requirement> {
    let mut fields = item.fields()?;
    let given = ["spec", "any_of", "one_of"].map(|key| fields.take(key));
    let when = fields
        .read("when", |when| toolchains.spec(when))?
        .unwrap_or_default();
    let message = fields.read("message", Value::string)?;
    fields.finish("`spec`, `any_of`, `one_of`, `when` and `message`")?;
    let (alternatives, exactly_one) = match given {
        [Some(specs), None, None] | [None, Some(specs), None] if !specs.is_empty() => {
            (specs, false)
        }
        [None, None, Some(specs)] if !specs.is_empty() => (specs, true),
        _ => return Err(item.error("expected exactly one of `spec`, `any_of` and `one_of`")),
    };
    let alternatives = alternatives.each(|spec| toolchains.spec(spec))?;
    Ok(Requirement {
        alternatives,
        exactly_one,
        when,
        message,
    })
}
