//! The cache of native code. Compiling is slow, so one test goes through every case and compiles twice.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::cli::support::{Folder, Running};

/// Starts a run whose home cannot be made, and whose fallback is in `folder`.
fn start(folder: &Folder, cache: Option<&Path>) -> Running {
    let mut command = folder.command("run main.py --timeout 10m");
    command.env("HOME", folder.path("main.py/home")).env("TMPDIR", folder.path("")).env_remove("XDG_CACHE_HOME");
    Running::start(command.env("PYSOLATE_CACHE_DIR", cache.unwrap_or(Path::new(""))))
}

/// Lets a run finish, and gives the file that its code was mapped from.
fn code_of(mut running: Running) -> PathBuf {
    assert_eq!(running.line(), "ready");
    let maps = fs::read_to_string(format!("/proc/{}/maps", running.0.id())).unwrap();
    let mapping = maps.lines().find(|line| line.contains(".cwasm")).expect("the code is mapped from a file");
    running.finish().prints("");
    mapping[mapping.find('/').unwrap()..].into()
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn code_is_compiled_once_and_loaded_only_while_private_and_untouched() {
    let folder = Folder::new();
    folder.write("main.py", "import sys; print('ready'); sys.stdin.read()");

    // Two first runs at once, with no home. A file that was replaced under a run would show as deleted.
    let [first, second] = [start(&folder, None), start(&folder, None)];
    let fallback = code_of(second);
    assert_eq!(code_of(first), fallback);
    let (cache, sealed) = (fallback.parent().unwrap(), fs::metadata(&fallback).unwrap());
    assert_eq!(fs::read_dir(cache).unwrap().count(), 1);
    assert_eq!((cache.metadata().unwrap().mode() & 0o077, sealed.mode() & 0o077), (0, 0));

    // A sound copy in the preferred folder is used. Whenever it is in doubt, the fallback is.
    let preferred = cache.with_file_name("preferred");
    let copy = preferred.join(fallback.file_name().unwrap());
    fs::create_dir(&preferred).unwrap();
    set_mode(&preferred, 0o700);
    fs::copy(&fallback, &copy).unwrap();
    let file = File::options().write(true).open(&copy).unwrap();
    file.set_modified(sealed.modified().unwrap()).unwrap();
    let used = || code_of(start(&folder, Some(&preferred)));
    assert_eq!(used(), copy);

    for (path, open, private) in [(&preferred, 0o777, 0o700), (&copy, 0o666, 0o600)] {
        set_mode(path, open);
        assert_eq!(used(), fallback, "others can write to {path:?}");
        set_mode(path, private);
    }
    file.write_all_at(b"overwritten", sealed.len() / 2).unwrap();
    assert_eq!(used(), fallback);

    // With no sound file left, a truncated one is replaced, even if its time says that it is whole.
    fs::remove_file(&fallback).unwrap();
    file.set_len(sealed.len() / 2).unwrap();
    file.set_modified(sealed.modified().unwrap()).unwrap();
    assert_eq!(used(), copy);
    assert_eq!(copy.metadata().unwrap().len(), sealed.len());
}
