//! Quotas within one process.

use super::support::{A, B, TENANTS, serve};

#[test]
fn a_full_queue_is_refused_and_holds_up_no_other_tenant() {
    let (site, service) = serve(&format!("{TENANTS}max_runs = 2\nmax_queue = 1"));
    let mut clients = vec![service.begin(B, "hold('x')"), service.begin(B, "hold('x')")];
    site.shop.wait_for("/hold/x", 2);
    clients.push(service.client().stream(B, &[]).chunk("hold").chunk("('x')").chunk(""));
    service.wait_for_load(B, 2, 1);
    service.run(B, "mail('x')").refused(429, "QueueFull");
    service.client().stream(B, &[]).reply().refused(429, "QueueFull");
    assert_eq!((service.run(A, "1").value(), site.shop.count("/")), (1.into(), 2));
    site.shop.release("x");
    clients.iter_mut().for_each(|client| assert_eq!(client.reply().value(), "x"));
}

#[test]
fn a_client_that_leaves_the_queue_frees_its_place_and_never_runs() {
    let (site, service) = serve(&format!("{TENANTS}max_runs = 1"));
    let mut first = service.begin(B, "hold('x')");
    site.shop.wait_for("/hold/x", 1);
    let long = format!("mail('x')\n#{}", "x".repeat(1 << 20));
    let queued = [
        service.begin(B, &long),
        service.client().stream(B, &[]).chunk(&long),
        service.client().stream(B, &[]).chunk(&long).chunk(""),
    ];
    service.wait_for_load(B, 1, 3);
    drop(queued);
    service.wait_for_load(B, 1, 0);
    site.shop.release("x");
    assert_eq!([first.reply().value(), service.run(B, "'y'").value()], ["x", "y"]);
    assert_eq!(site.shop.count("/mail"), 0);
}

#[test]
fn tenants_take_turns_at_the_processs_slots() {
    let (site, service) = serve(&format!("{TENANTS}[service]\nmax_runs = 1\nqueue_timeout = '10m'"));
    let mut clients = vec![service.begin(A, "hold('x')")];
    site.shop.wait_for("/hold/x", 1);
    clients.extend((0..5).map(|_| service.begin(A, "mail('a')")));
    service.wait_for_load(A, 1, 5);
    let _second = service.begin(B, "hold('b')");
    service.wait_for_load(B, 0, 1);
    site.shop.release("x");
    site.shop.wait_for("/hold/b", 1);
    assert!(site.shop.count("/mail/a") <= 1);
    site.shop.release("b");
    clients.iter_mut().for_each(|client| drop(client.reply().value()));
}

#[test]
fn the_wait_and_the_rate_are_bounded() {
    let (site, service) = serve(&format!("{TENANTS}max_runs = 1\nrate = '2/d'\n[service]\nqueue_timeout = '1s'"));
    let mut first = service.begin(B, "hold('x')");
    site.shop.wait_for("/hold/x", 1);
    service.run(B, "1").refused(429, "QueueTimeout");
    site.shop.release("x");
    assert_eq!([first.reply().value(), service.run(B, "'y'").value()], ["x", "y"]);
    // A reload is no way around it.
    service.reload();
    let wait: u32 = service.run(B, "1").refused(429, "RateLimited").header("retry-after").unwrap().parse().unwrap();
    assert!((40_000..=43_200).contains(&wait), "{wait}");
}
