//! The packages that a guest can have.

use std::fmt;

/// A package that a guest can be built with. Each guest also has the packages before its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Package {
    /// The standard library's `bz2`, `lzma` and `compression.zstd`, which the plain guest lacks.
    Compression,
    /// numpy, with BLAS and LAPACK.
    Numpy,
    /// pandas, with dateutil.
    Pandas,
    /// matplotlib, with pillow.
    Matplotlib,
    /// scipy.
    Scipy,
    /// scikit-learn, with joblib.
    Sklearn,
    /// statsmodels, with patsy.
    Statsmodels,
}

impl Package {
    #[doc(hidden)]
    pub const ALL: [Self; 7] =
        [Self::Compression, Self::Numpy, Self::Pandas, Self::Matplotlib, Self::Scipy, Self::Sklearn, Self::Statsmodels];

    /// The name that a program imports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compression => "compression",
            Self::Numpy => "numpy",
            Self::Pandas => "pandas",
            Self::Matplotlib => "matplotlib",
            Self::Scipy => "scipy",
            Self::Sklearn => "sklearn",
            Self::Statsmodels => "statsmodels",
        }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
