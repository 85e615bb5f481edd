//! Ordinary file work: what Python's `open`, `os`, `shutil` and `sqlite3` rely on.

use std::time::{Duration, UNIX_EPOCH};

use pysolate_vfs::{Access, Errno, Kind};

use crate::support::{Guest, ROOMY, folder, on_each_writable, options};

#[test]
fn open_modes_are_enforced() {
    on_each_writable(ROOMY, |guest, at| {
        assert_eq!(guest.open(&at("f"), "r"), Err(Errno::NoEntry));
        let writer = guest.open(&at("f"), "wcx").unwrap();
        assert_eq!(guest.open(&at("f"), "wcx"), Err(Errno::Exist));
        let reader = guest.open(&at("f"), "r").unwrap();
        guest.write_at(writer, b"b", 2).unwrap();
        guest.append(writer, b"c").unwrap();
        guest.write_at(writer, b"a", 0).unwrap();
        guest.sync(writer).unwrap();
        assert_eq!(guest.contents(reader).unwrap(), "a\0bc");
        assert_eq!(guest.contents(writer), Err(Errno::BadDescriptor));
        assert_eq!(guest.append(reader, b"x"), Err(Errno::BadDescriptor));
        guest.open(&at("f"), "wt").unwrap();
        assert_eq!(guest.contents(reader).unwrap(), "");
        guest.close(reader);
        guest.close(reader);
        assert_eq!(guest.stat(reader), Err(Errno::BadDescriptor));
    });
}

#[test]
fn an_open_file_survives_unlink_and_replace() {
    on_each_writable(ROOMY, |guest, at| {
        guest.write(&at("f"), "old").unwrap();
        guest.write(&at("g"), "new").unwrap();
        let [old, new] = ["f", "g"].map(|name| guest.open(&at(name), "r").unwrap());
        guest.rename(&at("g"), &at("f")).unwrap();
        guest.unlink(&at("f")).unwrap();
        assert_eq!([old, new].map(|file| guest.contents(file).unwrap()), ["old", "new"]);
        assert_eq!(guest.stat(old).unwrap().links, 0);
    });
}

#[test]
fn a_trailing_slash_means_a_directory() {
    on_each_writable(ROOMY, |guest, at| {
        guest.mkdir(&at("d/")).unwrap();
        guest.write(&at("d/f"), "").unwrap();
        assert_eq!(guest.lstat(&at("d/f/")), Err(Errno::NotDirectory));
        assert_eq!(guest.write(&at("new/"), ""), Err(Errno::IsDirectory));
        assert_eq!(guest.rmdir(&at("d/")), Err(Errno::NotEmpty));
        assert_eq!(guest.rename(&at("d/"), &at("e/")), Ok(()));
    });
}

#[test]
fn a_directory_handle_follows_its_directory() {
    on_each_writable(ROOMY, |guest, at| {
        guest.mkdir(&at("a")).unwrap();
        guest.mkdir(&at("a/b")).unwrap();
        let dir = guest.open(&at("a/b"), "rd").unwrap();
        guest.rename(&at("a"), &at("z")).unwrap();
        guest.open_at(dir, "../f", options("wc")).unwrap();
        guest.sync(dir).unwrap();
        assert_eq!(guest.list(&at("z")).unwrap(), ["b", "f"]);
        guest.rmdir(&at("z/b")).unwrap();
        guest.mkdir(&at("z/b")).unwrap();
        assert_eq!(guest.create_dir_at(dir, "x"), Err(Errno::NoEntry));
        let mut listing = guest.read_dir(dir).unwrap();
        assert_eq!(guest.next_entry(&mut listing), Ok(None));
    });
}

#[test]
fn times_are_set_and_advance() {
    on_each_writable(ROOMY, |guest, at| {
        let [early, late] = [1, 2].map(|n| UNIX_EPOCH + Duration::new(n * 1000, 5));
        let file = guest.open(&at("f"), "wc").unwrap();
        for path in [at("f"), at("")] {
            guest.0.set_times_at(guest.1, &path, true, Some(early), Some(early)).unwrap();
            guest.with(&path, "r", |guest, handle| guest.set_times(handle, None, Some(late))).unwrap();
            let stat = guest.lstat(&path).unwrap();
            assert_eq!((stat.accessed, stat.modified), (early, late));
        }
        guest.append(file, b"x").unwrap();
        guest.mkdir(&at("d")).unwrap();
        assert!(guest.stat(file).unwrap().modified > late && guest.lstat(&at("")).unwrap().modified > late);
    });
}

#[test]
fn times_set_through_a_reader_of_a_lower_file_last() {
    let real = folder(&["f=x"]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    guest.with("ws/f", "r", |guest, file| guest.set_times(file, None, Some(UNIX_EPOCH))).unwrap();
    assert_eq!(guest.lstat("ws/f").unwrap().modified, UNIX_EPOCH);
    guest.rename("ws/f", "ws/g").unwrap();
    assert_eq!(guest.lstat("ws/g").unwrap().modified, UNIX_EPOCH);
    assert_ne!(real.path().join("f").metadata().unwrap().modified().unwrap(), UNIX_EPOCH);
}

#[test]
fn hard_links_share_one_file() {
    on_each_writable(ROOMY, |guest, at| {
        guest.write(&at("f"), "one").unwrap();
        guest.link(&at("f"), &at("g")).unwrap();
        guest.write(&at("g"), "two").unwrap();
        assert_eq!((guest.read(&at("f")).unwrap(), guest.lstat(&at("f")).unwrap().links), ("two".into(), 2));
        assert_eq!(guest.id(&at("f")), guest.id(&at("g")));
    });
}

#[test]
fn an_overlay_separates_hard_links_that_were_already_there() {
    let real = folder(&["f=old"]);
    std::fs::hard_link(real.path().join("f"), real.path().join("g")).unwrap();
    let mut guest = Guest::new(real.path(), Access::Overlay);
    assert_ne!(guest.id("ws/f"), guest.id("ws/g"));
    guest.write("ws/f", "new").unwrap();
    assert_eq!(guest.read("ws/g").unwrap(), "old");
}

#[test]
fn a_lower_file_keeps_its_identity_and_readers() {
    let real = folder(&["d/", "d/f=old", "d/g=other"]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    let (dir, file) = (guest.id("ws/d"), guest.id("ws/d/f"));
    let reader = guest.open("ws/d/f", "r").unwrap();
    guest.rename("ws/d", "ws/e").unwrap();
    guest.with("ws/e/f", "w", |guest, file| guest.append(file, b"er")).unwrap();
    assert_eq!(guest.contents(reader).unwrap(), "older");
    assert_eq!((guest.id("ws/e"), guest.id("ws/e/f")), (dir, file));
    guest.mkdir("ws/d").unwrap();
    assert_eq!(guest.list("ws/d"), Ok(vec![]));
    guest.write("ws/d/f", "").unwrap();
    assert_ne!(guest.id("ws/d/f"), file);
}

#[test]
fn a_database_commits_as_sqlite_does() {
    let page = "p".repeat(4096);
    for access in [Access::Overlay, Access::ReadWrite] {
        let real = folder(&[&format!("db={page}")]);
        let mut guest = Guest::new(real.path(), access);
        let [db, second] = [(); 2].map(|()| guest.open("ws/db", "rwcn").unwrap());
        guest.mkdir("ws/db.lock").unwrap();
        assert_eq!(guest.mkdir("ws/db.lock"), Err(Errno::Exist));
        guest.write("ws/db-journal", &page).unwrap();
        guest.with("ws", "r", |guest, dir| guest.sync(dir)).unwrap();
        guest.write_at(db, page.as_bytes(), 4096).unwrap();
        guest.sync(db).unwrap();
        guest.unlink("ws/db-journal").unwrap();
        guest.rmdir("ws/db.lock").unwrap();
        assert_eq!(guest.contents(second).unwrap(), page.repeat(2));
        // SQLite turns read-only if the path no longer names the file it opened.
        let open = guest.stat(db).unwrap();
        assert_eq!((open.kind, open.links, (open.device, open.inode)), (Kind::File, 1, guest.id("ws/db")));
    }
}

#[test]
fn appenders_in_two_runs_keep_each_others_data() {
    let real = folder(&["log="]);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let mut guest = Guest::new(real.path(), Access::ReadWrite);
                let log = guest.open("ws/log", "w").unwrap();
                (0..5000).for_each(|_| guest.append(log, b"line\n").unwrap());
            });
        }
    });
    assert_eq!(real.path().join("log").metadata().unwrap().len(), 50_000);
}
