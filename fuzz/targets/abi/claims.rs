//! Drives staged arrays as the `arrays` imports do. A body is given once, for its own token and occurrence, and only
//! while its file is unchanged. After every step, each object is in the state that the model predicts.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use arbitrary::Arbitrary;
use pysolate_prepared::ObjectState::{Cancelled, Claimed, Orphaned, Planned, Rejected, Sealed};
use pysolate_prepared::{
    Budget, Claimant, MAX_OBJECTS, ObjectId, ObjectState, Objects, Occurrence, Prepared, Refusal, Schema,
};
use tempfile::TempDir;

use crate::Name;

const PATHS: [&str; 2] = ["/data/a.npy", "/data/b.npy"];
const HEADER: &[u8] = b"\x93NUMPY\x01\0\x36\0{'descr':'|u1','fortran_order':False,'shape':(3,)}   \n";
const FILE_BYTES: u64 = HEADER.len() as u64 + 3;
/// How many files a run, and the Host, have room for.
const ROOM: (usize, usize) = (2, 3);
const SOURCES: [&[u8]; 2] = [b"a = load()\n", b"b = load()\n"];

/// A line and a path, each one of two.
#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
pub struct Place(bool, bool);

#[derive(Arbitrary, Debug)]
pub enum Step {
    Plan { place: Place, source: bool },
    Stage(u8),
    Orphan(u8),
    Seal { source: bool },
    Offer(Place),
    Claim { token: Name, place: Place, lie: u8 },
    Rewrite { path: bool, body: Option<u8> },
    Close { cancel: bool },
    Restart,
}

/// A file's body, if it exists, and how often it has been written.
type Version = (Option<u8>, u32);

struct Object {
    id: ObjectId,
    place: Place,
    source: bool,
    state: ObjectState,
    staged: Version,
    token: Option<u64>,
}

struct Run {
    objects: Arc<Objects>,
    claimant: Option<Claimant>,
    model: Vec<Object>,
    complete: bool,
}

struct Host {
    folder: PathBuf,
    budget: Arc<Budget>,
    files: [Version; 2],
    issued: Vec<u64>,
}

impl Object {
    fn end(&mut self, ending: ObjectState) {
        if matches!(self.state, Planned | Sealed) {
            self.state = ending;
        }
    }
}

impl Run {
    fn held(&self) -> usize {
        self.model.iter().filter(|object| object.state == Sealed).count()
    }
}

pub fn check(steps: impl Iterator<Item = (usize, Step)>) {
    thread_local!(static FOLDER: TempDir = TempDir::new().unwrap());
    let folder = FOLDER.with(|folder| folder.path().to_owned());
    let mut host = Host { folder, budget: Budget::new(ROOM.1, u64::MAX), files: [(None, 0); 2], issued: Vec::new() };
    [false, true].into_iter().for_each(|path| host.write(path, Some(path.into())));
    let mut runs = [host.start(), host.start()];
    for (run, step) in steps {
        let held = runs.iter().map(Run::held).sum();
        let run = &mut runs[run];
        host.step(run, step, held);
        let report = run.objects.report(Instant::now());
        let expected = run.model.iter().map(|object| (object.state, if object.state == Claimed { 3 } else { 0 }));
        assert!(report.iter().map(|object| (object.state, object.bytes_copied)).eq(expected), "{report:#?}");
    }
}

impl Host {
    fn start(&self) -> Run {
        let objects = Objects::new(ROOM.0 as u64 * FILE_BYTES, self.budget.clone(), Instant::now);
        Run { objects, claimant: None, model: Vec::new(), complete: false }
    }

    fn write(&mut self, path: bool, body: Option<u8>) {
        let (file, version) = (self.folder.join(path.to_string()), &mut self.files[usize::from(path)]);
        *version = (body, version.1 + 1);
        match body {
            Some(body) => fs::write(file, [HEADER, &[body; 3]].concat()).unwrap(),
            None => _ = fs::remove_file(file),
        }
    }

    fn open(&self, path: bool) -> Option<File> {
        File::open(self.folder.join(path.to_string())).ok()
    }

    /// `held` is how many files both runs hold.
    fn step(&mut self, run: &mut Run, step: Step, held: usize) {
        let (full, count) = (run.held() == ROOM.0 || held == ROOM.1, run.model.len().max(1));
        match step {
            Step::Plan { place: place @ Place(line, path), source } => {
                let declared = Prepared::new(PATHS[usize::from(path)]).unwrap();
                let id = run.objects.plan(&declared, line.into(), SOURCES[usize::from(source)]);
                assert_eq!(id.is_some(), !run.complete && run.model.len() < MAX_OBJECTS);
                run.model.extend(id.map(|id| Object {
                    id,
                    place,
                    source,
                    state: Planned,
                    staged: (None, 0),
                    token: None,
                }));
            }
            Step::Stage(index) => {
                let Some(object) = run.model.get_mut(usize::from(index) % count) else { return };
                run.objects.stage(object.id, |_| self.open(object.place.1));
                if object.state == Planned {
                    object.staged = self.files[usize::from(object.place.1)];
                    object.state = if full || object.staged.0.is_none() { Rejected } else { Sealed };
                }
            }
            Step::Orphan(index) => {
                let Some(object) = run.model.get_mut(usize::from(index) % count) else { return };
                run.objects.orphan(object.id);
                object.end(Orphaned);
            }
            Step::Seal { source } => {
                let claimant = run.objects.seal(&[SOURCES[usize::from(source)], b"print(a)\n"].concat());
                assert_eq!(claimant.is_none(), std::mem::replace(&mut run.complete, true));
                if claimant.is_some() {
                    run.claimant = claimant;
                    run.model.iter_mut().filter(|object| object.source != source).for_each(|it| it.end(Rejected));
                }
            }
            Step::Offer(place @ Place(line, path)) => {
                let Some(claimant) = &run.claimant else { return };
                let found = claimant.find(line.into(), PATHS[usize::from(path)]);
                for object in &mut run.model {
                    assert_eq!(found.contains(&object.id), object.place == place && !object.state.is_final());
                    let token = claimant.token(object.id);
                    assert_eq!(token.is_some(), object.state == Sealed);
                    object.token = object.token.or(token);
                    self.issued.extend(token.filter(|_| object.place == place));
                }
            }
            Step::Claim { token, place, lie } => self.claim(run, token.among(&self.issued), place, lie),
            Step::Rewrite { path, body } => self.write(path, body),
            Step::Close { cancel } => {
                run.objects.close(if cancel { ObjectState::Cancelled } else { ObjectState::Orphaned });
                run.model.iter_mut().for_each(|object| object.end(if cancel { Cancelled } else { Orphaned }));
                run.complete = true;
            }
            Step::Restart => *run = self.start(),
        }
    }

    fn claim(&self, run: &mut Run, token: u64, place: Place, lie: u8) {
        let Some(claimant) = &run.claimant else { return };
        let (line, path) = (place.0.into(), PATHS[usize::from(place.1)].into());
        let schema = Schema::new("|u1".parse().unwrap(), [3], false);
        let mut call = Occurrence { line, path, schema, offset: HEADER.len() as u64 };
        let lie = lie % 16;
        match lie {
            0 => call.offset -= 1,
            1 => call.schema.shape.push(1),
            2 => call.schema.fortran_order = true,
            3 => call.schema.dtype = "|i1".parse().unwrap(),
            4 => call.path.push('x'),
            5 => call.path.insert_str(0, "/other/.././"),
            _ => {}
        }
        let claimed = claimant.claim(token, &call, self.open(place.1));

        let now = self.files[usize::from(place.1)];
        let object = run.model.iter_mut().find(|object| object.state == Sealed && object.token == Some(token));
        match (object, claimed) {
            (None, claimed) => assert_eq!(claimed.err(), Some(Refusal::Token)),
            (Some(object), claimed) if object.place != place || lie < 5 => {
                assert_eq!(claimed.err(), Some(Refusal::Occurrence));
            }
            // A rewrite with the same bytes may go either way, as the file's times did or did not change.
            (Some(object), Err(refusal)) => {
                assert!(refusal == Refusal::Changed && now != object.staged, "{refusal:?}");
                object.state = Rejected;
            }
            (Some(object), Ok(body)) => {
                let mut copy = [0; 3];
                assert!(body.copy_to(&mut copy));
                assert_eq!(Some(copy), now.0.map(|byte| [byte; 3]), "the body is not the file's");
                object.state = Claimed;
            }
        }
    }
}
