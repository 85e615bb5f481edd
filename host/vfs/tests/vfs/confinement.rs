//! Paths, symlinks and special files stay within what the mounts show.

use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::process::Command;

use pysolate_vfs::{Access, Errno, Kind, MAX_DEPTH, MAX_NAME, MAX_PATH};

use crate::support::{Guest, ROOMY, folder, on_each_writable, real_tree};

const ALL: [Access; 3] = [Access::ReadOnly, Access::ReadWrite, Access::Overlay];

#[test]
fn nothing_leads_to_a_file_beside_the_mount() {
    let outer = folder(&["secret=x", "in/", "in/d/", "in/up->..", "in/rel->../secret", "in/d/far->../../secret"]);
    let secret = outer.path().join("secret");
    symlink(&secret, outer.path().join("in/abs")).unwrap();
    let before = real_tree(outer.path());
    for access in ALL {
        let mut guest = Guest::new(&outer.path().join("in"), access);
        guest.symlink(secret.to_str().unwrap(), "tmp/abs").unwrap();
        guest.symlink("../ws/../secret", "tmp/rel").unwrap();
        let paths = ["ws/../secret", "ws/up/secret", "ws/rel", "ws/d/far", "ws/abs", "tmp/abs", "tmp/rel"];
        for path in paths.into_iter().chain(secret.to_str()) {
            assert_eq!(guest.read(path), Err(Errno::NoEntry), "{access} {path}");
            assert!(guest.write(path, "changed").is_err(), "{access} {path}");
            assert_eq!(guest.0.link_at(guest.1, path, true, guest.1, "ws/hard"), Err(Errno::NoEntry));
        }
        assert_eq!(guest.list("ws/up/../..").unwrap(), ["tmp", "ws"]);
    }
    assert_eq!(real_tree(outer.path()), before);
}

#[test]
fn paths_resolve_in_the_guests_tree() {
    let real = folder(&["d/", "d/f=lower", "d/later->../new", "l->d/f"]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    guest.write("ws/../tmp/x", "private").unwrap();
    assert_eq!(guest.read("/../tmp/x").unwrap(), "private");
    guest.symlink("/ws/l", "tmp/abs").unwrap();
    guest.symlink("d/f", "ws/upper").unwrap();
    guest.write("ws/d/later", "upper").unwrap();
    assert_eq!(["tmp/abs", "ws/upper", "ws/new"].map(|path| guest.read(path).unwrap()), ["lower", "lower", "upper"]);
}

#[test]
fn symlink_loops_end() {
    let real = folder(&["a->b", "b->a", "grow->grow/grow"]);
    for access in ALL {
        let mut guest = Guest::new(real.path(), access);
        assert_eq!(["ws/a", "ws/a/x", "ws/grow"].map(|path| guest.open(path, "r")), [Err(Errno::Loop); 3]);
        assert_eq!(guest.lstat("ws/a").unwrap().kind, Kind::Symlink);
    }
}

#[test]
fn an_rw_mount_never_gains_or_reaims_a_symlink() {
    let real = folder(&[
        "f=x",
        "a/",
        "a/up/",
        "a/up/l->../../f",
        "a/odd/",
        "a/odd/here->.",
        "a/odd/l->here/..",
        "a/ok/",
        "a/ok/bin/",
        "a/ok/bin/l->../lib",
    ]);
    let mut guest = Guest::new(real.path(), Access::ReadWrite);
    let results = [
        guest.symlink("..", "ws/l"),
        guest.rename("ws/a/up/l", "ws/l"),
        guest.link("ws/a/up/l", "ws/l"),
        guest.rename("ws/a/up", "ws/up"),
        guest.rename("ws/a/odd", "ws/odd"),
    ];
    assert_eq!(results, [Err(Errno::NotPermitted); 5]);
    guest.rename("ws/a/ok", "ws/ok").unwrap();
    guest.rename("ws/a/up", "ws/a/renamed").unwrap();
    guest.unlink("ws/a/renamed/l").unwrap();
}

#[test]
fn special_files_are_listed_but_never_opened() {
    let real = folder(&["l->fifo"]);
    assert!(Command::new("mkfifo").arg(real.path().join("fifo")).status().unwrap().success());
    let _socket = UnixListener::bind(real.path().join("socket")).unwrap();
    for access in ALL {
        let mut guest = Guest::new(real.path(), access);
        for path in ["ws/fifo", "ws/socket", "ws/l"] {
            assert_eq!(["r", "w", "rwct"].map(|flags| guest.open(path, flags)), [Err(Errno::Access); 3]);
            assert_eq!(guest.list(path), Err(Errno::NotDirectory));
        }
        assert_eq!(guest.entries("ws").unwrap()[0].kind, Kind::Other);
    }
}

#[test]
fn a_file_replaced_by_a_fifo_does_not_block() {
    let real = folder(&["f=x"]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    guest.rename("ws/f", "ws/g").unwrap();
    std::fs::remove_file(real.path().join("f")).unwrap();
    assert!(Command::new("mkfifo").arg(real.path().join("f")).status().unwrap().success());
    assert_eq!(guest.read("ws/g"), Err(Errno::Access));
    assert_eq!(guest.changes()[1].contents(), Err(Errno::Access));
}

#[test]
fn malformed_and_oversized_paths_are_refused() {
    on_each_writable(ROOMY, |guest, at| {
        assert_eq!(guest.lstat(""), Err(Errno::NoEntry));
        assert_eq!(guest.mkdir(&at("a\0b")), Err(Errno::Invalid));
        assert_eq!(guest.mkdir(&at(&"n".repeat(MAX_NAME))), Ok(()));
        assert_eq!(guest.mkdir(&at(&"n".repeat(MAX_NAME + 1))), Err(Errno::NameTooLong));
        assert_eq!(guest.lstat(&"./".repeat(MAX_PATH)), Err(Errno::NameTooLong));
        assert_eq!(guest.symlink(&"x".repeat(MAX_PATH + 1), &at("l")), Err(Errno::NameTooLong));
    });
}

#[test]
fn depth_is_capped_however_a_tree_is_built() {
    on_each_writable(ROOMY, |guest, at| {
        let made = (1..).take_while(|&depth| guest.mkdir(&at(&"d/".repeat(depth))).is_ok()).count();
        assert_eq!(made, MAX_DEPTH - 1);
        let deepest = guest.open(&at(&"d/".repeat(made)), "rd").unwrap();
        assert_eq!(guest.create_dir_at(deepest, "d"), Err(Errno::NameTooLong));
        guest.mkdir(&at("e")).unwrap();
        assert_eq!(guest.rename(&at("d"), &at("e/d")), Err(Errno::NameTooLong));
        assert_eq!(guest.rename(&at("d/d"), &at("e/d")), Ok(()));
    });
}

#[test]
fn extreme_offsets_and_times_do_not_panic() {
    on_each_writable(ROOMY, |guest, at| {
        let file = guest.open(&at("f"), "rwc").unwrap();
        for offset in [u64::MAX, 1 << 63, (1 << 63) - 1, 1 << 62] {
            assert!(guest.write_at(file, b"xx", offset).is_err());
            assert!(guest.set_len(file, offset).is_err());
            assert!(matches!(guest.read_at(file, &mut [0; 2], offset), Ok(0) | Err(Errno::Invalid)));
        }
        let (epoch, seconds) = (std::time::UNIX_EPOCH, std::time::Duration::from_secs);
        for time in [epoch.checked_add(seconds((1 << 63) - 1)), epoch.checked_sub(seconds(1 << 63))] {
            assert!(matches!(guest.set_times(file, time, time), Ok(()) | Err(Errno::Invalid)));
            assert_eq!(guest.lstat(&at("f")).unwrap().len, 0);
        }
    });
}
