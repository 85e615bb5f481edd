//! `run --watch`: one runtime, which runs the program again each time it or the configuration is saved.

use std::future::pending;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::FutureExt;
use pysolate::{Config, Runtime};
use tokio::runtime::Builder;
use tokio::sync::{Notify, oneshot};

use crate::arguments::RunArguments;
use crate::load;
use crate::process::{block_on, complain, stop_signal};
use crate::run::{Job, with_flags};

/// Polling also sees a file that an editor replaces, or that is on a network or container mount.
const POLL: Duration = Duration::from_millis(50);
const INTERRUPTED: u8 = 130;

pub fn run(arguments: &RunArguments) -> Result<u8> {
    ensure!(!load::is_stdin(&arguments.file), "--watch cannot watch standard input; name the program's file");
    let (mut program, mut settings) =
        (Watched::new(Some(&arguments.file)), Watched::new(arguments.grants.config.as_deref()));
    let mut config = futures::executor::block_on(configure(arguments, &Config::default()))?;
    Job::open(arguments, &config.limits)?;
    let runtime = Runtime::new(&load::engine()?, config.clone())?;
    block_on(Builder::new_current_thread(), async {
        let (stop, reloaded) = (stop_signal()?.shared(), Notify::new());
        let reloading = async {
            loop {
                settings.saved().await;
                match reload(arguments, &runtime, &mut config).await {
                    Ok(()) => reloaded.notify_one(),
                    Err(error) => complain(format_args!("{error:#}\nthe previous configuration stays in force")),
                }
            }
        };
        let running = async {
            while stop.peek().is_none() {
                let edited = once(arguments, &runtime, &mut program, stop.clone()).await;
                tokio::select! {
                    biased;
                    _ = stop.clone() => {}
                    () = async {}, if edited => {}
                    () = program.saved() => {}
                    () = reloaded.notified() => {}
                }
                // The next run has the newest configuration, whatever started it.
                reloaded.notified().now_or_never();
            }
        };
        tokio::select! {
            () = running => {}
            () = reloading => {}
        }
        config.servers.close().await;
        Ok(stop.await)
    })
}

/// Runs the program, and says whether it was cut short because its file was saved.
async fn once(
    arguments: &RunArguments,
    runtime: &Runtime,
    program: &mut Watched<'_>,
    stop: impl Future<Output = u8> + Send + 'static,
) -> bool {
    let (cancel, cancelled) = oneshot::channel::<()>();
    let stop = async {
        tokio::select! {
            status = stop => status,
            _ = cancelled => INTERRUPTED,
        }
    };
    let mut edited = false;
    let editing = async {
        program.saved().await;
        edited = true;
        drop(cancel);
        pending().await
    };
    let ended = tokio::select! {
        ended = async { Job::open(arguments, &runtime.limits())?.run(runtime, None, stop).await } => ended,
        never = editing => never,
    };
    match ended {
        _ if edited => {}
        Ok(status) => complain(format_args!("exit status {status}; waiting for a change")),
        Err(error) => complain(format_args!("{error:#}\nwaiting for a change")),
    }
    edited
}

async fn configure(arguments: &RunArguments, previous: &Config) -> Result<Config> {
    let config = arguments.grants.config.as_ref().map(Config::load).transpose()?.unwrap_or_default();
    with_flags(crate::load::warned(config.reusing(previous).connect().await?), arguments)
}

async fn reload(arguments: &RunArguments, runtime: &Runtime, config: &mut Config) -> Result<()> {
    let next = configure(arguments, config).await?;
    complain(format_args!("reloaded: {}", runtime.reload(next.clone())?));
    *config = next;
    Ok(())
}

struct Watched<'a> {
    path: Option<&'a Path>,
    seen: Option<Stamp>,
}

/// A file's inode, size and time of change.
type Stamp = (u64, u64, i64, i64);

impl<'a> Watched<'a> {
    fn new(path: Option<&'a Path>) -> Self {
        Self { path, seen: stamp(path) }
    }

    /// Completes once the file has changed, and has then been left alone for a moment.
    async fn saved(&mut self) {
        let mut last = self.seen;
        loop {
            tokio::time::sleep(POLL).await;
            let now = stamp(self.path);
            if now != self.seen && now == std::mem::replace(&mut last, now) {
                self.seen = now;
                return;
            }
        }
    }
}

fn stamp(path: Option<&Path>) -> Option<Stamp> {
    path?.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
