//! Committing overlays. `differential.rs` also commits the trees that its random programs leave.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use pysolate_vfs::{Access, CommitError, Mount};

use crate::support::{Guest, ROOMY, folder, real_tree};

fn overlay(real: &Path) -> Guest {
    let mut guest = Guest::new(real, Access::Overlay);
    guest.prepare_to_commit();
    guest
}

#[test]
fn the_folder_ends_as_the_run_saw_it() {
    let real = folder(&["a=1", "b=2", "d/", "d/f=3", "d/link->f", "e/", "e/g=4", "edit=old", "gone=5", "kind=6"]);
    let mut guest = overlay(real.path());
    for (from, to) in [("a", "t"), ("b", "a"), ("t", "b"), ("d", "moved")] {
        guest.rename(&format!("ws/{from}"), &format!("ws/{to}")).unwrap();
    }
    guest.write("ws/edit", "new").unwrap();
    guest.unlink("ws/gone").unwrap();
    guest.rename("ws/kind", "ws/t").unwrap();
    guest.mkdir("ws/kind").unwrap();
    guest.rename("ws/t", "ws/kind/inside").unwrap();
    guest.clear("ws/e");
    guest.rmdir("ws/e").unwrap();
    guest.write("ws/e", "now a file").unwrap();
    // More than may be open at once.
    (0..300).for_each(|n| guest.write(&format!("ws/kind/{n}"), &n.to_string()).unwrap());
    let seen = guest.tree("ws");
    assert_eq!(guest.commit(), Ok(()));
    assert_eq!(real_tree(real.path()), seen);
}

#[test]
fn permissions_stay_with_files_and_a_rename_copies_nothing() {
    let real = folder(&["script=a", "secret=b", "private/", "private/f=c"]);
    let stat = |name: &str| fs::metadata(real.path().join(name)).unwrap();
    for (name, mode) in [("script", 0o4751), ("secret", 0o600), ("private", 0o710)] {
        fs::set_permissions(real.path().join(name), Permissions::from_mode(mode)).unwrap();
    }
    let (inode, mut guest) = (stat("private/f").ino(), overlay(real.path()));
    guest.write("ws/script", "edited").unwrap();
    guest.write("ws/new", "replacement").unwrap();
    guest.rename("ws/new", "ws/secret").unwrap();
    guest.rename("ws/private", "ws/moved").unwrap();
    guest.commit().unwrap();
    assert_eq!(["script", "secret", "moved"].map(|name| stat(name).mode() & 0o7777), [0o751, 0o600, 0o710]);
    assert_eq!((stat("moved/f").ino(), stat("moved/f").nlink()), (inode, 1));
}

#[test]
fn an_outside_change_is_a_conflict_and_nothing_is_published() {
    type Case = (&'static str, fn(&mut Guest), fn(&Path), fn(&mut Guest));
    let write = |guest: &mut Guest| guest.write("ws/f", "ours").unwrap();
    let overwrite = |real: &Path| fs::write(real.join("f"), "two").unwrap();
    let cases: [Case; 8] = [
        ("f", |guest| drop(guest.read("ws/f")), overwrite, write),
        ("f", write, overwrite, |_| {}),
        ("f", |guest| guest.unlink("ws/f").unwrap(), overwrite, |_| {}),
        ("f", |guest| guest.rename("ws/f", "ws/g").unwrap(), |real| fs::remove_file(real.join("f")).unwrap(), |_| {}),
        ("f", |guest| drop(guest.read("ws/f")), |real| fs::remove_file(real.join("f")).unwrap(), write),
        ("n", |guest| guest.write("ws/n", "ours").unwrap(), |real| fs::write(real.join("n"), "x").unwrap(), |_| {}),
        ("d/n", |guest| guest.rmdir("ws/d").unwrap(), |real| fs::write(real.join("d/n"), "x").unwrap(), |_| {}),
        ("d", |guest| guest.write("ws/d/n", "ours").unwrap(), |real| fs::remove_dir(real.join("d")).unwrap(), |_| {}),
    ];
    for (index, (path, before, outside, after)) in cases.into_iter().enumerate() {
        let real = folder(&["f=one", "d/"]);
        let mut guest = overlay(real.path());
        guest.write("ws/a", "harmless").unwrap();
        before(&mut guest);
        outside(real.path());
        after(&mut guest);
        let theirs = real_tree(real.path());
        assert_eq!(guest.commit(), Err(CommitError::Conflict { path: format!("/ws/{path}") }), "case {index}");
        assert_eq!(real_tree(real.path()), theirs, "case {index}");
    }
}

#[test]
fn outside_changes_to_other_files_are_kept() {
    let real = folder(&["input=one", "d/"]);
    let mut guest = overlay(real.path());
    let input = guest.read("ws/input").unwrap();
    guest.write("ws/d/output", &input).unwrap();
    fs::write(real.path().join("input"), "two").unwrap();
    fs::write(real.path().join("d/theirs"), "x").unwrap();
    guest.commit().unwrap();
    assert_eq!(real_tree(real.path()), real_tree(folder(&["input=two", "d/", "d/output=one", "d/theirs=x"]).path()));
}

#[test]
fn of_runs_that_change_one_file_at_once_only_one_commits() {
    let real = folder(&["count=0"]);
    let guests = (1..=8).map(|n| {
        let mut guest = overlay(real.path());
        guest.write("ws/count", &n.to_string()).unwrap();
        guest
    });
    let guests: Vec<_> = guests.collect();
    let winners: Vec<_> = std::thread::scope(|scope| {
        let commits: Vec<_> = guests.iter().map(|guest| scope.spawn(|| guest.commit())).collect();
        (1..).zip(commits).filter_map(|(n, commit)| commit.join().unwrap().ok().map(|()| format!("{n}"))).collect()
    });
    assert_eq!(winners, [fs::read_to_string(real.path().join("count")).unwrap()]);
}

#[test]
fn a_conflict_in_one_overlay_stops_all() {
    let (first, second) = (folder(&[]), folder(&["f=one"]));
    let mount = |real: &Path, at| Mount::open(real, at, Access::Overlay).unwrap();
    let mut guest = Guest::of(&[mount(first.path(), "/a"), mount(second.path(), "/b")], ROOMY);
    guest.prepare_to_commit();
    guest.write("a/new", "x").unwrap();
    guest.write("b/f", "ours").unwrap();
    fs::write(second.path().join("f"), "two").unwrap();
    assert_eq!(guest.commit(), Err(CommitError::Conflict { path: "/b/f".into() }));
    assert!(real_tree(first.path()).is_empty());
}

#[test]
fn one_file_changed_through_two_mounts_is_refused() {
    for name in ["old", "new"] {
        let real = folder(&["old=one"]);
        let mut guest =
            Guest::of(&["/a", "/b"].map(|at| Mount::open(real.path(), at, Access::Overlay).unwrap()), ROOMY);
        guest.prepare_to_commit();
        guest.write(&format!("a/{name}"), "x").unwrap();
        guest.write(&format!("b/{name}"), "y").unwrap();
        assert!(guest.commit().unwrap_err().to_string().contains("is changed under two names"));
        assert_eq!(real_tree(real.path()), real_tree(folder(&["old=one"]).path()));
    }
}

#[test]
fn a_commit_neither_makes_nor_follows_a_way_out() {
    let steps: [fn(&mut Guest); 3] = [
        |guest| guest.symlink("../outside", "ws/link").unwrap(),
        |guest| guest.rename("ws/d/e/up", "ws/up").unwrap(),
        |guest| guest.rename("ws/d/e", "ws/e").unwrap(),
    ];
    for step in steps {
        let real = folder(&["d/", "d/e/", "d/e/up->../../f", "f=1"]);
        let (start, mut guest) = (real_tree(real.path()), overlay(real.path()));
        step(&mut guest);
        assert!(guest.commit().unwrap_err().to_string().contains("is a symlink that the run made or re-aimed"));
        assert_eq!(real_tree(real.path()), start);
    }

    let root = folder(&["ws/", "ws/d/", "outside/"]);
    let mut guest = overlay(&root.path().join("ws"));
    guest.write("ws/d/f", "ours").unwrap();
    fs::remove_dir(root.path().join("ws/d")).unwrap();
    std::os::unix::fs::symlink("../outside", root.path().join("ws/d")).unwrap();
    assert_eq!(guest.commit(), Err(CommitError::Conflict { path: "/ws/d".into() }));
    assert!(real_tree(&root.path().join("outside")).is_empty());
}

#[test]
fn a_commit_that_could_not_see_conflicts_is_refused() {
    let real = folder(&[]);
    let mut guest = Guest::new(real.path(), Access::Overlay);
    guest.write("ws/f", "x").unwrap();
    assert_eq!(guest.commit(), Err(CommitError::Unprepared));
}
