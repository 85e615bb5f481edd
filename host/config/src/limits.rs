//! The resources that one run may use.
//!
//! Invariant: every default is finite.

use std::time::Duration;

use crate::error::Fault;
use crate::table::Entry;

const MIB: u64 = 1 << 20;

/// The resources that one run may use. Sizes are in bytes, and each field is named for its key under `[limits]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How long the run may take.
    pub timeout: Duration,
    /// What the program may allocate beyond the interpreter's image.
    pub memory: u64,
    /// What it may write to stdout and stderr.
    pub output: u64,
    /// What it may write to files.
    pub disk: u64,
    /// How many directory entries it may create.
    pub files: u64,
    /// How many logical tool calls it may make.
    pub calls: u64,
    /// The size of its source.
    pub source: u64,
    /// The size of one call's arguments.
    pub arguments: u64,
    /// The size of one tool result, and of the program's value.
    pub result: u64,
    /// How many early calls may be started and not yet adopted.
    pub speculative: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(30),
            memory: 512 * MIB,
            output: 16 * MIB,
            disk: 256 * MIB,
            files: 100_000,
            calls: 1000,
            source: 4 * MIB,
            arguments: 4 * MIB,
            result: 16 * MIB,
            speculative: 64,
        }
    }
}

impl Limits {
    pub(crate) fn read(entry: Entry<'_>) -> Result<Self, Fault> {
        Self::default().overridden(entry)
    }

    /// These limits, with what the table says instead.
    pub(crate) fn overridden(&self, entry: Entry<'_>) -> Result<Self, Fault> {
        const KEYS: [&str; 10] =
            ["timeout", "memory", "output", "disk", "files", "calls", "source", "arguments", "result", "speculative"];
        let table = entry.table("[limits] above its keys")?.only(&KEYS)?;
        let mut limits = self.clone();
        table.set("timeout", &mut limits.timeout, Entry::timeout)?;
        table.set("memory", &mut limits.memory, Entry::size)?;
        table.set("output", &mut limits.output, Entry::size)?;
        table.set("disk", &mut limits.disk, Entry::size)?;
        table.set("files", &mut limits.files, Entry::count)?;
        table.set("calls", &mut limits.calls, Entry::count)?;
        table.set("source", &mut limits.source, Entry::size)?;
        table.set("arguments", &mut limits.arguments, Entry::size)?;
        table.set("result", &mut limits.result, Entry::size)?;
        table.set("speculative", &mut limits.speculative, Entry::count)?;
        Ok(limits)
    }
}
