//! Two processes behind nginx, with their quotas in Valkey or Redis.

use std::net::SocketAddr;

use rustix::process::Signal;
use serde_json::Value;

use super::client::{Client, Reply, bearer};
use super::programs::{free_address, proxy, redis, store};
use super::streaming::LINES;
use super::support::{A, B, Process, Service, Site, TENANTS, eventually};

struct Cluster {
    site: Site,
    services: [Service; 2],
    store: (Process, SocketAddr),
    proxy: (Process, SocketAddr),
}

impl Cluster {
    /// `keys` are tenant `b`'s.
    fn start(keys: &str, lease: &str) -> Self {
        let address = free_address();
        let service = format!("store = 'redis://:hunter2@{address}'\nstore_lease = '{lease}'\nqueue_timeout = '10m'");
        let site = Site::new(&format!("{TENANTS}{keys}\n[service]\ndrain_timeout = '10m'\n{service}"));
        let (store, services) = ((store(&site.folder, address), address), [site.serve(), site.serve()]);
        let proxy = proxy(&site.folder, services.each_ref().map(|service| service.address));
        let cluster = Self { site, services, store, proxy };
        cluster.wait_for_health(200);
        cluster
    }

    fn client(&self) -> Client {
        Client::connect(self.proxy.1)
    }

    fn run(&self, token: &str, code: &str) -> Reply {
        self.client().run(token, code).reply()
    }

    fn wait_for_health(&self, status: u16) {
        eventually("health", || self.services.iter().all(|service| service.get("/healthz", &[]).status == status));
    }
}

#[test]
fn a_quota_holds_across_both_processes() {
    let cluster = Cluster::start("max_runs = 2\nmax_queue = 0\nrate = '4/d'", "1m");
    let mut running = [(); 2].map(|()| cluster.client().run(B, "hold('x')"));
    cluster.site.shop.wait_for("/hold/x", 2);
    // Each has one run, and room for another as far as it knows.
    for service in &cluster.services {
        service.wait_for_load(B, 1, 0);
        service.run(B, "mail('x')").refused(429, "QueueFull");
    }
    cluster.run(B, "mail('x')").refused(429, "QueueFull");
    assert_eq!(cluster.run(A, "1").value(), 1);
    cluster.site.shop.release("x");
    assert_eq!(running.each_mut().map(|client| client.reply().value()), ["x", "x"]);

    assert_eq!([(); 2].map(|()| cluster.run(B, "1").value()), [1, 1]);
    for service in &cluster.services {
        let reply = service.run(B, "mail('x')");
        let wait: u32 = reply.refused(429, "RateLimited").header("retry-after").unwrap().parse().unwrap();
        assert!((20_000..=21_600).contains(&wait), "{wait}");
    }
    assert_eq!(cluster.site.shop.count("/mail"), 0);
}

#[test]
fn a_live_process_keeps_its_slots_and_a_killed_ones_come_back() {
    let cluster = Cluster::start("max_runs = 1", "4s");
    let ([first, second], shop) = (&cluster.services, &cluster.site.shop);
    let _doomed = first.begin(B, "hold('x')");
    shop.wait_for("/hold/x", 1);
    let mut queued = second.begin(B, "mail('queued')");
    second.wait_for_load(B, 0, 1);
    // Longer than a lease.
    second.run(A, "import time; time.sleep(6)").value();
    assert_eq!(shop.count("/mail"), 0);
    first.process.signal(Signal::KILL);
    assert_eq!(queued.reply().value(), "queued");
    assert_eq!([(); 4].map(|()| cluster.run(B, "1").value()), [1; 4]);
}

#[test]
fn without_the_store_no_run_starts_and_with_it_the_quota_holds_again() {
    let one = "max_runs = 1\nmax_queue = 0";
    let mut cluster = Cluster::start(&format!("{one}\n[tenants.c]\ntoken = 'c'\ntools = ['hold']\n{one}"), "1h");
    for (name, signal) in [("hung", Signal::STOP), ("killed", Signal::KILL)] {
        let mut running = cluster.services[0].begin(B, &format!("hold('{name}')"));
        let mut finishing = cluster.client().run("c", &format!("hold('c-{name}')"));
        cluster.site.shop.wait_for(&format!("/hold/{name}"), 1);
        cluster.site.shop.wait_for(&format!("/hold/c-{name}"), 1);
        cluster.store.0.signal(signal);
        cluster.run(A, "mail('x')").refused(503, "StoreUnavailable");
        cluster.wait_for_health(503);
        cluster.site.shop.release(&format!("c-{name}"));
        finishing.reply().value();

        if signal == Signal::STOP {
            cluster.store.0.signal(Signal::CONT);
        } else {
            cluster.store.0.0.wait().unwrap();
            cluster.store.0 = store(&cluster.site.folder, cluster.store.1);
        }
        cluster.wait_for_health(200);
        cluster.services[1].run(B, "mail('x')").refused(429, "QueueFull");
        // The slot of the run that ended meanwhile is free, long before its lease would expire.
        assert_eq!(cluster.run("c", "1").value(), 1);
        cluster.site.shop.release(name);
        assert_eq!([running.reply().value(), cluster.services[1].run(B, "'next'").value()], [name, "next"]);
    }
    let log = cluster.services[0].log();
    assert!(log.contains("cannot be used") && log.contains("is back") && !log.contains("hunter2"), "{log}");
    assert_eq!(cluster.site.shop.count("/mail"), 0);
}

#[test]
fn a_process_may_start_before_its_store() {
    let address = free_address();
    let site = Site::new(&format!("{TENANTS}[service]\nstore = 'redis://:hunter2@{address}'"));
    let service = site.serve();
    service.run(A, "1").refused(503, "StoreUnavailable");
    let _store = redis(&site.folder, address);
    eventually("a run", || service.run(A, "1").status == 200);
}

#[test]
fn streams_and_disconnects_pass_through_the_proxy() {
    let cluster = Cluster::start("", "1m");
    let shop = &cluster.site.shop;
    for (index, accept) in ["Accept: */*", LINES].into_iter().enumerate() {
        let begun = |name: &str| {
            let client = cluster.client().stream(A, &[accept]).chunk(&format!("count('{name}{index}')\nx = 1\n"));
            shop.wait_for(&format!("/count/{name}{index}"), 1);
            let client = client.chunk(&format!("count('more-{name}{index}')\nx = 2\n"));
            shop.wait_for(&format!("/count/more-{name}{index}"), 1);
            client
        };
        let reply = begun("whole").chunk("x + 5").chunk("").reply();
        assert_eq!(serde_json::from_str::<Value>(reply.body.lines().last().unwrap()).unwrap()["value"], 7);
        drop(begun("cut").chunk("mail('x')\n"));
        let leaving = begun("left").chunk("hold('x')").chunk("");
        shop.wait_for("/hold/x", index + 1);
        drop(leaving);
    }
    let leaving = cluster.client().run(A, "hold('x'); mail('x')");
    shop.wait_for("/hold/x", 3);
    drop(leaving);
    shop.wait_for("closed x", 3);
    cluster.services.iter().for_each(|service| service.wait_for_load(A, 0, 0));
    assert_eq!(shop.count("/mail"), 0);
}

#[test]
fn the_proxy_goes_round_a_draining_process_and_never_repeats_a_run() {
    let cluster = Cluster::start("", "1m");
    let ([first, second], shop) = (&cluster.services, &cluster.site.shop);
    let _holding = first.begin(A, "hold('draining')");
    shop.wait_for("/hold/draining", 1);
    first.drain();
    assert_eq!([(); 4].map(|()| cluster.run(A, "mail('once')").value()), ["once"; 4]);
    let mut doomed = [(); 2].map(|()| cluster.client().run(A, "hold('x')"));
    shop.wait_for("/hold/x", 2);
    second.process.signal(Signal::KILL);
    assert_eq!(doomed.each_mut().map(|client| client.reply().status), [502, 502]);
    assert_eq!((shop.count("/mail/once"), shop.count("/hold/x")), (4, 2));
}

#[test]
fn the_proxy_passes_on_the_inputs_that_the_service_takes() {
    let cluster = Cluster::start("", "1m");
    let line = format!("POST /v1/runs/stream?inputs=%22{}%22", "x".repeat(50_000));
    assert_eq!(cluster.client().request(&line, &[&bearer(A)], "len(inputs)").reply().value(), 50_000);
}
