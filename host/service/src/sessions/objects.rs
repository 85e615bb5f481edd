//! The object store, and the names in it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, Result, RetryConfig};
use pysolate_config::SessionStore;
use pysolate_state::Digest;

/// The layout's version, under which all of it lies.
const LAYOUT: &str = "1";

pub(super) struct Objects {
    pub durable: Arc<dyn ObjectStore>,
    /// The same objects, for leases, which need not outlive the machine.
    pub quick: Arc<dyn ObjectStore>,
    folder: Option<PathBuf>,
}

/// One tenant's session.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(super) tenant: String,
    pub id: String,
}

impl Key {
    /// Tenants' names may differ only in case, or be no file names.
    pub(super) fn tenant_part(tenant: &str) -> String {
        blake3::hash(tenant.as_bytes()).to_hex()[..32].into()
    }

    pub fn parse(tenant: &str, id: &str) -> Option<Self> {
        let is_id = id.len() == 32 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        is_id.then(|| Self { tenant: Self::tenant_part(tenant), id: id.into() })
    }

    pub fn random(tenant: &str) -> Self {
        Self { tenant: Self::tenant_part(tenant), id: pysolate::random_id() }
    }

    pub(super) fn prefix(&self) -> Path {
        Path::from_iter([&*self.tenant, &self.id])
    }

    /// A head or a lease.
    pub(super) fn record(&self, number: u64) -> Path {
        self.prefix().join(format!("{number:020}"))
    }

    /// The note of an effect that followed the head of this number. Names sort in the order of the notes.
    pub(super) fn note(&self, head: u64, position: usize) -> Path {
        self.prefix().join(format!("note-{head}-{position:010}-{:016x}", fastrand::u64(..)))
    }

    pub(super) fn blobs(&self) -> Path {
        self.prefix().join("blobs")
    }

    /// The number is that of the turn that wrote it, so a blob that comes back never meets its own deletion.
    pub(super) fn blob(&self, number: u64, digest: &Digest) -> Path {
        self.blobs().join(format!("{number}-{}", blake3::Hash::from(*digest)))
    }
}

impl Objects {
    /// An error says what is wrong, for the operator.
    pub fn open(store: &SessionStore) -> Result<Self, String> {
        match store {
            SessionStore::Folder(folder) | SessionStore::Default(Some(folder)) => {
                Self::in_folder(folder.join(LAYOUT)).map_err(|error| format!("{folder:?}: {error}"))
            }
            SessionStore::Default(None) => Err("this user has no folder of its own for them".into()),
            SessionStore::S3(url) => {
                #[allow(deprecated, reason = "rustls deprecates ring for having no post-quantum key exchange")]
                let _unless_there_is_one = rustls::crypto::ring::default_provider().install_default();
                let retry =
                    RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..Default::default() };
                let bucket = AmazonS3Builder::from_env().with_url(url).with_retry(retry).build();
                let prefix = url.splitn(4, '/').nth(3).unwrap_or_default();
                let bucket =
                    PrefixStore::new(bucket.map_err(|error| error.to_string())?, Path::from(prefix).join(LAYOUT));
                let bucket = Arc::new(bucket);
                Ok(Self { durable: bucket.clone(), quick: bucket, folder: None })
            }
        }
    }

    fn in_folder(folder: PathBuf) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let found = fs::metadata(&folder)?;
        if found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o077 != 0 {
            return Err(io::Error::other(format!("its folder {LAYOUT:?} is open to other users")));
        }
        let quick = LocalFileSystem::new_with_prefix(&folder)?;
        Ok(Self { durable: Arc::new(quick.clone().with_fsync(true)), quick: Arc::new(quick), folder: Some(folder) })
    }

    pub async fn read(&self, path: &Path) -> Result<Option<Bytes>> {
        match async { self.quick.get(path).await?.bytes().await }.await {
            Err(Error::NotFound { .. }) => Ok(None),
            read => read.map(Some),
        }
    }

    /// Writes an object unless there is one, and says whether it did. Its contents must be nobody else's.
    pub async fn create(&self, store: &dyn ObjectStore, path: &Path, contents: Bytes) -> Result<bool> {
        let Err(error) = store.put_opts(path, contents.clone().into(), PutMode::Create.into()).await else {
            return Ok(true);
        };
        // A request may have arrived although its answer was lost.
        match (self.read(path).await?, error) {
            (Some(found), _) => Ok(found == contents),
            (None, Error::AlreadyExists { .. } | Error::Precondition { .. }) => Ok(false),
            (None, error) => Err(error),
        }
    }

    pub async fn all_under(&self, prefix: &Path) -> Result<Vec<ObjectMeta>> {
        self.quick.list(Some(prefix)).try_collect().await
    }

    pub async fn delete(&self, paths: Vec<Path>) -> Result<()> {
        let mut deleted = self.quick.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(outcome) = deleted.next().await {
            match outcome {
                Ok(_) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Removes a session's own folder if that is empty or, with `whole`, along with files that were never finished.
    pub async fn remove_folder(&self, key: &Key, whole: bool) {
        if let Some(folder) = self.folder.as_ref().map(|folder| folder.join(&key.tenant).join(&key.id)) {
            let _ = if whole { tokio::fs::remove_dir_all(folder).await } else { tokio::fs::remove_dir(folder).await };
        }
    }
}
