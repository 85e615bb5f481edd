//! Servers from PyPI, and one on the official SDK in each protocol and over each transport.

use std::process::Command;

use super::support::{FLAGS, PATIENT, events, folder, run, section, tools, with_program, with_url};
use crate::cli::support::Running;
use crate::peers::python;

const EARLY: &str = "[tools.'shop.meet']\neffect = 'silent-read'\ntemporal = 'immutable'\nspeculation = 'budgeted'\n";
/// What to add to the server's section, and the version that it then speaks.
const PROTOCOLS: [(&str, &str); 2] = [("", "2026-07-28\n"), ("protocol = 'initialize'\n", "2025-11-25\n")];
const PROGRAM: &str = include_str!("programs/sdk.py");

#[test]
fn the_sdk_over_stdio() {
    for (protocol, version) in PROTOCOLS {
        run(&with_program("sdk.py", &[protocol, EARLY].concat()), PROGRAM).prints(version);
    }
}

#[test]
fn the_sdk_over_http() {
    for arguments in ["sdk.py http", "sdk.py json"] {
        for (protocol, version) in PROTOCOLS {
            let (folder, _server) = with_url(arguments, &[protocol, EARLY].concat());
            run(&folder, PROGRAM).prints(version);
        }
    }
}

#[test]
fn the_time_and_git_servers_in_one_program() {
    let folder = folder();
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments.split(' '));
        let output = git.current_dir(folder.path("")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    git("init");
    git("commit --allow-empty -m first");
    folder.write("p.toml", section("clock", "-m mcp_server_time") + &section("repo", "-m mcp_server_git"));

    let stubs = tools(&folder).stdout;
    assert!(stubs.contains("def convert_time(source_timezone: str, time: str, target_timezone: str)"), "{stubs}");
    let source = r#"
print(clock.convert_time("UTC", "12:00", "Asia/Tokyo")["target"]["datetime"][11:])
print(type(attempt(clock.get_current_time, "Nowhere/City")).__name__)
repo.git_add(".", ["raw.py"])
repo.git_commit(repo_path=".", message="second")
print("second" in str(repo.git_log(".", max_count=1)))
"#;
    run(&folder, source).prints("21:00:00+09:00\nToolError\nTrue\n");
    assert_eq!(git("log --format=%s"), "second\nfirst\n");
}

#[test]
fn a_server_that_is_slow_to_start_is_started_once_and_in_the_current_protocol() {
    let folder = with_program("sdk.py late", "");
    run(&folder, "print(shop.version())").prints(PROTOCOLS[0].1);
    assert_eq!(events(&folder, "pid").len(), 1);
}

#[test]
fn the_example_runs() {
    let folder = folder();
    let config = include_str!("../../examples/mcp/tools.toml").replace("[mcp.shop]", &format!("[mcp.shop]\n{PATIENT}"));
    folder.write("p.toml", config).write("server.py", include_str!("../../examples/mcp/server.py"));
    let mut command = folder.program(include_str!("../../examples/mcp/programs/basket.py"), FLAGS);
    Running::start(command.env("PATH", python().parent().unwrap())).finish().prints("ordered tea, rice, oil, salt\n");
}

#[test]
fn a_servers_instructions_reach_the_stubs_and_reads_vouches_for_its_hints() {
    for (protocol, _) in PROTOCOLS {
        let folder = with_program("sdk.py", &format!("{protocol}reads = '30s'\nrate = '100/s'"));
        assert!(tools(&folder).stdout.contains("class shop:\n    \"\"\"Prices are in cents.\"\"\"\n"));
        let result = folder.run("shop.price('a'), shop.price('b'), shop.echo(1)", &format!("{FLAGS} --json")).json();
        assert_eq!([&result["calls"][1]["served"], &result["calls"][2]["effect"]], ["adopted", "done"]);
    }
}
