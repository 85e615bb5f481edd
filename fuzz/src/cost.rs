//! Bounds the cost of an input by the bytes that it allocates, which do not depend on the machine or its load.

#[path = "../../host/plan/src/tests/counting.rs"]
mod counting;

use self::counting::allocated;

/// Runs `work`, which may allocate `limit` bytes in all.
#[track_caller]
pub fn within<T>(limit: usize, work: impl FnOnce() -> T) -> T {
    let before = allocated();
    let result = work();
    let allocated = allocated().wrapping_sub(before);
    assert!(allocated <= limit, "it allocated {allocated} bytes, and its length warrants {limit}");
    result
}
