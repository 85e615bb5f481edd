//! Remembers how long listings were: for a tenant in this process, and for a session in its state.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_contract::ToolDef;
use pysolate_state::{Listing, MAX_LISTINGS};

use super::pages::{Finished, ListingId};
use crate::context::Context;
use crate::result::RunResult;
use crate::state::State;

const MAX_TOOLS: usize = 4096;
const MAX_FOR_A_TOOL: usize = 15;

/// A tool, as one end user sees it.
type Reader = (Arc<str>, Option<[u8; 32]>);

/// The last listings of each of a tenant's tools.
#[derive(Default)]
pub(crate) struct Listings(Mutex<HashMap<Reader, VecDeque<Finished>>>);

/// What one run knows of earlier listings. It holds its session's, once it has changed those.
#[derive(Default)]
pub(super) struct Earlier(Mutex<Option<Vec<Listing>>>);

impl Earlier {
    pub fn of(&self, run: &Context, tool: &ToolDef) -> Vec<Finished> {
        let tenant = &run.options.tenant.listings.0;
        let mut all: Vec<_> = tenant.lock().get(&reader(run, tool)).into_iter().flatten().copied().collect();
        let changed = self.0.lock();
        for Listing { tool: name, id, items, full } in changed.as_deref().unwrap_or(inherited(run)) {
            if **name == *tool.name && all.len() < MAX_FOR_A_TOOL && all.iter().all(|other| other.id != *id) {
                all.push(Finished { id: *id, items: *items as usize, full: full.map(|full| full as usize) });
            }
        }
        all
    }

    /// Replaces what is known of a listing.
    pub fn remember(&self, run: &Context, tool: &ToolDef, id: ListingId, listing: Option<Finished>) {
        if run.options.cell.is_some() {
            let mut changed = self.0.lock();
            let session = changed.get_or_insert_with(|| inherited(run).to_vec());
            session.retain(|other| other.id != id);
            if let Some(Finished { items, full, .. }) = listing {
                let (tool, items, full) = (tool.name.to_string(), items as u32, full.map(|full| full as u32));
                session.insert(0, Listing { tool, id, items, full });
            }
            session.truncate(MAX_LISTINGS);
        }
        let (all, reader) = (&mut *run.options.tenant.listings.0.lock(), reader(run, tool));
        if all.len() == MAX_TOOLS && !all.contains_key(&reader) {
            all.clear();
        }
        let tenant = all.entry(reader).or_default();
        tenant.retain(|other| other.id != id);
        listing.into_iter().for_each(|listing| tenant.push_front(listing));
        tenant.truncate(MAX_FOR_A_TOOL);
    }

    /// Puts what a cell has learned in the state that it leaves.
    pub fn hand_on(&self, result: &mut RunResult) {
        let (Some(state), Some(listings)) = (result.state().filter(|_| result.kept), self.0.lock().take()) else {
            return;
        };
        let state = state.changed(|state| state.listings = listings.into());
        result.detach::<State>();
        result.attachments.push(Arc::new(state));
    }
}

fn inherited(run: &Context) -> &[Listing] {
    run.options.cell.as_ref().map_or(&[], |cell| &cell.state.0.listings)
}

fn reader(run: &Context, tool: &ToolDef) -> Reader {
    (tool.name.clone(), run.jobs.caller().secrets.digest().copied())
}
