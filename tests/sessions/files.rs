//! A session's own files, and its mounts.

use std::fs;

use pysolate::{Access, Errno, Error, Mount, Runtime};

use super::{runtime, session, value};
use crate::cli::support::Folder;

fn mounting(folder: &Folder, access: Access) -> Runtime {
    runtime(|config| config.mounts.push(Mount::open(folder.path(""), "/workspace", access).unwrap()))
}

fn errno<T>(outcome: Result<T, Error>) -> Option<Errno> {
    if let Err(Error::File { errno, .. }) = outcome { Some(errno) } else { None }
}

#[tokio::test]
async fn files_go_in_and_out_and_each_result_lists_its_own() {
    let session = session();
    session.write_file("/tmp/in/é.bin", [0, 255]).unwrap();
    let written = async |cell| session.run(cell).await.unwrap().files.into_iter().map(|it| (it.path, it.bytes));
    let first = "import os\nopen('a', 'wb').write(open('in/é.bin', 'rb').read() * 2)\nopen('gone', 'w').close()\n\
                 os.remove('gone')\nos.mkdir('d'); open('d/b', 'w').close(); os.rename('d', 'e')\nkept = open('c', 'wb', 0)";
    assert!(written(first).await.eq([("/tmp/a".into(), 4), ("/tmp/c".into(), 0), ("/tmp/e/b".into(), 0)]));
    assert!(written("os.rename('c', 'f'); open('a').close()").await.eq([("/tmp/f".into(), 0)]));
    assert!(written("kept.write(b'x')").await.eq([("/tmp/f".into(), 1)]));
    assert_eq!(*session.read_file("/tmp/a").unwrap(), [0, 255, 0, 255]);
    assert!(session.state().files().iter().map(|it| &*it.path).eq(["/tmp/a", "/tmp/e/b", "/tmp/f", "/tmp/in/é.bin"]));
}

#[tokio::test]
async fn the_hosts_way_in_and_out_reaches_no_real_folder() {
    let folder = Folder::new();
    folder.write("real", "real");
    let session = mounting(&folder, Access::ReadWrite).session();
    value(session.run("import os\nos.symlink('/workspace', '/tmp/link')")).await;
    for path in ["/workspace/real", "/workspace/new/file", "/tmp/link/real", "/tmp/link/new/file", "/tmp/../etc/a"] {
        assert_eq!(errno(session.write_file(path, "x")), Some(Errno::ReadOnly), "{path}");
        assert_eq!(errno(session.read_file(path)), Some(Errno::NoEntry), "{path}");
    }
    assert_eq!((folder.read("real"), fs::read_dir(folder.path("")).unwrap().count()), ("real".into(), 1));
    assert_eq!(errno(session.write_file("a", "x")), Some(Errno::Invalid));
    assert_eq!(errno(session.read_file("/tmp")), Some(Errno::IsDirectory));
}

#[tokio::test]
async fn the_disk_limit_counts_what_earlier_cells_left() {
    let session = runtime(|config| config.limits.disk = 1000).session();
    session.write_file("/tmp/a", [0; 600]).unwrap();
    assert_eq!(errno(session.write_file("/tmp/b", [0; 600])), Some(Errno::InsufficientSpace));
    assert_eq!(session.run("open('b', 'wb', 0).write(bytes(600))").await.unwrap().limit.unwrap().name, "disk");
    let smaller = runtime(|config| config.limits.disk = 100).session_from(session.state());
    assert_eq!(value(smaller.run("import os\nos.remove('a')\nopen('b', 'wb', 0).write(bytes(90))")).await, "90");
}

#[tokio::test]
async fn an_overlay_lasts_while_it_is_not_mounted_and_is_committed_once() {
    let folder = Folder::new();
    folder.write("old", "old").write("d/read", "0123");
    let (overlaid, bare) = (mounting(&folder, Access::Overlay), runtime(|_| ()));
    let session = overlaid.session();
    value(session.run("import os\nos.remove('old'); os.rename('d', 'e'); open('new', 'w').write('new')")).await;
    let without = bare.session_from(session.state());
    assert_eq!(value(without.run("os.path.exists('/workspace/new')")).await, "False");
    session.restore(without.state()).unwrap();

    let opens = "read = open('e/read', 'rb', 0); read.read(1)\nlog = open('log', 'wb', 0)\nos.listdir()";
    assert_eq!(value(session.run(opens)).await, r#"["e", "log", "new"]"#);
    assert!(folder.path("old").exists() && session.run("log.write(b'a')").commit_overlays().await.unwrap().committed);
    assert!(!folder.path("old").exists() && folder.read("new") == "new" && folder.read("e/read") == "0123");
    let result = session.run("log.write(b'b')\nread.read().decode()").commit_overlays().await.unwrap();
    assert_eq!((result.value, result.changes.len(), folder.read("log")), ("123".into(), 1, "ab".into()));
}

#[tokio::test]
async fn a_commit_knows_what_earlier_cells_had_read() {
    let folder = Folder::new();
    let session = mounting(folder.write("f", "one"), Access::Overlay).session();
    value(session.run("text = open('f').read()")).await;
    folder.write("f", "theirs");
    let write = "open('f', 'w').write(text + '!')";
    let result = session.fork().run(write).commit_overlays().await.unwrap();
    assert_eq!((&*result.error.unwrap().kind, &*folder.read("f")), ("CommitConflict", "theirs"));
    value(session.run("text = open('f').read()")).await;
    value(session.run(write).commit_overlays()).await;
    assert_eq!(folder.read("f"), "theirs!");
}

#[tokio::test]
async fn an_open_real_file_needs_its_grant_and_its_identity_in_each_cell() {
    let folder = Folder::new();
    let session = mounting(&folder, Access::ReadWrite).session();
    value(session.run("file = open('f', 'wb', 0); file.write(b'a')")).await;
    let write = "other = open('/tmp/other', 'wb')\nfile.write(b'b')";
    for runtime in [mounting(&folder, Access::ReadOnly), runtime(|_| ())] {
        assert_eq!(runtime.session_from(session.state()).run(write).await.unwrap().error.unwrap().kind, "OSError");
    }
    assert_eq!(session.run(write).await.unwrap().files[0].path, "/tmp/other");
    assert_eq!(folder.read("f"), "ab");
    fs::rename(folder.write("g", "another").path("g"), folder.path("f")).unwrap();
    assert_eq!(session.run("file.write(b'c')").await.unwrap().error.unwrap().kind, "OSError");
    assert_eq!(folder.read("f"), "another");
}

#[tokio::test]
async fn a_state_cannot_show_what_a_later_mount_covers() {
    let (folder, empty) = (Folder::new(), Folder::new());
    let session = mounting(folder.write("private/key", "key"), Access::Overlay).session();
    value(session.run("import os\nos.rename('private', 'moved')")).await;
    let covering = runtime(|config| {
        config.mounts.push(Mount::open(folder.path(""), "/workspace", Access::Overlay).unwrap());
        config.mounts.push(Mount::open(empty.path(""), "/workspace/private", Access::ReadOnly).unwrap());
    });
    let error = covering.session_from(session.state()).run("open('moved/key').read()").await.unwrap_err();
    assert!(error.to_string().contains("\"private\""), "{error}");
}
