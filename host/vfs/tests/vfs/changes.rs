//! What an overlay reports as changed.

use std::borrow::Cow;

use pysolate_vfs::Access;

use crate::support::{Guest, folder};

fn summary(guest: &Guest) -> Vec<String> {
    guest.changes().iter().map(|c| format!("{:?} {:?} {} {}", c.change, c.kind, c.path, c.bytes)).collect()
}

#[test]
fn changes_are_listed_in_path_order() {
    let real = folder(&["d/", "d/f=moved", "edit=old", "kind=file", "same=x"]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    guest.write("tmp/private", "x").unwrap();
    guest.write("ws/edit", "new").unwrap();
    guest.rename("ws/d", "ws/b").unwrap();
    guest.unlink("ws/kind").unwrap();
    guest.symlink("same", "ws/kind").unwrap();
    let expected = [
        "Created Directory /ws/b 0",
        "Created File /ws/b/f 5",
        "Deleted Directory /ws/d 0",
        "Deleted File /ws/d/f 0",
        "Modified File /ws/edit 3",
        "Deleted File /ws/kind 0",
        "Created Symlink /ws/kind 4",
    ];
    assert_eq!(summary(&guest), expected);
}

#[test]
fn what_is_put_back_is_not_listed() {
    let real = folder(&["d/", "d/f=one", "e/", "e/g=two", "l->d"]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    guest.write("ws/scratch", "x").unwrap();
    guest.unlink("ws/scratch").unwrap();
    guest.rename("ws/d", "ws/x").unwrap();
    guest.rename("ws/x", "ws/d").unwrap();
    guest.open("ws/d/f", "rw").unwrap();
    guest.0.set_times_at(guest.1, "ws/l", false, None, Some(std::time::UNIX_EPOCH)).unwrap();
    guest.clear("ws/e");
    guest.rmdir("ws/e").unwrap();
    guest.mkdir("ws/e").unwrap();
    guest.write("ws/e/g", "two").unwrap();
    assert_eq!(summary(&guest), [""; 0]);
}

#[test]
fn contents_are_shared_and_never_serialised() {
    let real = folder(&[]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    guest.write("ws/f", "text").unwrap();
    let (first, second) = (guest.changes(), guest.changes());
    guest.write("ws/f", "later").unwrap();
    drop(guest);
    assert!(matches!(first[0].contents(), Ok(Cow::Borrowed(b"text"))));
    assert_eq!(first[0].contents().unwrap().as_ptr(), second[0].contents().unwrap().as_ptr());
    let json = serde_json::to_string(&first).unwrap();
    assert_eq!(json, r#"[{"path":"/ws/f","change":"created","kind":"file","bytes":4}]"#);
}
