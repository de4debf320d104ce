//! Short ways to write errors and hints.

/// A list of hints, each a format string: `hints!["run `hstore log {name}`"]`.
#[macro_export]
macro_rules! hints {
    ($($hint:literal),* $(,)?) => { vec![$(format!($hint)),*] };
}

/// A [`Diagnostic`](crate::Diagnostic) from the arguments of `format!`. After them, `hint =` may
/// start those of a hint: `diagnostic!("{} is missing", path.display(), hint = "create it")`.
#[macro_export]
macro_rules! diagnostic {
    (@[$($message:tt)*] $(,)?) => { $crate::Diagnostic::from(format!($($message)*)) };
    (@[$($message:tt)*], hint = $($hint:tt)*) => {
        $crate::Diagnostic::from(format!($($message)*)).with_hints([format!($($hint)*)])
    };
    (@[$($message:tt)*], $argument:expr $(, $($rest:tt)*)?) => {
        $crate::diagnostic!(@[$($message)*, $argument] $(, $($rest)*)?)
    };
    ($format:literal $($rest:tt)*) => { $crate::diagnostic!(@[$format] $($rest)*) };
}

/// Returns an error: a [`diagnostic!`], or any value that has hints.
#[macro_export]
macro_rules! bail {
    ($format:literal $($rest:tt)*) => {
        return Err($crate::diagnostic!($format $($rest)*).into())
    };
    ($error:expr $(,)?) => { return Err($error.into()) };
}

/// [`bail!`] unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        match $condition {
            true => {}
            false => $crate::bail!($($error)*),
        }
    };
}
