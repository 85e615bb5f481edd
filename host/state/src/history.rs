//! A record of each cell so far, from which a guest of another build can come to the same state.

use std::sync::Arc;

use bytes::Bytes;
use pysolate_contract::Problem;

use crate::blob::{Name, damaged, inflate};

/// The most that a history holds, once compressed.
pub const MAX_HISTORY: usize = 256 << 20;
/// Records are compressed together once they come to this size.
const BATCH: usize = 16 << 10;
/// LZ4 cannot shrink anything further.
const MAX_RATIO: usize = 255;

/// Records, in order. Adding one copies none of the large ones.
#[derive(Clone, Default)]
pub struct History {
    pub(crate) batches: Arc<Vec<Arc<Batch>>>,
    /// The latest records, each after its 32-bit length.
    pub(crate) tail: Vec<u8>,
    /// The number of the first cell that it had no room for. It holds nothing then.
    pub lost_at: Option<u64>,
}

/// The 32-bit size of some records, and then those as an LZ4 block.
pub(crate) struct Batch {
    pub packed: Bytes,
    pub name: Name,
}

impl History {
    /// Adds the record of the cell with this number, which is absent if it was too large to make.
    pub fn add(&mut self, number: u64, record: Option<&[u8]>) {
        if let Some(record) = record.filter(|_| self.lost_at.is_none()) {
            self.tail.extend([&(record.len() as u32).to_le_bytes(), record].concat());
            if self.tail.len() < BATCH {
                return;
            }
            let packed = lz4_flex::block::compress_prepend_size(&std::mem::take(&mut self.tail)).into();
            Arc::make_mut(&mut self.batches).push(Batch { packed, name: Name::default() }.into());
            if self.weight() <= MAX_HISTORY {
                return;
            }
        }
        *self = Self { lost_at: self.lost_at.or(Some(number)), ..Self::default() };
    }

    pub(crate) fn weight(&self) -> usize {
        self.tail.len() + self.batches.iter().map(|batch| batch.packed.len()).sum::<usize>()
    }

    /// The records. It inflates one batch at a time.
    pub fn records(&self) -> impl Iterator<Item = Result<Bytes, Problem>> + Send {
        let batches = self.batches.iter().map(|batch| unpack(&batch.packed)).chain([Some(self.tail.clone())]);
        let records = batches.flat_map(|batch| {
            let mut rest = Some(batch.map(Bytes::from));
            std::iter::from_fn(move || match rest.take()? {
                Some(bytes) if bytes.is_empty() => None,
                bytes => Some(bytes.and_then(split).map(|(record, after)| {
                    rest = Some(Some(after));
                    record
                })),
            })
        });
        records.map(|record| record.ok_or_else(|| damaged("its history")))
    }
}

fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let (size, block) = packed.split_first_chunk()?;
    let size = u32::from_le_bytes(*size) as usize;
    // One record holds a journal, and little else.
    let mut records = (size <= (block.len() * MAX_RATIO).min(2 * MAX_HISTORY)).then(|| vec![0; size])?;
    inflate(block, &mut records).map(|()| records)
}

fn split(mut bytes: Bytes) -> Option<(Bytes, Bytes)> {
    let end = u32::from_le_bytes(*bytes.first_chunk()?) as usize + 4;
    (end <= bytes.len()).then(|| (bytes.split_to(end).slice(4..), bytes))
}
