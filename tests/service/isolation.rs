//! Nothing passes between tenants.

use serde_json::json;

use super::support::{A, B, Site, TENANTS, serve};

#[test]
fn a_shared_result_and_a_connection_stay_with_their_tenant() {
    let (_site, service) = serve(TENANTS);
    assert_eq!([A, A, B, B, A].map(|token| service.run(token, "count('x')").value()), [1, 1, 2, 2, 1]);
    let [a, b] = [A, B].map(|token| service.run(token, "port()").value());
    assert_ne!(a, b);
}

#[test]
fn each_tenant_has_its_own_tools_and_secrets() {
    let site = Site::new(
        "[tools.whoami]\nhttp = 'GET http://SHOP/whoami'\nheaders = { Authorization = '${KEY}' }\n\
         [tenants.a]\ntoken = 'token-a'\ntools = ['whoami', 'mail']\nsecrets = { KEY = '${KEY_A}' }\n\
         [tenants.b]\ntoken = 'token-b'\ntools = ['whoami']\nsecrets = { KEY = '${KEY_B}' }\n\
         [tenants.c]\ntoken = '${TOKEN_C}'",
    );
    let variables = [("KEY_A", "secret-a"), ("KEY_B", "secret-b"), ("TOKEN_C", "token-c")];
    let service = site.serve_with(site.command("0").envs(variables));
    assert_eq!([A, B].map(|token| service.run(token, "whoami()[::-1]").value()), ["secret-a", "secret-b"]);
    for (token, code) in [(B, "mail('x')"), ("token-c", "whoami()")] {
        assert_eq!(service.run(token, code).json()["error"]["type"], "NameError");
    }
    let environment = service.run(A, "import os; repr(os.environ)").value().to_string() + &service.log();
    assert!(!environment.contains("secret-") && !environment.contains("token-"), "{environment}");
}

#[test]
fn no_file_passes_between_tenants() {
    let own = |name| format!("mounts = [{{ host = '{name}', guest = '/own', access = 'rw' }}]");
    let site = Site::new(&format!(
        "[[mounts]]\nhost = 'base'\nguest = '/own'\naccess = 'overlay'\n{TENANTS}\
         [tenants.c]\ntoken = 'c'\ntools = ['hold']\n{}\n[tenants.d]\ntoken = 'd'\n{}",
        own("c"),
        own("d")
    ));
    site.folder.write("base/base", "").write("c/c", "").write("d/d", "");
    let service = site.serve();
    let write = "for path in '/own/new', '/tmp/new': open(path, 'w').close()\nhold('x')";
    let mut writers = [A, "c"].map(|token| service.begin(token, write));
    site.shop.wait_for("/hold/x", 2);
    let list = |token| service.run(token, "import os; sorted(os.listdir('/own') + os.listdir('/tmp'))").value();
    assert_eq!([list(B), list("d")], [json!(["base"]), json!(["d"])]);
    site.shop.release("x");
    writers.iter_mut().for_each(|writer| drop(writer.reply().value()));
    assert_eq!([list(B), list("c"), list("d")], [json!(["base"]), json!(["c", "new"]), json!(["d"])]);
    assert_eq!(service.run("d", "import os; os.path.exists('/own/../c/new')").value(), false);
}

#[test]
fn a_handle_means_nothing_in_another_tenants_run() {
    let (site, service) = serve(TENANTS);
    let prelude = include_str!("../cli/abi.py");
    let holder = "job = plm.linearize(hold._id, pack('private'), 1)\nmail(job)\ncollect(job)";
    let mut holder = service.begin(A, &format!("{prelude}{holder}"));
    site.shop.wait_for("/hold/private", 1);
    site.shop.wait_for("/mail/", 1);
    let job = site.shop.after("/mail/");
    let borrower = format!("{prelude}refused(plm.materialize, {job})");
    assert_eq!(service.run(B, &borrower).value(), true);
    site.shop.release("private");
    assert_eq!(holder.reply().value(), "private");
}

#[test]
fn each_tenant_has_its_own_mcp_server() {
    let site = Site::new(
        "[mcp.unused]\ncommand = ['no-such-program', '${UNSET}']\n\
         [mcp.raw]\ncommand = ['python3', 'raw.py']\nstart_timeout = '5m'\n\
         [tenants.a]\ntoken = 'token-a'\ntools = ['raw.*']\n[tenants.b]\ntoken = 'token-b'\ntools = ['raw.pid']",
    );
    site.folder.write("raw.py", include_str!("../mcp/peers/raw.py"));
    let service = site.serve();
    let pids = || [A, B].map(|token| service.run(token, "raw.pid()").value());
    let before = pids();
    assert_ne!(before[0], before[1]);
    assert_eq!([A, B].map(|token| service.run(token, "hasattr(raw, 'echo')").value()), [true, false]);

    assert!(service.reload().contains("reloaded"));
    let text = site.folder.read("service.toml");
    site.folder.write("service.toml", text.replace("raw.pid", "raw.pdi"));
    assert!(service.reload().contains("service.toml:11: there is no tool \"raw.pdi\""), "{}", service.log());
    assert_eq!(pids(), before);

    site.folder.write("service.toml", text.replace("'raw.pid'", ""));
    service.reload();
    let pid = rustix::process::Pid::from_raw(before[1].as_i64().unwrap() as i32).unwrap();
    super::support::eventually("the server to stop", || rustix::process::test_kill_process(pid).is_err());
    assert_eq!(service.run(A, "raw.pid()").value(), before[0]);
}
