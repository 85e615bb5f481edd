//! Calls start as their statements close, and nothing else happens before the seal.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::channel::mpsc::{UnboundedSender, unbounded};
use pysolate::{Config, Fate, Origin, RunResult, Status};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::task::JoinHandle;

use super::ENGINE;
use super::shop::{Shop, ms, stdout};

struct Typist {
    shop: Arc<Shop>,
    keys: UnboundedSender<io::Result<Vec<u8>>>,
    run: JoinHandle<Result<RunResult, pysolate::Error>>,
}

impl Typist {
    fn new() -> Self {
        let ((shop, runtime), (keys, chunks)) = (Shop::open(Config::default()), unbounded());
        Self { shop, keys, run: tokio::spawn(runtime.stream(chunks).into_future()) }
    }

    /// Sends text a byte at a time, waits 50 ms, and gives the requests so far.
    async fn types(&self, text: &str) -> Vec<String> {
        text.bytes().for_each(|byte| self.keys.unbounded_send(Ok(vec![byte])).unwrap());
        tokio::time::sleep(ms(50)).await;
        self.shop.log()
    }

    async fn seal(self) -> RunResult {
        drop(self.keys);
        self.run.await.unwrap().unwrap()
    }
}

fn fates(result: &RunResult) -> Vec<(Origin, Fate)> {
    result.physical.iter().map(|work| (work.origin, work.fate)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_call_starts_when_its_statement_closes() {
    let typist = Typist::new();
    assert!(typist.types("a = paid('é')").await.is_empty());
    assert_eq!(typist.types("\n").await, ["paid(\"é\")"]);
    assert_eq!(typist.types("if True:\n    b = paid('b')\n").await.len(), 1);
    assert_eq!(typist.types("print(").await.len(), 2);
    typist.types("a['name'], b['name'])").await;
    let result = typist.seal().await;
    assert_eq!((stdout(&result), result.elapsed_ms), ("é b\n", 350.0));
    assert_eq!(fates(&result), [(Origin::Stream, Fate::Adopted); 2]);
}

#[tokio::test(start_paused = true)]
async fn a_syntax_error_runs_nothing_and_reports_the_waste() {
    let typist = Typist::new();
    let log = typist.types("print('ran')\nput('k')\nwork('done', 10)\nwork('slow')\nx = = 1\nwork('after')\n").await;
    assert_eq!(log, ["work(\"done\")", "work(\"slow\")"]);
    let result = typist.seal().await;
    assert_eq!((stdout(&result), result.error.as_ref().unwrap().kind.as_str()), ("", "SyntaxError"));
    assert_eq!(fates(&result), [(Origin::Stream, Fate::Unused), (Origin::Stream, Fate::Cancelled)]);
}

#[tokio::test(start_paused = true)]
async fn a_broken_stream_runs_nothing_and_reports_the_waste() {
    let typist = Typist::new();
    typist.types("print('ran')\nput('k')\nwork('slow')\n").await;
    typist.keys.unbounded_send(Err(io::ErrorKind::ConnectionReset.into())).unwrap();
    let result = typist.seal().await;
    assert_eq!((result.status, stdout(&result), result.calls.len()), (Status::Cancelled, "", 0));
    assert_eq!(fates(&result), [(Origin::Stream, Fate::Cancelled)]);
}

#[tokio::test]
async fn the_command_line_calls_a_tool_while_its_input_is_still_open() {
    LazyLock::force(&ENGINE);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (folder, address) = (tempfile::tempdir().unwrap(), listener.local_addr().unwrap());
    let config = folder.path().join("pysolate.toml");
    let contract = "effect = 'silent-read'\ntemporal = 'immutable'";
    std::fs::write(&config, format!("[tools.answer]\nhttp = 'GET http://{address}/answer'\n{contract}")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_pysolate-wasm"));
    command.args(["run", "-", "--config"]).arg(&config).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut source = child.stdin.take().unwrap();
    source.write_all(b"n = answer()\n").unwrap();

    let request = tokio::time::timeout(Duration::from_secs(120), listener.accept()).await;
    let mut socket = tokio::io::BufReader::new(request.expect("the call starts before the seal").unwrap().0);
    while socket.read_line(&mut String::new()).await.unwrap() > 2 {}
    socket
        .write_all(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n41")
        .await
        .unwrap();
    drop(listener);
    source.write_all(b"print(n + 1)\n").unwrap();
    drop(source);
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"42\n"[..]));
}
