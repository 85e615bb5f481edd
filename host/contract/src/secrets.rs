//! The credentials that come with one run.
//!
//! Invariant: they are never shown or serialised.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// Values for `${NAME}` that belong to a run's end user. Runs share results only if theirs are equal.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RequestSecrets(Option<Arc<Digested>>);

type Digested = (BTreeMap<String, String>, [u8; 32]);

impl RequestSecrets {
    /// One of them.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.as_ref()?.0.get(name).map(String::as_str)
    }

    /// All the values.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|secrets| secrets.0.values()).map(String::as_str)
    }

    /// Tells them from any others. It is absent if there are none.
    #[doc(hidden)]
    pub fn digest(&self) -> Option<&[u8; 32]> {
        self.0.as_ref().map(|secrets| &secrets.1)
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for RequestSecrets {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let secrets: BTreeMap<String, String> = pairs.into_iter().map(|(name, it)| (name.into(), it.into())).collect();
        let mut digest = blake3::Hasher::new();
        for text in secrets.iter().flat_map(|(name, value)| [name, value]) {
            digest.update(&text.len().to_le_bytes()).update(text.as_bytes());
        }
        Self((!secrets.is_empty()).then(|| Arc::new((secrets, digest.finalize().into()))))
    }
}

impl fmt::Debug for RequestSecrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().flat_map(|secrets| secrets.0.keys())).finish()
    }
}
