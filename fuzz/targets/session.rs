//! A saved session is read only if it is whole, at a cost in proportion to its length, and survives being written again.
//! Whatever is read can be unpacked or is refused, and its files can be used, emptied and kept again.
//!
//! An input is also tried with a true seal, and as a bare manifest, since anyone can compute those.

#![no_main]

use std::sync::{Arc, LazyLock};

use libfuzzer_sys::fuzz_target;
use pysolate_fuzz::cost::within;
use pysolate_state::{Interpreter, State};
use pysolate_vfs::{Access, Mount, Quota, Vfs};
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

fn sealed(parts: &[&[u8]]) -> Vec<u8> {
    let (mut file, mut seal) = (State::FIRST_LINE.to_vec(), blake3::Hasher::new());
    for part in parts {
        seal.update(blake3::hash(part).as_bytes());
        file.extend([&(part.len() as u64).to_le_bytes(), *part].concat());
    }
    [&file[..], &[0xff; 8], seal.finalize().as_bytes()].concat()
}

fn whole_parts(input: &[u8]) -> Vec<&[u8]> {
    let mut rest = input.get(State::FIRST_LINE.len()..).unwrap_or_default();
    let next = || {
        let length = u64::from_le_bytes(*rest.split_off(..8)?.first_chunk()?);
        rest.split_off(..length as usize)
    };
    std::iter::from_fn(next).collect()
}

fn use_files(state: &State) {
    let mounts = [Mount::open(FOLDER.path(), "/workspace", Access::Overlay).unwrap()];
    let mut vfs = Vfs::new(&mounts, Quota { bytes: 1 << 20, entries: 1000, open_files: 64 }).unwrap();
    if vfs.restore(state.present_files()).is_err() {
        return;
    }
    vfs.changes();
    for file in state.present_files().files() {
        if let Ok(contents) = vfs.own_file(&file.path) {
            assert_eq!(contents.len() as u64, file.bytes);
        }
        _ = vfs.put_own_file(&file.path, vec![1]);
        _ = vfs.rename_at(vfs.root(), &file.path, vfs.root(), "/tmp/renamed");
        _ = vfs.unlink_at(vfs.root(), &file.path);
    }
    while let Some(open) = vfs.find_open(|_| true) {
        _ = vfs.append(open, b"x");
        assert!(vfs.snapshot(state.present_files(), false).is_sound());
        vfs.close(open);
    }
    assert!(vfs.snapshot(state.present_files(), false).is_sound());
}

fn check(file: &[u8]) {
    let read = |file: &[u8]| State::from_bytes(file.to_vec().into());
    let state = match within((2 << 20) + file.len() * 256, || read(file)) {
        Ok(state) => state,
        Err(error) => return assert!(error.cause.len() < 200 && !error.cause.contains(char::is_control)),
    };
    let again = state.to_bytes();
    assert_eq!(read(&again).unwrap().present_files().files(), state.present_files().files());
    if let Some(Interpreter::Stored(stored)) = &state.interpreter
        && stored.growth() < 64 << 20
        && let Ok(memory) = stored.unpack(Arc::new(vec![7; 1 << 16]))
    {
        assert!(memory.pages().all(|(at, page)| at + page.len() <= memory.size()));
        assert!(memory.segments().all(|(at, segment)| at >= 1 << 16 && at + segment.size() <= memory.size()));
    }
    state.history.records().take(100).flatten().for_each(|record| drop(pysolate_recording::read(&record)));
    use_files(&state);
    if let Some(suspension) = &state.suspension {
        postcard::from_bytes::<pysolate_jobs::Carried>(&suspension.waiting).iter().for_each(|it| drop(it.pending()));
        let mut journal = pysolate_recording::Journal::default();
        let steps = suspension.history.records().take(100).flatten();
        steps.filter_map(|step| postcard::from_bytes(&step).ok()).for_each(|increment| journal.extend(increment));
    }

    // Notes may follow it, and the last of those may be cut short.
    let file = &again[..];
    let mut rng = fastrand::Rng::with_seed(u64::from_le_bytes(*file.last_chunk().unwrap()));
    let (at, mut changed) = (rng.usize(..file.len()), file.to_vec());
    changed[at] ^= rng.u8(1..);
    assert!(read(&changed).is_err(), "a change to byte {at} went unnoticed");
    assert!(read(&file[..at]).is_err(), "a cut at byte {at} went unnoticed");
}

fuzz_target!(|input: &[u8]| {
    check(input);
    check(&sealed(&whole_parts(input)));
    check(&sealed(&[input]));
});
