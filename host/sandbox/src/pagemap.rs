//! Asks Linux which pages of a memory have been written to.

use std::fs::File;
use std::ops::Range;

/// The process's own page map, where the system has one.
pub(crate) struct Pagemap(Option<File>);

impl Pagemap {
    pub fn open() -> Self {
        Self(File::open("/proc/self/pagemap").ok())
    }

    /// Parts of `memory`, in order, outside which it is still a file's pages or zeros. Before Linux 6.7, that is all of it.
    pub fn touched(&self, memory: &[u8]) -> Vec<Range<usize>> {
        let scanned = self.0.as_ref().and_then(|file| scan(file, memory));
        scanned.unwrap_or_else(|| std::iter::once(0..memory.len()).collect())
    }
}

#[cfg(target_os = "linux")]
fn scan(pagemap: &File, memory: &[u8]) -> Option<Vec<Range<usize>>> {
    use std::os::fd::AsRawFd;

    /// `struct pm_scan_arg`, of `linux/fs.h`.
    #[repr(C)]
    #[derive(Default)]
    struct Scan {
        size: u64,
        flags: u64,
        start: u64,
        end: u64,
        walk_end: u64,
        vec: u64,
        vec_len: u64,
        max_pages: u64,
        category_inverted: u64,
        category_mask: u64,
        category_anyof_mask: u64,
        return_mask: u64,
    }
    const PAGEMAP_SCAN: u32 = rustix::ioctl::opcode::read_write::<Scan>(b'f', 16);
    const FILE_OR_ZEROS: u64 = 1 << 2 | 1 << 5;
    const PRESENT_OR_SWAPPED: u64 = 1 << 3 | 1 << 4;

    let base = memory.as_ptr().addr() as u64;
    let (mut touched, mut start, end) = (Vec::new(), base, base + memory.len() as u64);
    // Each is a `struct page_region`: a start, an end and categories.
    let mut regions = [[0u64; 3]; 256];
    while start < end {
        let mut scan = Scan {
            size: size_of::<Scan>() as u64,
            start,
            end,
            vec: regions.as_mut_ptr().expose_provenance() as u64,
            vec_len: regions.len() as u64,
            category_inverted: FILE_OR_ZEROS,
            category_mask: FILE_OR_ZEROS,
            category_anyof_mask: PRESENT_OR_SWAPPED,
            ..Scan::default()
        };
        // SAFETY: the kernel writes only to `scan`, and to as many regions as that says there are. With no flags, it
        // changes no mapping.
        let count = unsafe { libc::ioctl(pagemap.as_raw_fd(), PAGEMAP_SCAN as _, &raw mut scan) };
        let found = &regions[..usize::try_from(count).ok()?];
        touched.extend(found.iter().map(|[start, end, _]| (start - base) as usize..(end - base) as usize));
        // Some kernels give an end that lies before the last region.
        start = Some(scan.walk_end.max(found.last().map_or(0, |[_, end, _]| *end))).filter(|next| *next > start)?;
    }
    Some(touched)
}

#[cfg(not(target_os = "linux"))]
fn scan(_: &File, _: &[u8]) -> Option<Vec<Range<usize>>> {
    None
}
