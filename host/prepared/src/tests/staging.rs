//! From planned to sealed, and every way of not getting there.

use std::cell::Cell;
use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime};

use super::{Fixture, PATH, PROGRAM, array, watched};
use crate::ObjectState::*;
use crate::{Budget, MAX_OBJECTS, ObjectState, Objects, Prepared, Source, normalise};

const LARGE: usize = 9 << 20;

#[test]
fn every_state_leads_where_the_lifecycle_says() {
    let (path, endings) =
        ([Planned, ReadIssued, SourceVerified, TypedStaging, Sealed, Claimed], [Orphaned, Cancelled, Rejected]);
    let next =
        |state: ObjectState| path.into_iter().chain(endings).filter(|it| state.may_become(*it)).collect::<Vec<_>>();
    for pair in path.windows(2) {
        assert_eq!(next(pair[0]), [&pair[1..], &endings].concat());
    }
    assert!(endings.into_iter().chain([Claimed]).all(|state| next(state).is_empty()));
}

#[test]
fn each_pin_is_checked() {
    let (fixture, bytes) = (Fixture::new(b"abc"), array(b"abc"));
    let mut right = Prepared::new(PATH).unwrap();
    (right.blake3, right.max_bytes) = (Some(blake3::hash(&bytes).into()), Some(bytes.len() as u64));
    (right.dtype, right.shape) = (Some("uint8".parse().unwrap()), Some(vec![3]));
    let stage = |change: fn(&mut Prepared)| {
        let mut pins = right.clone();
        change(&mut pins);
        fixture.objects.stage(fixture.objects.plan(&pins, 2, PROGRAM).unwrap(), |_| fixture.open());
        fixture.last().reason.unwrap_or_default()
    };
    assert!(stage(|pins| pins.blake3 = Some([0; 32])).contains("`blake3`"));
    assert!(stage(|pins| pins.max_bytes = pins.max_bytes.map(|most| most - 1)).contains("`max_bytes`"));
    assert!(stage(|pins| pins.dtype = "int8".parse().ok()).contains("`dtype`"));
    assert!(stage(|pins| pins.shape = Some(vec![3, 1])).contains("`shape`"));
    assert!(fixture.is_freed());
    stage(|_| ());
    assert_eq!((fixture.last().state, fixture.last().blake3), (Sealed, Some(blake3::hash(&bytes).to_string())));
}

#[test]
fn a_file_that_changes_during_the_read_is_rejected() {
    let changes: [fn(&File); 3] = [
        |file| file.set_len(100_000).unwrap(),
        |file| file.set_len(2 * LARGE as u64).unwrap(),
        |file| file.set_modified(SystemTime::UNIX_EPOCH).unwrap(),
    ];
    for change in changes {
        let fixture = Fixture::new(&vec![1; LARGE]);
        let writer = File::options().write(true).open(&fixture.path).unwrap();
        let file = watched(fixture.open(), |position| {
            if position > 50_000 {
                change(&writer);
            }
        });
        fixture.objects.stage(fixture.plan(), |_| file);
        assert_eq!(fixture.last().reason.as_deref(), Some("the file changed while it was read"));
        assert!(fixture.is_freed());
    }
}

#[test]
fn the_end_of_a_run_stops_a_read_and_frees_it() {
    for state in [Cancelled, Orphaned] {
        let (fixture, furthest) = (Fixture::new(&vec![1; LARGE]), Cell::new(0));
        let file = watched(fixture.open(), |position| {
            furthest.set(position);
            if position > 50_000 {
                fixture.objects.close(state);
            }
        });
        fixture.objects.stage(fixture.plan(), |_| file);
        assert!((50_000..LARGE / 2).contains(&furthest.get()));
        assert_eq!((fixture.last().state, fixture.last().reason, fixture.is_freed()), (state, None, true));
    }
}

#[test]
fn what_cannot_be_staged_is_not_read_to_its_end() {
    let fixture = Fixture::new(b"");
    fs::write(&fixture.path, vec![b'x'; LARGE]).unwrap();
    fixture.objects.stage(fixture.plan(), |_| watched(fixture.open(), |position| assert!(position < 20_000)));
    assert!(fixture.last().reason.unwrap().contains("not an NPY file"));
    fixture.objects.stage(fixture.plan(), |_| None::<File>);
    assert_eq!(fixture.last().state, Rejected);

    let unreached = fixture.plan();
    fixture.objects.orphan(unreached);
    fixture.objects.stage::<File>(unreached, |_| panic!("an orphan's file was opened"));
    assert_eq!(fixture.last().state, Orphaned);
}

#[test]
fn runs_and_the_host_are_bounded() {
    let (fixture, size) = (Fixture::new(&[0; 1000]), array(&[0; 1000]).len() as u64);
    let stage = |objects: &Objects| {
        objects.stage(objects.plan(&Prepared::new(PATH).unwrap(), 2, PROGRAM).unwrap(), |_| fixture.open());
        objects.report(Instant::now()).pop().unwrap().reason.unwrap_or_default()
    };
    for host in [Budget::new(3, u64::MAX), Budget::new(99, 4 * size - 1)] {
        let [first, second] = [(); 2].map(|()| Objects::new(2 * size, host.clone(), Instant::now));
        assert_eq!([stage(&first), stage(&first), stage(&second)], [""; 3]);
        assert!(stage(&first).contains("--memory") && stage(&second).contains("the Host has no room"));
        first.close(ObjectState::Orphaned);
        assert_eq!(stage(&second), "");
    }
    let planned = (0..2 * MAX_OBJECTS).filter_map(|_| fixture.objects.plan(&Prepared::new(PATH).unwrap(), 1, b""));
    assert_eq!(planned.count(), MAX_OBJECTS);
}

#[test]
fn a_file_settles_only_after_the_coarsest_clock_has_ticked() {
    let (before, file) = (SystemTime::now(), Fixture::new(b"abc").open().unwrap());
    let stamp = file.stamp().unwrap();
    assert!(!stamp.is_old(before + Duration::from_secs(2)) && !stamp.is_old(SystemTime::UNIX_EPOCH));
    assert!(stamp.is_old(SystemTime::now() + Duration::from_secs(4)));
}

#[test]
fn paths_are_paired_by_their_plain_spelling() {
    assert_eq!(normalise("/../workspace//a/.././input.npy"), PATH);
    assert!(
        ["input.npy", "", "/", "/a/..", "/workspace/", "/a\0"].into_iter().all(|path| Prepared::new(path).is_err())
    );
}

#[test]
fn a_large_file_is_left_to_numpy_if_the_program_is_waiting_before_half_is_read() {
    for (hurried_at, state) in [(1 << 20, Rejected), (20 << 20, Sealed)] {
        let fixture = Fixture::new(&vec![1; 33 << 20]);
        let id = fixture.plan();
        let file = watched(fixture.open(), |position| {
            if position > hurried_at {
                fixture.objects.hurry(id);
            }
        });
        fixture.objects.stage(id, |_| file);
        assert_eq!(fixture.last().state, state);
    }
}
