//! The mail tool, against aiosmtpd.

use std::time::{Duration, UNIX_EPOCH};

use pysolate::{Fate, Status};
use serde_json::json;

use super::files::FLAGS;
use super::smtp::{PEM, Smtp};
use super::{Embedded, WHY, example, served};
use crate::cli::support::{Ended, Folder, Running, SECRET};

const SEND: &str = "outbox.send('team@example.com', 'Hello', 'Hi.')";
const NOTHING: [&str; 0] = [];

fn run_trusting(folder: &Folder, source: &str) -> Ended {
    Running::start(folder.program(source, &format!("{FLAGS} --plm off")).env("SSL_CERT_FILE", PEM)).finish()
}

/// Starts a program that waits for input, and returns once the Host has logged in for it.
fn at_the_gate(source: &str) -> (Smtp, Folder, Running) {
    let mut server = Smtp::start("none");
    let folder = server.folder("none");
    let running = folder.start(source, &format!("{FLAGS} --json"));
    server.expect("login");
    (server, folder, running)
}

#[test]
fn a_message_arrives_as_it_was_written() {
    let mut server = Smtp::start("none");
    let program = r#"
sent = outbox.send('"Zoë, QA" <qa@example.com>, b@EXAMPLE.com', 'Größe ✓', 'é\n.\n..two\r\nbare\r.\r\nRSET\n' + 'x' * 2000,
                   cc=['qa@example.com'], bcc='guest@example.org', html='<p>é</p>',
                   attachments={'résumé.bin': b'\x00\r\xff', 'a.csv': 'a,é\n'})
print(sent['message_id'], *sent['recipients'])"#;
    let (ended, message) = (server.folder("none").run(program, FLAGS), server.delivery());
    let headers = &message["headers"];
    ended.prints(&format!(
        "{} qa@example.com b@EXAMPLE.com guest@example.org\n",
        headers["Message-ID"].as_str().unwrap()
    ));
    assert_eq!(
        message["envelope"],
        json!(["robot@example.com", "qa@example.com", "b@EXAMPLE.com", "guest@example.org"])
    );
    assert_eq!(
        message["names"],
        json!(["Cc", "Content-Type", "Date", "From", "MIME-Version", "Message-ID", "Subject", "To"])
    );
    assert_eq!([&headers["Subject"], &headers["To"]], ["Größe ✓", "\"Zoë, QA\" <qa@example.com>, b@EXAMPLE.com"]);
    let plain = format!("é\r\n.\r\n..two\r\nbare\r\n.\r\nRSET\r\n{}", "x".repeat(2000));
    let parts = json!({"text/plain": plain, "text/html": "<p>é</p>", "résumé.bin": "000dff", "a.csv": "a,é\n"});
    assert_eq!(message["parts"], parts);
}

#[test]
fn it_logs_in_early_and_sends_at_the_call_with_that_date() {
    let (mut server, _folder, mut running) = at_the_gate(&format!("input()\n{SEND}"));
    // The message was built before the login. A date has whole seconds, so the call comes in a later one.
    let staged = UNIX_EPOCH.elapsed().unwrap().as_secs();
    while UNIX_EPOCH.elapsed().unwrap().as_secs() == staged {
        std::thread::sleep(Duration::from_millis(20));
    }
    running.send("\n");
    assert_eq!(served(&running.finish().json()), ["adopted"]);
    server.expect("mail");
    let message = server.expect("message");
    assert!(message["date"].as_f64().unwrap() > staged as f64);
    assert_eq!(message["parts"], json!({"text/plain": "Hi.\r\n"}));
    assert_eq!(server.rest(), NOTHING);
}

#[test]
fn an_earlier_exception_sends_nothing() {
    let (server, _folder, mut running) = at_the_gate(&format!("int(input())\n{SEND}"));
    running.send("no\n");
    assert_eq!(running.finish().json()["error"]["type"], "ValueError");
    assert_eq!(server.rest(), NOTHING);
}

#[test]
fn a_killed_host_sends_nothing() {
    let (server, _folder, mut running) = at_the_gate(&format!("input()\n{SEND}"));
    running.0.kill().unwrap();
    running.0.wait().unwrap();
    assert_eq!(server.rest(), NOTHING);
}

#[test]
fn an_untaken_branch_or_a_revocation_sends_nothing() {
    for (answer, status) in [("no", Status::Ok), ("yes", Status::Error)] {
        let mut server = Smtp::start("none");
        let embedded = Embedded::start(&server.folder("none"), &format!("if input() == 'yes':\n    {SEND}"));
        server.expect("login");
        if answer == "yes" {
            embedded.runtime.revoke("outbox.send").unwrap();
        }
        let result = embedded.answer(answer);
        assert_eq!((result.status, result.physical.len()), (status, 1));
        assert_eq!(result.physical[0].fate == Fate::Revoked, answer == "yes");
        assert_eq!(server.rest(), NOTHING);
    }
}

#[test]
fn a_stale_connection_is_replaced_and_the_message_goes_once() {
    let (mut server, _folder, mut running) = at_the_gate(&format!("input()\n{SEND}"));
    server.hang_up();
    running.send("\n");
    assert_eq!(running.finish().json()["status"], "ok");
    assert_eq!(server.rest(), ["login", "mail", "message"]);
}

#[test]
fn a_message_whose_fate_is_unknown_is_not_sent_again() {
    let server = Smtp::start("none");
    server.folder("none").run(SEND.replace("Hello", "vanish"), FLAGS).fails(1, &["may have taken effect"]);
    assert_eq!(server.rest(), ["login", "mail", "message"]);
}

#[test]
fn one_refused_recipient_stops_the_whole_message() {
    let server = Smtp::start("none");
    let ended = server.folder("none").run("outbox.send(['a@example.com', 'nobody@example.com'], 's', 'b')", FLAGS);
    ended.fails(1, &["nothing was sent", "refused nobody@example.com with 550", "says [redacted]"]);
    assert_eq!(server.rest(), ["login", "mail"]);
}

#[test]
fn arguments_add_no_header_and_no_recipient() {
    let mut server = Smtp::start("none");
    let program = r#"
ok = dict(to='a@example.com', subject='s', body='b')
def reasons(key, *values): print(*{why(outbox.send, **ok | {key: value}) for value in values})
for key in ['to', 'cc', 'bcc']:
    reasons(key, 'x@evil.test', 'x@example.com.evil.test', 'x@sub.example.com', 'other@example.org',
            'a@example.com, x@evil.test', ['a@example.com', '"a@example.com" <x@evil.test>'])
reasons('to', 'a@example.com\r\nBcc: x@evil.test', '"a\nb" <a@example.com>', 'x%evil.test@example.com', [], '',
        '"x@evil.test"@example.com', 'evil.test!x@example.com', 'a@example.com>', 'é@example.com', '(' * 40_000)
reasons('subject', 's\r\nBcc: x@evil.test', 's\nX: y', 's\x85X: y', 's' * 901)
reasons('attachments', {'a\r\nX: y': b''}, {'a"; x="y': b''}, {'../a': b''}, {'': b''})
outbox.send('a@example.com', '=?utf-8?q?=0D=0ABcc:_x?= and more, é', 'Bcc: x@evil.test\n\nbody')"#;
    let reasons = format!("{}{}", "denied\n".repeat(3), "bad-message\n".repeat(3));
    server.folder("none").run(format!("{WHY}{program}"), FLAGS).prints(&reasons);
    let message = server.delivery();
    assert_eq!(message["headers"]["Subject"], "=?utf-8?q?=0D=0ABcc:_x?= and more, é");
    assert_eq!((&message["headers"]["Bcc"], message["envelope"].as_array().unwrap().len()), (&json!(null), 2));
    assert_eq!(server.rest(), NOTHING);
}

#[test]
fn a_run_sends_a_bounded_number() {
    let server = Smtp::start("none");
    let folder = server.folder("none");
    folder.write("tools.toml", folder.read("tools.toml") + "max_messages = 6");
    let program = "for _ in range(8): why(outbox.send, 'a@example.com', 'same', 'same')";
    folder.run(format!("{WHY}{program}"), FLAGS).fails(124, &["max_messages"]);
    assert_eq!(server.rest().iter().filter(|event| *event == "message").count(), 6);
}

#[test]
fn tls_protects_the_login() {
    for security in ["tls", "starttls"] {
        let mut server = Smtp::start(security);
        let folder = server.folder(security);
        folder.run(SEND, FLAGS).fails(1, &["nothing was sent", "certificate is not trusted"]);
        run_trusting(&folder, SEND).prints("");
        assert_eq!(server.expect("login")["encrypted"], true);
        assert_eq!(server.rest(), ["mail", "message"]);
    }
}

#[test]
fn a_server_that_skips_or_tampers_with_starttls_gets_no_login() {
    for (mode, phrase) in [("none", "does not offer STARTTLS"), ("inject", "nothing was sent")] {
        let server = Smtp::start(mode);
        run_trusting(&server.folder("starttls"), SEND).fails(1, &[phrase]);
        assert_eq!(server.rest(), NOTHING);
    }
}

#[test]
fn a_refused_login_does_not_show_the_password() {
    let server = Smtp::start("none");
    let folder = server.folder("none");
    let ended = folder.write("tools.toml", folder.read("tools.toml").replace("'robot'", "'other'")).run(SEND, FLAGS);
    assert!(!ended.fails(1, &["did not accept the login (535)"]).stderr.contains(SECRET));
}

#[test]
fn the_example_sends_unless_it_is_a_dry_run() {
    let (server, folder) = (Smtp::start("none"), example("mail"));
    let run = |flags| {
        let arguments = format!("run examples/mail/report.py --config examples/mail/tools.toml {flags}");
        Running::start(folder.command(&arguments).env("SMTP_SERVER", &server.address)).finish()
    };
    run("--input {\"dry_run\":true}").fails(1, &["a dry run sends nothing"]);
    run("").prints("5133 primes\nsent to team@example.com\n");
    assert_eq!(server.rest(), ["mail", "message"]);
}

#[test]
fn a_hundred_recipients_fit_the_line_limit_and_the_greeting_names_the_senders_domain() {
    let mut server = Smtp::start("none");
    let program = "outbox.send([f'member-of-the-team-{n}@example.com' for n in range(100)], 'Hello', 'Hi.')";
    server.folder("none").run(program, FLAGS).prints("");
    let message = server.delivery();
    assert_eq!(message["headers"]["To"].as_str().unwrap().split(',').count(), 100);
    assert_eq!(message["greeting"], "example.com");
}
