//! Asks the person at the terminal whether a call may be made.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use pysolate::{Proposal, Run, Value};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::Mutex;

/// A call as a person reads it. Nothing in it can move a cursor, hide text or turn its direction.
pub fn spell(tool: &str, args: &Value) -> String {
    let arguments = match args {
        Value::Dict(entries) => {
            let entry = |(name, value): &(Value, Value)| format!("{}={value}", name.as_str().unwrap_or_default());
            entries.iter().map(entry).collect::<Vec<_>>().join(", ")
        }
        note => note.as_str().unwrap_or_default().into(),
    };
    let plain = |letter: char| if "'\"\\".contains(letter) { letter.into() } else { letter.escape_debug().to_string() };
    format!("{tool}({arguments})").chars().map(plain).collect()
}

/// Has the run ask on the terminal, if there is one.
pub fn at_the_terminal(run: Run) -> Run {
    let terminal = match (io::stdin().is_terminal(), io::stderr().is_terminal()) {
        (true, _) => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        (_, true) => File::open("/dev/tty"),
        _ => return run,
    };
    let Ok(terminal) = terminal.map(|it| Arc::new(Mutex::new(it))) else { return run };
    run.approve(move |proposal| {
        let terminal = terminal.clone();
        async move {
            match !proposal.needs_person || ask(&*terminal.lock().await, &proposal).await.unwrap_or(false) {
                true => Ok(()),
                false => Err("the person refused it".into()),
            }
        }
    })
}

async fn ask(mut terminal: &File, Proposal { tool, args, line, .. }: &Proposal) -> io::Result<bool> {
    // What the program has printed comes first.
    tokio::time::sleep(Duration::from_millis(20)).await;
    let question = format!("\npysolate-wasm: line {line} asks to call {}\nAllow it? [y/N] ", spell(tool, args));
    if io::stderr().is_terminal() {
        // The program may have left the terminal hiding text.
        io::stderr().write_all(b"\x1b[0m")?;
    } else {
        let _unless_it_is_read_only = terminal.write_all(question.as_bytes());
    }
    io::stderr().write_all(question.as_bytes())?;
    // A terminal is readable once it has a whole line, so a run that is stopped leaves no read behind.
    // SAFETY: the descriptor is borrowed from a file, so it stays open and the same for as long as this lasts.
    let watched = unsafe { AsyncFd::register_with_interest(terminal.as_fd(), Interest::READABLE) }?;
    drop(watched.readable().await?);
    let mut answer = [0; 4096];
    let length = terminal.read(&mut answer)?;
    Ok(matches!(&answer[..length].trim_ascii().to_ascii_lowercase()[..], b"y" | b"yes"))
}
