//! Tools that make one HTTP request to an origin that the operator chose.
//!
//! Invariant: arguments fill the holes in a fixed request and change nothing else. Defining a tool does no I/O.

mod connect;
mod escapes;
mod headers;
mod origin;
mod personal;
mod redirect;
pub(crate) mod remote;
mod request;
pub(crate) mod response;
pub(crate) mod secrets;
mod template;
#[cfg(test)]
mod tests;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;

use http::Method;
use pysolate_contract::{Contract, Effect, Problem, ToolDef};

use self::connect::Trust;
use self::origin::Origin;
use self::personal::{Filled, Personal};
use self::request::Format;
use self::secrets::Secrets;
use self::tool::HttpTool;
use crate::variables::Env;

/// An HTTP tool as its operator describes it. It has no `Debug`, since its text may hold secrets.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Endpoint<'a> {
    /// `METHOD URL`, with `{param}` placeholders in the path or query, and `${NAME}` variables anywhere in the URL.
    pub request: &'a str,
    /// Names and values. A value may hold `${NAME}` variables.
    pub headers: Vec<(&'a str, &'a str)>,
    /// The parameters, in order. The default is the URL's placeholders.
    pub params: Option<Vec<&'a str>>,
    /// The parameters that a call may leave out. Those not in `params` follow the rest.
    pub optional: Vec<&'a str>,
    /// What the operator promises. Only a silent read is ever sent again.
    pub contract: Contract,
}

impl<'a> Endpoint<'a> {
    /// An endpoint with no headers and no contract.
    pub fn new(request: &'a str) -> Self {
        Self { request, ..Self::default() }
    }
}

/// Why an [`Endpoint`] cannot be a tool. It never quotes a URL or a header's value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}")]
#[non_exhaustive]
pub struct EndpointError {
    /// The field at fault.
    pub field: Field,
    /// The cause and the fix.
    pub problem: Problem,
}

/// A field of an [`Endpoint`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// [`Endpoint::request`].
    Request,
    /// The entry of [`Endpoint::headers`] at this index.
    Header(usize),
    /// [`Endpoint::params`].
    Params,
    /// [`Endpoint::optional`].
    Optional,
}

impl Field {
    fn error(self, problem: impl Into<Problem>) -> EndpointError {
        EndpointError { field: self, problem: problem.into() }
    }
}

/// Defines HTTP tools that share connections, and that redact each other's secrets.
#[derive(Default)]
pub struct HttpTools {
    origins: HashMap<String, Arc<Origin>>,
    secrets: Arc<Secrets>,
    trust: Trust,
    /// The variables whose values each request supplies.
    request_secrets: Vec<String>,
}

impl HttpTools {
    /// Each call gets the values of these variables from its run.
    pub fn new(request_secrets: &[String]) -> Self {
        Self { request_secrets: request_secrets.into(), ..Self::default() }
    }

    /// Defines one tool, reading its variables from `env` now. The caller still owes it [`ToolDef::check`].
    pub fn define(&mut self, name: &str, endpoint: Endpoint<'_>, env: Env<'_>) -> Result<ToolDef, EndpointError> {
        let (Filled { template, address, headers }, personal) =
            Personal::read(endpoint.request, &endpoint.headers, &self.request_secrets, env, &self.secrets)?;
        let params = template.params(endpoint.params.as_deref(), &endpoint.optional)?;
        let has_body = match template.method {
            Method::GET | Method::HEAD => false,
            Method::POST | Method::PUT | Method::PATCH => true,
            _ => params.iter().any(|param| template.holes().all(|hole| hole != param)),
        };
        let format = Format::of(&headers).or((!has_body).then_some(Format::Json)).ok_or_else(|| {
            let at = endpoint.headers.iter().position(|(name, _)| name.trim().eq_ignore_ascii_case("content-type"));
            Field::Header(at.unwrap_or(0)).error((
                "the body would not follow this Content-Type",
                "give a JSON type or application/x-www-form-urlencoded, \
                 in UTF-8, or remove the header",
            ))
        })?;
        let origin = self.origin(address.origin);
        let silent = endpoint.contract.effect == Effect::SilentRead;
        let tool = HttpTool { template, format, headers, personal, silent, origin, secrets: self.secrets.clone() };

        let names: Vec<_> = params.iter().map(String::as_str).collect();
        let mut definition = ToolDef::new(name, &names, tool).contract(endpoint.contract);
        for param in &mut definition.params {
            param.required = !endpoint.optional.contains(&&*param.key);
        }
        Ok(definition)
    }

    pub(crate) fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    fn origin(&mut self, uri: http::Uri) -> Arc<Origin> {
        self.origins.entry(uri.to_string()).or_insert_with(|| Arc::new(Origin::new(uri, self.trust.clone()))).clone()
    }
}
