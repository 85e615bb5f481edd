//! Resets a finished guest's memory on another thread. That is a third of a short run, and nobody needs to wait for it.
//!
//! Invariant: a guest keeps its vacancy until it is gone, and at most two wait here. Others go where they ended.

use std::sync::mpsc::{self, SyncSender};
use std::thread;

use tokio::sync::OwnedSemaphorePermit;

use crate::guest::Sandbox;

/// The thread ends when this is dropped.
pub(crate) struct Janitor(SyncSender<(Sandbox, OwnedSemaphorePermit)>);

impl Janitor {
    pub fn start() -> std::io::Result<Self> {
        let (sender, finished) = mpsc::sync_channel(1);
        thread::Builder::new().name("pysolate-janitor".into()).spawn(move || finished.into_iter().for_each(drop))?;
        Ok(Self(sender))
    }

    pub fn dispose(&self, mut guest: Sandbox, vacancy: OwnedSemaphorePermit) {
        guest.close_handles();
        drop(self.0.try_send((guest, vacancy)));
    }
}
