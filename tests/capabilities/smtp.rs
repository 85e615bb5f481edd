//! Runs `smtp.py`.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

use crate::cli::support::{Folder, SECRET};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/capabilities/smtp.py");
/// The server's certificate, for 127.0.0.1, and its key.
pub const PEM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tools/src/http/tests/loopback.pem");

pub struct Smtp {
    child: Child,
    events: Lines<BufReader<ChildStdout>>,
    pub address: String,
}

impl Smtp {
    pub fn start(mode: &str) -> Self {
        let mut command = Command::new(crate::peers::python());
        command.args([SCRIPT, mode, PEM]).env("SHOP_TOKEN", SECRET).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let events = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut server = Self { child, events, address: String::new() };
        server.address = format!("127.0.0.1:{}", server.expect("ready")["port"]);
        server
    }

    /// A folder whose `tools.toml` has `outbox`, which may write to example.com and to one other address.
    pub fn folder(&self, security: &str) -> Folder {
        let (folder, server) = (Folder::new(), &self.address);
        let table = format!(
            "[mail.outbox]\nserver = '{server}'\nsecurity = '{security}'\nfrom = 'Robot <robot@example.com>'
username = 'robot'\npassword = '${{SHOP_TOKEN}}'\nallow = ['*@example.com', 'Guest@example.org']\n"
        );
        folder.write("tools.toml", table);
        folder
    }

    /// Waits for the next event, which must be this one.
    #[track_caller]
    pub fn expect(&mut self, event: &str) -> Value {
        let next: Value = serde_json::from_str(&self.events.next().expect(event).unwrap()).unwrap();
        assert_eq!(next["event"], event, "{next}");
        next
    }

    /// Waits for one whole delivery on a new connection.
    #[track_caller]
    pub fn delivery(&mut self) -> Value {
        self.expect("login");
        self.expect("mail");
        self.expect("message")
    }

    pub fn hang_up(&mut self) {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
        self.expect("hung-up");
    }

    /// Stops the server once its clients have gone, and names the events that were not yet taken.
    pub fn rest(mut self) -> Vec<String> {
        drop(self.child.stdin.take());
        let events = self.events.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        events.map(|event| event["event"].as_str().unwrap().to_owned()).collect()
    }
}

impl Drop for Smtp {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
