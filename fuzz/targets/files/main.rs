//! File operations give what Linux gives, and nothing leaves its mount or passes the quota.
//!
//! Every real file lies in a temporary folder that this makes.

#![no_main]

mod confinement;
#[path = "../../../host/vfs/tests/vfs/model.rs"]
mod model;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../../host/vfs/tests/vfs/support.rs"]
mod support;

use libfuzzer_sys::fuzz_target;
use pysolate_vfs::Access;

use crate::model::{Choices, behaves_like_linux, commits_like_linux};

/// About how many choices an operation takes.
const BYTES_PER_STEP: usize = 7;

fuzz_target!(|input: &[u8]| {
    let Some((mode, rest)) = input.split_first() else { return };
    let (steps, mut bytes) = (rest.len() / BYTES_PER_STEP, rest.iter());
    let choices = Choices(&mut |limit| bytes.next().map_or(0, |&byte| usize::from(byte) % limit));
    match mode % 8 {
        0 => behaves_like_linux(choices, steps, "tmp", Access::ReadOnly),
        1 => behaves_like_linux(choices, steps, "ws", Access::Overlay),
        2 => behaves_like_linux(choices, steps, "ws", Access::ReadWrite),
        3 | 4 => _ = commits_like_linux(choices, steps, mode % 8 == 4),
        _ => confinement::check(choices, steps),
    }
});
