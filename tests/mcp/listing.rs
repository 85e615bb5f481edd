//! From a server's list to Python's names, and the contracts that the operator gives them.

use super::support::{FLAGS, events, folder, run, section, tools, with_program};
use crate::cli::support::Running;

#[test]
fn odd_names_are_mapped_and_the_server_sees_its_own() {
    let folder = with_program("raw.py", "");
    let source = "print(shop.get_user_v2(from_='a', dry_run_=1, dry_run=2))\nprint(shop.class_()['name'])";
    let sent = "{'name': 'get-user.v2', 'arguments': {'from': 'a', 'dry-run': 1, 'dry_run': 2}}\nclass\n";
    run(&folder, source).prints(sent);
    assert!(tools(&folder).stderr.contains("The parameter \"dry-run\" is dry_run_"));
}

#[test]
fn a_collision_is_reported_and_can_be_fixed() {
    let phrases = ["p.toml:1:", "\"get-user.v2\" and \"get_user_v2\"", "[tools.\"shop.get-user.v2\"]"];
    tools(&with_program("raw.py collision", "")).fails(125, &phrases);
    let folder = with_program("raw.py collision", "[tools.'shop.get-user.v2']\nname = 'old'");
    run(&folder, "print(shop.old()['name'], shop.get_user_v2()['name'])").prints("get-user.v2 get_user_v2\n");
}

#[test]
fn every_page_is_read_once_even_if_the_cursor_comes_round() {
    for arguments in ["raw.py", "raw.py cycle"] {
        let stubs = tools(&with_program(arguments, "")).stdout;
        assert_eq!((stubs.matches("@staticmethod").count(), stubs.matches("def resume(").count()), (19, 1), "{stubs}");
    }
    tools(&with_program("raw.py endless", "")).fails(125, &["the list does not end"]);
}

#[test]
fn a_read_only_hint_starts_nothing_early() {
    let source = "if inputs.get('never'):\n    shop.echo(0)\n[shop.echo(1), shop.echo(2)]";
    let origins = |contract: &str| {
        let folder = with_program("raw.py", contract);
        let result = folder.run(source, &format!("{FLAGS} --json")).json();
        let physical = result["physical"].as_array().unwrap().iter();
        let early = physical.filter(|call| call["origin"] != "demand").count();
        (early, tools(&folder).stderr.contains("shop.echo: Its server calls it read-only"))
    };
    assert_eq!(origins(""), (0, true));
    let (early, advised) = origins("[tools.'shop.*']\neffect = 'silent-read'\ntemporal = 'immutable'");
    assert!(early > 0 && !advised);
}

#[test]
fn a_table_finds_its_tool_by_either_name_and_overrides_the_default() {
    let tables = "[tools.'shop.*']\neffect = 'silent-read'\ntemporal = 'leased'\nlease = '5s'\n\
                  [tools.shop.get_user_v2]\neffect = 'non-stageable'\n\
                  [tools.'shop.class']\nlease = '9s'\n[tools.'shop.die']\nenabled = false";
    let folder = with_program("raw.py", tables);
    let config = futures::executor::block_on(pysolate::Config::load(folder.path("p.toml")).unwrap().connect()).unwrap();
    let contract = |name: &str| config.tools.iter().find(|tool| &*tool.name == name).map(|tool| tool.contract.clone());
    let leased = |seconds| {
        pysolate::tool::Contract::read(pysolate::tool::Temporal::Leased(std::time::Duration::from_secs(seconds)))
    };
    assert_eq!(["shop.echo", "shop.class_", "shop.die"].map(contract), [Some(leased(5)), Some(leased(9)), None]);
    assert!(!contract("shop.get_user_v2").unwrap().starts_early());

    folder.write("main.py", "shop.echo(1)");
    let explained = Running::start(&mut folder.command("explain main.py --config p.toml")).finish();
    assert!(explained.stdout.contains("shop.echo"), "{}", explained.stderr);
}

#[test]
fn a_table_that_cannot_apply_is_an_error() {
    tools(&with_program("raw.py", "[tools.'shop.ecko']")).fails(125, &["p.toml:5:", "did you mean \"shop.echo\"?"]);
    let folder = with_program("raw.py", "[tools.'shop.*']\ntemporal = 'versioned'");
    tools(&folder).fails(125, &["p.toml:6:", "cannot check a version"]);
}

#[test]
fn servers_start_together() {
    let folder = folder();
    folder.write("p.toml", section("a", "raw.py rendezvous") + &section("b-b", "raw.py rendezvous"));
    run(&folder, "print(a.pid() != b_b.pid())").prints("True\n");
    assert_eq!(events(&folder, "pid").len(), 2);
}
