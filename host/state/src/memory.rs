//! A guest's memory, as its difference from the guest's image.
//!
//! It has two layers, however many cells made it. Segments lie past the image, and are mapped. Single pages lie over
//! those and over the image, and are copied. When there are too many of these, they move into new segments.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use pysolate_contract::Problem;

use crate::blob::{Digest, Name, Sink, damaged, inflate};
use crate::pages::{PAGE, Page, original};
use crate::segment::{CHUNK, SEGMENT, Segment};

/// How many single pages may lie past the image.
const MAX_PAGES: usize = 256;
/// WebAssembly's own page.
const GROWTH: usize = 64 << 10;
const MAX_SIZE: u64 = 1 << 32;

/// The bytes of the image that a memory differs from.
pub type Original = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// Ready for a guest to start from.
#[derive(Clone)]
pub struct Memory {
    image: Original,
    size: usize,
    /// By their index, in order.
    pages: Vec<(u32, Arc<Page>)>,
    /// By their position past the image. Where there is none, there are zeros.
    segments: BTreeMap<u32, Arc<Segment>>,
}

/// A memory as it was read, which needs its image to be unpacked.
pub struct StoredMemory {
    pub(crate) growth: u64,
    pub(crate) pages: Vec<(u32, Bytes)>,
    /// Each one's position and size, and its chunks.
    pub(crate) segments: Vec<(u32, u32, Vec<Part>)>,
}

impl Memory {
    /// That of a fresh guest.
    pub fn new(image: Original) -> Self {
        Self { size: (*image).as_ref().len(), image, pages: Vec::new(), segments: BTreeMap::new() }
    }

    fn image(&self) -> &[u8] {
        (*self.image).as_ref()
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// How much larger than its image it is.
    pub fn growth(&self) -> usize {
        self.size - self.image().len()
    }

    /// The Host's memory that it holds.
    pub fn weight(&self) -> usize {
        self.pages.len() * PAGE + self.segments.values().map(|segment| segment.size()).sum::<usize>()
    }

    /// The lower layer, by address. None of it lies within the image, or past the end of the memory.
    pub fn segments(&self) -> impl Iterator<Item = (usize, &Segment)> {
        self.segments.iter().map(|(position, segment)| (self.start_of(*position), &**segment))
    }

    /// The upper layer, by address.
    pub fn pages(&self) -> impl Iterator<Item = (usize, &[u8; PAGE])> {
        self.pages.iter().map(|(index, page)| (*index as usize * PAGE, &page.bytes))
    }

    fn start_of(&self, position: u32) -> usize {
        self.image().len() + position as usize * SEGMENT
    }

    fn position_of(&self, index: u32) -> Option<u32> {
        (index as usize * PAGE).checked_sub(self.image().len()).map(|offset| (offset / SEGMENT) as u32)
    }

    /// The memory of a guest that started from this one, and holds `now`. `touched` are whole pages, in order, and
    /// take in all that it has written to or was given single pages for. The rest of `now` is never read, unless it
    /// goes into a new segment.
    pub fn succeed(&self, now: &[u8], touched: &[Range<usize>]) -> Self {
        let page = |index: u32| now[index as usize * PAGE..].first_chunk().expect("it is within the memory");
        let mut known = self.pages.iter().peekable();
        // Each page that differs from the lower layer, with the copy that this memory has if that is still true.
        let mut differing = Vec::new();
        for index in touched.iter().flat_map(|range| range.start / PAGE..range.end / PAGE).map(|index| index as u32) {
            while known.next_if(|(at, _)| *at < index).is_some() {}
            match known.next_if(|(at, _)| *at == index).filter(|(_, old)| old.bytes == *page(index)) {
                Some((_, old)) => differing.push((index, Some(old.clone()))),
                None if self.is_under(index, page(index)) => {}
                None => differing.push((index, None)),
            }
        }

        let mut segments = self.segments.clone();
        let mut groups: Vec<_> = differing.chunk_by(|a, b| self.position_of(a.0) == self.position_of(b.0)).collect();
        groups.sort_by_key(|group| group.len());
        let (mut pages, mut past_image) = (Vec::new(), 0);
        for group in groups {
            let position = self.position_of(group[0].0);
            past_image += position.map_or(0, |_| group.len());
            match position.filter(|_| past_image > MAX_PAGES) {
                Some(position) => drop(segments.insert(position, self.flatten(position, now, group).into())),
                None => pages
                    .extend(group.iter().map(|(at, old)| (*at, old.clone().unwrap_or_else(|| Page::new(page(*at)))))),
            }
        }
        pages.sort_by_key(|(index, _)| *index);
        Self { image: self.image.clone(), size: now.len(), pages, segments }
    }

    /// Whether the lower layer has these very bytes.
    fn is_under(&self, index: u32, page: &[u8]) -> bool {
        let segment = self.position_of(index).and_then(|position| {
            let offset = index as usize * PAGE - self.start_of(position);
            self.segments.get(&position).filter(|segment| offset < segment.size()).zip(Some(offset))
        });
        match segment {
            Some((segment, offset)) => *segment.read(offset..offset + PAGE) == *page,
            None => original(self.image(), index) == page,
        }
    }

    /// A segment that takes in these pages. A chunk that has none of them keeps its digest.
    fn flatten<T>(&self, position: u32, now: &[u8], pages: &[(u32, T)]) -> Segment {
        let (start, old) = (self.start_of(position), self.segments.get(&position));
        let offset = |(index, _): &(u32, T)| *index as usize * PAGE - start;
        let needed = pages.last().map_or(0, |last| (offset(last) + PAGE).next_multiple_of(GROWTH));
        let size = needed.max(old.map_or(0, |old| old.size()));
        let mut chunks = old.map(|old| old.chunks[..old.size() / CHUNK].to_vec()).unwrap_or_default();
        chunks.resize_with(size.div_ceil(CHUNK), Arc::default);
        pages.iter().for_each(|page| chunks[offset(page) / CHUNK] = Arc::default());
        Segment::new(&now[start..start + size], chunks)
    }

    pub(crate) fn packed_pages(&self) -> Vec<(u32, &[u8])> {
        self.pages.iter().map(|(index, page)| (*index, page.packed(original(self.image(), *index)))).collect()
    }

    pub(crate) fn store_segments(&self, sink: &mut dyn Sink) -> Vec<(u32, u32, Vec<Digest>)> {
        self.segments.iter().map(|(position, it)| (*position, it.size() as u32, it.store(sink))).collect()
    }
}

impl StoredMemory {
    /// How much larger than its image it is. Unpacking it takes no more memory than this and the image's size.
    pub fn growth(&self) -> u64 {
        self.growth
    }

    pub(crate) fn weight(&self) -> usize {
        let chunks = self.segments.iter().flat_map(|(_, _, chunks)| chunks).map(|(_, chunk)| chunk);
        self.pages.iter().map(|(_, page)| page).chain(chunks).map(Bytes::len).sum()
    }

    /// Checks it, and inflates it over its image.
    pub fn unpack(&self, image: Original) -> Result<Memory, Problem> {
        self.try_unpack(Memory::new(image)).ok_or_else(|| damaged("its memory"))
    }

    fn try_unpack(&self, mut memory: Memory) -> Option<Memory> {
        let size = self.growth.checked_add(memory.size as u64).filter(|size| *size <= MAX_SIZE)?;
        memory.size = usize::try_from(size).ok().filter(|size| size.is_multiple_of(GROWTH))?;
        (self.pages.is_sorted_by(|a, b| a.0 < b.0) && self.segments.is_sorted_by(|a, b| a.0 < b.0)).then_some(())?;
        for (index, packed) in &self.pages {
            ((*index as usize) < memory.size / PAGE).then_some(())?;
            memory.pages.push((*index, Page::unpack(packed, original(memory.image(), *index))?));
        }
        for (position, size, chunks) in &self.segments {
            let size = *size as usize;
            let fits = u64::from(*position) * SEGMENT as u64 + size as u64 <= self.growth;
            let is_whole = (1..=SEGMENT).contains(&size) && size.is_multiple_of(GROWTH);
            (fits && is_whole && chunks.len() == size.div_ceil(CHUNK)).then_some(())?;
            let mut bytes = vec![0; size];
            bytes.chunks_mut(CHUNK).zip(chunks).try_for_each(|(place, (_, packed))| inflate(packed, place))?;
            let names = chunks.iter().map(|(digest, _)| Name::known(*digest).into()).collect();
            memory.segments.insert(*position, Segment::new(&bytes, names).into());
        }
        Some(memory)
    }
}

type Part = (Digest, Bytes);
