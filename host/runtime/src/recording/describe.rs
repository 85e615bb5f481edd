//! A run's start and end, as a recording holds them.

use std::time::Duration;

use pysolate_contract::Limits;
use pysolate_recording::{Cell, End, Start, ToolSignature};

use crate::context::{Context, Launch};
use crate::result::{RunResult, Status};

pub(crate) fn start(run: &Context, Launch { program, package, site, sinks, .. }: &Launch, with_tools: bool) -> Start {
    let Limits { memory, calls, arguments, result, .. } = run.options.limits;
    Start {
        package: package.map(|package| package.name().into()),
        site: site.clone(),
        cell: run.options.cell.as_ref().map(|cell| Cell {
            has_inputs: cell.has_inputs,
            returns: cell.returns,
            echoes: cell.echoes,
            state: Vec::new(),
            has_same_tools: !with_tools,
        }),
        source: program.source.to_vec(),
        filename: program.filename.clone(),
        args: run.options.args.clone(),
        directory: program.directory.clone(),
        inputs: program.inputs.to_vec(),
        sinks: sinks.clone(),
        tools: if with_tools { run.tools().iter().map(ToolSignature::of).collect() } else { Vec::new() },
        memory,
        calls,
        arguments,
        result,
    }
}

/// A suspended cell ends as one that was cancelled does.
pub(super) fn end(result: &RunResult, [stdout, stderr]: &[Vec<u8>; 2]) -> End {
    let is_suspended = result.status == Status::Suspended;
    End {
        stopped: result.is_stopped() || is_suspended,
        cancelled: result.status == Status::Cancelled || is_suspended,
        exit_code: result.exit_code,
        stdout: [&stdout[..], &result.stdout].concat(),
        stderr: [&stderr[..], &result.stderr].concat(),
        value: result.value.encode().unwrap_or_default(),
        limit: result.limit.as_ref().map(|limit| (limit.name.to_owned(), limit.message.clone())),
        elapsed: Duration::from_secs_f64(result.elapsed_ms / 1000.0),
    }
}
