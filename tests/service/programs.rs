//! Valkey, Redis, MinIO and nginx. One that the machine lacks comes from conda-forge or Debian's packages, which needs no root.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::client::Client;
use super::support::{Process, eventually};
use crate::cli::support::Folder;

pub const S3_KEY: &str = "only-for-tests";

/// A loopback address that was free a moment ago. Its port is below those that the kernel hands out by itself, so it
/// stays free while its server restarts.
pub fn free_address() -> SocketAddr {
    let bound = std::iter::repeat_with(|| TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..32_000))));
    bound.take(1000).flatten().next().unwrap().local_addr().unwrap()
}

/// An empty store: Valkey, or Redis on a machine that has neither it nor micromamba.
pub fn store(folder: &Folder, address: SocketAddr) -> Process {
    let valkey = installed("valkey-server").or_else(|| from_conda_forge("valkey-server", "valkey-server"));
    valkey.map_or_else(|| redis(folder, address), |valkey| start_store(Command::new(valkey), folder, address))
}

pub fn redis(folder: &Folder, address: SocketAddr) -> Process {
    start_store(find("redis-server", &["redis-server", "redis-tools"]), folder, address)
}

fn start_store(mut command: Command, folder: &Folder, address: SocketAddr) -> Process {
    command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]);
    start(command.args(["--requirepass", "hunter2"]).current_dir(folder.path("")), address)
}

/// An S3 server with the bucket `bucket`, whose key and secret are both [`S3_KEY`].
pub fn minio(folder: &Folder, address: SocketAddr) -> Process {
    let minio = installed("minio").or_else(|| from_conda_forge("minio-server", "minio"));
    let mut command = Command::new(minio.expect("this test needs minio or micromamba; install either"));
    fs::create_dir_all(folder.path("minio/bucket")).unwrap();
    command.args(["server", "--quiet", "--address", &address.to_string(), "--certs-dir", "certs", "minio"]);
    command.envs([("MINIO_ROOT_USER", S3_KEY), ("MINIO_ROOT_PASSWORD", S3_KEY), ("MINIO_BROWSER", "off")]);
    let process = start(command.env("MINIO_UPDATE", "off").current_dir(folder.path("")).stderr(Stdio::null()), address);
    let health = || Client::connect(address).request("GET /minio/health/cluster", &[], "").head().status;
    eventually("MinIO to be ready", || health() == 200);
    process
}

/// nginx with the example's configuration, before two processes.
pub fn proxy(folder: &Folder, upstreams: [SocketAddr; 2]) -> (Process, SocketAddr) {
    let (address, mut config) = (free_address(), include_str!("../../examples/service/nginx.conf").to_owned());
    for (example, real) in [("8080;", address), ("8081 ", upstreams[0]), ("8082 ", upstreams[1])] {
        config = config.replace(&format!("127.0.0.1:{example}"), &format!("{real}{}", &example[4..]));
    }
    folder.write("nginx.conf", config);
    let mut command = find("nginx", &["nginx"]);
    // As one process, it leaves no worker behind when it is killed.
    command.arg("-p").arg(folder.path("")).args(["-c", "nginx.conf", "-g", "master_process off;"]);
    (start(command.stderr(File::create(folder.path("nginx.log")).unwrap()), address), address)
}

fn start(command: &mut Command, address: SocketAddr) -> Process {
    let mut process = Process(command.stdout(Stdio::null()).spawn().unwrap());
    eventually("the port to open", || {
        assert!(process.0.try_wait().unwrap().is_none(), "{command:?} has ended");
        TcpStream::connect(address).is_ok()
    });
    process
}

fn installed(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    within(std::env::split_paths(&path).chain(["/usr/sbin".into()]), name)
}

fn within(folders: impl IntoIterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    folders.into_iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn from_conda_forge(package: &str, name: &str) -> Option<PathBuf> {
    let (micromamba, (folder, _lock)) = (installed("micromamba")?, locked(package));
    let program = folder.join("root/bin").join(name);
    if !program.is_file() {
        let mut create = Command::new(micromamba);
        let output =
            create.args(["create", "-yq", "-c", "conda-forge", package, "-p"]).arg(folder.join("root")).output();
        assert!(program.is_file(), "this test needs {name}; install it\n{output:?}");
    }
    Some(program)
}

/// A package's folder, which no other test uses for as long as the file is open.
fn locked(package: &str) -> (PathBuf, File) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(package);
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    (folder, lock)
}

fn find(name: &str, packages: &[&str]) -> Command {
    if let Some(program) = installed(name) {
        return Command::new(program);
    }
    let root = unpack(packages);
    let mut command = Command::new(within([root.join("usr/bin"), root.join("usr/sbin")], name).unwrap());
    let libraries = ["usr/lib", "lib"].map(|lib| root.join(lib).join(format!("{}-linux-gnu", std::env::consts::ARCH)));
    command.env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap());
    command
}

fn unpack(packages: &[&str]) -> PathBuf {
    let package = packages[0];
    let (folder, _lock) = locked(package);
    if !folder.join("root").is_dir() {
        let script = include_str!("peers/unpack.sh");
        let output =
            Command::new("sh").args(["-ec", script, "sh"]).args(packages).current_dir(&folder).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "this test needs the package {package}; install it\n{log}");
    }
    folder.join("root")
}
