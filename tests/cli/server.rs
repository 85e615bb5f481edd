//! A loopback HTTP server, and a configuration whose tools call it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::cli::support::Folder;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Server {
    pub address: SocketAddr,
    log: Arc<Log>,
    accepting: JoinHandle<()>,
}

/// Each request as `METHOD TARGET`, and `closed` when a client gives up on `/hang`.
#[derive(Default)]
struct Log(Mutex<Vec<String>>, Condvar);

impl Log {
    fn push(&self, event: String) {
        self.0.lock().unwrap().push(event);
        self.1.notify_all();
    }

    fn wait(&self, prefix: &str, count: usize) -> bool {
        let too_few =
            |events: &mut Vec<String>| events.iter().filter(|event| event.starts_with(prefix)).count() < count;
        !self.1.wait_timeout_while(self.0.lock().unwrap(), PATIENCE, too_few).unwrap().1.timed_out()
    }
}

impl Server {
    /// Starts a server, and gives a folder whose `tools.toml` calls it.
    pub fn start() -> (Self, Folder) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, log) = (listener.local_addr().unwrap(), Arc::<Log>::default());
        let shared = log.clone();
        let accepting = thread::spawn(move || {
            let stopped = || shared.0.lock().unwrap().iter().any(|event| event == "stopped");
            for stream in listener.incoming().flatten().take_while(|_| !stopped()) {
                let log = shared.clone();
                thread::spawn(move || serve(&stream, &log));
            }
        });
        let server = Self { address, log, accepting };
        let folder = Folder::new();
        folder.write("tools.toml", include_str!("tools.toml").replace("ADDRESS", &server.address.to_string()));
        (server, folder)
    }

    /// Closes the port.
    pub fn stop(self) {
        self.log.push("stopped".into());
        // This wakes the listener, unless a late client already has.
        let _ = TcpStream::connect(self.address);
        self.accepting.join().unwrap();
    }

    pub fn events(&self) -> Vec<String> {
        self.log.0.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, prefix: &str) {
        assert!(self.log.wait(prefix, 1), "no {prefix:?} in {:?}", self.events());
    }
}

fn serve(mut stream: &TcpStream, log: &Log) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let Some((request, _version)) = head.first().and_then(|line| line.rsplit_once(' ')) else { return Ok(()) };
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        let mut body = String::new();
        (&mut reader).take(header("content-length: ").parse().unwrap_or(0)).read_to_string(&mut body)?;
        log.push(request.into());

        let (_, path) = request.split_once('/').unwrap();
        let (route, rest) = path.split_once('/').unwrap_or((path, ""));
        let number = || rest.parse::<usize>().unwrap();
        let (status, body) = match route {
            "gate" if log.wait("GET /gate/", 3) => ("200 OK".into(), format!("{rest:?}")),
            "user" => ("200 OK".into(), format!("{rest:?}")),
            "slow" => {
                std::thread::sleep(std::time::Duration::from_millis(100));
                ("200 OK".into(), format!("{rest:?}"))
            }
            "echo" | "mail" => ("200 OK".into(), body),
            "sized" => ("200 OK".into(), format!("{:?}", "x".repeat(number()))),
            "nested" => ("200 OK".into(), "[".repeat(number()) + &"]".repeat(number())),
            "whoami" => (format!("{rest} Said"), format!("{:?}", header("authorization: "))),
            "move" => (format!("302 Found\r\nlocation: http://127.0.0.1:{rest}/user/moved"), String::new()),
            "hang" => {
                let _ = reader.read(&mut [0]);
                log.push("closed".into());
                return Ok(());
            }
            _ => ("404 Not Found".into(), "\"no such thing\"".into()),
        };
        let head = format!("HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    }
}
