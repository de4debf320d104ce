//! What the resolver tells its user.

use std::fmt;
use std::path::PathBuf;

use hstore_spec::{Name, Spec};

/// How something in the project was taken, which its author may not expect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Note {
    /// What follows a compiler was given to the package.
    Moved {
        /// The package, or `all`.
        package: Name,
        /// The compiler.
        compiler: Name,
        /// The variants, flags and target.
        moved: Spec,
    },
    /// A compiler was named for a package that compiles nothing.
    Dropped {
        /// The package.
        package: Name,
        /// The compiler.
        compiler: Name,
    },
    /// The preferred target gave way, since this machine cannot run it.
    UnrunnableTarget {
        /// The preferred target.
        wanted: Name,
        /// What builds get instead.
        used: Name,
    },
    /// A `spack.lock` has steered the solve.
    Inherited {
        /// Its file.
        file: PathBuf,
        /// How many of its packages have their versions and variants.
        kept: usize,
        /// How many of them are still needed.
        total: usize,
        /// What could not be kept, and why.
        losses: Vec<String>,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Moved {
                package,
                compiler,
                moved,
            } => {
                write!(
                    f,
                    "`{moved}` after `%{compiler}` is taken to be about {package}; to say so, write it before the `%`"
                )
            }
            Self::Inherited {
                file,
                kept,
                total,
                losses,
            } => {
                write!(
                    f,
                    "{kept} of {total} packages stay as {} has them",
                    file.display()
                )?;
                losses.iter().try_for_each(|loss| write!(f, "\n  {loss}"))
            }
            Self::Dropped { package, compiler } => write!(
                f,
                "{package} compiles nothing, so its `%{compiler}` is left out"
            ),
            Self::UnrunnableTarget { wanted, used } => write!(
                f,
                "this machine cannot run {wanted}, so builds are for {used}; to build for it anyway, set `concretizer.targets.host_compatible` to false"
            ),
        }
    }
}
