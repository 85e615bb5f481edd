//! Stopping.

use rustix::process::Signal;

use super::support::{A, B, TENANTS, serve};

#[test]
fn a_drain_finishes_what_it_has_accepted_and_takes_no_more() {
    let (site, mut service) = serve(&format!("{TENANTS}max_runs = 1\n[service]\ndrain_timeout = '10m'"));
    let mut clients = [service.begin(B, "hold('x')"), service.begin(B, "hold('x')")];
    service.wait_for_load(B, 1, 1);
    let idle = service.client();
    assert_eq!(service.get("/healthz", &[]).status, 200);
    service.drain();
    service.get("/healthz", &[]).refused(503, "Draining");
    service.run(A, "mail('x')").refused(503, "Draining");
    site.shop.release("x");
    assert_eq!(clients.each_mut().map(|client| client.reply().value()), ["x", "x"]);
    service.exits_cleanly();
    assert_eq!(site.shop.count("/mail"), 0);
    drop(idle);
}

#[test]
fn the_limit_or_a_second_signal_cancels_the_runs() {
    for (limit, second) in [("1s", None), ("1h", Some(Signal::INT))] {
        let (site, mut service) = serve(&format!("{TENANTS}max_runs = 1\n[service]\ndrain_timeout = '{limit}'"));
        let mut running = service.begin(B, "print('so far', flush=True); hold('x')");
        site.shop.wait_for("/hold/x", 1);
        let mut queued = service.begin(B, "mail('x')");
        service.wait_for_load(B, 1, 1);
        service.drain();
        second.inspect(|signal| service.process.signal(*signal));
        let result = running.reply().json();
        assert_eq!([&result["status"], &result["stdout"]], ["cancelled", "so far\n"]);
        queued.reply().refused(503, "Draining");
        service.exits_cleanly();
    }
}
