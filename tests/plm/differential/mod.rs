//! Every mode equals `Plm::Off`, for generated programs, contracts, chunkings and histories of the outside world.
//!
//! `PYSOLATE_SEEDS=5000` runs more seeds, and `PYSOLATE_SEEDS=17..18` runs just those.

mod case;
mod cells;
mod oracle;
mod program;
mod suspensions;
mod world;

use std::ops::Range;

use self::case::Case;
use self::oracle::{Tally, Violation};

const SEEDS: u64 = 150;

fn seeds() -> Range<u64> {
    let Ok(asked) = std::env::var("PYSOLATE_SEEDS") else { return 0..SEEDS };
    let (first, end) = asked.split_once("..").unwrap_or(("0", &asked));
    let number = |text: &str| text.parse().expect("PYSOLATE_SEEDS is COUNT or FIRST..END");
    number(first)..number(end)
}

#[tokio::test(start_paused = true)]
async fn every_mode_equals_off_and_keeps_its_promises() {
    let mut tally = Tally::default();
    for seed in seeds() {
        let case = Case::generate(seed);
        if let Err(violation) = oracle::check(&case, &mut tally).await {
            panic!("seed {seed}: {violation:?}\n{case}");
        }
    }
    println!("{tally:?}");
    if seeds().count() as u64 >= SEEDS {
        assert!(tally.adopted * 5 > tally.adoptable, "too little is adopted: {tally:?}");
        assert!(tally.succeeded * 3 > tally.runs && tally.succeeded < tally.runs, "{tally:?}");
        assert!(tally.stale > 0 && tally.failed > 0 && tally.revoked > 0 && tally.staged > 0, "{tally:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_validator_that_confirms_everything_is_caught() {
    for seed in 0..5 * SEEDS {
        let case = Case { broken_validator: true, ..Case::generate(seed) };
        if let Err(violation) = oracle::check(&case, &mut Tally::default()).await {
            return assert!(matches!(violation, Violation::Differs(_)), "{violation:?}");
        }
    }
    panic!("no seed showed the stale result");
}

#[tokio::test(start_paused = true)]
async fn a_program_cut_into_cells_equals_the_whole_under_off() {
    let mut adopted = 0;
    for seed in seeds() {
        adopted += cells::check(seed).await;
    }
    assert!(adopted * 2 > seeds().count() || (seeds().count() as u64) < SEEDS, "too little is adopted: {adopted}");
}

#[tokio::test(start_paused = true)]
async fn a_cell_that_is_suspended_at_random_equals_the_run_under_off() {
    let (mut questions, mut rounds) = (0, 0);
    for seed in seeds() {
        let asked = suspensions::check(seed).await;
        (questions, rounds) = (questions + asked.iter().sum::<usize>(), rounds + asked.len());
    }
    assert!(
        rounds > seeds().count() && questions > rounds || (seeds().count() as u64) < SEEDS,
        "{questions} in {rounds}"
    );
}
