//! The soak's tenants, their tools, and the counts that must come back to where they began.

use std::convert::Infallible;
use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use pysolate::tool::{Call, Contract, Failure, Reply, Share, Temporal, Tool, ToolDef, async_trait};
use pysolate::{Access, Config, Engine, Mount, Runtime};
use tempfile::TempDir;
use tokio::net::TcpListener;

/// Room for every run at once, and for their scouts.
pub const GUESTS: u32 = 24;
const TENANTS: usize = 4;
/// Only a failing soak waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct World {
    pub engine: Engine,
    pub tenants: Vec<Runtime>,
    /// What each tenant was made from. Clones share their tools.
    pub config: Config,
    idle: Counts,
    _folder: TempDir,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub descriptors: usize,
    pub threads: usize,
    pub tasks: usize,
}

/// Doubles a number after a delay, or never answers.
struct Double(Option<Duration>);

#[async_trait]
impl Tool for Double {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        match self.0 {
            Some(delay) => tokio::time::sleep(delay).await,
            None => std::future::pending().await,
        }
        let number = call.args.get("n").and_then(|n| n.as_i64()).ok_or(Failure::definite("n must be an int"))?;
        Ok(Reply::new(number * 2))
    }
}

const THREAD_KEEP_ALIVE: Duration = Duration::from_millis(200);

/// Its threads for blocking work end soon, so that the threads can be counted exactly.
pub fn executor() -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(4).thread_keep_alive(THREAD_KEEP_ALIVE).enable_all().build()
}

impl World {
    pub async fn new(engine: &Engine) -> Result<Arc<Self>> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("seven"), "7")?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let text = format!("[tools.fetch]\nhttp = 'GET http://{}/{{n}}'", listener.local_addr()?);
        tokio::spawn(serve(listener));

        let mut config = Config::parse(&text, "soak.toml", |_| None)?;
        config.limits.timeout = PATIENCE;
        config.mounts.push(Mount::open(folder.path(), "/data", Access::Overlay)?);
        let (early, soon) = (Contract::read(Temporal::Immutable).budgeted(), Some(Duration::from_millis(1)));
        let mut shared = early.clone();
        shared.share = Share::Tenant;
        for (name, delay, contract) in [
            ("read", soon, early.clone()),
            ("slow", Some(Duration::from_millis(20)), early.clone()),
            ("shared", soon, shared),
            ("write", soon, Contract::default()),
            ("stuck", None, early),
        ] {
            config.tools.push(ToolDef::new(name, &["n"], Double(delay)).contract(contract));
        }
        // The engine keeps the guest and the packages that its first session opens.
        Runtime::new(engine, config.clone())?.session().run("").await?;
        tokio::time::sleep(2 * THREAD_KEEP_ALIVE).await;
        let tenants = (0..TENANTS).map(|_| Runtime::new(engine, config.clone())).collect::<Result<_, _>>()?;
        Ok(Arc::new(Self { engine: engine.clone(), tenants, config, idle: Counts::now()?, _folder: folder }))
    }

    /// Waits until the counts are no higher than before the first run, and fails if they never are.
    pub async fn at_rest(&self) -> Result<Counts> {
        let began = Instant::now();
        loop {
            let (now, idle) = (Counts::now()?, self.idle);
            if now.descriptors <= idle.descriptors && now.threads <= idle.threads && now.tasks <= idle.tasks {
                return Ok(now);
            }
            ensure!(began.elapsed() < PATIENCE, "with no run under way there are {now:?}, and there were {idle:?}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

impl Counts {
    fn now() -> Result<Self> {
        let count = |folder| fs::read_dir(folder).map(Iterator::count);
        let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
        Ok(Self { descriptors: count("/proc/self/fd")?, threads: count("/proc/self/task")?, tasks })
    }
}

/// Answers `GET /N` with N, and closes the connection so that no pool keeps it.
async fn serve(listener: TcpListener) {
    async fn answer(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        Ok(Response::new(request.uri().path()[1..].to_owned().into()))
    }
    while let Ok((stream, _)) = listener.accept().await {
        let mut server = hyper::server::conn::http1::Builder::new();
        server.keep_alive(false).timer(hyper_util::rt::TokioTimer::new()).header_read_timeout(Duration::from_secs(20));
        tokio::spawn(server.serve_connection(TokioIo::new(stream), hyper::service::service_fn(answer)));
    }
}
