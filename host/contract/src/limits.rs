//! The resources that one run may use. The flags, the file's keys and the Python package's keywords come from here.
//!
//! Invariant: every default is finite.

use std::time::Duration;

const MIB: u64 = 1 << 20;

/// One field of [`Limits`], as front ends name it.
pub struct LimitKey {
    /// Its key under `[limits]`.
    pub name: &'static str,
    /// Its flag, without the dashes.
    pub flag: &'static str,
    /// What it bounds.
    pub help: &'static str,
    /// Finds its field.
    pub field: fn(&mut Limits) -> Quantity<'_>,
}

/// A limit's field, by its unit.
#[derive(PartialEq, PartialOrd)]
pub enum Quantity<'a> {
    /// A time that is not zero.
    Time(&'a mut Duration),
    /// Bytes.
    Size(&'a mut u64),
    /// A number of things.
    Count(&'a mut u64),
}

macro_rules! limits {
    ($(#[doc = $help:literal] $name:ident: $type:ty = $unit:ident($default:expr), $flag:literal;)*) => {
        /// The resources that one run may use. Sizes are in bytes, and each field is named for its key in `[limits]`.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Limits {
            $(#[doc = $help] pub $name: $type,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limits {
            #[doc(hidden)]
            pub const KEYS: &[LimitKey] = &[$(
                LimitKey { name: stringify!($name), flag: $flag, help: $help, field: |it| Quantity::$unit(&mut it.$name) },
            )*];
        }
    };
}

limits! {
    /// Wall time, counting sleeps and waits for tools.
    timeout: Duration = Time(Duration::from_secs(30)), "timeout";
    /// Memory beyond the interpreter's own image.
    memory: u64 = Size(512 * MIB), "memory";
    /// Standard output, standard error and what is displayed, together.
    output: u64 = Size(16 * MIB), "max-output";
    /// Bytes written to /tmp and to mounts.
    disk: u64 = Size(256 * MIB), "max-disk";
    /// Files and folders created.
    files: u64 = Count(100_000), "max-files";
    /// Tool calls.
    calls: u64 = Count(1000), "max-calls";
    /// The program's text.
    source: u64 = Size(4 * MIB), "max-source";
    /// One call's arguments.
    arguments: u64 = Size(4 * MIB), "max-arguments";
    /// One call's result, and the program's value.
    result: u64 = Size(16 * MIB), "max-result";
    /// Early calls that are not yet adopted, or were wasted.
    speculative: u64 = Count(64), "max-speculative";
    /// A run's wait for one approval, which is no part of its timeout.
    approval_timeout: Duration = Time(Duration::from_secs(86_400)), "approval-timeout";
}

impl Limits {
    /// The keys of the limits that are above `other`'s.
    #[doc(hidden)]
    pub fn exceeding(&self, other: &Self) -> impl Iterator<Item = &'static LimitKey> + use<> {
        let (mut ours, mut theirs) = (self.clone(), other.clone());
        Self::KEYS.iter().filter(move |key| (key.field)(&mut ours) > (key.field)(&mut theirs))
    }
}
