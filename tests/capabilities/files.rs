//! What the file tools read and write, and what they refuse.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use pysolate::Config;
use pysolate::tool::{Call, Validation};

use super::{WHY, example, served, tree};
use crate::cli::support::{Folder, Running};

pub const FLAGS: &str = "--config tools.toml";

/// `notes` writes to the folder `data`, and `view` reads it.
pub fn notes() -> Folder {
    let folder = Folder::new();
    folder.write("tools.toml", "[files.view]\npath = 'data'\n[files.notes]\npath = 'data'\naccess = 'rw'\n");
    folder.write("data/old.txt", "old");
    folder
}

#[test]
fn text_reads_alike_however_it_was_saved() {
    let folder = notes();
    let utf16: Vec<_> = "\u{feff}é\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("data/plain", "é\nb\n").write("data/marked", "\u{feff}é\r\nb\r\n").write("data/wide", utf16);
    folder.write("data/binary", b"\xff\x00\r\n");
    let program = "print({notes.read(name) for name in ['plain', 'marked', './wide']})
print(why(notes.read, 'binary'), notes.read_bytes('binary'), why(notes.read, 'absent'), why(notes.read, '.'))";
    folder
        .run(format!("{WHY}{program}"), FLAGS)
        .prints("{'é\\nb\\n'}\nnot-text b'\\xff\\x00\\r\\n' not-found is-directory\n");
}

#[test]
fn a_listing_gives_paths_that_read_takes() {
    let folder = notes();
    folder.write("data/a/b/c.txt", "deep");
    symlink("a", folder.path("data/link")).unwrap();
    let program = "for entry in notes.list(recursive=True): print(*entry.values())
print([notes.read(entry['path']) for entry in notes.list('link/b/')], why(notes.list, 'old.txt'))";
    let entries = "a a directory 0\nb a/b directory 0\nc.txt a/b/c.txt file 4\nlink link symlink 0\n";
    folder
        .run(format!("{WHY}{program}"), FLAGS)
        .prints(&format!("{entries}old.txt old.txt file 3\n['deep'] not-directory\n"));
}

#[tokio::test]
async fn a_change_that_keeps_size_and_time_has_a_new_version() {
    let folder = notes();
    let read = Config::load(folder.path("tools.toml")).unwrap().tools.remove(0);
    let call = Call::new(read.bind(vec!["old.txt".into()], vec![]).unwrap(), 100);
    let version = read.tool.call(&call).await.unwrap().version.unwrap();
    assert_eq!(read.tool.validate(&call, &version).await, Ok(Validation::Confirmed));

    let modified = fs::metadata(folder.path("data/old.txt")).unwrap().modified().unwrap();
    File::open(folder.write("data/old.txt", "new").path("data/old.txt")).unwrap().set_modified(modified).unwrap();
    let checked = read.tool.validate(&call, &version).await;
    assert!(matches!(&checked, Ok(Validation::Replaced(reply)) if reply.value == "new".into()), "{checked:?}");
}

#[test]
fn reads_start_early() {
    // A program's first call has nothing to overlap with.
    let result =
        notes().run("view.read_bytes('old.txt'), view.read('old.txt'), view.list()", &format!("{FLAGS} --json")).json();
    assert_eq!(served(&result)[1..], ["adopted"; 2]);
}

#[test]
fn a_run_reads_its_own_writes_by_any_route() {
    let program = "
print(view.read('old.txt'), len(view.list()))
notes.write('old.txt', 'one')
notes.write('new.txt', b'new')
print(view.read('old.txt'), len(view.list()), open('/data/old.txt').read())
with open('/data/old.txt', 'w') as file:
    file.write('two')
print(view.read('old.txt'), notes.read('old.txt'))";
    for mode in ["off", "static", "full"] {
        let flags = format!("{FLAGS} --mount data:/data:rw --plm {mode}");
        notes().run(program, &flags).prints("old 1\none 2 one\ntwo two\n");
    }
}

#[test]
fn a_write_keeps_permissions_and_inner_links_and_makes_directories() {
    let folder = notes();
    fs::set_permissions(folder.path("data/old.txt"), Permissions::from_mode(0o4750)).unwrap();
    symlink("old.txt", folder.path("data/link")).unwrap();
    folder.run("print(notes.write('link', 'é'), notes.write('a/b/c', b''))", FLAGS).prints("2 0\n");
    assert_eq!(tree(&folder.path("data")), ["a", "a/b", "a/b/c", "link", "old.txt"]);
    assert_eq!(folder.read("data/old.txt"), "é");
    assert_eq!(fs::metadata(folder.path("data/old.txt")).unwrap().permissions().mode() & 0o7777, 0o750);
}

#[test]
fn no_path_leads_out_or_hangs() {
    let folder = notes();
    folder.write("secret", "hidden").write("data/.git/config", "");
    let absolute = folder.path("secret");
    let links = [("up", "../secret"), ("dir", ".."), ("abs", absolute.to_str().unwrap()), ("loop", "loop")];
    for (name, target) in links.into_iter().chain([("new", "../new"), ("git", ".git")]) {
        symlink(target, folder.path("data").join(name)).unwrap();
    }
    assert!(Command::new("mkfifo").arg(folder.path("data/pipe")).status().unwrap().success());
    let program = format!(
        "{WHY}
def every(*paths):
    print(*{{why(call, path) for path in paths for call in [notes.read, lambda path: notes.write(path, 'x')]}})
every('../secret', 'up', 'dir/secret', 'abs', 'new', {absolute:?}, '.git/../../secret')
every('pipe')
every('a\\0b', 'x' * 256, 'x/' * 200 + 'x', 'x' * 100_000)
every('old.txt/x')
every('loop')
print(why(notes.list, 'dir'), *(why(notes.write, path, 'x') for path in ['git/config', 'a/.GIT', 'a/', 'a/../b']))"
    );
    let before = tree(&folder.write("main.py", "").path(""));
    let looped = "\"loop\" cannot be used: too many levels of symbolic links; ask the operator";
    folder.run(program, FLAGS).prints(&format!(
        "outside\nspecial\nbad-path\nnot-directory\n{looped}\noutside denied denied is-directory not-found\n"
    ));
    assert_eq!((tree(&folder.path("")), folder.read("secret")), (before, "hidden".into()));
}

#[test]
fn what_a_run_writes_and_reads_is_bounded() {
    let folder = notes();
    folder.write("tools.toml", folder.read("tools.toml") + "max_written = 10\n");
    File::create(folder.path("data/huge")).unwrap().set_len(1 << 40).unwrap();
    let program = "print(*(why(notes.write, name, name) for name in ['aaaaaa', 'cccc', 'b']))";
    folder.run(format!("{WHY}{program}"), FLAGS).fails(124, &["max_written"]);
    folder.run(format!("{WHY}why(notes.read, 'huge')"), FLAGS).fails(124, &["the result limit"]);
    assert_eq!(tree(&folder.path("data")), ["aaaaaa", "cccc", "huge", "old.txt"]);
}

#[tokio::test]
async fn each_run_has_its_own_allowance() {
    let folder = notes();
    folder.write("tools.toml", folder.read("tools.toml") + "max_written = 3\n");
    let runtime = pysolate::Runtime::new(&super::ENGINE, Config::load(folder.path("tools.toml")).unwrap()).unwrap();
    for _ in 0..2 {
        assert_eq!(runtime.run("notes.write('f', 'abc')").await.unwrap().value, 3.into());
    }
}

#[test]
fn the_example_collects_tasks() {
    let folder = example("files");
    let mut command = folder.command("run examples/files/todo.py --config examples/files/tools.toml");
    let tasks = "- [ ] Write the upgrade guide (planning.md)\n- [ ] Shorten the error messages (review.md)\n\
                 - [ ] Test on a slow disk (review.md)\n";
    Running::start(&mut command).finish().prints(tasks);
    assert_eq!(folder.read("examples/files/out/todo.md"), tasks);
}

#[test]
fn an_edit_keeps_the_way_that_a_file_was_saved_and_its_attributes() {
    let (folder, flags) = (notes(), rustix::fs::XattrFlags::empty());
    folder.write("data/a.csv", b"\xef\xbb\xbfid\r\nada\r\n").write("data/b.txt", b"\xff\xfea\0d\0a\0\r\0\n\0");
    let has_attributes = rustix::fs::setxattr(folder.path("data/a.csv"), "user.tag", b"red", flags).is_ok();
    folder
        .run("for f in 'a.csv', 'b.txt': print(notes.write(f, notes.read(f).replace('ada', 'bo')))", FLAGS)
        .prints("11\n10\n");
    let read = |name| std::fs::read(folder.path(name)).unwrap();
    assert_eq!([read("data/a.csv"), read("data/b.txt")], [&b"\xef\xbb\xbfid\r\nbo\r\n"[..], b"\xff\xfeb\0o\0\r\0\n\0"]);
    let kept = rustix::fs::getxattr(folder.path("data/a.csv"), "user.tag", &mut [0; 8][..]);
    assert_eq!(kept.ok(), has_attributes.then_some(3));
}
