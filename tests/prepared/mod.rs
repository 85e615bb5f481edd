//! Staged files, their claims and families, through the library and the real numpy guest.
//!
//! Where the clock is paused, it cannot move while a file is being read. So after any sleep, each object has been
//! sealed or rejected.

mod changes;
mod decoder;
mod families;
mod lifecycle;
mod oracle;
mod tokens;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{fs, io};

use futures::channel::mpsc::{UnboundedSender, unbounded};
use pysolate::tool::{Call, Contract, Failure, Reply, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Access, Config, Engine, Mount, ObjectState, Package, Plm, Prepared, RunResult, Runtime};
use tempfile::TempDir;

static ENGINE: LazyLock<Engine> = LazyLock::new(|| engine(32));

fn engine(guests: u32) -> Engine {
    crate::packages::set_up(Package::Numpy);
    Engine::builder().max_guests(guests).build().expect("the guest loads")
}

/// A script in `programs/`, under native numpy.
fn native(script: &str) -> Command {
    let mut command = Command::new(crate::peers::python());
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/prepared/programs").join(script));
    command
}

/// An NPY file of one row of `<i8`.
fn npy(items: &[i64]) -> Vec<u8> {
    let text = format!("{{'descr': '<i8', 'fortran_order': False, 'shape': ({},), }}", items.len());
    let body = items.iter().flat_map(|item| item.to_le_bytes());
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(format!("{text:117}\n").bytes()).chain(body).collect()
}

/// A folder at `/workspace`, in which `input.npy` is declared and holds 1, 2 and 3.
struct Workspace {
    folder: TempDir,
    config: Config,
}

impl Workspace {
    fn new(access: Access) -> Self {
        // The system's temporary folder may be in memory, where no stamp is trusted.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut config = Config::default();
        config.limits.timeout = Duration::from_secs(600);
        config.mounts.push(Mount::open(folder.path(), "/workspace", access).unwrap());
        let mut this = Self { folder, config };
        this.declare("input.npy");
        fs::write(this.path("input.npy"), npy(&[1, 2, 3])).unwrap();
        this
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn declare(&mut self, name: &str) {
        self.config.prepared.push(Prepared::new(&format!("/workspace/{name}")).unwrap());
    }

    fn runtime(&self) -> Runtime {
        Runtime::new(&ENGINE, self.config.clone()).unwrap()
    }

    /// Streams a program, and calls `before_seal` once its files are staged.
    async fn stream(&self, source: &str, before_seal: impl FnOnce(&UnboundedSender<io::Result<Vec<u8>>>)) -> RunResult {
        let (keys, chunks) = unbounded();
        let run = tokio::spawn(self.runtime().stream(chunks).into_future());
        source.as_bytes().chunks(7).for_each(|chunk| keys.unbounded_send(Ok(chunk.to_vec())).unwrap());
        tokio::time::sleep(Duration::from_secs(1)).await;
        before_seal(&keys);
        drop(keys);
        run.await.unwrap().unwrap()
    }

    /// Runs a program whole and streamed, checks that it does just what it does with no staging, and gives the latter.
    async fn agrees_with_off(&self, source: &str) -> RunResult {
        let off = self.runtime().run(source).plm(Plm::Off).await.unwrap();
        let (whole, streamed) = (self.runtime().run(source).await.unwrap(), self.stream(source, |_| ()).await);
        assert_eq!(observed(&whole), observed(&off), "{source}");
        assert_eq!(observed(&streamed), observed(&off), "{source}");
        let claims = |result: &RunResult| result.objects.iter().map(|it| it.bytes_copied).collect::<Vec<_>>();
        assert_eq!((claims(&whole), off.objects), (claims(&streamed), vec![]), "{source}");
        streamed
    }
}

fn observed(result: &RunResult) -> String {
    let RunResult { status, exit_code, value, error, limit, .. } = result;
    let [stdout, stderr] = [&result.stdout, &result.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    format!("{status:?} {exit_code} {value} {error:?} {limit:?}\n{stdout}{stderr}")
}

/// What a program that succeeded printed.
#[track_caller]
fn printed(result: &RunResult) -> &str {
    assert_eq!(result.exit_code, 0, "{}", observed(result));
    str::from_utf8(&result.stdout).unwrap().trim_end()
}

fn states(result: &RunResult) -> Vec<ObjectState> {
    for object in &result.objects {
        assert!(object.state == ObjectState::Claimed || object.bytes_copied == 0, "{object:?}");
    }
    result.objects.iter().map(|object| object.state).collect()
}

type Answer = futures::future::BoxFuture<'static, pysolate::Value>;

/// A tool of one argument, which may start early.
fn tool(name: &str, answer: impl Fn(pysolate::Value) -> Answer + Send + Sync + 'static) -> ToolDef {
    struct Closure(Arc<dyn Fn(pysolate::Value) -> Answer + Send + Sync>);

    #[async_trait]
    impl Tool for Closure {
        async fn call(&self, call: &Call) -> Result<Reply, Failure> {
            Ok(Reply::new(self.0(call.args.get("x").unwrap().clone()).await))
        }
    }
    ToolDef::new(name, &["x"], Closure(Arc::new(answer))).contract(Contract::read(Temporal::Immutable).budgeted())
}
