//! How answers become results, failures and versions, and which redirects are followed.

use pysolate_contract::FailureKind::{Definite, Throttled, Transient, Unknown};
use pysolate_contract::Validation;

use super::*;

#[tokio::test]
async fn a_body_is_read_as_its_type_says() {
    let bytes = |bytes: &[u8]| Value::Bytes(bytes.to_vec());
    let long = "x".repeat(LIMIT as usize);
    let cases: [(&str, &[u8], Value); 17] = [
        ("application/json", br#"{"b": 1, "a": null}"#, Value::dict([("b", 1.into()), ("a", Value::None)])),
        ("Application/Problem+JSON; charset=utf-8", b"\xef\xbb\xbf1.0", 1.0.into()),
        ("application/json", b"\xff\xfe7\0", 7.into()),
        ("application/json", b"", Value::None),
        ("text/plain", b"", Value::None),
        ("text/plain", b"[1]", "[1]".into()),
        ("text/plain", long.as_bytes(), long.as_str().into()),
        ("text/plain", b"caf\xe9", bytes(b"caf\xe9")),
        ("text/plain; charset=utf-8", b"caf\xe9", bytes(b"caf\xe9")),
        ("text/plain; charset=cp437", b"\xc3\xa9", bytes(b"\xc3\xa9")),
        ("text/html; charset=\"ISO-8859-1\"", b"\xc3\xa9", "Ã©".into()),
        ("text/csv; charset=latin1", b"\xef\xbb\xbf\xc3\xa9", "é".into()),
        ("text/plain; charset=Shift_JIS", b"\x93\xfa", "日".into()),
        ("application/yaml", b"a: 1", "a: 1".into()),
        ("application/zip", b"PK\0", bytes(b"PK\0")),
        ("", b"\x80", bytes(b"\x80")),
        ("application/octet-stream", b"abc", bytes(b"abc")),
    ];
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    for (media, body, value) in cases {
        let reply = server.exchange(&tool, "200 OK", &format!("content-type: {media}\r\n"), body).await;
        assert_eq!(reply, Ok(Reply::new(value)), "{media}");
    }
    for (header, words) in
        [("content-type: application/json\r\n", "JSON"), ("content-encoding: gzip\r\n", "compressed")]
    {
        let failure = server.exchange(&tool, "200 OK", header, b"<html>").await.unwrap_err();
        assert!(failure.message.contains(words), "{failure}");
    }
}

#[tokio::test]
async fn a_status_decides_the_kind_of_failure() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    let definite = [302, 304, 400, 404].map(|status| (status, Definite));
    let others =
        [(429, Throttled), (408, Transient), (425, Transient), (503, Transient), (500, Unknown), (504, Unknown)];
    for (status, kind) in definite.into_iter().chain(others) {
        let failure = server.exchange(&tool, &format!("{status} X"), "etag: \"e\"\r\n", b"").await.unwrap_err();
        assert_eq!((failure.kind, failure.version.is_some()), (kind, kind == Definite), "{status}");
    }

    let failure = server.exchange(&tool, "404 Whatever", "", b"no such\n  user\n").await.unwrap_err();
    assert_eq!(failure.message, "HTTP 404 Not Found: no such user");
    assert_eq!(failure.detail, Value::dict([("status", 404.into()), ("body", "no such\n  user\n".into())]));
    let failure = server.exchange(&tool, "400 X", "", "é".repeat(LIMIT as usize).as_bytes()).await.unwrap_err();
    assert!(failure.message.len() < 256 && failure.message.ends_with("é..."), "{failure}");
    assert_eq!(failure.detail.get("body").and_then(Value::as_str).map(str::len), Some(4096));
}

#[tokio::test]
async fn reading_stops_past_the_limit_though_the_body_never_ends() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    let chunk = format!("transfer-encoding: chunked\r\n\r\nffffff\r\n{}", "x".repeat(LIMIT as usize + 1));
    for rest in [chunk, format!("content-length: {}\r\n\r\n", LIMIT + 1)] {
        let (result, _still_open) = tokio::join!(call(&tool, []), async {
            let mut peer = server.accept().await;
            peer.request().await;
            peer.write(format!("HTTP/1.1 200 OK\r\n{rest}")).await;
            peer
        });
        assert_eq!(result, Err(Failure::too_large(LIMIT)));
    }
}

#[tokio::test]
async fn a_version_is_checked_with_its_etag() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    assert!(tool.tool.hooks().validate && !server.read("POST ${URL}").tool.hooks().validate);
    let reply = server.exchange(&tool, "200 OK", "etag: \"1\"\r\n", b"old").await;
    assert_eq!(reply, Ok(Reply::new("old").versioned("\"1\"")));

    let cases = [
        ("304 Not Modified", "", Ok(Validation::Confirmed)),
        ("200 OK", "new", Ok(Validation::Replaced(Reply::new("new").versioned("\"2\"")))),
        ("410 Gone", "", Err("HTTP 410 Gone".to_owned())),
    ];
    for (status, body, expected) in cases {
        let call = bind(&tool, []);
        let (result, seen) =
            tokio::join!(tool.tool.validate(&call, "\"1\""), server.answer(status, "etag: \"2\"\r\n", body));
        assert_eq!(seen.header("if-none-match"), Some("\"1\""));
        assert_eq!(result.map_err(|failure| failure.message), expected);
    }
}

#[tokio::test]
async fn an_etag_is_offered_only_to_the_url_that_gave_it() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}/latest");
    let via = async |location: &str| {
        let first = server.answer("302 Found", &format!("location: {location}\r\n"), "").await;
        assert_eq!(first.header("if-none-match"), None);
        server.answer("200 OK", "etag: \"1\"\r\n", "").await
    };
    let version = tokio::join!(call(&tool, []), via("/a")).0.unwrap().version.unwrap();
    for (location, offered) in [("/a", Some("\"1\"")), ("/b", None)] {
        let call = bind(&tool, []);
        let (_, seen) = tokio::join!(tool.tool.validate(&call, &version), via(location));
        assert_eq!(seen.header("if-none-match"), offered);
    }
}

#[tokio::test]
async fn a_redirect_changes_the_method_as_the_standard_says() {
    let mut server = Server::start().await;
    let cases = [
        ("POST", 301, "GET", ""),
        ("POST", 302, "GET", ""),
        ("DELETE", 308, "DELETE", ""),
        ("PUT", 303, "GET", ""),
        ("HEAD", 303, "HEAD", ""),
        ("POST", 307, "POST", "{}"),
        ("POST", 308, "POST", "{}"),
    ];
    for (method, status, then, body) in cases {
        let tool = server.effect(&format!("{method} ${{URL}}/a/b"), &[]);
        let (result, seen) = tokio::join!(call(&tool, []), async {
            server.answer(&format!("{status} X"), "location: ../c?d=1#e\r\n", "").await;
            server.answer("200 OK", "", "").await
        });
        assert_eq!((result, seen.line, &*seen.body), (Ok(Reply::new(Value::None)), format!("{then} /c?d=1"), body));
    }
}

#[tokio::test]
async fn a_redirect_can_be_kept_within_the_origin_and_never_loops() {
    let (mut server, other) = (Server::start().await, Server::start().await);
    let tool = server.define(super::Endpoint { same_origin: true, ..super::Endpoint::new("GET ${URL}") }).unwrap();
    let (ours, theirs) = (server.port(), other.port());
    for location in [format!("//127.0.0.1:{theirs}/"), format!("https://127.0.0.1:{ours}/")] {
        let failure = server.exchange(&tool, "307 X", &format!("location: {location}\r\n"), b"").await.unwrap_err();
        assert!(failure.message.contains("another origin") && !format!("{failure:?}").contains("127."), "{failure}");
    }
    other.assert_no_connection().await;

    let (result, ()) = tokio::join!(call(&tool, []), async {
        for _ in 0..6 {
            server.answer("302 Found", &format!("location: http://127.0.0.1:{ours}/\r\n"), "").await;
        }
    });
    assert!(result.unwrap_err().message.contains("too many redirects"));
}

#[tokio::test]
async fn a_failure_after_an_effects_redirect_does_not_deny_the_effect() {
    let mut server = Server::start().await;
    let tool = server.effect("POST ${URL}", &[]);
    for (status, kind) in [("303 See Other", Unknown), ("307 Temporary Redirect", Transient)] {
        let (result, _) = tokio::join!(call(&tool, []), async {
            server.answer(status, "location: /receipt\r\n", "").await;
            server.answer("503 Busy", "", "").await
        });
        assert_eq!(result.unwrap_err().kind, kind);
    }
}

#[tokio::test]
async fn a_write_is_not_moved_by_a_redirect_that_may_mean_it_is_done() {
    let mut server = Server::start().await;
    let moved = ["DELETE", "PUT", "PATCH"].into_iter().flat_map(|method| [(method, 301, "/a"), (method, 302, "/a")]);
    for (method, status, to) in moved.chain([("POST", 301, "/a/b/")]) {
        let tool = server.effect(&format!("{method} ${{URL}}/a/b"), &[]);
        let failure = server.exchange(&tool, &format!("{status} X"), &format!("location: {to}\r\n"), b"").await;
        assert_eq!(failure.unwrap_err().kind, Unknown, "{method} {status}");
        server.assert_no_connection().await;
    }
}

#[tokio::test]
async fn a_write_that_succeeded_with_an_unreadable_answer_is_not_called_definite() {
    let mut server = Server::start().await;
    let tool = server.effect("POST ${URL}", &[]);
    let failure = server.exchange(&tool, "200 OK", "content-type: application/json\r\n", b"done").await;
    assert_eq!(failure.unwrap_err().kind, Unknown);
}

#[tokio::test]
async fn a_refusal_passes_on_the_pause_that_it_asks_for() {
    let mut server = Server::start().await;
    let tool = server.read("GET ${URL}");
    for (status, after, kind, seconds) in [
        (429, "7", Throttled, Some(7)),
        (429, "Sun, 06 Nov 1994 08:49:37 GMT", Throttled, Some(0)),
        (429, "-1", Throttled, None),
        (403, "2", Throttled, Some(2)),
        (503, "2", Transient, Some(2)),
        (404, "2", Definite, None),
    ] {
        let failure = server.exchange(&tool, &format!("{status} X"), &format!("retry-after: {after}\r\n"), b"").await;
        let failure = failure.unwrap_err();
        assert_eq!((failure.kind, failure.retry_after.map(|pause| pause.as_secs())), (kind, seconds), "{status}");
    }
}
