//! The packages that a guest can have.

use std::fmt;

/// A package that a guest can be built with. Each guest also has the packages before its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Package {
    /// numpy.
    Numpy,
    /// pandas, with numpy and dateutil.
    Pandas,
}

impl Package {
    #[doc(hidden)]
    pub const ALL: [Self; 2] = [Self::Numpy, Self::Pandas];

    /// The name that a program imports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Numpy => "numpy",
            Self::Pandas => "pandas",
        }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
