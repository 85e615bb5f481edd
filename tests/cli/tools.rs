//! HTTP tools from a configuration file, as a program calls them.

use rustix::process::Signal;
use serde_json::json;

use crate::cli::server::Server;
use crate::cli::support::{Running, SECRET};

const TOOLS: &str = "--config tools.toml";
const THREE: &str = "a = gate('a')\nb = gate('b')\nc = gate('c')\nprint(a, b, c)\n";

#[test]
fn three_independent_calls_all_arrive_before_any_is_answered() {
    let (server, folder) = Server::start();
    folder.run(THREE, "--config tools.toml --report report.json --timeline run.html").prints("a b c\n");
    assert_eq!(server.events().len(), 3);
    let call = &folder.json("report.json")["calls"][2];
    let seen = json!([call["tool"], call["args"], call["line"], call["served"]]);
    assert_eq!(seen, json!(["gate", {"name": "c"}, 3, "adopted"]));
    assert!(folder.read("run.html").contains("gate("));
}

#[test]
fn with_plm_off_each_call_waits_for_the_last() {
    let (server, folder) = Server::start();
    let running = folder.start(THREE, "--config tools.toml --plm off --json");
    server.wait_for("GET /gate/");
    running.signal(Signal::INT);
    let physical = &running.wait().fails(130, &[]).json()["physical"];
    assert_eq!((physical.as_array().unwrap().len(), &physical[0]["origin"]), (1, &json!("demand")));
    assert_eq!(server.events(), ["GET /gate/a"]);
}

#[test]
fn a_read_starts_while_the_source_is_arriving() {
    let (server, folder) = Server::start();
    let mut running = Running::start(&mut folder.command("run - --config tools.toml"));
    running.send("a = user('ada')\nb = 1\n");
    server.wait_for("GET /user/ada");
    running.send("print(a)\n");
    running.finish().prints("ada\n");
    assert_eq!(server.events().len(), 1);
}

#[test]
fn explain_calls_nothing() {
    let (server, folder) = Server::start();
    let ended =
        Running::start(&mut folder.write("main.py", THREE).command("explain main.py --config tools.toml")).finish();
    assert!(ended.fails(0, &[]).stdout.matches("gate").count() >= 3, "{}", ended.stdout);
    assert!(server.events().is_empty());
}

#[test]
fn no_mail_follows_a_failed_call() {
    let (server, folder) = Server::start();
    folder.run("a = missing('a')\nmail('ada', 'hello')", TOOLS).fails(1, &["ToolError"]);
    assert!(server.events().iter().all(|event| event == "GET /missing/a"), "{:?}", server.events());
}

#[test]
fn a_failed_tool_raises_at_its_line_with_nothing_of_the_host() {
    let (server, folder) = Server::start();
    let ended = folder.run("print('before')\nx = missing('a')", "--config tools.toml --report report.json");
    ended.fails(1, &["last):\n  File \"main.py\", line 2, in <module>\n    x = missing('a')\nToolError: missing: "]);
    assert_eq!((&*ended.stdout, ended.stderr.lines().count()), ("before\n", 4));
    assert!(!ended.stderr.contains(&server.address.to_string()));
    assert_eq!(folder.json("report.json")["error"]["line"], 2);
    let caught = "try: missing('a')\nexcept Exception as e: print(type(e) is ToolError, e.tool, e.detail['status'])";
    folder.run(caught, TOOLS).prints("True missing 404\n");
}

#[test]
fn a_wrong_call_raises_what_a_python_function_would() {
    let (server, folder) = Server::start();
    let source = r#"
tool = mail
def mail(to, body): pass
def complaint(function, args, kwargs):
    try: function(*args, **kwargs)
    except TypeError as error: return str(error)
for call in ((), {}), ((1,), {}), ((1, 2, 3), {}), ((1, 2), {"to": 1}), ((1, 2), {"subject": 1}):
    assert complaint(tool, *call) == complaint(mail, *call) != None, complaint(tool, *call)
tool("ada", range(1))
"#;
    folder.run(source, TOOLS).fails(1, &["TypeError: mail() cannot take a value of type 'range'"]);
    assert!(server.events().is_empty());
}

#[test]
fn a_tool_looks_like_a_function() {
    let source = "import inspect; print(user.__name__, inspect.signature(user), user.__doc__, user(name='ada'))";
    Server::start().1.run(source, TOOLS).prints("user (name) Look a user up. ada\n");
}

#[test]
fn tuples_big_ints_and_subclasses_are_sent_as_plain_data() {
    let source = "import collections, enum, http
Point = collections.namedtuple('Point', 'x y')
values = (1, 2), -10**30, Point(0.5, None), http.HTTPStatus.OK, enum.StrEnum('E', 'é').é, collections.Counter('aa')
print(*[echo(value)['value'] for value in values])";
    Server::start().1.run(source, TOOLS).prints("[1, 2] -1000000000000000000000000000000 [0.5, None] 200 é {'a': 2}\n");
}

#[test]
fn what_json_cannot_hold_is_refused_and_not_sent() {
    let (server, folder) = Server::start();
    folder.run("echo(b'\\xff')", TOOLS).fails(1, &["ToolError", "bytes"]);
    folder.run("echo('\\ud800')", TOOLS).fails(1, &["ValueError", "not valid Unicode"]);
    assert!(server.events().is_empty());
}

#[test]
fn an_argument_stays_in_its_path_segment() {
    let (server, folder) = Server::start();
    let source =
        "user('a/b?c#d@e')\nfor name in '..', '../mail', '':\n  try: print(user(name))\n  except ToolError: pass";
    folder.run(source, TOOLS).prints("");
    assert_eq!(server.events(), ["GET /user/a%2Fb%3Fc%23d%40e"]);
}

#[test]
fn a_read_follows_a_redirect_within_its_origin_and_beyond() {
    let ((server, folder), (other, _)) = (Server::start(), Server::start());
    folder.run(format!("print(move({}))", server.address.port()), TOOLS).prints("moved\n");
    folder.run(format!("print(move({}))", other.address.port()), TOOLS).prints("moved\n");
    assert!(!other.events().is_empty());
}

#[test]
fn a_tools_timeout_closes_its_connection_while_the_run_goes_on() {
    let (server, folder) = Server::start();
    let mut running = folder.start("try: impatient()\nexcept ToolError: print('gave up')\ninput()", TOOLS);
    assert_eq!(running.line(), "gave up");
    server.wait_for("closed");
    running.send("\n");
    running.finish().prints("");
}

#[test]
fn a_secret_reaches_neither_the_guest_nor_an_error_nor_a_report() {
    let (_, folder) = Server::start();
    let source = "import os\nprint(whoami(200), os.environ, whoami, whoami.__doc__)\n\
                  try: whoami(401)\nexcept ToolError as error: print(error.detail); raise";
    let ended = folder.run(source, "--config tools.toml --report report.json --timeline run.html");
    assert!(ended.fails(1, &["Bearer [redacted]"]).stdout.starts_with("Bearer [redacted]"));
    for text in [ended.stdout, ended.stderr, folder.read("report.json"), folder.read("run.html")] {
        assert!(!text.contains(SECRET), "{text}");
    }
}

#[test]
fn a_program_cannot_reach_a_tools_server_by_itself() {
    let (server, folder) = Server::start();
    let port = server.address.port();
    let source = format!("import urllib.request; urllib.request.urlopen('http://127.0.0.1:{port}/user/a')");
    folder.run(source, TOOLS).fails(1, &["has no network"]);
    // Beneath the library's message, it is the Host that refuses.
    for kind in ["SOCK_STREAM", "SOCK_DGRAM"] {
        let source = format!("import _socket as s; s.socket(s.AF_INET, s.{kind}).connect(('127.0.0.1', {port}))");
        folder.run(source, TOOLS).fails(1, &["PermissionError"]);
    }
    assert!(server.events().is_empty());
}

#[test]
fn dates_decimals_and_their_like_are_arguments() {
    let (_, folder) = Server::start();
    folder.write(
        "tools.toml",
        folder
            .read("tools.toml")
            .replace("params = [\"value\"]", "params = ['value']\noptional = ['n']\ntypes = { n = 'float' }"),
    );
    let source = "import datetime, enum, uuid\nfrom decimal import Decimal
print(echo([datetime.date(2026, 1, 2), Decimal('0.10'), uuid.UUID(int=1), {2, 1}, enum.Enum('E', {'A': 'a'}).A]))
print(echo(None, Decimal('0.10')))
echo(None, Decimal('0.1234567890123456789012'))";
    let sent = "{'value': ['2026-01-02', '0.10', '00000000-0000-0000-0000-000000000001', [1, 2], 'a']}";
    assert_eq!(
        folder.run(source, TOOLS).fails(1, &["must be float"]).stdout,
        format!("{sent}\n{{'value': None, 'n': 0.1}}\n")
    );
}

#[test]
fn an_effect_says_whether_it_happened() {
    let (_, folder) = Server::start();
    let source = "mail('ada', 1)\nfor tool in (lambda: missing('a'), impatient):
    try: tool()\n    except ToolError as error: print(error.kind, 'may have taken effect' in str(error))";
    let result = folder.run(source, &format!("{TOOLS} --json")).json();
    assert_eq!(result["stdout"], "definite False\nunknown True\n");
    assert_eq!([0, 1, 2].map(|call| result["calls"][call]["effect"].as_str()), [Some("done"), None, Some("unknown")]);
}
