//! What shows people when calls start: `explain`, `--timeline` and the result's `scout`.

use serde_json::json;

use crate::cli::server::Server;
use crate::cli::support::Running;

#[test]
fn explain_says_when_a_call_starts_or_why_it_waits() {
    let (_, folder) = Server::start();
    folder.write("main.py", "a = user('ada')\nb = user(a)\nmail(b, 'hello')\nfor name in a:\n    user(name)\n");
    Running::start(&mut folder.command("explain main.py --config tools.toml")).finish().prints(
        r#"line 1: user("ada")
    starts as soon as its statement is complete
line 2: user(…)
    starts when the call on line 1 has its result
line 3: mail(…, "hello")
    waits: the tool may have an effect
    sooner: if it only reads, effect = "silent-read" with a lasting temporal class would start it early
line 5: user(…)
    is left to the scout: it is in a loop or comprehension, which the plan does not follow
The scout runs while the program waits on a tool, unless --plm is static or off.
"#,
    );
}

#[test]
fn the_timeline_is_self_contained_and_a_programs_markup_stays_text() {
    let source = "echo('\"><script>alert(1)</script>')  # <script>alert(2)</script>\n\
                  raise ValueError('<script>alert(' + '3)</script>')\n";
    for file in ["main.py", "-"] {
        let (_, folder) = Server::start();
        let flags = format!("run {file} --config tools.toml --timeline run.html");
        let mut running = Running::start(&mut folder.write("main.py", source).command(&flags));
        if file == "-" {
            running.send(source);
        }
        running.finish().fails(1, &["ValueError"]);

        let page = folder.read("run.html");
        assert!(page.starts_with("<!DOCTYPE html>") && page.ends_with("</html>\n"), "{page}");
        assert!(
            page.contains("content=\"default-src 'none';") && page.contains("<i class=\"direct\" style="),
            "{page}"
        );
        // An argument, a comment and an exception's message.
        for number in 1..=3 {
            assert!(page.contains(&format!("&#60;script&#62;alert({number})&#60;/script&#62;")), "{number} in {page}");
        }
        for loader in ["<script", "<link", "src=", "href=", "url(", "@import"] {
            assert!(!page.contains(loader), "{loader} in {page}");
        }
    }
}

#[test]
fn the_result_says_what_the_scout_started() {
    let (_, folder) = Server::start();
    let source = "print([gate(name) for name in 'abc'])";
    let result = folder.run(source, "--config tools.toml --json").json();
    let origins: Vec<_> = result["physical"].as_array().unwrap().iter().map(|work| &work["origin"]).collect();
    assert_eq!(origins, ["demand", "scout", "scout"], "{result}");
    let scout = &result["scout"];
    assert_eq!(json!([scout["hints"], scout["stale"], scout["stopped"]]), json!([2, 0, null]));

    // The gate is open by now.
    let result = folder.run(source, "--config tools.toml --json --plm static").json();
    assert_eq!((result.get("scout"), &result["stdout"]), (Some(&json!(null)), &json!("['a', 'b', 'c']\n")));
}

#[test]
fn advice_names_a_contract_and_calls_no_tool_again() {
    let (server, folder) = Server::start();
    let tools = folder.read("tools.toml").replace("/sized/", "/slow/");
    folder.write("tools.toml", tools);
    let ended = folder.run("for n in range(4):\n    sized(n)", "--config tools.toml --advise --json");
    assert_eq!(ended.json()["calls"][3]["reason"]["kind"], "effect");
    assert!(ended.stderr.contains("on sized, set effect = \"silent-read\""), "{}", ended.stderr);
    assert_eq!(server.events().len(), 4);
}

#[test]
fn large_results_are_fetched_once_however_little_room_there_is() {
    let (server, folder) = Server::start();
    let contract = "[tools.sized]\neffect = 'silent-read'\ntemporal = 'immutable'";
    folder.write("tools.toml", folder.read("tools.toml").replace("[tools.sized]", contract));
    let source = "print(sum(len(sized(900_000 + n)) for n in range(20)))";
    folder.run(source, "--config tools.toml --max-result 1MiB").prints("18000190\n");
    assert_eq!(server.events().len(), 20);
}
