//! The tools that the wrapper stands in for, and the variables that belong to each.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    C,
    Cxx,
    Fortran77,
    Fortran,
    Preprocessor,
    Linker,
}

impl Role {
    pub(super) const ALL: [Self; 6] = [
        Self::C,
        Self::Cxx,
        Self::Fortran77,
        Self::Fortran,
        Self::Preprocessor,
        Self::Linker,
    ];

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::C => "cc",
            Self::Cxx => "cxx",
            Self::Fortran77 => "f77",
            Self::Fortran => "fc",
            Self::Preprocessor => "cpp",
            Self::Linker => "ld",
        }
    }

    /// The variable, after `SPACK_`, that names the real compiler. The other tools are found on `PATH`.
    pub(super) fn compiler_variable(self) -> Option<&'static str> {
        match self {
            Self::C => Some("CC"),
            Self::Cxx => Some("CXX"),
            Self::Fortran77 => Some("F77"),
            Self::Fortran => Some("FC"),
            Self::Preprocessor | Self::Linker => None,
        }
    }

    /// The language that a recipe must depend on for this tool to work.
    pub(super) fn dependency(self) -> &'static str {
        match self {
            Self::Cxx => "cxx",
            Self::Fortran77 | Self::Fortran => "fortran",
            Self::C | Self::Preprocessor | Self::Linker => "c",
        }
    }

    /// How the variables for flags, and for the target's arguments, spell the language.
    pub(super) fn language(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::C => Some(("CFLAGS", "CC")),
            Self::Cxx => Some(("CXXFLAGS", "CXX")),
            Self::Fortran77 | Self::Fortran => Some(("FFLAGS", "FORTRAN")),
            Self::Preprocessor | Self::Linker => None,
        }
    }

    pub(super) fn is_fortran(self) -> bool {
        matches!(self, Self::Fortran77 | Self::Fortran)
    }
}
