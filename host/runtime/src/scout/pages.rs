//! Recognises the pages of a listing, and judges how far it will go from its pages so far and from earlier listings.

use pysolate_abi::Value;
use pysolate_contract::{Arguments, ToolDef};

/// The parameters that say which page is wanted, and how long it is to be, in lower case and without punctuation.
const POSITIONS: &[&str] =
    &["page", "pageindex", "pagenumber", "pagenum", "pageno", "p", "offset", "skip", "start", "startat", "startindex"];
const LENGTHS: &[&str] = &["limit", "pagelimit", "pagesize", "perpage", "size", "count", "maxresults", "top", "take"];

/// The items of a longer dict are not counted.
const MAX_DECODED: usize = 256 << 10;
/// The most pages by which one wave may reach past the last.
const MAX_WAVE: usize = 32;

/// A digest of a call, without its position and length.
pub(super) type ListingId = [u8; 32];

/// A call that asks for one page.
pub(super) struct Page {
    pub listing: ListingId,
    position: i64,
    limit: Option<usize>,
}

/// The pages that have been asked for, in order.
#[derive(Default)]
pub(super) struct Listing {
    last: Option<i64>,
    limit: Option<usize>,
    /// How many items each has, if that is known.
    lengths: Vec<Option<usize>>,
    /// How many of the first are known, and their items.
    known: usize,
    items: usize,
    /// The length of the longest page that another is known to follow.
    full: Option<usize>,
    /// The last page that is known to have items, and the first that is known to have none.
    last_filled: Option<usize>,
    first_empty: Option<usize>,
    /// Its pages are lists, and not dicts that hold one.
    is_bare: bool,
    /// It has been remembered as finished, which a further page may disprove.
    pub is_remembered: bool,
}

/// A listing that a run has read to its end.
#[derive(Clone, Copy)]
pub(super) struct Finished {
    pub id: ListingId,
    pub items: usize,
    /// The length of its full pages, if it had any.
    pub full: Option<usize>,
}

impl Page {
    pub fn of(tool: &ToolDef, args: &Arguments) -> Option<Self> {
        let numbers = || args.iter().filter_map(|(key, value)| Some((key, value.as_i64()?)));
        let is_among = |names: &[&str], key: &str| {
            let letters = key.bytes().filter(u8::is_ascii_alphabetic).map(|letter| letter.to_ascii_lowercase());
            names.iter().any(|name| letters.clone().eq(name.bytes()))
        };
        let mut others = numbers().filter(|(key, _)| !is_among(LENGTHS, key) && !key.ends_with("id"));
        let (key, position) = numbers()
            .find(|(key, _)| is_among(POSITIONS, key))
            .or_else(|| tool.verb().split('_').any(|word| word == "page").then(|| others.next())?)?;
        let mut digest = blake3::Hasher::new();
        digest.update(tool.name.as_bytes());
        for (name, value) in args.iter().filter(|(name, _)| *name != key && !is_among(LENGTHS, name)) {
            digest.update(name.as_bytes()).update(&value.encode().ok()?);
        }
        let length = tool.params.iter().find(|param| is_among(LENGTHS, &param.key));
        let limit = length.and_then(|it| args.get(&it.key).or_else(|| tool.default_of(&it.key))?.as_i64());
        let limit = limit.and_then(|limit| usize::try_from(limit).ok()).filter(|limit| *limit > 0);
        Some(Self { listing: digest.finalize().into(), position, limit })
    }
}

impl Listing {
    /// Adds a page, with its result if that is known. One that is not past the last begins the listing again.
    pub fn add(&mut self, page: &Page, result: Option<&[u8]>) {
        if self.last.is_some_and(|last| page.position <= last) {
            *self = Self::default();
        }
        (self.last, self.limit) = (Some(page.position), page.limit);
        let (at, length) = (self.lengths.len(), result.and_then(count_items));
        self.lengths.push(length);
        self.is_bare |= result.is_some_and(|result| result.starts_with(b"["));
        if let Some(length) = length.filter(|_| self.known == at) {
            (self.known, self.items) = (at + 1, self.items + length);
        }
        match length {
            Some(0) => self.first_empty = self.first_empty.or(Some(at)),
            Some(_) => self.full = self.full.max(self.last_filled.replace(at).and_then(|last| self.lengths[last])),
            None => {}
        }
    }

    /// Whether a page before the last one is not known.
    pub fn has_gap(&self) -> bool {
        self.known + 1 < self.lengths.len()
    }

    /// Whether the program will ask for the page that was last added.
    pub fn expects_last(&self, id: ListingId, stops_at_short: bool, earlier: &[Finished]) -> bool {
        let size = self.page_size(earlier);
        let end = self.short_page(size).map(|short| short + usize::from(!stops_at_short));
        if let Some(end) = end.into_iter().chain(self.first_empty).min() {
            return self.lengths.len() <= end + 1;
        }
        let size = size.or(self.lengths[0]).filter(|size| *size > 0);
        let requests = |it: &Finished| match size.unwrap_or(it.items.max(1) + 1) {
            size if stops_at_short => it.items / size + 1,
            size => it.items.div_ceil(size) + 1,
        };
        let same = earlier.iter().find(|it| it.id == id).map(requests);
        let mut others: Vec<_> = earlier.iter().map(requests).collect();
        others.sort_unstable();
        // A wave's end does not move as its own pages arrive.
        let mut wave = 0;
        while wave <= self.known {
            let longer = &others[others.partition_point(|requests| *requests <= wave)..];
            let first = if stops_at_short { 2 } else { 3 };
            let usual = same.filter(|same| *same > wave).or(longer.get(longer.len() / 2).copied());
            wave = usual.unwrap_or(first.max(3 * wave)).min(wave + MAX_WAVE);
        }
        self.lengths.len() <= wave
    }

    /// Whether the page that was last added is likely to be `[]`, since the one before it is short.
    pub fn ends_empty(&self, earlier: &[Finished]) -> bool {
        let is_next = |short: usize| short + 2 == self.lengths.len() && self.lengths[short + 1].is_none();
        self.is_bare && !self.has_gap() && self.short_page(self.page_size(earlier)).is_some_and(is_next)
    }

    /// A server may give less than it is asked for.
    fn page_size(&self, earlier: &[Finished]) -> Option<usize> {
        self.full.or(self.limit).or_else(|| earlier.iter().filter_map(|it| it.full).max())
    }

    fn short_page(&self, size: Option<usize>) -> Option<usize> {
        self.last_filled.filter(|last| self.lengths[*last] < size)
    }

    pub fn finished(&self, id: ListingId, earlier: &[Finished]) -> Option<Finished> {
        let has_ended = self.first_empty.is_some() || self.short_page(self.page_size(earlier)).is_some();
        (has_ended && self.known == self.lengths.len()).then_some(Finished { id, items: self.items, full: self.full })
    }
}

/// The length of an encoded list, or of the longest in a dict.
fn count_items(encoded: &[u8]) -> Option<usize> {
    if let Some(count) = Value::encoded_list_length(encoded) {
        return Some(count);
    }
    let Value::Dict(entries) = (encoded.len() <= MAX_DECODED).then(|| Value::decode(encoded).ok())?? else {
        return None;
    };
    entries.iter().filter_map(|(_, value)| if let Value::List(items) = value { Some(items.len()) } else { None }).max()
}
