//! One page of a guest's memory that differs from what lies under it.

use std::sync::{Arc, OnceLock};

use crate::blob::inflate;

/// The unit in which memory is compared.
pub const PAGE: usize = 4096;
pub(crate) static ZEROS: [u8; PAGE] = [0; PAGE];

pub(crate) struct Page {
    pub bytes: [u8; PAGE],
    packed: OnceLock<Box<[u8]>>,
}

/// The image's page, or zeros past its end.
pub(crate) fn original(image: &[u8], index: u32) -> &[u8] {
    image.get(index as usize * PAGE..).and_then(|rest| rest.get(..PAGE)).unwrap_or(&ZEROS)
}

fn xor(page: &mut [u8; PAGE], other: &[u8]) {
    page.iter_mut().zip(other).for_each(|(byte, other)| *byte ^= other);
}

impl Page {
    pub fn new(bytes: &[u8; PAGE]) -> Arc<Self> {
        Arc::new(Self { bytes: *bytes, packed: OnceLock::new() })
    }

    /// Its difference from the `original`, compressed. Most of a page of the image stays as it was.
    pub fn packed(&self, original: &[u8]) -> &[u8] {
        self.packed.get_or_init(|| {
            let mut difference = self.bytes;
            xor(&mut difference, original);
            lz4_flex::block::compress(&difference).into()
        })
    }

    pub fn unpack(packed: &[u8], original: &[u8]) -> Option<Arc<Self>> {
        let mut bytes = ZEROS;
        inflate(packed, &mut bytes)?;
        xor(&mut bytes, original);
        Some(Arc::new(Self { bytes, packed: OnceLock::from(Box::<[u8]>::from(packed)) }))
    }
}
