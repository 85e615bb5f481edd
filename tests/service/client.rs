//! An HTTP/1.1 client that sends exactly what it is told to, and can stop at any byte.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub struct Client(pub BufReader<TcpStream>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).and(stream.set_nodelay(true)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn send(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
        self
    }

    /// Sends `METHOD TARGET`, header lines and a body.
    pub fn request(self, line: &str, headers: &[&str], body: &str) -> Self {
        self.send(head(line, &[headers, &[&format!("Content-Length: {}", body.len())]].concat()) + body)
    }

    pub fn run(self, token: &str, code: &str) -> Self {
        self.request("POST /v1/runs", &[&bearer(token)], &json!({ "code": code }).to_string())
    }

    /// Begins a chunked body.
    pub fn stream(self, token: &str, headers: &[&str]) -> Self {
        self.send(head("POST /v1/runs/stream", &[headers, &[&bearer(token), "Transfer-Encoding: chunked"]].concat()))
    }

    /// An empty chunk is the body's clean end.
    pub fn chunk(self, text: &str) -> Self {
        self.send(format!("{:x}\r\n{text}\r\n", text.len()))
    }

    /// Reads a response's status and headers.
    pub fn head(&mut self) -> Reply {
        let status = self.line().split(' ').nth(1).expect("the connection closed with no response").parse().unwrap();
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        Reply { status, headers: std::iter::from_fn(|| header(self.line())).collect(), body: String::new() }
    }

    /// Reads a chunk of a response, unless it has ended.
    pub fn next_chunk(&mut self) -> Option<String> {
        let size = usize::from_str_radix(&self.line(), 16).expect("the response broke off");
        let chunk = self.text(size);
        self.line();
        (size > 0).then_some(chunk)
    }

    pub fn reply(&mut self) -> Reply {
        let mut reply = self.head();
        reply.body = match reply.header("content-length") {
            Some(length) => self.text(length.parse().unwrap()),
            None if reply.status == 204 => String::new(),
            None => std::iter::from_fn(|| self.next_chunk()).collect(),
        };
        reply
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    fn text(&mut self, size: usize) -> String {
        let mut bytes = vec![0; size];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }
}

pub fn head(line: &str, headers: &[&str]) -> String {
    let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some("Host: localhost");
    let headers: String = host.iter().chain(headers).map(|header| format!("{header}\r\n")).collect();
    format!("{line} HTTP/1.1\r\n{headers}\r\n")
}

pub fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}")
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    /// The value of a run that must have succeeded.
    #[track_caller]
    pub fn value(&self) -> Value {
        let mut result = self.json();
        assert!(self.status == 200 && result["status"] == "ok", "{self:?}");
        result["value"].take()
    }

    /// Asserts the status and the error's type, and that the error gives a fix.
    #[track_caller]
    pub fn refused(&self, status: u16, kind: &str) -> &Self {
        let error = &self.json()["error"];
        assert!(self.status == status && error["type"] == kind, "{self:?}");
        assert!(error["message"].as_str().unwrap().contains("; "), "{self:?}");
        assert_eq!(
            self.header("retry-after").is_some(),
            kind == "SessionBusy" || matches!(status, 429 | 503),
            "{self:?}"
        );
        self
    }
}
