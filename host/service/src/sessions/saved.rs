//! Reads, makes and forks sessions. None of that needs a turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;
use parking_lot::Mutex;
use pysolate::State;
use pysolate_config::{SessionQuota, SessionStore};
use pysolate_state::Note;

use super::cache::{Cache, Saved};
use super::head::{self, Gatherer, Head, Records, damaged, now};
use super::objects::{Key, Objects};
use super::quota::Tally;
use crate::refusal::Refusal;
use crate::sized;

/// Requests to the store at once, for one session.
const AT_ONCE: usize = 8;

pub(crate) struct Sessions {
    pub(super) objects: Objects,
    pub(super) lease: Duration,
    pub(super) cache: Mutex<Cache>,
    tallies: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Tally>>>>,
}

impl Sessions {
    /// An error says what is wrong, for the operator.
    pub async fn open(store: &SessionStore, lease: Duration) -> Result<Arc<Self>, String> {
        let objects = Objects::open(store)?;
        objects.quick.list_with_delimiter(None).await.map_err(|error| error.to_string())?;
        Ok(Arc::new(Self { objects, lease, cache: Mutex::default(), tallies: Mutex::default() }))
    }

    pub(super) fn tally(&self, key: &Key) -> Arc<tokio::sync::Mutex<Tally>> {
        self.tallies.lock().entry(key.tenant.clone()).or_default().clone()
    }

    /// A session's latest state.
    pub async fn latest(&self, key: &Key) -> Result<Arc<Saved>, Refusal> {
        let mut tried = None;
        loop {
            let records = Records::list(&self.objects, key).await?;
            let number = records.head().ok_or(Refusal::NoSession)?;
            match self.load(key, number).await? {
                // The notes of a cell that is still running are no interruption.
                Some(saved) if records.notes().is_empty() || self.is_held(key, &records).await? => return Ok(saved),
                Some(saved) => return self.with_notes(saved, &records).await,
                // Only a later cell deletes any part of a state.
                None if tried.replace(number) == Some(number) => return Err(damaged()),
                None => {}
            }
        }
    }

    async fn is_held(&self, key: &Key, records: &Records) -> Result<bool, Refusal> {
        let Some(last) = records.last().filter(|last| Some(*last) != records.head()) else { return Ok(false) };
        Ok(self.objects.read(&key.record(last)).await?.is_none_or(|lease| head::end_of(&lease) >= now()))
    }

    /// A state, with the effects of the cells that began from it and stored nothing.
    pub(super) async fn with_notes(&self, saved: Arc<Saved>, records: &Records) -> Result<Arc<Saved>, Refusal> {
        let read = |path| async move { self.objects.read(&path).await };
        let objects: Vec<_> = stream::iter(records.notes()).map(read).buffered(AT_ONCE).try_collect().await?;
        if objects.is_empty() {
            return Ok(saved);
        }
        // Only a note of an answer is written without a sync, so one that is damaged has an earlier note.
        let notes = objects.iter().flatten().filter_map(|object| Note::read_all(object)).flat_map(|(notes, _)| notes);
        Ok(Arc::new(Saved { state: saved.state.changed(|state| state.interrupt(notes.collect())), ..(*saved).clone() }))
    }

    /// The state under this number, unless some of it is gone.
    pub(super) async fn load(&self, key: &Key, number: u64) -> Result<Option<Arc<Saved>>, Refusal> {
        let cached = self.cache.lock().get(key).filter(|saved| saved.number == number);
        let saved = if cached.is_some() { cached } else { self.fetch(key, number).await? };
        if saved.as_ref().is_some_and(|saved| saved.head.expires < now()) { Err(Refusal::NoSession) } else { Ok(saved) }
    }

    async fn fetch(&self, key: &Key, number: u64) -> Result<Option<Arc<Saved>>, Refusal> {
        let Some(object) = self.objects.read(&key.record(number)).await? else { return Ok(None) };
        let (head, manifest) = Head::decode(&object)?;
        let read = |(digest, (number, _))| async move {
            Ok::<_, Refusal>(self.objects.read(&key.blob(number, &digest)).await?.map(|blob| (digest, blob)))
        };
        let blobs: Vec<_> = stream::iter(head.blobs.clone()).map(read).buffer_unordered(AT_ONCE).try_collect().await?;
        let Some(blobs) = blobs.into_iter().collect::<Option<HashMap<_, _>>>() else { return Ok(None) };
        let bytes = head.blob_bytes().saturating_add(object.len() as u64);
        let state = sized(bytes as usize, || {
            blobs.iter().all(|(digest, blob)| blake3::hash(blob) == *digest).then_some(()).ok_or_else(damaged)?;
            Ok::<_, Refusal>(pysolate_state::State::load(&manifest, &blobs).map_err(pysolate::Error::Session)?)
        })?;
        Ok(Some(self.remember(key, Saved { state: State(state.into()), bytes, number, head })))
    }

    pub(super) fn remember(&self, key: &Key, saved: Saved) -> Arc<Saved> {
        let saved = Arc::new(saved);
        let _dropped_after_the_lock = self.cache.lock().put(key.clone(), saved.clone());
        saved
    }

    /// Makes a session that starts from `state`. Once begun, this goes on even if it is dropped.
    pub async fn create(self: Arc<Self>, key: Key, state: State, quota: SessionQuota) -> Result<Arc<Saved>, Refusal> {
        let create = async move {
            let (head, bytes, object) = self.put_blobs(&key, 0, None, &state, quota).await?;
            if let Err(error) = self.objects.create(&*self.objects.durable, &key.record(0), object).await {
                let _ = self.purge(&key).await;
                return Err(error.into());
            }
            Ok(self.remember(&key, Saved { state, bytes, number: 0, head }))
        };
        tokio::spawn(create).await.map_err(|_| Refusal::Internal)?
    }

    /// Stores the blobs that `state` adds to the one `before`, within the quota. It gives the head that is to follow,
    /// all that the state then takes, and that head as an object.
    pub(super) async fn put_blobs(
        &self,
        key: &Key,
        number: u64,
        before: Option<&Saved>,
        state: &State,
        quota: SessionQuota,
    ) -> Result<(Head, u64, Bytes), Refusal> {
        let (none, expires) = (Head::default(), now() + quota.session_expiry);
        let next = Head { expires, nonce: fastrand::u64(..), ..Head::default() };
        let mut gatherer = Gatherer { before: before.map_or(&none, |it| &it.head), number, next, new: Vec::new() };
        // Most of a state has been compressed before.
        let manifest = sized(state.size() / 16, || state.0.store(&mut gatherer));
        let Gatherer { next: head, new, .. } = gatherer;
        let object = head.encode(&manifest);
        let bytes = head.blob_bytes() + object.len() as u64;
        let change = [before.is_none().into(), bytes as i64 - before.map_or(0, |it| it.bytes as i64)];
        self.tally(key).lock().await.admit(&self.objects, &key.tenant, quota, change).await?;

        let paths: Vec<_> = new.iter().map(|(digest, _)| key.blob(number, digest)).collect();
        let put =
            |(path, (_, blob)): (_, (_, Bytes))| async move { self.objects.durable.put(&path, blob.into()).await };
        let puts: Vec<_> =
            stream::iter(paths.clone().into_iter().zip(new)).map(put).buffer_unordered(AT_ONCE).collect().await;
        if let Some(error) = puts.into_iter().find_map(Result::err) {
            self.tally(key).lock().await.add(change.map(|change| -change));
            let _ = self.objects.delete(paths).await;
            return Err(error.into());
        }
        Ok((head, bytes, object))
    }

    /// Deletes all of a session, with its heads first and in order.
    pub(super) async fn purge(&self, key: &Key) -> Result<(), Refusal> {
        let _dropped_after_the_lock = self.cache.lock().remove(key);
        let all = self.objects.all_under(&key.prefix()).await?;
        for number in Records::list(&self.objects, key).await?.0.into_keys() {
            self.objects.delete(vec![key.record(number)]).await?;
        }
        let bytes = all.iter().map(|object| object.size as i64).sum::<i64>();
        self.objects.delete(all.into_iter().map(|object| object.location).collect()).await?;
        self.objects.remove_folder(key, true).await;
        self.tally(key).lock().await.add([-1, -bytes]);
        Ok(())
    }
}
