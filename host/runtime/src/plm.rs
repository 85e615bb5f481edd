//! The Host's side of the PLM imports, and of the scout's.
//!
//! Invariant: nothing that the guest passes is trusted. Ids, handles, sizes and encodings are all checked here, and
//! a bad one raises in Python.

use std::time::Duration;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, BindError, FailureKind, Signature, ToolDef, Toolset, Types};
use pysolate_jobs::{self as jobs, Hint, Origin};
use wasmtime::Result;

use crate::calls::{Calls, OpenCall, encode_failure};
use crate::guest::pysolate::guest::hints;
use crate::guest::pysolate::guest::plm::{self, Refusal};
use crate::guest::{HostState, Role};
use crate::result::{Limit, Stop};

/// The pair of positional and keyword arguments, and then each of those.
const ENVELOPE_LEVELS: usize = 2;

impl Role {
    fn tools(&self) -> &Toolset {
        match self {
            Self::Real(calls) => calls.tools(),
            Self::Scout(pass) => pass.tools(),
        }
    }

    fn calls(&mut self) -> Result<&mut Calls, Refusal> {
        match self {
            Self::Real(calls) => Ok(calls),
            Self::Scout(_) => Err(tool_error("a scout cannot call a tool")),
        }
    }

    fn bind(&self, tool: u32, encoded: &[u8]) -> Result<Arguments, Refusal> {
        let limit = match self {
            Self::Real(calls) => calls.max_argument_bytes,
            Self::Scout(pass) => pass.max_argument_bytes,
        };
        let tool = self.tools().get(ToolId(tool)).ok_or_else(|| tool_error("there is no such tool"))?;
        let unfit =
            |problem: String| Refusal::ValueError(format!("{}() cannot send an argument: {problem}", tool.name));
        if encoded.len() as u64 > limit {
            let limit = pysolate_config::format_size(limit);
            return Err(unfit(format!(
                "together they are larger than {limit}; send less, or raise the arguments limit"
            )));
        }
        let envelope = Value::decode_nested(encoded, ENVELOPE_LEVELS).map_err(|error| unfit(error.to_string()))?;
        let (positional, keywords) =
            open_envelope(envelope).ok_or_else(|| unfit("it is not an argument list".into()))?;
        tool.bind(positional, keywords).map_err(|error| match error {
            BindError::Wire(error) => unfit(error.to_string()),
            other => Refusal::TypeError(other.to_string()),
        })
    }

    async fn materialize(&mut self, call: Result<OpenCall, Refusal>) -> Result<Result<Vec<u8>, Refusal>> {
        match (call, self.calls()) {
            (Ok(call), Ok(calls)) => calls.materialize(call).await,
            (_, Err(refusal)) | (Err(refusal), _) => Ok(Err(refusal)),
        }
    }
}

impl HostState {
    async fn begin_call(&mut self, tool: u32, encoded: &[u8], line: u32) -> Result<Result<OpenCall, Refusal>> {
        if let Some(limit) = self.shortage() {
            return Err(Stop { limit, line }.into());
        }
        match (self.role.bind(tool, encoded), self.role.calls()) {
            (Ok(args), Ok(calls)) => calls.linearize(ToolId(tool), args, line).await,
            (Err(refusal), Ok(calls)) if encoded.len() as u64 > calls.max_argument_bytes && !calls.limits_raise() => {
                let stop = |tool: &ToolDef| Stop { limit: Limit::Arguments(tool.name.clone()), line }.into();
                calls.tools().get(ToolId(tool)).map_or(Ok(Err(refusal)), |tool| Err(stop(tool)))
            }
            (Err(refusal), _) | (_, Err(refusal)) => Ok(Err(refusal)),
        }
    }
}

type Keywords = Vec<(String, Value)>;

fn open_envelope(envelope: Value) -> Option<(Vec<Value>, Keywords)> {
    let Value::List(parts) = envelope else { return None };
    let Ok([Value::List(positional), Value::Dict(keywords)]) = <[Value; 2]>::try_from(parts) else { return None };
    let named = |(name, value)| if let Value::Str(name) = name { Some((name, value)) } else { None };
    Some((positional, keywords.into_iter().map(named).collect::<Option<_>>()?))
}

fn tool_error(message: &str) -> Refusal {
    Refusal::ToolError(encode_failure(message, Value::None, FailureKind::Definite))
}

impl plm::Host for HostState {
    fn prepare(&mut self, tool: u32, arguments: Vec<u8>) -> Option<u64> {
        let (args, calls) = (self.role.bind(tool, &arguments).ok()?, self.role.calls().ok()?);
        // The guest's word that a call will be reached is worth no more than a guess.
        let hint = Hint { tool: ToolId(tool), args, same_path: false, origin: Origin::Plan, line: 0 };
        Some(calls.candidates.issue(calls.jobs.prepare(hint)?))
    }

    async fn linearize(&mut self, tool: u32, arguments: Vec<u8>, line: u32) -> Result<Result<u64, Refusal>> {
        let call = self.begin_call(tool, &arguments, line).await?;
        Ok(call.and_then(|call| Ok(self.role.calls()?.open.issue(call))))
    }

    async fn materialize(&mut self, handle: u64) -> Result<Result<Vec<u8>, Refusal>> {
        let call = self.role.calls().ok().and_then(|calls| calls.open.redeem(handle));
        self.role.materialize(call.ok_or_else(|| tool_error(&jobs::Refusal::NoSuchCall.to_string()))).await
    }

    async fn call(&mut self, tool: u32, arguments: Vec<u8>, line: u32) -> Result<Result<Vec<u8>, Refusal>> {
        let call = self.begin_call(tool, &arguments, line).await?;
        self.role.materialize(call).await
    }

    async fn await_any(&mut self, handles: Vec<u64>, timeout: Option<u64>) -> Result<Option<u32>> {
        let timeout = timeout.map(Duration::from_nanos);
        if let Some(tape) = self.tape.as_ref().filter(|tape| tape.is_playing()) {
            return tape.play_wake(handles.len(), timeout);
        }
        let Ok(calls) = self.role.calls() else { return Ok(None) };
        Ok(calls.await_any(&handles, timeout).await)
    }

    fn fits(&mut self, tool: u32, arguments: Vec<u8>) -> bool {
        self.role.bind(tool, &arguments).is_ok()
    }

    fn discard(&mut self, handle: u64) {
        if let Ok(calls) = self.role.calls()
            && let Some(job) = calls.candidates.redeem(handle)
        {
            calls.jobs.discard(job);
        }
    }

    fn describe(&mut self, tool: u32) -> Option<Vec<u8>> {
        let tool = self.role.tools().get(ToolId(tool))?;
        let Signature { params, returns, docstring, .. } = tool.signature(&mut Types::default());
        let params = params.into_iter().map(|(name, annotation, default)| {
            Value::List(vec![name.into(), annotation.into(), default.map_or(Value::None, Value::Str)])
        });
        Value::List(vec![(*tool.name).into(), docstring.into(), params.collect(), returns.into()]).encode().ok()
    }
}

impl hints::Host for HostState {
    fn miss(&mut self, tool: u32) {
        if let Role::Scout(pass) = &self.role {
            pass.miss(ToolId(tool));
        }
    }

    fn ask(
        &mut self,
        tool: u32,
        arguments: Vec<u8>,
        line: u32,
        same_path: bool,
    ) -> Result<Result<Option<Vec<u8>>, Refusal>> {
        let Role::Scout(pass) = &self.role else { return Ok(Ok(None)) };
        Ok(match self.role.bind(tool, &arguments) {
            Ok(args) => pass.ask(ToolId(tool), args, line, same_path)?.transpose().map_err(Refusal::ToolError),
            Err(refusal) => Err(refusal),
        })
    }
}
