//! Lists a directory in sorted order, a page at a time.
//!
//! Invariant: a listing holds one small page, and all of a run's listings share one bounded cache of sorted real
//! names. A name that exists throughout a listing appears in it exactly once.

use std::collections::VecDeque;
use std::ops::Bound;

use cap_std::fs::Dir;

use crate::errno::Result;
use crate::host;
use crate::types::{DirEntry, Handle, Kind};
use crate::vfs::{Open, Vfs};

const PAGE: usize = 64;
/// The most that one window keeps. A larger directory is read once for each window.
const WINDOW_BYTES: usize = 8 << 20;
const CACHE_BYTES: usize = 2 * WINDOW_BYTES;
const CACHE_WINDOWS: usize = 32;

/// A position in a directory, advanced by [`Vfs::next_entry`]. It holds at most 64 names and needs no closing.
#[derive(Debug)]
pub struct Listing {
    id: u64,
    dir: Handle,
    page: std::vec::IntoIter<DirEntry>,
    /// The next page starts after this name. `None` once there is no next page.
    after: Option<String>,
}

/// The windows of the listings under way, least recently used first.
#[derive(Default)]
pub(crate) struct Windows {
    cached: VecDeque<Window>,
    last_listing: u64,
}

/// A sorted run of a real directory's entries.
struct Window {
    listing: u64,
    entries: Vec<DirEntry>,
    bytes: usize,
    /// The last name covered, if the directory goes on beyond it.
    horizon: Option<String>,
}

fn weight(entry: &DirEntry) -> usize {
    size_of::<DirEntry>() + entry.name.len()
}

impl Window {
    fn read(listing: u64, dir: &Dir, after: &str) -> Result<Self> {
        let mut window = Self { listing, entries: Vec::new(), bytes: 0, horizon: None };
        for entry in host::entries(dir)? {
            let Some(entry) = entry?.filter(|entry| *entry.name > *after && window.covers(&entry.name)) else {
                continue;
            };
            window.bytes += weight(&entry);
            window.entries.push(entry);
            if window.bytes > 2 * WINDOW_BYTES {
                window.trim();
            }
        }
        window.trim();
        window.entries.shrink_to_fit();
        Ok(window)
    }

    fn covers(&self, name: &str) -> bool {
        self.horizon.as_deref().is_none_or(|horizon| name <= horizon)
    }

    fn trim(&mut self) {
        self.entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        if self.bytes > WINDOW_BYTES {
            while self.bytes > WINDOW_BYTES
                && let Some(dropped) = self.entries.pop()
            {
                self.bytes -= weight(&dropped);
            }
            self.horizon = self.entries.last().map(|entry| entry.name.clone());
        }
    }

    fn after(&self, name: &str) -> &[DirEntry] {
        &self.entries[self.entries.partition_point(|entry| *entry.name <= *name)..]
    }
}

impl Windows {
    /// Removes a listing's window, and returns it if it reaches beyond `after`.
    fn take(&mut self, listing: u64, after: &str) -> Option<Window> {
        let window = self.cached.remove(self.cached.iter().position(|window| window.listing == listing)?)?;
        window.horizon.as_deref().is_none_or(|horizon| after < horizon).then_some(window)
    }

    fn keep(&mut self, window: Window) {
        self.cached.push_back(window);
        while self.cached.len() > CACHE_WINDOWS
            || self.cached.iter().map(|window| window.bytes).sum::<usize>() > CACHE_BYTES
        {
            self.cached.pop_front();
        }
    }
}

impl Vfs {
    /// Starts listing `dir`, which must stay open meanwhile. Names come sorted by their bytes, and a real name that is
    /// not UTF-8 is left out.
    pub fn read_dir(&mut self, dir: Handle) -> Result<Listing> {
        self.windows.last_listing += 1;
        let id = self.windows.last_listing;
        let mut listing = Listing { id, dir, page: Vec::new().into_iter(), after: None };
        self.turn_page(&mut listing, "")?;
        Ok(listing)
    }

    /// The next entry of `listing`, or `None` at its end. The directory may be changed between calls.
    pub fn next_entry(&mut self, listing: &mut Listing) -> Result<Option<DirEntry>> {
        loop {
            if let Some(entry) = listing.page.next() {
                return Ok(Some(entry));
            }
            let Some(after) = listing.after.clone() else { return Ok(None) };
            self.turn_page(listing, &after)?;
        }
    }

    fn turn_page(&mut self, listing: &mut Listing, after: &str) -> Result<()> {
        let cached = self.windows.take(listing.id, after);
        if let Open::RemovedDirectory(_) = self.handles.get(listing.dir)? {
            listing.after = None;
            return Ok(());
        }
        let mut walk = self.enter(listing.dir)?;
        let window = match cached {
            Some(window) => Some(window),
            None => self.lower_dir(&mut walk)?.map(|dir| Window::read(listing.id, &dir, after)).transpose()?,
        };

        let fixed: Vec<_> = self.fixed_children(&walk).map(|(name, _)| name).collect();
        let upper = self.upper_dir(&walk);
        let mut page: Vec<_> =
            fixed.iter().filter(|&&name| name > after).map(|&name| (name, Kind::Directory)).collect();
        if let Some(upper) = upper {
            let children = upper.children.range::<str, _>((Bound::Excluded(after), Bound::Unbounded));
            page.extend(children.take(PAGE).map(|(name, &id)| (&**name, self.upper[id].stat.kind)));
        }
        cut(&mut page);
        if let Some(window) = &window {
            // Stopping where the page is already full keeps a long run of hidden names from being scanned each time.
            let full = page.get(PAGE - 1).map(|&(name, _)| name);
            let names = window.after(after).iter().map(|entry| (&*entry.name, entry.kind));
            let shown = names
                .take_while(|&(name, _)| full.is_none_or(|full| name < full))
                .filter(|(name, _)| !fixed.contains(name) && !upper.is_some_and(|upper| upper.masks(name)));
            page.extend(shown.take(PAGE));
            page.retain(|(name, _)| window.covers(name));
            cut(&mut page);
        }

        listing.after = match page.get(PAGE - 1) {
            Some(&(last, _)) => Some(last.to_owned()),
            None => window.as_ref().and_then(|window| window.horizon.clone()),
        };
        let page: Vec<_> = page.into_iter().map(|(name, kind)| DirEntry { name: name.to_owned(), kind }).collect();
        listing.page = page.into_iter();
        if let Some(window) = window.filter(|_| listing.after.is_some()) {
            self.windows.keep(window);
        }
        Ok(())
    }
}

fn cut(page: &mut Vec<(&str, Kind)>) {
    page.sort_by_key(|&(name, _)| name);
    page.dedup_by_key(|&mut (name, _)| name);
    page.truncate(PAGE);
}
