//! A state as a file: a line that names the format, then its blobs and its manifest, a seal, and any notes.
//!
//! Invariant: a file that one release wrote opens in every later one.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use pysolate_contract::Problem;

use crate::blob::{Digest, Sink, damaged};
use crate::note::Note;
use crate::state::State;

const MAGIC: &str = "pysolate-session ";
const FIRST_LINE: &str = "pysolate-session 1\n";
/// In the place of a part's length, it says that the seal follows.
const END: [u8; 8] = [0xff; 8];

struct Writer {
    file: Vec<u8>,
    written: HashSet<Digest>,
    /// The digest of each part so far.
    seal: blake3::Hasher,
}

impl Sink for Writer {
    fn has(&mut self, digest: &Digest) -> bool {
        self.written.contains(digest)
    }

    fn put(&mut self, digest: Digest, blob: Bytes) {
        self.written.insert(digest);
        self.seal.update(&digest);
        self.file.extend((blob.len() as u64).to_le_bytes());
        self.file.extend_from_slice(&blob);
    }
}

impl State {
    /// What a file of this format starts with.
    pub const FIRST_LINE: &[u8] = FIRST_LINE.as_bytes();

    /// The state as a file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut writer = Writer { file: FIRST_LINE.into(), written: HashSet::new(), seal: blake3::Hasher::new() };
        let manifest = self.store(&mut writer);
        writer.put(blake3::hash(&manifest).into(), manifest.into());
        writer.file.extend(END);
        writer.file.extend(writer.seal.finalize().as_bytes());
        writer.file
    }

    /// Reads a file that [`to_bytes`](Self::to_bytes) wrote, in this release or an earlier one.
    pub fn from_bytes(file: Bytes) -> Result<Self, Problem> {
        Self::read(file).map(|(state, _)| state)
    }

    /// The same, with the place in the file at which a further note belongs.
    pub fn read(file: Bytes) -> Result<(Self, usize), Problem> {
        let cut = || ("it is truncated or damaged", "use an earlier copy, or start a new session");
        let mut rest = Self::after_first_line(&file)?;
        let (mut blobs, mut digests, mut manifest) = (HashMap::new(), blake3::Hasher::new(), &[][..]);
        while !rest.starts_with(&END) {
            let (length, after) = rest.split_first_chunk().ok_or_else(cut)?;
            let length = usize::try_from(u64::from_le_bytes(*length)).ok();
            (manifest, rest) = length.and_then(|length| after.split_at_checked(length)).ok_or_else(cut)?;
            let digest: Digest = blake3::hash(manifest).into();
            digests.update(&digest);
            blobs.insert(digest, file.slice_ref(manifest));
        }
        let (seal, rest) = rest[END.len()..].split_first_chunk::<32>().ok_or_else(cut)?;
        if digests.finalize() != *seal {
            return Err(damaged("a part that has changed since it was written"));
        }
        let (notes, whole) = Note::read_all(rest).ok_or_else(|| damaged("what follows its seal"))?;
        let mut state = Self::load(manifest, &blobs)?;
        state.interrupt(notes);
        Ok((state, file.len() - rest.len() + whole))
    }

    /// What follows the line that names the format, if this release can read that.
    pub fn after_first_line(file: &[u8]) -> Result<&[u8], Problem> {
        let start_anew = "remove it to start a new session, or use an earlier copy";
        match (file.strip_prefix(Self::FIRST_LINE), file.strip_prefix(MAGIC.as_bytes())) {
            (Some(rest), _) => Ok(rest),
            _ if file.is_empty() => Err(("it is empty", start_anew).into()),
            _ if Self::FIRST_LINE.starts_with(file) => Err(("it is truncated in its first line", start_anew).into()),
            (_, Some([b'1', b'\r', ..])) => {
                Err(("its line ends have been converted", "copy it again as a binary file").into())
            }
            (_, Some(rest)) => {
                let digits = rest.iter().take(9).take_while(|byte| byte.is_ascii_digit());
                let version: String = digits.map(|&byte| char::from(byte)).collect();
                Err((format!("it has format version {version}, and this Pysolate reads 1"), "upgrade Pysolate").into())
            }
            _ => Err(("it is not a saved session", "name one that Pysolate saved, or a new file").into()),
        }
    }
}
