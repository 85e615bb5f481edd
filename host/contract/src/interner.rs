//! Keeps one copy of equal parts of the operator's configuration, however many tenants have them.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::{Schema, ToolDef};

/// It holds no value alive.
#[derive(Debug)]
pub struct Interner<T>(Mutex<Entries<T>>);

#[derive(Debug)]
struct Entries<T> {
    by_key: BTreeMap<[u8; 32], Weak<T>>,
    /// The size at which dead entries are next removed.
    sweep_at: usize,
}

impl<T> Interner<T> {
    /// An empty one.
    #[expect(clippy::new_without_default, reason = "each is a static")]
    pub const fn new() -> Self {
        Self(Mutex::new(Entries { by_key: BTreeMap::new(), sweep_at: 0 }))
    }

    /// The value that was last given with this key, if it is alive and the same, or else this one.
    pub fn intern(&self, key: &[u8], value: Arc<T>, is_same: impl Fn(&T, &T) -> bool) -> Arc<T> {
        let Entries { by_key, sweep_at } = &mut *self.0.lock();
        if by_key.len() >= *sweep_at {
            by_key.retain(|_, known| known.strong_count() > 0);
            *sweep_at = 2 * by_key.len() + 64;
        }
        let entry = by_key.entry(blake3::hash(key).into()).or_default();
        let value = entry.upgrade().filter(|known| is_same(known, &value)).unwrap_or(value);
        *entry = Arc::downgrade(&value);
        value
    }
}

impl ToolDef {
    /// Shares its schema with the tools that have an equal one. Not if it has a pattern: that is compiled when it is
    /// first used, so its timing would tell one tenant of another's calls.
    #[doc(hidden)]
    pub fn share_schema(&mut self) {
        static SCHEMAS: Interner<Schema> = Interner::new();
        let Some(schema) = &mut self.schema else { return };
        let has_pattern = |encoded: &Vec<u8>| encoded.windows(7).any(|word| word == b"pattern");
        if let Some(encoded) = schema.as_value().encode().ok().filter(|encoded| !has_pattern(encoded)) {
            *schema = SCHEMAS.intern(&encoded, schema.clone(), |_, _| true);
        }
    }
}

#[cfg(test)]
mod tests {
    use pysolate_abi::Value;

    use super::*;
    use crate::definition::tests::Plain;

    #[test]
    fn only_equal_schemas_without_patterns_are_shared() {
        let schema = |key: &str, text: &str| {
            let mut tool = ToolDef::from_schema("f", Value::dict([(key, text.into())]), Plain);
            tool.share_schema();
            tool.schema.unwrap()
        };
        assert!(Arc::ptr_eq(&schema("title", "a"), &schema("title", "a")));
        assert!(!Arc::ptr_eq(&schema("title", "a"), &schema("title", "b")));
        assert!(!Arc::ptr_eq(&schema("pattern", "a"), &schema("pattern", "a")));
    }
}
