//! Follows `docs/tutorial.md`: it saves each file that the page says to, and runs each command.

use std::path::Path;
use std::process::{Command, Stdio};

use super::support::{Folder, Running};
use crate::service::programs::free_address;
use crate::service::support::Process;

fn shell(folder: &Folder, line: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_pysolate-wasm")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).current_dir(folder.path("")).stdout(Stdio::piped());
    shell.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    shell
}

#[test]
fn each_command_of_the_tutorial_prints_what_it_shows() {
    let page = include_str!("../../docs/tutorial.md").replace("8700", &free_address().port().to_string());
    let (folder, mut servers, mut commands) = (Folder::new(), Vec::new(), 0);
    for pair in page.split("```").collect::<Vec<_>>().chunks_exact(2) {
        let (prose, (language, block)) = (pair[0].replace('\n', " "), pair[1].split_once('\n').unwrap());
        if let Some((_, rest)) = prose.split_once("Save this as `") {
            folder.write(rest.split_once('`').unwrap().0, block);
        }
        for step in format!("\n{}", block.trim_end()).split("\n$ ").skip(1).filter(|_| language == "console") {
            let (line, expected) = step.split_once('\n').unwrap();
            commands += 1;
            if let Some(line) = line.strip_suffix('&') {
                let mut server = Running::start(&mut shell(&folder, &format!("exec {line}")));
                let first = server.line();
                servers.push(Process(server.0));
                assert_eq!(first, expected);
            } else {
                Running::start(shell(&folder, line).stderr(Stdio::piped())).finish().prints(&format!("{expected}\n"));
            }
        }
    }
    assert_eq!(commands, page.matches("\n$ ").count());
    assert!(folder.read("timeline.html").contains("bread"));
}
