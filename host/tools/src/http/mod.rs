//! Tools that make one HTTP request to an origin that the operator chose.
//!
//! Invariant: arguments fill the holes in a fixed request and change nothing else. Defining a tool does no I/O.

mod body;
mod connect;
mod escapes;
mod headers;
pub(crate) mod layout;
mod origin;
mod pairs;
mod personal;
mod redirect;
pub(crate) mod remote;
mod request;
pub(crate) mod response;
mod route;
pub(crate) mod secrets;
pub(crate) mod template;
#[cfg(test)]
mod tests;
mod tool;

use std::collections::HashMap;
use std::sync::Arc;

use http::HeaderMap;
use pysolate_contract::{Contract, Effect, Interner, Problem, ToolDef};

use self::connect::Trust;
use self::layout::Layout;
pub use self::layout::{Place, Placement, Style, WithHeaders};
use self::origin::Origin;
use self::personal::{Filled, Personal};
use self::secrets::Secrets;
use self::template::Template;
use self::tool::HttpTool;
use crate::variables::Env;

/// The shapes of requests, which all tenants share. They hold no origin and no secret.
static TEMPLATES: Interner<Template> = Interner::new();
static LAYOUTS: Interner<Layout> = Interner::new();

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
    /// Where parameters go that are no placeholders. By default, that is the query of a `GET` or `HEAD`, or else the body.
    pub placements: Vec<Placement>,
    /// The body's type, in place of any in `headers`.
    pub content_type: Option<&'a str>,
    /// Whether a body is sent even when no argument goes in it. By default, a `POST`, `PUT` or `PATCH` has one.
    pub needs_body: Option<bool>,
    /// When the program gets the response's status and headers too.
    pub with_headers: WithHeaders,
    /// Whether a redirect to another origin is a failure. Otherwise a read follows it, with no credentials.
    pub same_origin: bool,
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
    /// One of [`Endpoint::placements`] in this place.
    Placement(Place),
}

impl Field {
    fn error(self, problem: impl Into<Problem>) -> EndpointError {
        EndpointError { field: self, problem: problem.into() }
    }
}

/// Defines HTTP tools that share connections, and that redact each other's secrets.
#[derive(Clone, Default)]
pub struct HttpTools {
    origins: HashMap<String, Arc<Origin>>,
    secrets: Arc<Secrets>,
    /// Those of the last tool, which the next is likely to have too.
    headers: Arc<HeaderMap>,
    trust: Trust,
    /// The variables whose values each request supplies.
    pub(crate) request_secrets: Vec<String>,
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
        let params = template.params(&endpoint)?;
        let layout = Layout::new(&endpoint, &template, &headers, &params)?;
        let origin = self.origin(address.origin);
        let silent = endpoint.contract.effect == Effect::SilentRead;
        let (key, mut template) = ([name, endpoint.request].join(" "), Arc::new(template));
        if !endpoint.request.contains("${") && !self.secrets.occur_in(&template.fixed_text()) {
            template = TEMPLATES.intern(key.as_bytes(), template, Template::eq);
        }
        let sensitivity = |headers: &HeaderMap| headers.values().map(|it| it.is_sensitive()).collect::<Vec<_>>();
        if !headers.iter().eq(self.headers.iter()) || sensitivity(&headers) != sensitivity(&self.headers) {
            self.headers = headers.into();
        }
        let tool = HttpTool {
            template,
            layout: LAYOUTS.intern(key.as_bytes(), layout.into(), Layout::eq),
            same_origin: endpoint.same_origin,
            headers: self.headers.clone(),
            personal: personal.map(Box::new),
            silent,
            origin,
            secrets: self.secrets.clone(),
        };

        let names: Vec<_> = params.iter().map(String::as_str).collect();
        let mut definition = ToolDef::new(name, &names, tool).contract(endpoint.contract);
        for param in &mut definition.params {
            param.required = !endpoint.optional.contains(&&*param.key);
        }
        Ok(definition)
    }

    /// The same, with connections of its own.
    pub(crate) fn apart(&self) -> Self {
        Self { origins: HashMap::new(), ..self.clone() }
    }

    /// Checks a URL and its headers, and says whether they hold a credential or a variable.
    pub(crate) fn vet(&self, request: &str, headers: &[(&str, &str)], env: Env<'_>) -> Result<bool, EndpointError> {
        let (filled, _) = Personal::read(request, headers, &self.request_secrets, env, &self.secrets)?;
        Ok(filled.headers.values().any(http::HeaderValue::is_sensitive))
    }

    pub(crate) fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    fn origin(&mut self, uri: http::Uri) -> Arc<Origin> {
        self.origins.entry(uri.to_string()).or_insert_with(|| Arc::new(Origin::new(uri, self.trust.clone()))).clone()
    }
}
