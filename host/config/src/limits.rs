//! Reads `[limits]`.

use pysolate_contract::{Limits, Quantity};

use crate::error::Fault;
use crate::table::Entry;

/// `limits`, with what the table says instead.
pub(crate) fn read(entry: Entry<'_>, mut limits: Limits) -> Result<Limits, Fault> {
    let names: Vec<_> = Limits::KEYS.iter().map(|key| key.name).collect();
    let table = entry.table("[limits] above its keys")?.only(&names)?;
    for key in Limits::KEYS {
        match (key.field)(&mut limits) {
            Quantity::Time(time) => table.set(key.name, time, Entry::timeout)?,
            Quantity::Size(size) => table.set(key.name, size, Entry::size)?,
            Quantity::Count(count) => table.set(key.name, count, Entry::count)?,
        }
    }
    Ok(limits)
}
