//! A damaged or unwritable cache costs a compilation, and nothing else. The component here is an empty one.

use std::process::Command;

use super::*;

/// Loads the component, and says whether it had to be compiled.
fn compiles(folders: &[PathBuf]) -> bool {
    let (wasm, mut compiled) = (|| Ok(b"\0asm\x0d\0\x01\0".to_vec()), false);
    load(&Engine::default(), folders, "guest", &"0".repeat(32), wasm, || compiled = true).unwrap();
    compiled
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_corrupt_or_truncated_file_is_compiled_again_and_replaced() {
    let scratch = tempfile::tempdir().unwrap();
    let folders = [scratch.path().join("cache")];
    assert!(compiles(&folders) && !compiles(&folders));
    let path = files(&folders[0]).remove(0);
    let sound = fs::read(&path).unwrap();
    let flipped: Vec<_> = sound.iter().map(|byte| !byte).collect();
    let mut one_bit = sound.clone();
    one_bit[sound.len() / 2] ^= 1;
    for damaged in [&[][..], &sound[..16], &sound[..sound.len() / 2], &vec![0; sound.len()], &flipped, &one_bit] {
        let checked = path.metadata().unwrap().modified().unwrap();
        // The clock that stamps files ticks only every few milliseconds.
        std::thread::sleep(std::time::Duration::from_millis(20));
        fs::write(&path, damaged).unwrap();
        File::open(&path).unwrap().set_modified(checked).unwrap();
        assert!(compiles(&folders) && !compiles(&folders));
        assert_eq!((fs::read(&path).unwrap(), files(&folders[0]).len()), (sound.clone(), 1));
    }
}

#[test]
fn a_folder_that_cannot_take_the_code_gives_way_to_the_next() {
    let scratch = tempfile::tempdir().unwrap();
    let [under_a_file, blocked, sound] = ["file/cache", "blocked", "sound"].map(|name| scratch.path().join(name));
    fs::write(scratch.path().join("file"), "").unwrap();
    compiles(std::slice::from_ref(&blocked));
    let name = files(&blocked).remove(0);
    fs::remove_file(&name).and_then(|()| fs::create_dir(&name)).unwrap();

    let folders = [under_a_file, blocked, sound];
    assert!(compiles(&folders[..2]) && compiles(&folders[..2]));
    assert!(compiles(&folders) && !compiles(&folders));
    assert_eq!(files(&folders[1]), [name]);
}

#[test]
fn a_full_disk_leaves_no_partial_code_and_the_guest_still_loads() {
    const FOLDER: &str = "PYSOLATE_TEST_FULL_FOLDER";
    if let Some(folder) = env::var_os(FOLDER) {
        return assert!(compiles(&[folder.into()]));
    }
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("cache");
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" a_full_disk_leaves_no_partial_code"]);
    let output = limited.arg(env::current_exe().unwrap()).env(FOLDER, &folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(files(&folder).is_empty());
}
