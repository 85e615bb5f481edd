//! Only a valid claim takes a body, and only once.

use std::fs;
use std::sync::Barrier;

use super::{Fixture, PATH, PROGRAM, Watched, array, watched};
use crate::ObjectState::*;
use crate::{ObjectState, Occurrence, Refusal};

#[test]
fn a_claim_takes_the_body_once_and_the_object_stays_claimed() {
    let fixture = Fixture::new(b"abc");
    let (claimant, token) = fixture.seal(fixture.open());
    let mut target = [0; 3];
    assert!(claimant.claim(token, &fixture.call, fixture.open()).unwrap().copy_to(&mut target));
    assert_eq!((&target, fixture.is_freed()), (b"abc", true));

    fs::remove_file(&fixture.path).unwrap();
    assert_eq!(claimant.claim(token, &fixture.call, fixture.open()).err(), Some(Refusal::Token));
    fixture.objects.close(ObjectState::Cancelled);
    assert_eq!((fixture.last().state, fixture.last().bytes_copied), (Claimed, 3));
    assert!(claimant.find(2, PATH).is_empty());
}

#[test]
fn a_refused_claim_consumes_nothing() {
    let (fixture, other_run) = (Fixture::new(b"abc"), Fixture::new(b"abc"));
    let ((claimant, token), (_, foreign)) = (fixture.seal(fixture.open()), other_run.seal(fixture.open()));
    for forged in (0..64).map(|bit| token ^ 1 << bit).chain([0, foreign]) {
        assert_eq!(claimant.claim(forged, &fixture.call, fixture.open()).err(), Some(Refusal::Token));
    }
    let changes: [fn(&mut Occurrence); 6] = [
        |call| call.line += 1,
        |call| call.path.push('x'),
        |call| call.offset -= 1,
        |call| call.schema.shape.push(1),
        |call| call.schema.fortran_order = true,
        |call| call.schema.dtype = "int8".parse().unwrap(),
    ];
    for change in changes {
        let mut call = fixture.call.clone();
        change(&mut call);
        assert_eq!(claimant.claim(token, &call, fixture.open()).err(), Some(Refusal::Occurrence));
    }
    assert_eq!((fixture.last().state, fixture.last().bytes_copied), (Sealed, 0));
    assert!(claimant.claim(token, &fixture.call, fixture.open()).is_ok());
}

#[test]
fn of_two_racing_claims_one_wins() {
    let (fixture, both_checking) = (Fixture::new(b"abc"), Barrier::new(2));
    let (claimant, token) = fixture.seal(watched(fixture.open(), |_| ()));
    let claim = || claimant.claim(token, &fixture.call, watched(fixture.open(), |_| _ = both_checking.wait())).err();
    let refusals = std::thread::scope(|scope| [scope.spawn(claim), scope.spawn(claim)].map(|it| it.join().unwrap()));
    assert!(refusals.contains(&None) && refusals.contains(&Some(Refusal::Token)), "{refusals:?}");
    assert_eq!((fixture.last().state, fixture.is_freed()), (Claimed, true));
}

#[test]
fn a_claim_loses_a_race_with_cancellation() {
    let fixture = Fixture::new(b"abc");
    let (claimant, token) = fixture.seal(watched(fixture.open(), |_| ()));
    let file = watched(fixture.open(), |_| fixture.objects.close(ObjectState::Cancelled));
    assert_eq!(claimant.claim(token, &fixture.call, file).err(), Some(Refusal::Token));
    assert_eq!((fixture.last().state, fixture.is_freed()), (Cancelled, true));
}

#[test]
fn a_rewrite_that_keeps_the_size_and_the_times_is_caught() {
    let mut body = vec![1; 300_000];
    let fixture = Fixture::new(&body);
    let frozen = || watched(fixture.open(), |_| ()).map(|file| Watched { frozen: true, ..file });
    let (claimant, token) = fixture.seal(frozen());
    body[299_999] = 2;
    fs::write(&fixture.path, array(&body)).unwrap();
    assert_eq!(claimant.claim(token, &fixture.call, frozen()).err(), Some(Refusal::Changed));
    assert_eq!((fixture.last().state, fixture.last().bytes_copied, fixture.is_freed()), (Rejected, 0, true));
}

#[test]
fn a_settled_file_is_judged_by_its_stamp_alone() {
    type Change = fn(&Fixture);
    let changes: [(Change, _); 4] = [
        (|_| (), None),
        (|it| fs::remove_file(&it.path).unwrap(), Some(Refusal::Changed)),
        (|it| it.open().unwrap().set_modified(std::time::UNIX_EPOCH).unwrap(), Some(Refusal::Changed)),
        (
            |it| {
                fs::copy(&it.path, it.path.with_extension("new")).unwrap();
                fs::rename(it.path.with_extension("new"), &it.path).unwrap();
            },
            Some(Refusal::Changed),
        ),
    ];
    for (change, refusal) in changes {
        let fixture = Fixture::new(b"abc");
        let (claimant, token) = fixture.seal(watched(fixture.open(), |_| ()).map(|it| Watched { settled: true, ..it }));
        change(&fixture);
        let unread = watched(fixture.open(), |_| panic!("the file was read again"));
        assert_eq!(claimant.claim(token, &fixture.call, unread).err(), refusal);
        assert!(fixture.is_freed());
    }
}

#[test]
fn the_sealed_source_must_extend_the_one_that_showed_the_call() {
    for source in [&PROGRAM[..PROGRAM.len() - 1], &PROGRAM.to_ascii_uppercase(), &[b"\n", PROGRAM].concat()] {
        let fixture = Fixture::new(b"abc");
        let id = fixture.plan();
        fixture.objects.stage(id, |_| fixture.open());
        assert_eq!(fixture.objects.seal(source).unwrap().token(id), None);
        assert_eq!((fixture.last().state, fixture.is_freed()), (Rejected, true));
        assert!(fixture.objects.seal(PROGRAM).is_none());
    }
}

#[test]
fn an_unclaimed_body_is_freed_and_a_body_fills_only_its_own_size() {
    let fixture = Fixture::new(b"abc");
    let (claimant, token) = fixture.seal(fixture.open());
    assert!(!fixture.is_freed());
    fixture.objects.close(ObjectState::Orphaned);
    assert_eq!((fixture.last().state, fixture.is_freed()), (Orphaned, true));
    assert_eq!(claimant.claim(token, &fixture.call, fixture.open()).err(), Some(Refusal::Token));

    let (fixture, mut target) = (Fixture::new(b"abc"), [0; 4]);
    let (claimant, token) = fixture.seal(fixture.open());
    assert!(!claimant.claim(token, &fixture.call, fixture.open()).unwrap().copy_to(&mut target));
    assert_eq!((target, fixture.last().bytes_copied, fixture.is_freed()), ([0; 4], 0, true));
}
