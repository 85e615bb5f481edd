//! Where a run's guest comes from.

use std::str::FromStr;

use pysolate_sandbox::{Engine, Image};

use crate::error::Error;
use crate::package::Package;
use crate::site::Site;

/// An engine, and the guests that have been set up for it.
#[async_trait::async_trait]
pub trait Images: Send + Sync {
    /// The engine.
    fn engine(&self) -> &Engine;

    /// The largest package that a program may import. Any module that it `may_find` may import any other.
    fn needs(&self, source: &[u8], may_find: &mut dyn FnMut(&[u8]) -> bool) -> Option<Package>;

    /// The pure-Python packages that are set up now.
    fn site(&self) -> Result<Site, Error>;

    /// The smallest guest that has `wanted`, or else the largest.
    fn nearest(&self, wanted: Package) -> Option<Package>;

    /// A guest's image. The first use of a package's loads it.
    async fn get(&self, package: Option<Package>) -> Result<Image, Error>;
}

impl FromStr for Package {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let name = match name {
            "pillow" | "contourpy" | "kiwisolver" => "matplotlib",
            "scikit-learn" => "sklearn",
            name => name,
        };
        let fix = "choose compression, numpy, pandas, matplotlib, scipy, scikit-learn or statsmodels";
        let unknown = || Error::Setup((format!("no guest has a package named {name:?}"), fix).into());
        Self::ALL.into_iter().find(|package| package.name() == name).ok_or_else(unknown)
    }
}
