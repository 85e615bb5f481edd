//! Tool calls. A bad id, size or encoding raises in Python, and never reaches the [`Host`](crate::Host).

use std::time::Duration;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, BindError, Failure, Signature, Types, format_size};
use wasmtime::Result;

use crate::bindings::pysolate::guest::hints;
use crate::bindings::pysolate::guest::plm::{self, Refusal};
use crate::host::{Footing, encode_failure};
use crate::signals;
use crate::state::State;
use crate::stop::{Limit, Stop};

/// The pair of positional and keyword arguments, and then each of those.
const ENVELOPE_LEVELS: usize = 2;

impl State {
    fn bind(&self, tool: u32, encoded: &[u8]) -> Result<Arguments, Refusal> {
        let unknown = || Refusal::ToolError(encode_failure(Failure::definite("there is no such tool")));
        let tool = self.tools.get(ToolId(tool)).ok_or_else(unknown)?;
        let unfit = |problem: &str| Refusal::ValueError(format!("{}() cannot send an argument: {problem}", tool.name));
        if encoded.len() as u64 > self.max_argument_bytes {
            let limit = format_size(self.max_argument_bytes);
            return Err(unfit(&format!(
                "together they are larger than {limit}; send less, or raise the arguments limit"
            )));
        }
        let envelope = Value::decode_nested(encoded, ENVELOPE_LEVELS).map_err(|error| unfit(&error.to_string()))?;
        let (positional, keywords) = open_envelope(envelope).ok_or_else(|| unfit("it is not an argument list"))?;
        tool.bind(positional, keywords).map_err(|error| match error {
            BindError::Wire(error) => unfit(&error.to_string()),
            other => Refusal::TypeError(other.to_string()),
        })
    }
}

type Keywords = Vec<(String, Value)>;

fn open_envelope(envelope: Value) -> Option<(Vec<Value>, Keywords)> {
    let Value::List(parts) = envelope else { return None };
    let Ok([Value::List(positional), Value::Dict(keywords)]) = <[Value; 2]>::try_from(parts) else { return None };
    let named = |(name, value)| if let Value::Str(name) = name { Some((name, value)) } else { None };
    Some((positional, keywords.into_iter().map(named).collect::<Option<_>>()?))
}

impl plm::Host for State {
    async fn linearize(&mut self, tool: u32, arguments: Vec<u8>, line: u32) -> Result<Result<u64, Refusal>> {
        let too_large = arguments.len() as u64 > self.max_argument_bytes && !self.legacy;
        let too_large = self.tools.get(ToolId(tool)).filter(|_| too_large).map(|it| Limit::Arguments(it.name.clone()));
        if let Some(limit) = self.shortage().or(too_large) {
            return Err(Stop { limit, line }.into());
        }
        Ok(match self.bind(tool, &arguments) {
            Ok(args) => self.host.linearize(ToolId(tool), args, line).await?.map_err(Refusal::ToolError),
            Err(refusal) => Err(refusal),
        })
    }

    async fn materialize(&mut self, handle: u64) -> Result<Result<Vec<u8>, Refusal>> {
        let outcome = self.host.materialize(handle).await?;
        // The tool may have installed a handler, and answered without the guest having to wait.
        signals::reassert();
        Ok(outcome.map_err(Refusal::ToolError))
    }

    async fn call(&mut self, tool: u32, arguments: Vec<u8>, line: u32) -> Result<Result<Vec<u8>, Refusal>> {
        match self.linearize(tool, arguments, line).await? {
            Ok(handle) => self.materialize(handle).await,
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    async fn await_any(&mut self, handles: Vec<u64>, timeout: Option<u64>) -> Result<Option<u32>> {
        let timeout = timeout.map(Duration::from_nanos);
        if let Some(first) = self.environment.as_ref().and_then(|it| it.wake(handles.len(), timeout)) {
            return Ok(first?);
        }
        let first = self.host.await_any(&handles, timeout).await?;
        self.environment.iter().for_each(|environment| environment.woke(first));
        Ok(first)
    }

    fn fits(&mut self, tool: u32, arguments: Vec<u8>) -> bool {
        self.bind(tool, &arguments).is_ok()
    }

    fn describe(&mut self, tool: u32) -> Option<Vec<u8>> {
        let tool = self.tools.get(ToolId(tool))?;
        let Signature { params, returns, docstring, .. } = tool.signature(&mut Types::plain(!self.legacy));
        let params = params.into_iter().map(|(name, annotation, default)| {
            Value::List(vec![name.into(), annotation.into(), default.map_or(Value::None, Value::Str)])
        });
        Value::List(vec![(*tool.name).into(), docstring.into(), params.collect(), returns.into()]).encode().ok()
    }

    fn names(&mut self) -> String {
        self.tools.names()
    }

    fn search(&mut self, query: String, limit: u32) -> String {
        self.tools.search(&query, limit as usize)
    }

    fn types(&mut self, mut names: Vec<String>) -> Vec<u8> {
        names.sort_unstable();
        names.dedup();
        let fields = |name: String| {
            let keys = self.tools.typed_dict(&name).filter(|_| !self.legacy)?;
            Some((name, Value::dict(keys.iter().map(|(key, is_required)| (key, (*is_required).into())))))
        };
        Value::dict(names.into_iter().filter_map(fields)).encode().unwrap_or_default()
    }
}

impl hints::Host for State {
    fn miss(&mut self, tool: u32) {
        self.tools.get(ToolId(tool)).inspect(|_| self.host.miss(ToolId(tool)));
    }

    fn reach(&mut self, tool: u32, arguments: Vec<u8>, line: u32) -> Result<()> {
        let Some(definition) = self.tools.get(ToolId(tool)) else { return Ok(()) };
        let arguments = Some(arguments).filter(|arguments| arguments.len() as u64 <= self.max_argument_bytes);
        let envelope = arguments.and_then(|it| open_envelope(Value::decode_nested(&it, ENVELOPE_LEVELS).ok()?));
        let args = envelope.and_then(|(positional, keywords)| definition.bind_partly(positional, keywords));
        Ok(self.host.reach(ToolId(tool), args, line)?)
    }

    fn expects(&mut self) -> Option<bool> {
        self.host.expects()
    }

    fn bookmark(&mut self) -> (u32, Option<Vec<u8>>) {
        self.host.bookmark()
    }

    fn leave_bookmark(&mut self, mark: Vec<u8>) {
        self.host.leave_bookmark(mark);
    }

    fn jump(&mut self, calls: u32) {
        self.host.jump(calls);
    }

    fn ask(
        &mut self,
        tool: u32,
        arguments: Vec<u8>,
        line: u32,
        sure: bool,
        past_exit: bool,
        stops_at_short: bool,
    ) -> Result<Result<Option<Vec<u8>>, Refusal>> {
        let footing = Footing { sure, past_exit, stops_at_short };
        Ok(match self.bind(tool, &arguments) {
            Ok(args) => self.host.ask(ToolId(tool), args, line, footing)?.transpose().map_err(Refusal::ToolError),
            Err(refusal) => Err(refusal),
        })
    }
}
