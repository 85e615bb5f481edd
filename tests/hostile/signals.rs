//! A guest that crashes in a process whose signal handlers change.

use pysolate::tool::{Call, Failure, Reply, Tool, ToolDef, async_trait};

use super::alone::ran_elsewhere;
use super::{assert_fails, tenant};

/// Removes the handlers for a crash, and answers at once.
struct Unguard;

#[async_trait]
impl Tool for Unguard {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        for signal in [libc::SIGILL, libc::SIGSEGV] {
            // SAFETY: the default action runs no code of this process.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(Reply::new(true))
    }
}

#[tokio::test]
async fn a_crash_is_caught_just_after_a_tool_has_changed_the_handlers() {
    if !ran_elsewhere() {
        let (runtime, _) = tenant(|config| config.tools.push(ToolDef::new("unguard", &[], Unguard)));
        // In some rounds the guest's turn happens to end between the two calls.
        for _ in 0..50 {
            assert_fails(&runtime.run("import os\nunguard()\nos.abort()").await.unwrap(), "GuestCrash", "");
        }
    }
}
