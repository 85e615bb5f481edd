//! What a model is told about its tools, and what it is told when it gets one wrong.

use std::process::Command;

use crate::cli::server::Server;
use crate::cli::support::{Folder, Running};

const TYPED: &str = r#"
[tools."shop.search"]
http = "GET http://127.0.0.1:9/search"
params = ["from", "tags", "order"]
optional = ["tags", "order"]
types = { from = "int", tags = "list[str | None]", order = "'asc' | 'desc'" }
returns = "dict[str, list[float]]"
description = 'Search "all" of C:\shop"'

[files.notes]
path = "."
"#;

fn typed() -> Folder {
    let folder = Folder::new();
    folder.write("tools.toml", TYPED);
    folder
}

#[test]
fn the_stubs_are_typed_python_after_what_the_sandbox_lacks() {
    let folder = typed();
    let stubs = Running::start(&mut folder.command("tools --config tools.toml")).finish().stdout;
    let signature = "search(from_: int, tags: list[str | None] = ..., order: Literal[\"asc\", \"desc\"] = ...) \
                     -> dict[str, list[float]]:";
    assert!(
        stubs.contains(signature) && stubs.contains("no network") && stubs.contains("may have taken effect"),
        "{stubs}"
    );
    folder.write("stubs.py", stubs + "\nprint(shop.search.__doc__.strip(), notes.read.__name__)");
    let native = Command::new("python3").arg(folder.path("stubs.py")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&native.stdout), "Search \"all\" of C:\\shop\" read\n", "{native:?}");
}

#[test]
fn help_shows_a_tool_and_a_namespace() {
    for subject in ["shop.search", "shop"] {
        let ended = typed().run(format!("help({subject})"), "--config tools.toml");
        assert!(ended.stdout.contains("(\n") || ended.stdout.contains("(from_"), "{}{}", ended.stdout, ended.stderr);
        assert!(ended.stdout.contains("from_: int") && ended.stdout.contains("Search \"all\""), "{}", ended.stdout);
    }
}

#[test]
fn an_argument_that_does_not_fit_is_never_sent_and_replays_alike() {
    let (server, folder) = Server::start();
    let config = folder.read("tools.toml").replace("[tools.user]\n", "[tools.user]\ntypes = { name = \"str\" }\n");
    folder.write("tools.toml", config);
    for flags in ["--config tools.toml --record run", "--replay run"] {
        folder.run("user(7)", flags).fails(1, &["TypeError: user() argument 'name' must be str, not int\n"]);
    }
    assert!(server.events().is_empty());
}

#[test]
fn a_wrong_type_in_the_file_is_named() {
    for (from, to, named) in
        [("\"int\"", "\"integer\"", "write one like"), ("{ from", "{ form", "did you mean \"from\"")]
    {
        let folder = Folder::new();
        folder.write("tools.toml", TYPED.replace(from, to));
        folder.run("", "--config tools.toml").fails(125, &["tools.toml:6:", named]);
    }
}

#[test]
fn a_table_adjusts_a_built_in_tool() {
    let folder = typed();
    folder
        .write("tools.toml", format!("{TYPED}[tools.'notes.*']\nenabled = false\n[tools.notes.read]\nenabled = true"));
    folder
        .run("print(notes, len(notes.read('main.py')) > 0)", "--config tools.toml")
        .prints("<tools notes: read> True\n");
}
