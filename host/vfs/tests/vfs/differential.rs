//! Holds a `Vfs` to the model, on seeded random operations. `VFS_SEEDS` sets how many sequences each test runs.

use pysolate_vfs::Access;

use crate::model::{Choices, behaves_like_linux, commits_like_linux};

const STEPS: usize = 340;

fn seeds() -> u64 {
    std::env::var("VFS_SEEDS").map_or(60, |seeds| seeds.parse().unwrap())
}

fn random(seed: u64) -> impl FnMut(usize) -> usize {
    println!("seed {seed}");
    let mut rng = fastrand::Rng::with_seed(seed);
    move |limit| rng.usize(..limit)
}

fn run(base: &'static str, access: Access) {
    (0..seeds()).for_each(|seed| behaves_like_linux(Choices(&mut random(seed)), STEPS, base, access));
}

#[test]
fn tmp_behaves_like_linux() {
    run("tmp", Access::ReadOnly);
}

#[test]
fn an_overlay_behaves_like_linux() {
    run("ws", Access::Overlay);
}

#[test]
fn a_committed_overlay_leaves_what_linux_would() {
    let commits = |&seed: &u64| commits_like_linux(Choices(&mut random(seed)), STEPS, seed % 5 == 0);
    assert!((0..seeds() * 2).filter(commits).count() as u64 >= seeds());
}

#[test]
fn an_rw_mount_behaves_like_linux() {
    run("ws", Access::ReadWrite);
}
