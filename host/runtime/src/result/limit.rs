//! What a run's caller is told of a limit. The cause is the library's, and the fix is in the front end's own terms.

use pysolate_contract::format_size;
use pysolate_sandbox::{Limit, MAX_OPEN_FILES};
use pysolate_vfs::Exceeded;

use super::object::LimitReached;
use crate::options::Options;

pub(super) fn describe(limit: Limit, Options { limits, limit_names, .. }: &Options) -> LimitReached {
    let size = |name, what: &str, limit| (name, format!("{what} passed the {name} limit of {}", format_size(limit)));
    let time = |what| ("timeout", format!("{what} the time limit of {:?}", limits.timeout));
    let count = |name, what, limit| (name, format!("the program passed the limit of {limit} {what}"));
    let (name, cause) = match limit {
        Limit::Time => time("the run passed"),
        Limit::SlowSource => time("the source was too slow to arrive for"),
        Limit::Source => size("source", "the program's text", limits.source),
        Limit::Output => size("output", "what the program printed", limits.output),
        Limit::Memory => size("memory", "the program", limits.memory),
        Limit::Calls => count("calls", "calls", limits.calls),
        Limit::Arguments(tool) => size("arguments", &format!("the arguments for {tool}"), limits.arguments),
        Limit::Result(tool) => size("result", &format!("the result of {tool}"), limits.result),
        Limit::Tool(message) => return LimitReached { name: "tool", message },
        Limit::Approval(tool) => {
            ("approval_timeout", format!("nobody approved or refused {tool} within {:?}", limits.approval_timeout))
        }
        Limit::Value => size("result", "the program's value", limits.result),
        Limit::Files(Exceeded::Bytes) => size("disk", "what the program stored", limits.disk),
        Limit::Files(Exceeded::Entries) => count("files", "new files", limits.files),
        Limit::Files(_) => {
            let message = format!("a run can have {MAX_OPEN_FILES} files open; close some");
            return LimitReached { name: "open", message };
        }
    };
    LimitReached { name, message: format!("{cause}; raise it with {}", limit_names(name)) }
}
