//! What is charged, what is given back, and that a refusal loses nothing.

use pysolate_vfs::{Access, Errno, Exceeded, Mount, Quota};

use crate::support::{Guest, folder, on_each_writable};

const SMALL: Quota = Quota { bytes: 10, entries: 3, open_files: 4 };
const FULL: Result<(), Errno> = Err(Errno::InsufficientSpace);

#[test]
fn one_quota_covers_every_volume() {
    let (overlay, rw) = (folder(&[]), folder(&[]));
    let mounts = [Mount::open(&overlay, "/o", Access::Overlay), Mount::open(&rw, "/w", Access::ReadWrite)];
    let mut guest = Guest::of(&mounts.map(Result::unwrap), SMALL);
    ["tmp/f", "o/f", "w/f"].into_iter().for_each(|path| guest.write(path, "123").unwrap());
    assert_eq!(guest.exceeded(), None);
    assert_eq!((guest.write("tmp/f", "12345"), guest.exceeded()), (FULL, Some(Exceeded::Bytes)));
    assert_eq!((guest.mkdir("w/d"), guest.exceeded()), (FULL, Some(Exceeded::Entries)));
}

#[test]
fn holes_count_and_a_refused_write_changes_nothing() {
    on_each_writable(SMALL, |guest, at| {
        let file = guest.open(&at("f"), "rwc").unwrap();
        guest.append(file, b"abc").unwrap();
        let results = [guest.write_at(file, b"x", 10), guest.set_len(file, 11), guest.write_at(file, &[0; 11], 0)];
        assert_eq!((results, guest.contents(file).unwrap()), ([FULL; 3], "abc".into()));
        guest.set_len(file, 10).unwrap();
        guest.write_at(file, &[1; 10], 0).unwrap();
        guest.set_len(file, 4).unwrap();
        guest.write(&at("g"), "123456").unwrap();
    });
}

#[test]
fn a_file_is_charged_until_its_last_name_and_handle_go() {
    on_each_writable(SMALL, |guest, at| {
        guest.write(&at("f"), "0123456789").unwrap();
        guest.link(&at("f"), &at("g")).unwrap();
        let file = guest.open(&at("f"), "r").unwrap();
        for name in ["f", "g"] {
            guest.unlink(&at(name)).unwrap();
            assert_eq!(guest.write(&at("h"), "x"), FULL);
        }
        guest.close(file);
        guest.write(&at("h"), "0123456789").unwrap();
    });
}

#[test]
fn every_kind_of_entry_counts() {
    on_each_writable(SMALL, |guest, at| {
        guest.mkdir(&at("d")).unwrap();
        guest.write(&at("f"), "").unwrap();
        guest.link(&at("f"), &at("g")).unwrap();
        assert_eq!([guest.mkdir(&at("x")), guest.write(&at("x"), ""), guest.link(&at("f"), &at("x"))], [FULL; 3]);
        assert_eq!(guest.symlink("f", "tmp/x"), FULL);
        guest.rmdir(&at("d")).unwrap();
        assert_eq!(guest.symlink("eleven-long", "tmp/x"), FULL);
        guest.symlink("f", "tmp/x").unwrap();
    });
}

#[test]
fn copy_up_is_charged_at_the_first_write() {
    let real = folder(&["big=0123456789abcdef", "small=012345"]);
    let mut guest = Guest::with_quota(real.path(), Access::Overlay, SMALL);
    let big = guest.open("ws/big", "rw").unwrap();
    assert_eq!(guest.write_at(big, b"x", 0), FULL);
    assert_eq!((guest.contents(big).unwrap(), guest.changes().len()), ("0123456789abcdef".into(), 0));
    guest.set_len(big, 5).unwrap();
    assert_eq!(guest.with("ws/small", "w", |guest, file| guest.write_at(file, b"x", 0)), FULL);
    guest.write("ws/small", "short").unwrap();
    assert_eq!(guest.read("ws/big").unwrap(), "01234");
}

#[test]
fn renaming_and_deleting_need_no_quota_and_earn_none() {
    for access in [Access::Overlay, Access::ReadWrite] {
        let real = folder(&["d/", "d/f=contents", "g=more"]);
        let mut guest = Guest::with_quota(real.path(), access, Quota { bytes: 0, entries: 0, ..SMALL });
        guest.rename("ws/d", "ws/e").unwrap();
        guest.rename("ws/e/f", "ws/g").unwrap();
        assert_eq!(guest.read("ws/g").unwrap(), "contents");
        guest.clear("ws");
        assert_eq!(guest.mkdir("ws/d"), FULL);
    }
}

#[test]
fn a_real_file_costs_only_its_growth() {
    let real = folder(&["f=0123456789abcdef"]);
    let mut guest = Guest::with_quota(real.path(), Access::ReadWrite, SMALL);
    guest.write("ws/f", "").unwrap();
    assert_eq!(guest.write("tmp/f", "eleven-long"), FULL);
    guest.write("ws/f", &"x".repeat(26)).unwrap();
    assert_eq!(guest.write("tmp/f", "x"), FULL);
}

#[test]
fn a_refused_open_neither_creates_nor_truncates() {
    on_each_writable(SMALL, |guest, at| {
        guest.write(&at("f"), "keep").unwrap();
        let held = [at("f"), at("f"), at(""), at("")].map(|path| guest.open(&path, "r").unwrap());
        assert_eq!(["f", "g"].map(|name| guest.write(&at(name), "")), [Err(Errno::TooManyOpenFiles); 2]);
        assert_eq!(guest.exceeded(), Some(Exceeded::OpenFiles));
        guest.close(held[3]);
        assert_eq!((guest.read(&at("f")), guest.read(&at("g"))), (Ok("keep".into()), Err(Errno::NoEntry)));
    });
}
