//! The memory's first contents, with the writes that the program asked for and could not make itself.
//!
//! It asks by leaving a list of 32-bit words anywhere in memory: [`MARK`], a value, a count, and that many addresses.
//! The value is written at each address, and the list is erased.

use crate::error::{Result, unsupported};
use crate::program::Program;

const MARK: [u32; 4] = [0x7A3C_91E5, 0x1D64_B2F8, 0x5E08_C7A3, 0x2B9F_4D16];
const WORD: usize = 4;
/// A shorter run of zeros does not end a segment.
const BLOCK: usize = 4096;

/// An address, and what is there.
type Segment = (u32, Vec<u8>);

/// The data segments that replace the program's own, if it left a list.
pub(crate) fn amended(program: &Program) -> Result<Option<Vec<Segment>>> {
    let end = program.data.iter().map(|(address, bytes)| *address as usize + bytes.len()).max().unwrap_or(0);
    let mut memory = vec![0; end.next_multiple_of(BLOCK)];
    for (address, bytes) in &program.data {
        memory[*address as usize..][..bytes.len()].copy_from_slice(bytes);
    }
    let Some(start) = memchr::memmem::find(&memory, MARK.map(u32::to_le_bytes).as_flattened()) else { return Ok(None) };
    let damaged = || unsupported("a list of writes that reaches outside its data");
    let mut words = memory[start..].as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).skip(MARK.len());
    let (value, count) = words.next().zip(words.next()).ok_or_else(damaged)?;
    let addresses: Vec<_> = (0..count).map(|_| words.next()).collect::<Option<_>>().ok_or_else(damaged)?;
    memory[start..][..(MARK.len() + 2 + addresses.len()) * WORD].fill(0);
    for address in addresses {
        let word = memory.get_mut(address as usize..).and_then(<[u8]>::first_chunk_mut).ok_or_else(damaged)?;
        *word = value.to_le_bytes();
    }

    let mut segments = Vec::<Segment>::new();
    for (index, block) in memory.chunks(BLOCK).enumerate().filter(|(_, block)| *block != [0; BLOCK]) {
        match segments.last_mut() {
            Some((address, bytes)) if *address as usize + bytes.len() == index * BLOCK => {
                bytes.extend_from_slice(block)
            }
            _ => segments.push(((index * BLOCK) as u32, block.to_vec())),
        }
    }
    Ok(Some(segments))
}
