//! A loopback server for tools to call and for spans to go to, whose answers a test can hold back.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::support::eventually;

#[derive(Clone)]
pub struct Shop {
    pub address: SocketAddr,
    /// Each request's path, `closed NAME` when a client gives up on `/hold/NAME`, and `released NAME`.
    log: Arc<Mutex<Vec<String>>>,
    /// The bodies sent to `/v1/traces`.
    pub traces: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Shop {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shop = Self { address: listener.local_addr().unwrap(), log: Arc::default(), traces: Arc::default() };
        let serving = shop.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shop = serving.clone();
                thread::spawn(move || shop.serve(&stream));
            }
        });
        shop
    }

    pub fn count(&self, prefix: &str) -> usize {
        self.log.lock().unwrap().iter().filter(|event| event.starts_with(prefix)).count()
    }

    /// What follows the prefix in the first event that has it.
    pub fn after(&self, prefix: &str) -> String {
        self.log.lock().unwrap().iter().find_map(|event| event.strip_prefix(prefix)).unwrap().into()
    }

    #[track_caller]
    pub fn wait_for(&self, prefix: &str, count: usize) {
        eventually(prefix, || self.count(prefix) >= count);
    }

    /// Answers `/hold/NAME`, now and from now on.
    pub fn release(&self, name: &str) {
        self.note(format!("released {name}."));
    }

    fn note(&self, event: String) {
        self.log.lock().unwrap().push(event);
    }

    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
            let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
            let mut body = vec![0; header("content-length: ").parse().unwrap_or(0)];
            reader.read_exact(&mut body)?;
            self.note(path.into());
            let answer = match path[1..].split_once('/').unwrap_or((&path[1..], "")) {
                ("hold", name) if !self.hold(stream, name)? => return Ok(()),
                ("count", _) => self.count(path).to_string(),
                // Reversed, it is not redacted.
                ("whoami", _) => format!("{:?}", header("authorization: ").chars().rev().collect::<String>()),
                ("port", _) => stream.peer_addr()?.port().to_string(),
                ("v1", _) => {
                    self.traces.lock().unwrap().push(body);
                    String::new()
                }
                (_, name) => format!("{name:?}"),
            };
            let head = format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}", answer.len());
            stream.write_all(format!("{head}\r\n\r\n{answer}").as_bytes())?;
        }
    }

    /// Whether the name was released before the client left.
    fn hold(&self, stream: &TcpStream, name: &str) -> io::Result<bool> {
        stream.set_read_timeout(Some(Duration::from_millis(10)))?;
        while self.count(&format!("released {name}.")) == 0 {
            let waiting = |error: io::Error| matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
            if !stream.peek(&mut [0]).is_err_and(waiting) {
                self.note(format!("closed {name}"));
                return Ok(false);
            }
        }
        stream.set_read_timeout(None).map(|()| true)
    }
}
