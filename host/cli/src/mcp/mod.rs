//! The `mcp` command: a server on standard input and output, with a tool that runs Python.
//!
//! Invariant: only the protocol is written to standard output, and no request waits for more than it needs. The
//! handshake needs nothing, the list of tools needs the other servers, and only a run needs the compiled guest.

mod approval;
mod images;
mod reply;
mod sessions;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::Args;
use futures::future::{BoxFuture, FutureExt, Shared};
use pysolate::{Config, Kept, Plm, Runtime, STUB_BUDGET, parse_size};
use pysolate_contract::Toolset;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, object,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tokio::runtime::Builder;

use self::approval::Waiting;
use self::sessions::Sessions;
use crate::arguments::{LimitArguments, Mode, limit_flag};
use crate::load;
use crate::process::{block_on, stop_signal};

const TOOL: &str = "run_python";
const PURPOSE: &str = "Runs a Python program, and returns what it printed and the value of its last expression. \
    One program can make many of the tool calls below, and return only what matters of their results.";
/// Some clients show a model only this much of a description.
const SHOWN: usize = 2048;
const SUMMARY: &str = "It runs in a sandbox with the standard library and no network, and keeps variables only in a `session`. \
    These tools are global functions that take and return plain data, and raise ToolError. help(tool) prints the rest.";
const SEARCH: &str = "search_tools";
const SEARCH_PURPOSE: &str = "Finds the functions that run_python's programs can call, and returns their Python stubs.";
const SEARCH_FIRST: &str = "There are too many to show, so find their stubs with search_tools before you call them.";
const FOUND: u64 = 8;
/// Runs and their scouts. Further runs wait their turn.
const GUESTS: u32 = 32;

#[derive(Args)]
pub struct Arguments {
    /// Tools, mounts and limits [default: none]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    mode: Mode,
    /// How much of each of a run's output, error output and value is returned
    #[arg(long, value_name = "SIZE", value_parser = parse_size, default_value = "256KiB")]
    max_reply: u64,
    #[command(flatten)]
    limits: LimitArguments,
}

/// Something that start-up is still working on, or why it failed.
type Awaited<T> = Shared<BoxFuture<'static, Result<T, String>>>;

struct Catalogue {
    tools: Toolset,
    /// That of `run_python`.
    description: String,
    needs_search: bool,
}

struct Sandbox {
    catalogue: Awaited<Arc<Catalogue>>,
    runtime: Awaited<Runtime>,
    plm: Plm,
    max_reply: usize,
    sessions: Arc<Sessions>,
    waiting: Waiting,
}

pub fn run(arguments: Arguments) -> Result<u8> {
    block_on(Builder::new_multi_thread(), serve(arguments))
}

async fn serve(arguments: Arguments) -> Result<u8> {
    let stop = stop_signal()?;
    let mut config = load::unconnected_config(arguments.config.as_deref())?;
    arguments.limits.apply(&mut config.limits);

    let engine = tokio::task::spawn_blocking(|| load::engine_for(GUESTS));
    let config = awaited(async { Ok(load::warned(config.connect().await?)) });
    let connected = || config.clone().map(|config| config.map_err(anyhow::Error::msg));
    let (described, granted) = (connected(), connected());
    let catalogue = awaited(async { describe(&described.await?).map(Arc::new) });
    let runtime = awaited(async {
        let config = granted.await?;
        Ok(Runtime::new(&engine.await??, config)?)
    });
    let max_reply = arguments.max_reply.try_into().unwrap_or(usize::MAX);
    let sandbox = Sandbox {
        catalogue,
        runtime: runtime.clone(),
        plm: arguments.mode.plm,
        max_reply,
        sessions: Arc::default(),
        waiting: Waiting::default(),
    };

    let serving = async {
        match sandbox.serve(rmcp::transport::stdio()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(Into::into),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(anyhow!("the client did not begin an MCP session: {error}")),
        }
    };
    tokio::select! {
        Err(problem) = runtime => Err(anyhow!(problem)),
        served = serving => served.map(|()| 0),
        status = stop => Ok(status),
    }
}

fn describe(config: &Config) -> Result<Catalogue> {
    let (stubs, tools) = (pysolate::stubs_for(config, Kept::WithName)?, pysolate::toolset(config)?);
    let needs_search = tools.stubs().len() > STUB_BUDGET;
    let (whole, head) = (format!("{PURPOSE}\n\n{stubs}"), format!("{PURPOSE} {SUMMARY}"));
    let description = if needs_search {
        format!("{head} {SEARCH_FIRST}\n\n{stubs}")
    } else if whole.len() > SHOWN {
        format!("{head}\n\n{}\n{stubs}", tools.summary(SHOWN - head.len() - 2))
    } else {
        whole
    };
    Ok(Catalogue { tools, description, needs_search })
}

fn awaited<T: Clone>(work: impl Future<Output = Result<T>> + Send + 'static) -> Awaited<T> {
    work.map(|outcome| outcome.map_err(|error| format!("{error:#}"))).boxed().shared()
}

/// The cause goes to standard error, since it may name the Host's files.
fn not_started(_cause: String) -> ErrorData {
    ErrorData::internal_error("Pysolate could not start; see its standard error", None)
}

impl ServerHandler for Sandbox {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("pysolate", env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let catalogue = self.catalogue.clone().await.map_err(not_started)?;
        let code = json!({ "type": "string", "description": "The program's source." });
        let about = "A name of your choice. Programs with the same one share their variables, imports and files.";
        let session = json!({ "type": "string", "description": about });
        let input =
            json!({ "type": "object", "properties": { "code": code, "session": session }, "required": ["code"] });
        let run = Tool::new(TOOL, catalogue.description.clone(), object(input));
        let mut tools = vec![run.with_raw_output_schema(object(reply::schema()).into())];
        if catalogue.needs_search {
            let query =
                json!({ "type": "string", "description": "A few words for what the function does, or its name." });
            let limit = json!({ "type": "integer", "default": FOUND, "minimum": 1, "maximum": 50 });
            let input =
                json!({ "type": "object", "properties": { "query": query, "limit": limit }, "required": ["query"] });
            tools.push(Tool::new(SEARCH, SEARCH_PURPOSE, object(input)));
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name == SEARCH {
            let (catalogue, arguments) =
                (self.catalogue.clone().await.map_err(not_started)?, request.arguments.unwrap_or_default());
            let Some(query) = arguments.get("query").and_then(Value::as_str) else {
                return Ok(reply::refusal("the argument \"query\" is missing or no string; pass a few words").into());
            };
            let limit = arguments.get("limit").and_then(Value::as_u64).unwrap_or(FOUND);
            return Ok(CallToolResult::success(vec![ContentBlock::text(
                catalogue.tools.search(query, limit as usize),
            )])
            .into());
        }
        if request.name != TOOL {
            return Err(ErrorData::invalid_params(format!("there is no such tool; call {TOOL}"), None));
        }
        // Dropping a run stops all that it started. The client expects no answer then.
        let reply = context.ct.run_until_cancelled(self.run_python(request, &context)).await;
        reply.unwrap_or_else(|| Ok(reply::refusal("cancelled").into()))
    }
}

impl Sandbox {
    async fn run_python(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if let Some(state) = &request.request_state {
            let gone = "the run that asked has ended, or has had its answer; it may have had effects before it asked";
            let Some(underway) = self.waiting.answered(state, &request) else { return Ok(reply::refusal(gone).into()) };
            return Ok(self.waiting.follow(underway, context).await);
        }
        let arguments = request.arguments.unwrap_or_default();
        let Some(code) = arguments.get("code").and_then(|code| code.as_str()) else {
            return Ok(reply::refusal("the argument \"code\" is missing or no string; pass the program in it").into());
        };
        let session = match arguments.get("session") {
            None | Some(Value::Null) => None,
            Some(Value::String(name)) => Some(name.clone()).filter(|name| !name.is_empty()),
            Some(_) => {
                return Ok(reply::refusal("the argument \"session\" is no string; pass a name, or leave it out").into());
            }
        };
        let runtime = self.runtime.clone().await.map_err(not_started)?;
        let (run, sessions, most) =
            (runtime.run(code).plm(self.plm).limit_names(limit_flag), self.sessions.clone(), self.max_reply);
        let underway = self.waiting.start(run, session.clone(), context, async move |run| {
            let outcome = if let Some(name) = &session { sessions.run(name, run).await } else { run.await };
            outcome
                .map_or_else(|error| reply::refusal(&error.to_string()), |it| reply::of(&it, session.is_some(), most))
        });
        Ok(self.waiting.follow(underway, context).await)
    }
}
