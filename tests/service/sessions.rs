//! Sessions in the service: in a folder and in S3, across processes, and through faults.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::Signal;
use serde_json::json;

use super::client::{Client, Reply, bearer};
use super::programs::{S3_KEY, free_address, minio};
use super::support::{A, B, Service, Site, TENANTS, eventually};
use crate::cli::support::Running;

/// Keys that follow this are `b`'s.
pub fn site(service: &str, rest: &str) -> Site {
    Site::new(&format!("[service]\nstore_lease = '1s'\n{service}\n{TENANTS}{rest}"))
}

pub fn ask(service: &Service, token: &str, line: &str, body: &str) -> Reply {
    service.client().request(line, &[&bearer(token)], body).reply()
}

/// The new session's path.
fn create(service: &Service, token: &str, route: &str) -> String {
    let reply = ask(service, token, &format!("POST {route}"), "{}");
    assert_eq!(reply.status, 201, "{reply:?}");
    format!("/v1/sessions/{}", reply.json()["id"].as_str().unwrap())
}

pub fn begin(service: &Service, token: &str, session: &str, code: &str) -> Client {
    service.client().request(&format!("POST {session}/runs"), &[&bearer(token)], &json!({ "code": code }).to_string())
}

/// Runs a cell of `b`'s as soon as the session is free.
pub fn cell(service: &Service, session: &str, code: &str) -> Reply {
    let mut reply = None;
    eventually("the session", || reply.insert(begin(service, B, session, code).reply()).status != 409);
    reply.unwrap()
}

/// Starts a cell of `b`'s, and waits until it is running.
fn running(service: &Service, session: &str, code: &str) -> Client {
    let body = json!({ "code": format!("print(flush=True)\n{code}") }).to_string();
    let headers = [&*bearer(B), "Accept: application/x-ndjson"];
    let mut client = service.client().request(&format!("POST {session}/runs"), &headers, &body);
    assert_eq!(client.head().status, 200);
    assert!(std::iter::from_fn(|| client.next_chunk()).any(|event| event.contains("stdout")));
    client
}

pub fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn bytes(folder: &Path) -> u64 {
    files(folder).iter().filter_map(|file| fs::metadata(file).ok()).map(|file| file.len()).sum()
}

/// All that must hold in any store. `stored` is where its objects lie on the disk.
fn two_processes_share(mut services: [Service; 2], stored: &Path) {
    let [one, two] = &services;
    let session = create(one, B, "/v1/sessions");
    assert_eq!(ask(two, B, &format!("PUT {session}/files/tmp/in/a%20b.txt"), "21").status, 204);
    cell(one, &session, "import os\nn = int(open('in/a b.txt').read())\nbig = os.urandom(3 << 20)").value();
    let fork = create(two, B, &format!("{session}/fork"));
    let streamed = ask(two, B, &format!("POST {session}/runs/stream"), "n *= 2\nopen('out', 'w').write(str(n))").json();
    assert_eq!((&streamed["kept"], &streamed["files"]), (&json!(true), &json!([{ "path": "/tmp/out", "bytes": 2 }])));
    assert_eq!(ask(one, B, &format!("GET {session}/files/tmp/out"), "").body, "42");
    assert_eq!(cell(one, &fork, "[n, len(big)]").value(), json!([21, 3 << 20]));
    let described = ask(one, B, &format!("GET {session}"), "").json();
    assert_eq!((&described["cells"], described["files"].as_array().unwrap().len()), (&json!(2), 2));

    for route in ["GET ", "DELETE ", "POST /fork", "POST /runs/stream", "GET /files/tmp/out", "PUT /files/tmp/out"] {
        ask(one, A, &route.replace(' ', &format!(" {session}")), "").refused(404, "NotFound");
    }

    let kept: i64 = std::thread::scope(|scope| {
        let add =
            |service| (0..10).filter(|_| begin(service, B, &session, "n += 1").reply().json()["kept"] == true).count();
        let threads = [one, two, one, two].map(|service| scope.spawn(move || add(service)));
        threads.map(|thread| thread.join().unwrap() as i64).iter().sum()
    });
    assert!(kept > 0 && cell(two, &session, "n").value() == 42 + kept);

    let _doomed = running(one, &session, "n = 0\nimport time; time.sleep(600)");
    begin(two, B, &session, "n = 1").reply().refused(409, "SessionBusy");
    ask(two, B, &format!("DELETE {session}"), "").refused(409, "SessionBusy");
    services[0].process.0.kill().unwrap();
    let two = &services[1];
    assert_eq!(cell(two, &session, "n").value(), 42 + kept);

    assert!(bytes(stored) > 6 << 20);
    for session in [session, fork] {
        assert_eq!(ask(two, B, &format!("DELETE {session}"), "").status, 204);
        ask(two, B, &format!("GET {session}"), "").refused(404, "NotFound");
    }
    eventually("the storage to be freed", || files(stored).is_empty());
}

#[test]
fn any_process_serves_any_session_from_a_private_folder() {
    let site = site("", "");
    let serve = || site.serve_with(site.command("127.0.0.1:0").env("XDG_STATE_HOME", site.folder.path("state")));
    let stored = site.folder.path("state/pysolate/sessions/1");
    two_processes_share([serve(), serve()], &stored);
    assert_eq!(fs::metadata(stored).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn and_from_s3_whose_loss_leaves_the_last_state() {
    let (site, address) = (site("sessions = 's3://bucket/some/prefix'", ""), free_address());
    let mut store = minio(&site.folder, address);
    let serve = || {
        let mut command = site.command("127.0.0.1:0");
        command.envs([("AWS_ACCESS_KEY_ID", S3_KEY), ("AWS_SECRET_ACCESS_KEY", S3_KEY), ("AWS_ALLOW_HTTP", "true")]);
        site.serve_with(command.env("AWS_ENDPOINT", format!("http://{address}")).env("NO_PROXY", "127.0.0.1"))
    };
    two_processes_share([serve(), serve()], &site.folder.path("minio/bucket/some/prefix"));

    let service = serve();
    let session = create(&service, B, "/v1/sessions");
    cell(&service, &session, "n = 1").value();
    let mut client = running(&service, &session, "n = 2\nhold('store')");
    site.shop.wait_for("/hold/store", 1);
    store.0.kill().and(store.0.wait()).unwrap();
    site.shop.release("store");
    let last = std::iter::from_fn(|| client.next_chunk()).last().unwrap();
    assert!(last.contains("SessionNotStored") && last.contains(r#""kept":false"#), "{last}");
    begin(&service, B, &session, "n").reply().refused(503, "StoreUnavailable");
    assert_eq!(service.run(B, "1").value(), 1);
    let _back = minio(&site.folder, address);
    assert_eq!(cell(&service, &session, "n").value(), 1);
}

#[test]
fn a_process_that_was_taken_for_dead_cannot_overwrite_later_cells() {
    let site = site("sessions = 'store'", "");
    let (frozen, other) = (site.serve(), site.serve());
    let session = create(&frozen, B, "/v1/sessions");
    let mut client = running(&frozen, &session, "log = ['stale']\nhold('thaw')");
    frozen.process.signal(Signal::STOP);
    for code in ["log = []", "log.append(1)", "log.append(2)"] {
        cell(&other, &session, code).value();
    }
    site.shop.release("thaw");
    frozen.process.signal(Signal::CONT);
    let last = std::iter::from_fn(|| client.next_chunk()).last().unwrap();
    assert!(last.contains(r#""kept":false"#), "{last}");
    assert_eq!(cell(&frozen, &session, "log").value(), json!([1, 2]));
}

#[test]
fn a_kill_at_any_moment_leaves_a_whole_state_with_each_cell_that_was_reported() {
    let (site, mut rng) = (site("sessions = 'store'", ""), fastrand::Rng::with_seed(3));
    let session = create(&site.serve(), B, "/v1/sessions");
    let step = "n = globals().get('n', 0) + 1\nopen('f', 'w').write(str(n) * 5000)\nn";
    let mut reported = 0;
    for _ in 0..6 {
        let mut service = site.serve();
        let check = cell(&service, &session, step).value().as_i64().unwrap();
        assert!((1..=2).contains(&(check - reported)), "{check} after {reported}");
        reported = cell(&service, &session, "assert open('f').read() == str(n) * 5000\nn").value().as_i64().unwrap();
        let _under_way = begin(&service, B, &session, step);
        std::thread::sleep(std::time::Duration::from_micros(rng.u64(..20_000)));
        service.process.0.kill().unwrap();
    }
}

#[test]
fn a_cell_stores_what_it_changed_and_what_it_dropped_is_freed() {
    let site = site("sessions = 'store'", "");
    let (service, stored) = (site.serve(), site.folder.path("store"));
    let session = create(&service, B, "/v1/sessions");
    cell(&service, &session, "import os\nbig = os.urandom(4 << 20)\nopen('f', 'wb').write(big)").value();
    let blobs =
        || files(&stored).into_iter().filter(|file| file.parent().unwrap().ends_with("blobs")).collect::<Vec<_>>();
    let (before, size) = (blobs(), bytes(&stored));
    cell(&service, &session, "n = len(big)").value();
    assert!(before.len() > 4 && blobs() == before);
    cell(&service, &session, "os.remove('f')").value();
    eventually("the file to be freed", || bytes(&stored) < size - (3 << 20));
}

#[test]
fn quotas_bound_each_tenants_sessions() {
    let site = site("sessions = 'store'", "max_sessions = 2\nsession_bytes = '1MiB'\nlimits = { disk = '2MiB' }");
    let (one, two) = (site.serve(), site.serve());
    let sessions = [&one, &two].map(|service| create(service, B, "/v1/sessions"));
    ask(&two, B, "POST /v1/sessions", "").refused(429, "SessionQuota");
    ask(&two, B, &format!("POST {}/fork", sessions[0]), "").refused(429, "SessionQuota");
    create(&two, A, "/v1/sessions");

    cell(&one, &sessions[0], "n = 1").value();
    let result = cell(&one, &sessions[0], "import os\nn = os.urandom(2 << 20)").json();
    assert!(result["kept"] == false && result["error"]["message"].as_str().unwrap().contains("session_bytes"));
    let put = |size: usize| ask(&one, B, &format!("PUT {}/files/tmp/f", sessions[0]), &"x".repeat(size));
    put(1 << 20).refused(429, "SessionQuota");
    put(3 << 20).refused(413, "TooLarge");
    assert_eq!(cell(&two, &sessions[0], "n").value(), 1);
    assert_eq!(ask(&two, B, &format!("DELETE {}", sessions[1]), "").status, 204);
    create(&two, B, "/v1/sessions");
}

#[test]
fn an_expired_session_is_gone_and_so_is_its_storage() {
    let site = site("sessions = 'store'", "session_expiry = '1s'");
    let service = site.serve();
    let [lasting, brief] = [A, B].map(|token| create(&service, token, "/v1/sessions"));
    eventually("the sweep", || files(&site.folder.path("store")).len() == 1);
    ask(&service, B, &format!("GET {brief}"), "").refused(404, "NotFound");
    assert_eq!(ask(&service, A, &format!("GET {lasting}"), "").status, 200);
}

#[test]
fn a_damaged_session_is_refused_left_alone_and_can_be_deleted() {
    let site = site("sessions = 'store'", "");
    let session = create(&site.serve(), B, "/v1/sessions");
    let head = files(&site.folder.path("store")).remove(0);
    let damaged = fs::read(&head).unwrap()[..60].to_vec();
    fs::write(&head, &damaged).unwrap();
    let service = site.serve();
    for _ in 0..2 {
        begin(&service, B, &session, "1").reply().refused(422, "SessionUnusable");
    }
    assert_eq!(fs::read(head).unwrap(), damaged);
    assert_eq!(ask(&service, B, &format!("DELETE {session}"), "").status, 204);
}

#[test]
fn bad_requests_name_their_cause() {
    let site = site("sessions = 'store'", "");
    let service = site.serve();
    let session = create(&service, B, "/v1/sessions");
    ask(&service, B, "POST /v1/sessions", r#"{"code": "1"}"#).refused(400, "BadRequest");
    ask(&service, "unknown", "POST /v1/sessions", "").refused(401, "Unauthorized");
    for id in ["x", "%ff", "..%2f..", &"0".repeat(32)] {
        ask(&service, B, &format!("GET /v1/sessions/{id}"), "").refused(404, "NotFound");
    }
    ask(&service, B, &format!("GET {session}/files/tmp/none"), "").refused(404, "NotFound");
    for path in ["etc/passwd", "tmp", "tmp/..%2fa", "tmp/a%00"] {
        ask(&service, B, &format!("PUT {session}/files/{path}"), "x").refused(400, "BadRequest");
    }
    assert_eq!(cell(&service, &session, "import os\nos.listdir()").value(), json!([]));
}

#[test]
fn no_tenant_may_reach_the_sessions_folder() {
    let mount = "mounts = [{ host = 'data', guest = '/data' }]";
    let named = site("sessions = 'data/store'", mount);
    named.folder.write("data/file", "");
    Running::start(&mut named.command("127.0.0.1:0")).finish().fails(125, &["all tenants' sessions"]);

    named.configure(&format!("{TENANTS}{mount}"));
    let service = named.serve_with(named.command("127.0.0.1:0").env("XDG_STATE_HOME", named.folder.path("data")));
    ask(&service, A, "POST /v1/sessions", "").refused(503, "StoreUnavailable");
    assert!(service.run(A, "1").value() == 1 && service.log().contains("all tenants' sessions"));
}
