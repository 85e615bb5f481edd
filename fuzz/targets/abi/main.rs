//! Sequences of the guest's imports from two runs of one tenant, with forged, foreign, replayed and reordered handles
//! and tokens, against models of the job and claim state machines. The clock is paused.

#![no_main]

mod calls;
mod claims;
mod provider;

use arbitrary::{Arbitrary, Unstructured};
use libfuzzer_sys::fuzz_target;

/// What a guest passes for a handle or a token.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Name {
    /// One that some run was given, counting back from the newest. It may be used, or of another kind.
    Issued(u8),
    /// The newest, with one bit changed.
    Altered(u8),
    Guessed(u8),
}

impl Name {
    fn among(self, issued: &[u64]) -> u64 {
        let back = |count: u8| issued.iter().rev().nth(usize::from(count) % issued.len().max(1)).map_or(0, |it| *it);
        match self {
            Self::Issued(count) => back(count),
            Self::Altered(bit) => back(0) ^ 1 << (bit % 64),
            Self::Guessed(number) => number.into(),
        }
    }
}

/// Steps until the input ends, each with the number of its run.
fn steps<'a, T: Arbitrary<'a>>(mut input: Unstructured<'a>) -> impl Iterator<Item = (usize, T)> {
    std::iter::from_fn(move || {
        let (second, step) = (!input.is_empty()).then(|| input.arbitrary::<(bool, T)>().ok())??;
        Some((usize::from(second), step))
    })
}

fuzz_target!(|input: &[u8]| {
    let Some((mode, rest)) = input.split_first() else { return };
    let mut input = Unstructured::new(rest);
    if mode % 4 == 0 {
        claims::check(steps(input));
    } else if let Ok(setup) = input.arbitrary() {
        let executor = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        executor.block_on(calls::check(setup, steps(input)));
    }
});
