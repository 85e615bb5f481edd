//! The operator's word that a file may be read ahead, and what it must hold.

use crate::Dtype;

/// Lets the Host stage the NPY file at a guest path. A file that differs from a pin is left to `np.load`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Prepared {
    path: String,
    /// The BLAKE3 digest of the whole file.
    pub blake3: Option<[u8; 32]>,
    /// The type of its items.
    pub dtype: Option<Dtype>,
    /// Its shape.
    pub shape: Option<Vec<u64>>,
    /// The most bytes in the file. A run's memory limit bounds it too.
    pub max_bytes: Option<u64>,
}

/// A path that cannot name a file in a guest.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct PreparedPathError(pub pysolate_contract::Problem);

impl Prepared {
    /// A declaration with no pins, for an absolute path in the guest.
    pub fn new(path: &str) -> Result<Self, PreparedPathError> {
        let normal = normalise(path);
        if !path.starts_with('/') || path.ends_with('/') || path.contains('\0') || normal.is_empty() {
            let fix = "write it as the program sees it, like \"/workspace/input.npy\"";
            return Err(PreparedPathError((format!("{path:?} is not the absolute path of a file"), fix).into()));
        }
        Ok(Self { path: normal, blake3: None, dtype: None, shape: None, max_bytes: None })
    }

    /// The path, normalised.
    pub fn path(&self) -> &str {
        &self.path
    }
}

/// Spells an absolute path without `.`, `..` or doubled slashes.
///
/// It knows nothing of symlinks, so it only pairs a call with a declaration. A claim resolves the real path.
pub fn normalise(path: &str) -> String {
    let mut normal = String::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => normal.truncate(normal.rfind('/').unwrap_or(0)),
            _ => normal.extend(["/", name]),
        }
    }
    normal
}

/// A tenant's declared files, by path.
#[derive(Debug)]
pub struct Declarations(std::collections::HashMap<String, Prepared>);

impl Declarations {
    /// Indexes them.
    pub fn new(declared: &[Prepared]) -> Self {
        Self(declared.iter().map(|prepared| (prepared.path().to_owned(), prepared.clone())).collect())
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The declaration of an absolute path, however that is spelled.
    pub fn get(&self, path: &str) -> Option<&Prepared> {
        self.0.get(&normalise(path))
    }
}
