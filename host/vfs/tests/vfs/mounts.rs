//! What the guest's tree looks like, and which layouts are refused.

use pysolate_vfs::{Access, Change, Errno, Kind, Listing, Mount, MountError, Vfs};

use crate::support::{Guest, ROOMY, folder, real_tree};

#[test]
fn everything_is_send() {
    fn send<T: Send>() {}
    send::<(Vfs, Mount, Listing, Change, MountError)>();
}

#[test]
fn only_an_empty_private_tmp_is_visible_by_default() {
    let mut guest = Guest::of(&[], ROOMY);
    assert_eq!(guest.list(".").unwrap(), ["tmp"]);
    assert_eq!(guest.list("tmp"), Ok(vec![]));
    assert_eq!(guest.lstat("etc"), Err(Errno::NoEntry));
    guest.write("tmp/a", "mine").unwrap();
    assert_eq!(Guest::of(&[], ROOMY).list("tmp"), Ok(vec![]));
    guest.0.close(guest.1);
    assert_eq!(guest.0.stat(guest.1).unwrap().kind, Kind::Directory);
}

#[test]
fn ancestors_of_mounts_are_listable_and_read_only() {
    let real = folder(&["f=x"]);
    let mount = |guest| Mount::open(real.path(), guest, Access::ReadWrite).unwrap();
    let mut guest = Guest::of(&[mount("/srv/data/b"), mount("/srv//data/a/")], ROOMY);
    assert_eq!(guest.list(".").unwrap(), ["srv", "tmp"]);
    assert_eq!(guest.list("srv/data").unwrap(), ["a", "b"]);
    assert_eq!(guest.write("srv/x", ""), Err(Errno::ReadOnly));
    assert_eq!(guest.mkdir("x"), Err(Errno::ReadOnly));
    assert_eq!(guest.mkdir("srv"), Err(Errno::Exist));
    assert_eq!(guest.rmdir("srv/data/a"), Err(Errno::ReadOnly));
    assert_eq!(guest.rename("srv", "other"), Err(Errno::ReadOnly));
    assert_ne!(guest.id("srv"), guest.id("srv/data"));
    assert_eq!(guest.id("srv/.."), guest.id("."));
    assert_eq!(guest.id("srv/data/a/f"), guest.id("srv/data/b/f"));
}

#[test]
fn a_read_only_mount_refuses_every_change() {
    let real = folder(&["d/", "f=x"]);
    let before = real_tree(real.path());
    let mut guest = Guest::new(real.path(), Access::ReadOnly);
    let file = guest.open("ws/f", "rc").unwrap();
    let now = Some(std::time::SystemTime::now());
    let results = [
        guest.write("ws/new", ""),
        guest.open("ws/f", "w").map(drop),
        guest.open("ws/f", "rt").map(drop),
        guest.mkdir("ws/new"),
        guest.rmdir("ws/d"),
        guest.unlink("ws/f"),
        guest.rename("ws/f", "ws/g"),
        guest.link("ws/f", "ws/g"),
        guest.symlink("f", "ws/g"),
        guest.set_times(file, now, now),
        guest.0.set_times_at(guest.1, "ws", true, now, now),
    ];
    assert_eq!(results, [Err(Errno::ReadOnly); 11]);
    assert_eq!(guest.append(file, b"x"), Err(Errno::BadDescriptor));
    assert_eq!((real_tree(real.path()), guest.host_writes()), (before, 0));
}

#[test]
fn names_do_not_cross_mounts() {
    let real = folder(&["f=x"]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    assert_eq!(guest.rename("ws/f", "tmp/f"), Err(Errno::CrossDevice));
    assert_eq!(guest.link("ws/f", "tmp/f"), Err(Errno::CrossDevice));
}

#[test]
fn a_mount_replaces_tmp() {
    let real = folder(&["f=x"]);
    let mut guest = Guest::of(&[Mount::open(real.path(), "/tmp", Access::ReadOnly).unwrap()], ROOMY);
    assert_eq!(guest.list(".").unwrap(), ["tmp"]);
    assert_eq!(guest.read("tmp/f").unwrap(), "x");
    assert_eq!(guest.write("tmp/g", ""), Err(Errno::ReadOnly));
}

#[test]
fn a_mount_under_tmp_leaves_tmp_writable() {
    let real = folder(&["f=x"]);
    let mut guest = Guest::of(&[Mount::open(real.path(), "/tmp/job/in", Access::Overlay).unwrap()], ROOMY);
    guest.write("tmp/z", "").unwrap();
    guest.write("tmp/job/in/g", "").unwrap();
    assert_eq!(guest.list("tmp").unwrap(), ["job", "z"]);
    assert_eq!(guest.list("tmp/job/in").unwrap(), ["f", "g"]);
    assert_eq!(guest.write("tmp/job/x", ""), Err(Errno::ReadOnly));
    assert_eq!(guest.rename("tmp/job", "tmp/x"), Err(Errno::Busy));
    assert_eq!(guest.rmdir("tmp/job"), Err(Errno::Busy));
}

#[test]
fn a_nested_mount_covers_its_name() {
    let real = folder(&["d/", "git/", "git/config=x", "l->git/config"]);
    let inner = Mount::open(real.path().join("git"), "/ws/git", Access::ReadOnly).unwrap();
    let mut guest = Guest::of(&[inner, Mount::open(real.path(), "/ws", Access::ReadWrite).unwrap()], ROOMY);
    assert_eq!(guest.list("ws").unwrap(), ["d", "git", "l"]);
    for path in ["ws/git/config", "ws/d/../git/config", "ws/l"] {
        assert_eq!(guest.write(path, ""), Err(Errno::ReadOnly));
    }
    assert_eq!(guest.rename("ws/git", "ws/x"), Err(Errno::Busy));
    assert_eq!(guest.rename("ws/d", "ws/git"), Err(Errno::Busy));
    assert_eq!(guest.rmdir("ws/git"), Err(Errno::Busy));
    // Where names ignore case this spelling exists, and must not be a way in.
    assert!(guest.write("ws/GIT/config", "").is_err());
}

#[test]
fn bad_layouts_are_refused() {
    let real = folder(&["f=x"]);
    let mount = |guest: &str| Mount::open(real.path(), guest, Access::ReadOnly);
    for guest in ["", "ws", "/", "/a/../b", "/a/.", "/a\0", &"/a".repeat(129)] {
        assert!(matches!(mount(guest), Err(MountError::GuestPath { .. })), "{guest:?}");
    }
    for host in ["missing", "f"] {
        assert!(matches!(Mount::open(real.path().join(host), "/ws", Access::ReadOnly), Err(MountError::Open { .. })));
    }
    let layout =
        |guests: &[&str]| Vfs::new(&guests.iter().map(|guest| mount(guest).unwrap()).collect::<Vec<_>>(), ROOMY);
    assert!(matches!(layout(&["/a", "/a/"]), Err(MountError::Duplicate { .. })));
    assert!(matches!(layout(&["/a/b/c", "/a"]), Err(MountError::Nested { .. })));
    assert!(layout(&["/a/b/c", "/a", "/a/b", "/ab/c/d"]).is_ok());
}

#[test]
fn access_is_written_ro_rw_or_overlay() {
    for (access, text) in [(Access::default(), "ro"), (Access::ReadWrite, "rw"), (Access::Overlay, "overlay")] {
        assert_eq!((text.parse(), access.to_string()), (Ok(access), text.to_owned()));
        assert_eq!(serde_json::to_value(access).unwrap(), text);
        assert_eq!(serde_json::from_value::<Access>(text.into()).unwrap(), access);
    }
    assert!(
        serde_json::from_value::<Access>("write".into()).unwrap_err().to_string().contains("`ro`, `rw`, `overlay`")
    );
}

#[test]
fn a_shadowed_mount_drops_its_writes() {
    let real = folder(&["f=x"]);
    let shadowed = |access| Mount::open(real.path(), "/ws", access).unwrap().shadowed();
    assert_eq!(shadowed(Access::ReadOnly).access(), Access::ReadOnly);
    let mut guest = Guest::of(&[shadowed(Access::ReadWrite)], ROOMY);
    guest.write("ws/f", "new").unwrap();
    assert_eq!((std::fs::read(real.path().join("f")).unwrap(), guest.host_writes()), (b"x".to_vec(), 0));
}

#[test]
fn every_change_to_a_real_folder_is_counted() {
    let real = folder(&[]);
    let mut guest = Guest::new(real.path(), Access::ReadWrite);
    let now = Some(std::time::SystemTime::now());
    let mut last = 0;
    let mut counted = |result: Result<(), Errno>, guest: &Guest| {
        result.unwrap();
        std::mem::replace(&mut last, guest.host_writes()) < guest.host_writes()
    };
    let file = guest.open("ws/f", "wc").unwrap();
    assert!(counted(Ok(()), &guest));
    assert!(counted(guest.append(file, b"x"), &guest));
    assert!(counted(guest.set_len(file, 0), &guest));
    assert!(counted(guest.set_times(file, now, now), &guest));
    assert!(counted(guest.0.set_times_at(guest.1, "ws/f", true, now, now), &guest));
    assert!(counted(guest.link("ws/f", "ws/g"), &guest));
    assert!(counted(guest.rename("ws/g", "ws/h"), &guest));
    assert!(counted(guest.unlink("ws/h"), &guest));
    assert!(counted(guest.mkdir("ws/d"), &guest));
    assert!(counted(guest.rmdir("ws/d"), &guest));
    assert!(!counted(guest.read("ws/f").map(drop), &guest));
    assert!(!counted(guest.write("tmp/f", "x"), &guest));
}
