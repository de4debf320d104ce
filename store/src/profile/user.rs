//! Fitting a recorded environment to the user who loads it.

use hstore_spec::EnvOp;

use super::support::hides_own_r_profile;

/// What a recorded value has for each of the user's own. `hstore/build/running.py` writes these.
const MARKS: [(&str, &str); 2] = [("/@hstore-home@", "HOME"), ("@hstore-user@", "USER")];

/// A part of a recorded value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    /// Text that is the same for everybody.
    Text(&'a str),
    /// The user's own value of this variable.
    Variable(&'static str),
}

/// The parts of a value, in order. None is empty text.
pub fn pieces(mut value: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let find = |text: &str, (mark, name): (&'static str, _)| Some((text.find(mark)?, mark, name));
    while let Some((start, mark, name)) = MARKS.iter().filter_map(|&it| find(value, it)).min() {
        pieces.extend([Piece::Text(&value[..start]), Piece::Variable(name)]);
        value = &value[start + mark.len()..];
    }
    pieces.push(Piece::Text(value));
    pieces.retain(|piece| *piece != Piece::Text(""));
    pieces
}

/// `operations` for the user whose variables `current` gives. One that needs a variable which the
/// user lacks is left out.
pub fn for_user(operations: &[EnvOp], current: impl Fn(&str) -> Option<String>) -> Vec<EnvOp> {
    let fit = |operation: &EnvOp| {
        let mut fitted = operation.clone();
        if let Some(value) = fitted.value_mut() {
            let parts = pieces(value).into_iter().map(|piece| match piece {
                Piece::Text(text) => Some(text.to_owned()),
                Piece::Variable(name) => current(name),
            });
            *value = parts.collect::<Option<String>>()?;
        }
        let own = current(operation.name());
        (!hides_own_r_profile(operation, own.as_deref())).then_some(fitted)
    };
    operations.iter().filter_map(fit).collect()
}
