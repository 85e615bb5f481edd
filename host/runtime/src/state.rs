//! All that one cell leaves to the next, as a value.

use std::fmt;
use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_contract::format_size;
use pysolate_jobs::{EffectState, SentEffect};
use pysolate_sandbox::file_system;
use pysolate_state::Note;
use pysolate_vfs::{Errno, Exceeded, FileEntry, Vfs};

use crate::error::Error;
use crate::tenant::Tenant;

/// All that one cell leaves to the next: the interpreter's memory, `/tmp`, overlays and open files. It never changes
/// and holds no authority, so any runtime can go on from it. Cloning it is cheap. The default is a new session's.
#[derive(Clone, Default)]
pub struct State(#[doc(hidden)] pub Arc<pysolate_state::State>);

impl State {
    /// The state as a file. It holds the program's data, and no configured secret.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave, in this release or an earlier one.
    pub fn from_bytes(file: impl Into<Vec<u8>>) -> Result<Self, Error> {
        pysolate_state::State::from_bytes(file.into().into()).map(|state| Self(state.into())).map_err(Error::Session)
    }

    /// How many cells have gone into it.
    pub fn cells(&self) -> u64 {
        self.0.cells
    }

    /// The files that it holds, in `/tmp` and in overlays, sorted by path.
    pub fn files(&self) -> Vec<FileEntry> {
        self.0.present_files().files()
    }

    /// Roughly the memory that it holds, in bytes. States share what they have in common.
    pub fn size(&self) -> usize {
        self.0.weight()
    }

    /// The effects of cells that were cut off, which the next result tells of.
    pub fn interrupted(&self) -> Vec<SentEffect> {
        let effect = |Note { serial, tool, args, line, took_effect }: &Note| {
            let mut effect = SentEffect::new(tool, Value::decode_nested(args, 1).unwrap_or_default(), *line);
            effect.effect = Some(if *took_effect == Some(true) { EffectState::Done } else { EffectState::Unknown });
            effect.serial = *serial;
            effect
        };
        self.0.interrupted.iter().map(effect).collect()
    }

    /// The state to go on from, if a cell began from this one, sent these effects and left no result. They are in the
    /// order in which its [`EffectLog`](pysolate_jobs::EffectLog) heard of them. A suspended cell is then over, since
    /// resuming it would repeat them.
    #[must_use]
    pub fn interrupted_by(&self, effects: &[SentEffect]) -> Self {
        self.changed(|state| state.interrupt(effects.iter().map(note_of).collect()))
    }

    #[doc(hidden)]
    #[must_use]
    pub fn changed(&self, change: impl FnOnce(&mut pysolate_state::State)) -> Self {
        let mut next = (*self.0).clone();
        change(&mut next);
        Self(next.into())
    }

    fn file_system(&self, tenant: &Tenant) -> Result<Vfs, Error> {
        let mut files = file_system(&tenant.mounts, &tenant.limits)?;
        files.mount(&tenant.site()?.mounts())?;
        files.restore(self.0.present_files())?;
        Ok(files)
    }

    #[doc(hidden)]
    pub fn read_file(&self, tenant: &Tenant, path: &str) -> Result<Arc<Vec<u8>>, Error> {
        let fix = "name a file that a cell wrote in /tmp or in an overlay";
        self.file_system(tenant)?.own_file(absolute(path)?).map_err(|errno| file_error("read", path, errno, fix))
    }

    #[doc(hidden)]
    pub fn with_file(&self, tenant: &Tenant, path: &str, contents: Vec<u8>) -> Result<Self, Error> {
        let mut files = self.file_system(tenant)?;
        files.put_own_file(absolute(path)?, contents).map_err(|errno| {
            let fix = match files.exceeded() {
                Some(Exceeded::Bytes) => format!("raise the disk limit above {}", format_size(tenant.limits.disk)),
                Some(_) => "raise the files limit, or close some".into(),
                None => "name a file in /tmp or in an overlay".into(),
            };
            file_error("write", path, errno, &fix)
        })?;
        let files = self.0.present_files().succeed(files.snapshot(self.0.present_files(), false));
        Ok(self.changed(|state| match state.suspension.as_mut().map(Arc::make_mut) {
            Some(suspension) => (suspension.files, suspension.guest) = (files, None),
            None => state.files = files,
        }))
    }
}

/// An effect as it is stored.
pub fn note_of(SentEffect { serial, tool, args, line, effect, .. }: &SentEffect) -> Note {
    let took_effect = (*effect != Some(EffectState::Unknown)).then_some(effect.is_some());
    Note {
        serial: *serial,
        tool: tool.clone(),
        args: args.encode_nested(1).unwrap_or_default(),
        line: *line,
        took_effect,
    }
}

fn absolute(path: &str) -> Result<&str, Error> {
    let relative = || file_error("use", path, Errno::Invalid, "give the absolute guest path, such as /tmp/in.csv");
    Some(path).filter(|path| path.starts_with('/')).ok_or_else(relative)
}

fn file_error(verb: &str, path: &str, errno: Errno, fix: &str) -> Error {
    let path = &path[..path.floor_char_boundary(200)];
    Error::File { errno, problem: (format!("cannot {verb} the session's file {path:?}: {errno}"), fix).into() }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("cells", &self.cells()).finish_non_exhaustive()
    }
}
