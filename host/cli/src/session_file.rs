//! A session in a file.
//!
//! Invariant: the file always holds one whole state and the effects that have followed it, is private to its owner, and has one process at a time.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::Mutex;
use pysolate::{EffectLog, Limits, Problem, Run, RunResult, SentEffect, State};
use pysolate_contract::format_size;

/// Room for the history and for what differs within the image.
const MARGIN: u64 = 512 << 20;

pub struct SessionFile {
    /// With no link in it.
    path: PathBuf,
    /// The file at that path, locked.
    _held: File,
    /// Where the next note of an effect belongs.
    end: Arc<Mutex<u64>>,
    pub state: State,
}

struct Notes(PathBuf, Arc<Mutex<u64>>);

impl Notes {
    fn append(&self, effect: &SentEffect) -> io::Result<File> {
        let (file, note, end) =
            (File::options().write(true).open(&self.0)?, pysolate::note_of(effect).to_bytes(), &mut *self.1.lock());
        // A kill or a full disk may have left part of one.
        file.set_len(*end).and_then(|()| file.write_all_at(&note, *end))?;
        *end += note.len() as u64;
        Ok(file)
    }
}

#[pysolate::tool::async_trait]
impl EffectLog for Notes {
    async fn sending(&self, effect: &SentEffect) -> Result<(), Problem> {
        let unnoted =
            |error| (format!("it could not be noted in the session's file first: {error}"), "free some space");
        Ok(self.append(effect).and_then(|file| file.sync_data()).map_err(unnoted)?)
    }

    async fn answered(&self, effect: &SentEffect) {
        let _or_it_stays_unknown = self.append(effect);
    }
}

impl SessionFile {
    /// Reads the session, or starts one if there is no such file.
    pub fn open(path: &Path, limits: &Limits) -> Result<Self> {
        Self::try_open(path, limits).with_context(|| format!("--session {}", path.display()))
    }

    fn try_open(path: &Path, limits: &Limits) -> Result<Self> {
        let unusable = |error| anyhow!("{error}; name a file in a folder that exists and is writable");
        if !path.try_exists().map_err(unusable)? {
            match draft(path, &State::default()).map_err(unusable)?.persist_noclobber(path) {
                Err(other) if other.error.kind() != io::ErrorKind::AlreadyExists => return Err(unusable(other.error)),
                _ => {}
            }
        }
        let path = path.canonicalize().map_err(unusable)?;
        let mut file = lock(&path)?;
        // A cell that cannot be saved should not have its effects.
        tempfile::tempfile_in(folder_of(&path)).map_err(unusable)?;

        let (size, most) = (file.metadata()?.len(), limits.memory.saturating_add(limits.disk).saturating_add(MARGIN));
        ensure!(
            size <= most,
            "it has {}, more than any session within these limits; raise --memory or --max-disk, or name another file",
            format_size(size)
        );
        let mut bytes = Vec::new();
        Read::by_ref(&mut file).take(64).read_to_end(&mut bytes)?;
        pysolate_state::State::after_first_line(&bytes).map_err(pysolate::Error::Session)?;
        file.read_to_end(&mut bytes)?;
        let (state, end) = pysolate_state::State::read(bytes.into()).map_err(pysolate::Error::Session)?;
        Ok(Self { state: State(state.into()), end: Arc::new((end as u64).into()), path, _held: file })
    }

    /// Makes a run the session's next cell.
    pub fn cell(&self, run: Run) -> Run {
        run.after(self.state.clone()).effect_log(Arc::new(Notes(self.path.clone(), self.end.clone())))
    }

    /// Saves the state that a cell left, or else says in its result that this failed.
    pub fn keep(&mut self, result: &mut RunResult) {
        if let Some(Err(error)) = result.state().map(|state| self.save(state)) {
            result.lose_state(format_args!("--session {}: {error}; free some space", self.path.display()));
        }
    }

    pub fn save(&mut self, state: &State) -> io::Result<()> {
        let draft = draft(&self.path, state)?;
        draft.as_file().lock()?;
        let end = draft.as_file().metadata()?.len();
        (self._held, self.state, *self.end.lock()) = (draft.persist(&self.path)?, state.clone(), end);
        // Not every file system can sync a folder, and the name has changed already.
        let _ = File::open(folder_of(&self.path)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A private file beside `path`, with the state on the disk.
fn draft(path: &Path, state: &State) -> io::Result<tempfile::NamedTempFile> {
    let bytes = state.to_bytes();
    let mut draft = tempfile::Builder::new().prefix(".pysolate-").suffix(".tmp").tempfile_in(folder_of(path))?;
    draft.write_all(&bytes)?;
    draft.as_file().sync_all().map(|()| draft)
}

fn lock(path: &Path) -> Result<File> {
    loop {
        // Opening a FIFO must not wait.
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        ensure!(file.metadata()?.is_file(), "it is not a file; name one that Pysolate saved, or a new file");
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!(pysolate::Error::Busy);
        }
        // Its last holder may have replaced it.
        if file.metadata()?.ino() == fs::metadata(path)?.ino() {
            return Ok(file);
        }
    }
}
