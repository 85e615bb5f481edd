//! The HTTP tool against real sockets on 127.0.0.1.
//!
//! Each test plays the server's side step by step, so its order never depends on time.

mod arguments;
mod connections;
mod responses;
mod secrets;
mod tls;

use pysolate_abi::Value;
use pysolate_contract::{Call, Contract, Failure, Reply, Temporal, ToolDef};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::{Endpoint, EndpointError, HttpTools};

const TOKEN: &str = "tok/9Zq+81Lm=X4v";
const LIMIT: u64 = 1 << 20;

struct Server {
    listener: TcpListener,
    tools: HttpTools,
}

/// The server's end of one connection.
struct Peer(BufReader<TcpStream>);

/// A request as it arrived.
#[derive(Debug)]
struct Seen {
    line: String,
    headers: Vec<(String, String)>,
    body: String,
}

impl Server {
    async fn start() -> Self {
        Self { listener: TcpListener::bind("127.0.0.1:0").await.unwrap(), tools: HttpTools::default() }
    }

    fn port(&self) -> u16 {
        self.listener.local_addr().unwrap().port()
    }

    fn define(&mut self, endpoint: Endpoint<'_>) -> Result<ToolDef, EndpointError> {
        let port = self.port();
        self.tools.define("f", endpoint, &|name| match name {
            "PORT" => Some(port.to_string()),
            "URL" => Some(format!("http://127.0.0.1:{port}")),
            "SLASHED" => Some(format!("http://127.0.0.1:{port}/v1/")),
            "HOOK" => Some(format!("http://127.0.0.1:{port}/services/T0K3N0F7H3W3BH00K")),
            "TOKEN" => Some(format!("{TOKEN}\n")),
            "REGION" => Some("eu".into()),
            "BRACES" => Some("{x}?#".into()),
            _ => None,
        })
    }

    /// A tool with no contract. The parameters that are not in the URL are optional.
    fn effect(&mut self, request: &str, optional: &[&str]) -> ToolDef {
        self.define(Endpoint { optional: optional.to_vec(), ..Endpoint::new(request) }).unwrap()
    }

    fn read(&mut self, request: &str) -> ToolDef {
        self.define(Endpoint { contract: Contract::read(Temporal::Versioned), ..Endpoint::new(request) }).unwrap()
    }

    async fn accept(&self) -> Peer {
        Peer(BufReader::new(self.listener.accept().await.unwrap().0))
    }

    /// Answers one request on a connection of its own.
    async fn answer(&self, status: &str, headers: &str, body: impl AsRef<[u8]>) -> Seen {
        self.accept().await.answer(status, &format!("{headers}connection: close\r\n"), body).await
    }

    /// Calls `tool` with no arguments, and answers it.
    async fn exchange(&self, tool: &ToolDef, status: &str, headers: &str, body: &[u8]) -> Result<Reply, Failure> {
        tokio::join!(call(tool, []), self.answer(status, headers, body)).0
    }

    /// Checks that nobody is waiting to be accepted, by joining the queue and being first.
    async fn assert_no_connection(&self) {
        let probe = TcpStream::connect(self.listener.local_addr().unwrap()).await.unwrap();
        assert_eq!(self.listener.accept().await.unwrap().1, probe.local_addr().unwrap());
    }
}

impl Peer {
    async fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).await.unwrap();
        line.trim_end().to_owned()
    }

    async fn request(&mut self) -> Seen {
        let line = self.line().await.strip_suffix(" HTTP/1.1").expect("a request").to_owned();
        let mut seen = Seen { line, headers: Vec::new(), body: String::new() };
        while let Some((name, value)) = self.line().await.split_once(": ") {
            seen.headers.push((name.to_owned(), value.to_owned()));
        }
        let length = seen.header("content-length").map_or(0, |length| length.parse().unwrap());
        (&mut self.0).take(length).read_to_string(&mut seen.body).await.unwrap();
        seen
    }

    /// The client may hang up part-way.
    async fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.0.write_all(bytes.as_ref()).await;
    }

    async fn answer(&mut self, status: &str, headers: &str, body: impl AsRef<[u8]>) -> Seen {
        let (seen, body) = (self.request().await, body.as_ref());
        let head = format!("HTTP/1.1 {status}\r\n{headers}content-length: {}\r\n\r\n", body.len());
        self.write([head.as_bytes(), body].concat()).await;
        seen
    }
}

impl Seen {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| &**value)
    }
}

fn bind(tool: &ToolDef, args: impl Into<Vec<Value>>) -> Call {
    Call::new(tool.bind(args.into(), Vec::new()).unwrap(), LIMIT)
}

async fn call(tool: &ToolDef, args: impl Into<Vec<Value>>) -> Result<Reply, Failure> {
    tool.tool.call(&bind(tool, args)).await
}
