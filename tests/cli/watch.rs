//! `run --watch`.

use std::io::{BufRead, BufReader, Lines};
use std::process::ChildStderr;

use rustix::process::Signal;

use super::support::{Folder, Running};
use crate::mcp::support::{await_ends, events, section, with_program};

struct Watch(Running, Lines<BufReader<ChildStderr>>);

impl Watch {
    fn start(folder: &Folder, source: &str, flags: &str) -> Self {
        let mut running = folder.start(source, &format!("--watch {flags}"));
        let messages = BufReader::new(running.0.stderr.take().unwrap()).lines();
        Self(running, messages)
    }

    /// Waits for the line of standard error that holds a phrase.
    fn says(&mut self, phrase: &str) -> String {
        self.1.by_ref().map(Result::unwrap).find(|line| line.contains(phrase)).expect(phrase)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.0.0.kill();
        let _ = self.0.0.wait();
    }
}

/// As an editor does it, so that no half of a file is ever seen.
fn save(folder: &Folder, name: &str, text: &str) {
    std::fs::rename(folder.write("draft", text).path("draft"), folder.path(name)).unwrap();
}

#[test]
fn each_save_runs_the_program_again_and_stops_a_run_under_way() {
    let folder = Folder::new();
    let mut watch = Watch::start(&folder, "print(1)\nwhile True: pass", "--timeout 1h");
    assert_eq!(watch.0.line(), "1");
    save(&folder, "main.py", "print(2)\nexit(3)");
    assert_eq!(watch.0.line(), "2");
    watch.says("exit status 3");
    std::fs::remove_file(folder.path("main.py")).unwrap();
    watch.says("no such file");
    save(&folder, "main.py", "print(4)");
    assert_eq!(watch.0.line(), "4");
    watch.0.signal(Signal::TERM);
    assert_eq!(watch.0.0.wait().unwrap().code(), Some(143));
}

#[test]
fn standard_input_cannot_be_watched() {
    Running::start(&mut Folder::new().command("run - --watch")).finish().fails(125, &["name the program's file"]);
}

#[test]
fn a_saved_configuration_keeps_what_is_unchanged_and_a_broken_one_changes_nothing() {
    let shared = "[tools.'shop.pid']\neffect = 'silent-read'\ntemporal = 'immutable'\nshare = 'tenant'\n";
    let folder = with_program("raw.py", shared);
    let mut watch = Watch::start(&folder, "print(shop.pid())", "--config p.toml --timeout 1h");
    let pid = watch.0.line();

    save(&folder, "p.toml", &[&section("other", "raw.py"), &section("shop", "raw.py"), shared].concat());
    assert!(watch.says("reloaded").ends_with("plans: 1 kept, 0 dropped"));
    assert_eq!(watch.0.line(), pid);
    save(&folder, "p.toml", "[mcp.shop");
    watch.says("p.toml:1");
    watch.says("stays in force");
    save(&folder, "main.py", "print(shop.pid(), 'again')");
    assert_eq!(watch.0.line(), format!("{pid} again"));
    assert_eq!((events(&folder, "call pid").len(), events(&folder, "pid").len()), (1, 2));

    save(&folder, "p.toml", &(section("shop", "raw.py changed") + shared));
    assert!(watch.says("reloaded").contains("changed shop."));
    assert_ne!(watch.0.line(), format!("{pid} again"));
    watch.0.signal(Signal::INT);
    await_ends(&folder, 3);
}

#[test]
fn a_tool_that_is_removed_is_lost_to_the_run_under_way() {
    let folder = with_program("raw.py", "");
    let mut watch = Watch::start(&folder, "print('ready')\ninput()\nshop.pid()", "--config p.toml --timeout 1h");
    assert_eq!(watch.0.line(), "ready");
    save(&folder, "p.toml", "");
    watch.says("removed shop.");
    watch.0.send("\n");
    watch.says("was revoked");
    assert_eq!(watch.0.line(), "ready");
    // The server goes with the last run that knew it.
    await_ends(&folder, 1);
}
