//! A built guest as a file, the same in the cache as when exported: a line of text, then the compressed component.
//!
//! The component is portable WebAssembly that is not yet merged, so whoever made it, it has no more authority than any
//! guest and can be interrupted. The line names its package, the sources that it was built from and its digest.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use pysolate_guest::SOURCES_DIGEST;
use pysolate_runtime::{Error, Package};
use pysolate_sandbox::cache;

const MAGIC: &str = "pysolate-guest";
pub(crate) const FOLDER: &str = "packages";
const MAX_HEADER: u64 = 256;
/// Several times the largest guest.
const MAX_COMPONENT: usize = 1 << 30;

pub(crate) struct Stored {
    pub package: Package,
    pub digest: blake3::Hash,
    path: PathBuf,
}

fn file_name(package: Package) -> String {
    format!("{package}-{SOURCES_DIGEST}.guest")
}

pub(crate) fn fault(path: &Path, cause: impl std::fmt::Display, fix: &str) -> Error {
    Error::Setup((format!("{}: {cause}", path.display()), fix).into())
}

/// The first line, and the rest.
fn read(path: &Path) -> io::Result<(String, impl Read)> {
    let (mut file, mut line) = (BufReader::new(File::open(path)?), Vec::new());
    file.by_ref().take(MAX_HEADER).read_until(b'\n', &mut line)?;
    Ok((String::from_utf8_lossy(&line).into_owned(), file))
}

impl Stored {
    pub fn find(folders: &[PathBuf], package: Package) -> Option<Self> {
        let private = folders.iter().filter(|folder| cache::is_private_folder(folder));
        private
            .filter_map(|folder| Self::open(&folder.join(FOLDER).join(file_name(package))).ok())
            .find(|stored| stored.package == package)
    }

    pub fn require(folders: &[PathBuf], package: Package) -> Result<Self, Error> {
        Self::find(folders, package).ok_or(Error::NotSetUp(package))
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let fix = "name a file that a set-up exported";
        let (line, _) = read(path).map_err(|error| fault(path, error, fix))?;
        let foreign = || fault(path, "it is not an exported guest", fix);
        let [MAGIC, package, sources, digest] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(foreign());
        };
        if sources != SOURCES_DIGEST {
            return Err(fault(path, "another version of Pysolate built it", "export it again with this version"));
        }
        let (package, digest) = package.parse().ok().zip(digest.parse().ok()).ok_or_else(foreign)?;
        Ok(Self { package, digest, path: path.to_owned() })
    }

    pub fn component(&self) -> Result<Vec<u8>, Error> {
        let mut compressed = Vec::new();
        read(&self.path)
            .and_then(|(_, rest)| rest.take(MAX_COMPONENT as u64).read_to_end(&mut compressed))
            .map_err(|error| fault(&self.path, error, "set it up again"))?;
        miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&compressed, MAX_COMPONENT)
            .ok()
            .filter(|component| blake3::hash(component) == self.digest)
            .ok_or_else(|| fault(&self.path, "it is cut short or damaged", "replace it"))
    }

    pub fn is_sound(&self) -> bool {
        self.component().is_ok()
    }

    pub fn copy_to(&self, target: &Path) -> Result<(), Error> {
        // Reading it all first makes a copy onto itself harmless.
        let contents = fs::read(&self.path).map_err(|error| fault(&self.path, error, "set it up again"))?;
        fs::write(target, contents).map_err(|error| fault(target, error, "export to a file that this user can write"))
    }
}

/// The cache's folder of guests and their builds, which one set-up has at a time.
pub(crate) struct Store {
    pub folder: PathBuf,
    pub lock: File,
}

impl Store {
    pub fn lock(folders: &[PathBuf], waiting: impl FnOnce()) -> Result<Self, Error> {
        let open = |cache: &PathBuf| {
            let folder = std::path::absolute(cache)?.join(FOLDER);
            cache::make_private(cache)?;
            cache::make_private(&folder)?;
            let lock = File::options().read(true).append(true).create(true).open(folder.join("lock"))?;
            io::Result::Ok(Self { folder, lock })
        };
        let nowhere = ("no cache folder is both writable and private to this user", "name one in PYSOLATE_CACHE_DIR");
        let store = folders.iter().find_map(|cache| open(cache).ok()).ok_or_else(|| Error::Setup(nowhere.into()))?;
        if let Err(TryLockError::WouldBlock) = store.lock.try_lock() {
            waiting();
        }
        store.lock.lock().map_err(|error| fault(&store.folder, error, "name another folder in PYSOLATE_CACHE_DIR"))?;
        Ok(store)
    }

    pub fn put(&self, package: Package, component: &[u8]) -> Result<Stored, Error> {
        let (digest, path) = (blake3::hash(component), self.folder.join(file_name(package)));
        let write = || {
            let mut file = cache::make_room(&self.folder, package.name())?;
            writeln!(file, "{MAGIC} {package} {SOURCES_DIGEST} {digest}")?;
            file.write_all(&miniz_oxide::deflate::compress_to_vec_zlib(component, 1))?;
            file.as_file().sync_all()?;
            io::Result::Ok(file.persist(&path)?)
        };
        write().map_err(|error| fault(&path, error, "make room there, and set it up again"))?;
        Ok(Stored { package, digest, path })
    }
}
