//! Reads, writes and resizes open files.
//!
//! Invariant: growth is charged before it happens, holes and copy-up included, and a write that the quota refuses
//! changes nothing.

use std::sync::Arc;

use crate::errno::{Errno, Result};
use crate::host::{self, HostFile};
use crate::ledger::Ledger;
use crate::quota::Budget;
use crate::types::Handle;
use crate::upper::{self, Body, Node};
use crate::vfs::{Backing, Layer, Open, Vfs};

/// The largest `off_t`.
const MAX_OFFSET: u64 = i64::MAX as u64;

#[derive(Clone, Copy)]
enum Edit<'a> {
    /// With no offset, an append.
    Write(&'a [u8], Option<u64>),
    SetLen(u64),
}

impl Edit<'_> {
    fn len_after(self, len: u64) -> Result<u64> {
        match self {
            Self::SetLen(to) | Self::Write(_, Some(to)) if to > MAX_OFFSET => Err(Errno::Invalid),
            Self::SetLen(to) => Ok(to),
            Self::Write(data, offset) => {
                let end = offset.unwrap_or(len).saturating_add(data.len() as u64);
                if end > MAX_OFFSET { Err(Errno::FileTooLarge) } else { Ok(end.max(len)) }
            }
        }
    }
}

impl Vfs {
    /// `pread`. It returns less than `buffer` holds only at the end of the file.
    pub fn read_at(&mut self, file: Handle, buffer: &mut [u8], offset: u64) -> Result<usize> {
        let Open::File(file) = self.handles.get(file)? else { return Err(Errno::IsDirectory) };
        if !file.read {
            return Err(Errno::BadDescriptor);
        }
        if offset.saturating_add(buffer.len() as u64) > MAX_OFFSET {
            return Err(Errno::Invalid);
        }
        match &file.backing {
            Backing::Layered(id, _) if let Body::Data(data) = &self.upper[*id].body => {
                let rest = usize::try_from(offset).ok().and_then(|offset| data.get(offset..)).unwrap_or_default();
                let count = rest.len().min(buffer.len());
                buffer[..count].copy_from_slice(&rest[..count]);
                Ok(count)
            }
            Backing::Real(real) | Backing::Layered(_, Some(real)) => real.read_at(buffer, offset),
            Backing::Layered(_, None) => Err(Errno::Io),
        }
    }

    /// `pwrite`, of all of `data`.
    pub fn write_at(&mut self, file: Handle, data: &[u8], offset: u64) -> Result<()> {
        self.edit(file, Edit::Write(data, Some(offset)))
    }

    /// Writes all of `data` at the end of the file.
    pub fn append(&mut self, file: Handle, data: &[u8]) -> Result<()> {
        self.edit(file, Edit::Write(data, None))
    }

    /// `ftruncate`.
    pub fn set_len(&mut self, file: Handle, len: u64) -> Result<()> {
        self.edit(file, Edit::SetLen(len))
    }

    /// `fsync`. It does nothing except on an `rw` mount.
    pub fn sync(&mut self, handle: Handle) -> Result<()> {
        match self.handles.get(handle)? {
            Open::File(file) => match &file.backing {
                Backing::Real(real) if self.layer(Some(file.volume)).is_ok() => Ok(real.file.sync_all()?),
                _ => Ok(()),
            },
            Open::Directory(path) => {
                let mut walk = self.walk_to(path)?;
                match self.layer(walk.here().volume) {
                    Ok(Layer::Real) => host::sync_dir(&*self.real_dir(&mut walk)?),
                    _ => Ok(()),
                }
            }
            Open::RemovedDirectory(_) => Ok(()),
        }
    }

    fn edit(&mut self, file: Handle, edit: Edit) -> Result<()> {
        let refusal = if matches!(edit, Edit::SetLen(_)) { Errno::Invalid } else { Errno::BadDescriptor };
        self.handles.writable(file, refusal)?;
        self.note_written(file);
        match &mut self.handles.writable(file, refusal)?.backing {
            _ if matches!(edit, Edit::Write([], _)) => Ok(()),
            Backing::Real(real) => edit_real(real, edit, &mut self.ledger, &mut self.budget, &mut self.host_writes),
            Backing::Layered(id, lower) => edit_node(&mut self.upper[*id], lower.as_ref(), edit, &mut self.budget),
        }
    }
}

fn edit_real(
    real: &mut HostFile,
    edit: Edit,
    ledger: &mut Ledger,
    budget: &mut Budget,
    writes: &mut u64,
) -> Result<()> {
    let before = real.stat()?.len;
    let after = edit.len_after(before)?;
    let reserved = after.max(before);
    ledger.resize(real.id, before, reserved, budget)?;
    // Counted whatever the outcome, since a write can fail half done.
    *writes += 1;
    let result = match edit {
        Edit::Write(data, offset) => real.write(data, offset),
        Edit::SetLen(len) => real.file.set_len(len).map_err(Errno::from),
    };
    let reached = match result {
        Ok(()) => after,
        Err(_) => real.stat().map_or(reserved, |stat| stat.len.clamp(before, reserved)),
    };
    ledger.resize(real.id, reserved, reached, budget)?;
    result
}

fn edit_node(node: &mut Node, lower: Option<&HostFile>, edit: Edit, budget: &mut Budget) -> Result<()> {
    let (before, after) = match (&mut node.body, lower) {
        (Body::Data(data), _) => {
            let before = data.len() as u64;
            let after = edit.len_after(before)?;
            budget.spend(after.saturating_sub(before), 0, || upper::resize(Arc::make_mut(data), after))?;
            budget.give(before.saturating_sub(after), 0);
            (before, after)
        }
        (_, Some(lower)) => {
            let before = lower.stat()?.len;
            let after = edit.len_after(before)?;
            node.body = Body::Data(budget.spend(after, 1, || copy_up(lower, before, after))?);
            node.charged = true;
            (before, after)
        }
        _ => return Err(Errno::Io),
    };
    if let (Body::Data(data), Edit::Write(bytes, offset)) = (&mut node.body, edit) {
        let start = offset.unwrap_or(before) as usize;
        Arc::make_mut(data)[start..start + bytes.len()].copy_from_slice(bytes);
    }
    node.stat.len = after;
    node.touch();
    Ok(())
}

/// Reads as much of a real file of `before` bytes as survives in one of `after` bytes.
fn copy_up(lower: &HostFile, before: u64, after: u64) -> Result<Arc<Vec<u8>>> {
    let mut data = Vec::new();
    upper::resize(&mut data, after)?;
    lower.read_at(&mut data[..before.min(after) as usize], 0)?;
    Ok(Arc::new(data))
}
