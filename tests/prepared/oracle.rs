//! Whatever is staged, a program sees what it sees under `--plm off`.

use std::fs;

use pysolate::ObjectState::{Claimed, Orphaned, Rejected};
use pysolate::{Access, ObjectState, Status};
use serde_json::json;

use super::{Workspace, decoder, npy, printed, states};

const SHOW: &str = include_str!("programs/show.py");

#[tokio::test(start_paused = true)]
async fn every_file_that_numpy_writes_loads_as_it_does_unstaged() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    for files in decoder::write_files(&workspace.path("")).chunks(50) {
        let mut source = SHOW.to_owned();
        for name in files.iter().map(|file| file["name"].as_str().unwrap()) {
            workspace.declare(name);
            source += &format!("try:\n    show(np.load('{name}'))\nexcept Exception:\n    traceback.print_exc()\n");
        }
        let result = workspace.agrees_with_off(&(source + "pass\n")).await;
        assert_eq!((result.status, result.objects.len()), (Status::Ok, files.len()));
        for (file, object) in files.iter().zip(&result.objects) {
            let expected =
                if file["schema"].is_null() { json!(["rejected", 0]) } else { json!(["claimed", file["bytes"]]) };
            assert_eq!(json!([object.state, object.bytes_copied]), expected, "{file} {object:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn every_form_of_the_call_does_what_it_does_unstaged() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    fs::create_dir(workspace.path("more")).unwrap();
    fs::write(workspace.path("more/input.npy"), npy(&[7, 8, 9])).unwrap();
    ["missing.npy", "more"].into_iter().for_each(|name| workspace.declare(name));
    let forms: &[(&str, &[ObjectState])] = &[
        ("show(np.load('/workspace/input.npy', allow_pickle=False))", &[Claimed]),
        ("show(np.load(\n  file='./input.npy',\n  mmap_mode=None,\n  allow_pickle=True,\n))", &[Claimed]),
        ("show(np.load(Path('/workspace') / 'input.npy'))", &[Claimed]),
        ("os.chdir('more')\nshow(np.load(os.path.join('..', 'input.npy')))", &[Claimed]),
        ("from numpy import load as read\nshow(read('input.npy'))", &[Claimed]),
        ("def read(name):\n  return np.load(name)\nshow(read('input.npy')); show(read('input.npy'))", &[Claimed; 2]),
        ("for _ in range(3):\n  show(np.load('input.npy'))\npass", &[Claimed]),
        ("np.load('input.npy')[3]", &[Claimed]),
        ("show(np.load('input.npy', mmap_mode='r'))", &[]),
        ("show(np.load(b'input.npy'))", &[]),
        ("with open('input.npy', 'rb') as file:\n  show(np.load(file))\n  print(file.tell())", &[]),
        ("show(np.load('more/input.npy'))", &[]),
        ("import json as np\nnp.load('input.npy')", &[]),
        ("globals()['np'] = type('np', (), {'load': print})\nnp.load('input.npy')", &[Orphaned]),
        ("np.load = print\nnp.load('input.npy')", &[Orphaned]),
        ("np.fromfile = lambda *a, **k: np.ones(3)\nshow(np.load('input.npy'))", &[Orphaned]),
        ("getattr(os, 'chdir')('more')\nshow(np.load('input.npy'))", &[Orphaned]),
        ("np.load('input.npy', max_header_size=5)", &[Orphaned]),
        ("np.load('input.npy', encoding='utf-8')", &[Orphaned]),
        ("np.load('input.npy', colour=1)", &[Orphaned]),
        ("np.load('more/../nothing/../input.npy')", &[Orphaned]),
        ("sys.setprofile(lambda frame, *_: print(frame.f_code.co_name))\nnp.load('input.npy').size", &[Orphaned]),
        ("np.load('missing.npy')", &[Rejected]),
        ("np.load('more')", &[Rejected]),
    ];
    for (form, expected) in forms {
        let result = workspace.agrees_with_off(&format!("{SHOW}{form}\n")).await;
        assert_eq!(states(&result), *expected, "{form}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_needs_no_more_memory_than_its_body_and_fails_as_numpy_does() {
    let mut workspace = Workspace::new(Access::ReadOnly);
    fs::write(workspace.path("input.npy"), npy(&vec![1; 4 << 20])).unwrap();
    let load = "import numpy as np\nprint(np.load('input.npy').sum())\n";
    workspace.config.limits.memory = 34 << 20;
    let result = workspace.stream(load, |_| ()).await;
    assert_eq!((printed(&result), result.objects[0].bytes_copied), ("4194304", 32 << 20));

    let crowded = workspace.agrees_with_off(&format!("ballast = bytes(16 << 20)\n{load}")).await;
    workspace.config.limits.memory = 16 << 20;
    let small = workspace.agrees_with_off(load).await;
    assert_eq!((states(&crowded), states(&small)), (vec![Orphaned], vec![Rejected]));
    assert!([crowded, small].iter().all(|result| result.error.as_ref().unwrap().kind.ends_with("MemoryError")));
}
