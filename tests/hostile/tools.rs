//! HTTP tools whose server hangs, drips or says too much.

use std::io;
use std::time::Duration;

use pysolate::{Config, Runtime, Status};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;

use super::bystander::{beside, outlived};
use super::{ENGINE, PATIENCE, assert_fails};

const OK: &str = "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n";

/// Answers with a start, and then with one piece over and over, until the client closes the connection.
async fn misbehave(stream: TcpStream) -> io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    let (start, piece, pause) = match request.split(['/', ' ']).nth(2).unwrap_or_default() {
        "drip_head" => (format!("{OK}x-drip: "), "x".into(), 100),
        "drip_body" => (format!("{OK}\r\n["), " ".into(), 100),
        "endless_head" => (OK.into(), "x-more: more\r\n".repeat(1000), 0),
        "endless_body" => (format!("{OK}\r\n["), "0,".repeat(8000), 0),
        "endless_error" => ("HTTP/1.1 500 Oops\r\n\r\n".into(), "oops ".repeat(3000), 0),
        "huge_length" => (format!("{OK}content-length: {}\r\n\r\n", 1_u64 << 60), String::new(), 100),
        "too_deep" => (format!("{OK}connection: close\r\ncontent-length: 99999\r\n\r\n"), "[".repeat(99_999), 100),
        _ => (String::new(), String::new(), 100),
    };
    let talk = async {
        writer.write_all(start.as_bytes()).await?;
        loop {
            writer.write_all(piece.as_bytes()).await?;
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
    };
    tokio::select! {
        failed = talk => failed,
        () = async { while let Ok(Some(_)) = lines.next_line().await {} } => Ok(()),
    }
}

/// A runtime whose tool `fetch` calls a new server, and a channel that tells of each connection's end.
async fn serve(timeout: &str) -> (Runtime, mpsc::UnboundedReceiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let (closing, closed) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let closing = closing.clone();
            tokio::spawn(async move {
                let _ = misbehave(stream).await;
                closing.send(())
            });
        }
    });
    let text = format!("[tools.fetch]\nhttp = 'GET http://{address}/{{how}}'\ntimeout = '{timeout}'");
    let mut config = Config::parse(&text, "tools.toml", |_| None).unwrap();
    (config.limits.timeout, config.limits.result) = (PATIENCE, 1 << 20);
    (Runtime::new(&ENGINE, config).unwrap(), closed)
}

async fn assert_raises_and_hangs_up(how: &str, timeout: &str, phrase: &str) {
    let (runtime, mut closed) = serve(timeout).await;
    let result = beside(runtime.run(format!("fetch({how:?})"))).await.unwrap();
    assert_fails(&result, if phrase == "the result limit" { "LimitExceeded" } else { "ToolError" }, phrase);
    assert!(result.error.unwrap().message.len() < 500);
    tokio::time::timeout(PATIENCE, closed.recv()).await.expect(how);
}

#[tokio::test]
async fn a_tool_that_hangs_or_drips_times_out_and_loses_its_connection() {
    let cases = ["hang", "drip_head", "drip_body"];
    futures::future::join_all(cases.map(|how| assert_raises_and_hangs_up(how, "3s", "no answer within 3s"))).await;
}

#[tokio::test]
async fn a_tool_that_says_too_much_raises_and_loses_its_connection() {
    for (how, phrase) in [
        ("endless_head", "fetch: "),
        ("endless_body", "the result limit"),
        ("huge_length", "the result limit"),
        ("endless_error", "HTTP 500"),
        ("too_deep", "nested more than 200 levels"),
    ] {
        assert_raises_and_hangs_up(how, "1h", phrase).await;
    }
}

#[tokio::test]
async fn a_run_with_all_of_its_tools_slots_stuck_holds_up_no_other_tenant() {
    let (runtime, _closed) = serve("1h").await;
    let result = outlived(runtime.run(include_str!("programs/stuck.py"))).await;
    assert_eq!((result.status, result.calls.len()), (Status::Cancelled, 33), "{:?}", result.error);
}
