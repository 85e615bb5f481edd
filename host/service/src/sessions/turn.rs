//! One cell at a time, across processes.
//!
//! A session's records are numbered, and each is written only if its number is free. A turn begins with a lease under
//! the next number, is renewed under the next again, and ends with a head under the next.
//!
//! Invariant: whoever takes a lease over holds the number that its owner would write next. So clocks decide only how
//! long a dead process holds a session, and never whose state counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use object_store::ObjectStoreExt;
use object_store::path::Path;
use pysolate::State;
use pysolate_config::SessionQuota;
use pysolate_state::Note;
use tokio::sync::{Mutex, SetOnce, oneshot};

use super::cache::Saved;
use super::head::{self, Kind, Records, damaged, now};
use super::objects::Key;
use super::saved::Sessions;
use crate::refusal::Refusal;

/// The right to change a session. Dropping it gives that up, a moment later.
pub(crate) struct Turn {
    holder: Arc<Holder>,
    /// As they were when it began.
    records: Records,
    _ends: oneshot::Sender<()>,
}

struct Holder {
    sessions: Arc<Sessions>,
    key: Key,
    /// Its leases, in order. There are none once it has ended.
    leases: Mutex<Vec<(u64, Kind)>>,
    lost: SetOnce<()>,
    /// The notes that it has written.
    notes: parking_lot::Mutex<Vec<Path>>,
}

/// Where a turn's cell notes its effects.
pub(crate) struct Notes {
    holder: Arc<Holder>,
    head: u64,
    written: AtomicUsize,
}

impl Notes {
    fn next(&self) -> Path {
        let path = self.holder.key.note(self.head, self.written.fetch_add(1, Relaxed));
        self.holder.notes.lock().push(path.clone());
        path
    }

    /// Stores a note, and then renews the lease. So whoever takes the session over either finds the note, or has made
    /// this fail.
    pub async fn before(&self, note: Note) -> Result<(), Refusal> {
        let (holder, path) = (self.holder.clone(), self.next());
        let write = async move {
            holder.sessions.objects.durable.put(&path, note.to_bytes().into()).await?;
            if holder.renew().await? { Ok(()) } else { Err(Refusal::SessionBusy) }
        };
        tokio::spawn(write).await.map_err(|_| Refusal::Internal)?
    }

    /// If this is lost, the effect is still known as one that may have happened.
    pub async fn after(&self, note: Note) {
        let _ =
            self.holder.sessions.objects.quick.put(&self.next(), note.to_bytes().into()).await.map_err(Refusal::from);
    }
}

impl Holder {
    async fn lease(&self, number: u64, kind: Kind) -> object_store::Result<bool> {
        let Sessions { objects, lease, .. } = &*self.sessions;
        objects.create(&*objects.quick, &self.key.record(number), head::lease(kind, now() + *lease)).await
    }

    /// Says whether the session is still its own.
    async fn renew(&self) -> Result<bool, Refusal> {
        let mut leases = self.leases.lock().await;
        let Some(next) = leases.last().map(|(number, _)| number + 1) else { return Ok(false) };
        let is_own = self.lease(next, Kind::Lease).await?;
        if is_own {
            leases.push((next, Kind::Lease))
        } else {
            drop(self.lost.set(()))
        }
        Ok(is_own)
    }

    async fn renew_until(&self, mut ended: oneshot::Receiver<()>) {
        while tokio::time::timeout(self.sessions.lease / 3, &mut ended).await.is_err() {
            let _the_next_try_may_be_in_time = self.renew().await;
        }
        self.release().await;
    }

    /// A lease that cannot be removed runs out.
    async fn release(&self) {
        let (objects, mut leases) = (&self.sessions.objects, self.leases.lock().await);
        while let Some((number, kind)) = leases.pop() {
            let (path, given_up) = (self.key.record(number), head::lease(kind, Duration::ZERO));
            let _ = match kind {
                Kind::Takeover => objects.quick.put(&path, given_up.into()).await.map(drop),
                _ => objects.quick.delete(&path).await,
            };
        }
    }
}

impl Turn {
    /// Fails at once if another has it.
    pub async fn take(sessions: Arc<Sessions>, key: Key) -> Result<Self, Refusal> {
        // A task of its own gives the lease back if the client leaves.
        let take = async move {
            let guess = sessions.cache.lock().get(&key).map(|saved| (saved.number, Kind::Lease));
            if let Some((last, kind)) = guess
                && let Some(turn) = Self::follow(&sessions, &key, last, kind).await?
            {
                return Ok(turn);
            }
            let (last, kind) = Self::opening(&sessions, &key).await?;
            Self::follow(&sessions, &key, last, kind).await?.ok_or(Refusal::SessionBusy)
        };
        tokio::spawn(take).await.map_err(|_| Refusal::Internal)?
    }

    /// The session's last record, and the kind of lease that may follow it.
    async fn opening(sessions: &Sessions, key: &Key) -> Result<(u64, Kind), Refusal> {
        let records = Records::list(&sessions.objects, key).await?;
        let (head, last) = records.head().zip(records.last()).ok_or(Refusal::NoSession)?;
        if head == last {
            return Ok((last, Kind::Lease));
        }
        match sessions.objects.read(&key.record(last)).await?.map(|lease| head::end_of(&lease)) {
            Some(Duration::ZERO) => Ok((last, Kind::Lease)),
            Some(end) if end < now() => Ok((last, Kind::Takeover)),
            _ => Err(Refusal::SessionBusy),
        }
    }

    /// Writes a lease after the record `last`. Its number may be free only because it has been used and deleted, so
    /// the lease counts only if the store then shows those two as the last.
    async fn follow(sessions: &Arc<Sessions>, key: &Key, last: u64, kind: Kind) -> Result<Option<Self>, Refusal> {
        let (sessions, key, leases) = (sessions.clone(), key.clone(), vec![(last + 1, kind)].into());
        let holder = Arc::new(Holder { sessions, key, leases, lost: SetOnce::new(), notes: Default::default() });
        if !holder.lease(last + 1, kind).await? {
            return Ok(None);
        }
        match Records::list(&holder.sessions.objects, &holder.key).await {
            Ok(records) if records.0.keys().rev().take(2).eq(&[last + 1, last]) && records.head().is_some() => {
                let ((ends, ended), renewer) = (oneshot::channel(), holder.clone());
                tokio::spawn(async move { renewer.renew_until(ended).await });
                Ok(Some(Self { holder, records, _ends: ends }))
            }
            listed => {
                holder.release().await;
                holder.sessions.objects.remove_folder(&holder.key, false).await;
                Ok(listed.map(|_| None)?)
            }
        }
    }

    pub(super) fn head(&self) -> u64 {
        self.records.head().unwrap_or_default()
    }

    /// The session's state. If there is none to use, the turn is over.
    pub async fn saved(&self) -> Result<Arc<Saved>, Refusal> {
        let Holder { sessions, key, .. } = &*self.holder;
        let saved = async {
            sessions.with_notes(sessions.load(key, self.head()).await?.ok_or_else(damaged)?, &self.records).await
        }
        .await;
        if saved.is_err() {
            self.holder.release().await;
        }
        saved
    }

    pub fn notes(&self) -> Notes {
        // Each follows those that earlier turns have left.
        let last = self.records.notes().last().and_then(|path| path.filename()?.split('-').nth(2)?.parse::<u32>().ok());
        Notes {
            holder: self.holder.clone(),
            head: self.head(),
            written: last.map_or(0, |last| last as usize + 1).into(),
        }
    }

    /// Completes if another process has taken the session over.
    pub fn lost(&self) -> impl Future<Output = ()> + use<> {
        let holder = self.holder.clone();
        async move { *holder.lost.wait().await }
    }

    /// Ends it with no change.
    pub async fn release(self) {
        self.holder.release().await;
    }

    /// Ends it, and the session.
    pub async fn delete(self) -> Result<(), Refusal> {
        let delete = async move {
            let mut leases = self.holder.leases.lock().await;
            self.holder.sessions.purge(&self.holder.key).await.map(|()| leases.clear())
        };
        tokio::spawn(delete).await.map_err(|_| Refusal::Internal)?
    }

    /// Ends it with the state that follows the one `before`. Once begun, this goes on even if it is dropped.
    pub async fn commit(self, before: Arc<Saved>, state: State, quota: SessionQuota) -> Result<(), Refusal> {
        let commit = async move {
            let outcome = self.write(&before, state, quota).await;
            self.release().await;
            outcome
        };
        tokio::spawn(commit).await.map_err(|_| Refusal::Internal)?
    }

    async fn write(&self, before: &Saved, state: State, quota: SessionQuota) -> Result<(), Refusal> {
        let (Holder { sessions, key, leases, .. }, first) = (&*self.holder, self.records.last().unwrap_or_default());
        let (head, bytes, object) = sessions.put_blobs(key, first, Some(before), &state, quota).await?;
        let mut leases = leases.lock().await;
        let number = leases.last().ok_or(Refusal::SessionBusy)?.0 + 1;
        if !sessions.objects.create(&*sessions.objects.durable, &key.record(number), object).await? {
            return Err(Refusal::SessionBusy);
        }
        let mut earlier = self.records.0.clone();
        earlier.extend(leases.drain(..));
        // A turn that failed may have left blobs too.
        let has_waste = earlier.len() > 2 || before.head.blobs.keys().any(|digest| !head.blobs.contains_key(digest));
        let saved = sessions.remember(key, Saved { state, bytes, number, head });
        let holder = self.holder.clone();
        holder.notes.lock().extend(self.records.1.keys().cloned());
        tokio::spawn(async move {
            holder.tidy(earlier.into_iter(), has_waste.then_some(&saved)).await.map_err(Refusal::from)
        });
        Ok(())
    }
}

impl Holder {
    /// Deletes earlier records, in order, then their notes, and then the earlier blobs that `saved` does not need.
    async fn tidy(
        &self,
        earlier: impl Iterator<Item = (u64, Kind)>,
        saved: Option<&Arc<Saved>>,
    ) -> object_store::Result<()> {
        let (objects, key) = (&self.sessions.objects, &self.key);
        for (number, _) in earlier.filter(|(_, kind)| *kind != Kind::Takeover) {
            objects.delete(vec![key.record(number)]).await?;
        }
        let notes = std::mem::take(&mut *self.notes.lock());
        if !notes.is_empty() {
            objects.delete(notes).await?;
        }
        let Some(saved) = saved else { return Ok(()) };
        let is_waste = |path: &Path| {
            let (number, digest) = path.filename()?.split_once('-')?;
            let (number, digest) = (number.parse::<u64>().ok()?, blake3::Hash::from_hex(digest).ok()?);
            Some(number < saved.number && saved.head.blobs.get(digest.as_bytes()).is_none_or(|(at, _)| *at != number))
        };
        let blobs = objects.all_under(&key.blobs()).await?.into_iter().map(|blob| blob.location);
        objects.delete(blobs.filter(|path| is_waste(path) == Some(true)).collect()).await
    }
}
