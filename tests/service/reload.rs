//! SIGHUP.

use super::support::{A, B, Site, TENANTS, serve};

const ONLY_A: &str = "[tenants.a]\ntoken = 'token-a'\ntools = ['*']\n";

#[test]
fn only_the_results_of_a_changed_tool_are_dropped() {
    let other = |path: &str| {
        format!(
            "{TENANTS}[tools.other]\nhttp = 'GET http://SHOP/count/{path}'\n\
             effect = 'silent-read'\ntemporal = 'immutable'\nshare = 'tenant'"
        )
    };
    let (site, service) = serve(&other("o"));
    let counts = || service.run(A, "[count('x'), other()]").value().to_string();
    assert_eq!([counts(), counts()], ["[1,1]", "[1,1]"]);
    site.configure(&other("x"));
    assert!(service.reload().contains("other"));
    assert_eq!([counts(), counts()], ["[1,2]", "[1,2]"]);
}

#[test]
fn a_removed_grant_takes_effect_in_runs_under_way_and_queued() {
    let tenant = |tools: &str| format!("[tenants.a]\ntoken = 'token-a'\nmax_runs = 1\ntools = [{tools}]");
    let (site, service) = serve(&tenant("'hold', 'mail'"));
    let mut running = service.begin(A, "hold('x'); mail('x')");
    site.shop.wait_for("/hold/x", 1);
    let mut queued = service.begin(A, "mail('x')");
    service.wait_for_load(A, 1, 1);
    site.configure(&tenant("'hold'"));
    service.reload();
    site.shop.release("x");
    let errors = [&mut running, &mut queued].map(|client| client.reply().json()["error"]["type"].take());
    assert_eq!((errors, site.shop.count("/mail")), (["ToolError".into(), "NameError".into()], 0));
}

#[test]
fn a_removed_token_or_tenant_loses_its_runs_and_its_places() {
    let (site, service) = serve(&format!("{}max_runs = 1", TENANTS.replace("'token-a'", "['old', 'token-a']")));
    let [mut kept, mut old, mut removed] = [A, "old", B].map(|token| service.begin(token, "hold('x')"));
    site.shop.wait_for("/hold/x", 3);
    let mut queued = service.begin(B, "mail('x')");
    service.wait_for_load(B, 1, 1);
    site.configure(&format!("{ONLY_A}[tenants.c]\ntoken = 'c'"));
    let log = service.reload();
    assert!(log.contains("\"b\": removed") && log.contains("\"c\": added") && !log.contains("token-"), "{log}");

    assert_eq!([&mut old, &mut removed].map(|client| client.reply().json()["status"].take()), ["cancelled"; 2]);
    for reply in [queued.reply(), service.run("old", "1"), service.run(B, "1")] {
        reply.refused(401, "Unauthorized");
    }
    site.shop.release("x");
    assert_eq!([kept.reply().value(), service.run("c", "'c'").value()], ["x", "c"]);
    assert_eq!(site.shop.count("/mail"), 0);
}

#[test]
fn a_raised_quota_lets_the_queue_move() {
    let (site, service) = serve(&format!("{ONLY_A}max_runs = 1"));
    let _clients = [(); 3].map(|()| service.begin(A, "hold('x')"));
    service.wait_for_load(A, 1, 2);
    site.configure(&format!("{ONLY_A}max_runs = 3\n[service]\nmax_runs = 1"));
    assert!(service.reload().contains("max_runs under [service] keeps its old value"));
    site.shop.wait_for("/hold/x", 3);
}

#[test]
fn a_broken_file_changes_nothing() {
    let (site, service) = serve(TENANTS);
    let without_tools = "[tenants.a]\ntoken = 'token-a'\n[tenants.c]\ntoken = 'c'\n";
    for (rest, phrase) in [
        ("tools = [", "not valid TOML"),
        ("tools = ['absent']", "service.toml:5: there is no tool"),
        ("tools = ['m.*']\n[mcp.m]\ncommand = ['./no-such-program']", "cannot be used"),
    ] {
        site.configure(&format!("{without_tools}{rest}"));
        let log = service.reload();
        assert!(log.contains("old configuration still serves") && log.contains(phrase), "{log}");
        assert_eq!([A, B].map(|token| service.run(token, "mail('x')").value()), ["x", "x"]);
        service.run("c", "1").refused(401, "Unauthorized");
    }
    assert!(service.get("/metrics", &[]).body.contains("pysolate_reloads_total{outcome=\"failed\"} 3\n"));
}

#[test]
fn a_reload_never_opens_the_service_to_all() {
    let site = Site::new(TENANTS);
    let (local, exposed) = (site.serve(), site.serve_with(&mut site.command("0.0.0.0:0")));
    site.configure("");
    assert!(exposed.reload().contains("not a loopback address") && local.reload().contains("no tenant is left"));
    for reply in [exposed.run("none", "1"), local.run("none", "1"), local.run(A, "1")] {
        reply.refused(401, "Unauthorized");
    }
    assert_eq!(exposed.run(A, "1").value(), 1);
}

#[test]
fn a_run_outlives_a_reload_unless_it_loses_a_mount() {
    let mounts = "[[mounts]]\nhost = 'data'\nguest = '/data'\n";
    let site = Site::new(&format!("{mounts}{TENANTS}"));
    site.folder.write("data/file", "text");
    let service = site.serve();
    let [mut kept, mut lost] = [A, B].map(|token| service.begin(token, "hold('x'); open('/data/file').read()"));
    site.shop.wait_for("/hold/x", 2);
    site.configure(&format!("{mounts}{TENANTS}mounts = []"));
    service.reload();
    assert_eq!(lost.reply().json()["status"], "cancelled");
    site.shop.release("x");
    assert_eq!(kept.reply().value(), "text");
}
