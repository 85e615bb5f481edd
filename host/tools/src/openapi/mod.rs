//! Turns the operations of an OpenAPI document into HTTP tools.
//!
//! Invariant: a document shapes requests and nothing else. It reads no variable, names no further document, and never
//! chooses the origin that gets the operator's credentials.

mod body;
mod document;
mod inputs;
mod operation;
mod schemas;
mod server;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pysolate_abi::Value;
use pysolate_contract::{Call, Problem};
use url::Url;

pub use self::document::{Document, Operation};
pub use self::operation::Tools;
use crate::common::KeyError;
use crate::http::{Endpoint, Field, HttpTools};
use crate::variables::{self, Env};

const FETCH_TIMEOUT: Duration = Duration::from_secs(60);

/// An API as its operator describes it. It has no `Debug`, since its text may hold secrets.
#[derive(Default)]
#[non_exhaustive]
pub struct Declaration<'a> {
    /// The document's file or URL.
    pub spec: &'a str,
    /// What each operation's path is added to. The default is the document's first server.
    pub url: Option<&'a str>,
    /// What every request carries.
    pub headers: Vec<(&'a str, &'a str)>,
    /// As [`Endpoint::same_origin`].
    pub same_origin: bool,
}

/// An API whose settings have been checked, and whose variables have been read.
#[derive(Clone)]
pub struct Api {
    spec: Spec,
    /// As it was written, and as it is with its variables and without its query.
    url: Option<(String, Url)>,
    headers: Vec<(String, String)>,
    has_credentials: bool,
    same_origin: bool,
    variables: HashMap<String, String>,
    http: HttpTools,
}

#[derive(Clone)]
enum Spec {
    File(PathBuf),
    Url(String, Url),
}

impl Api {
    /// It does no I/O. A relative file is in `folder`.
    pub fn new(given: Declaration<'_>, folder: &Path, http: &HttpTools, env: Env<'_>) -> Result<Self, KeyError> {
        let variables = RefCell::new(HashMap::new());
        let env = |name: &str| env(name).inspect(|value| _ = variables.borrow_mut().insert(name.into(), value.clone()));
        let located = |key, text: &str| {
            http.vet(&format!("GET {text}"), &[], &env).map_err(|error| KeyError::new(key, error.problem))?;
            let base = variables::expand(text.split('?').next().unwrap_or(text), &env);
            let url = Url::parse(&base.map_err(|problem| KeyError::new(key, problem))?).ok();
            let url = url.filter(|url| url.query().is_none() || key == "spec");
            let unfit = || KeyError::new(key, ("a variable holds the URL's query", "write the query in this file"));
            Ok((text.trim().to_owned(), url.ok_or_else(unfit)?))
        };
        let spec = variables::expand(given.spec.trim(), &env).map_err(|problem| KeyError::new("spec", problem))?;
        let spec = match spec.contains("://") {
            true => located("spec", given.spec).map(|(text, url)| Spec::Url(text, url))?,
            false => Spec::File(folder.join(spec)),
        };
        let url = given.url.map(|url| located("url", url)).transpose()?;
        let request = format!("GET {}", given.url.unwrap_or("http://api.invalid"));
        let has_credentials = http.vet(&request, &given.headers, &env).map_err(|error| {
            KeyError::new(if error.field == Field::Request { "url" } else { "headers" }, error.problem)
        })?;
        let headers = given.headers.iter().map(|&(name, value)| (name.trim().into(), value.into())).collect();
        let (same_origin, variables) = (given.same_origin, variables.take());
        Ok(Self { spec, url, headers, has_credentials, same_origin, variables, http: http.clone() })
    }

    /// The document, if it is a file.
    pub fn read(&self) -> Option<Result<Document, Problem>> {
        let Spec::File(path) = &self.spec else { return None };
        Some(Document::read(path))
    }

    /// The document, wherever it is. Any executor can await it.
    pub async fn fetch(&self) -> Result<Document, Problem> {
        let (api, (done, fetched)) = (self.clone(), tokio::sync::oneshot::channel());
        let fetch = move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.map(|runtime| drop(done.send(runtime.block_on(api.download()))))
        };
        // Either failure drops the sender.
        drop(std::thread::Builder::new().name("pysolate-openapi".into()).spawn(fetch));
        let failed = ("the Host cannot start a thread", "raise its limits on processes and open files");
        fetched.await.unwrap_or_else(|_| Err(failed.into()))
    }

    async fn download(&self) -> Result<Document, Problem> {
        let (text, location) = match &self.spec {
            Spec::File(path) => return Document::read(path),
            Spec::Url(text, location) => (text, location),
        };
        let is_own = self.url.as_ref().is_none_or(|(_, url)| url.origin() == location.origin());
        let has_values = |(_, value): &(&str, &str)| variables::expand(value, &self.env()).is_ok();
        let request = format!("GET {text}");
        let mut endpoint = Endpoint::new(&request);
        endpoint.headers = self.headers().filter(|header| is_own && has_values(header)).collect();
        // These connections end with this runtime, so the API's tools must not share them.
        let tool = self.http.apart().define("spec", endpoint, &self.env()).map_err(|error| error.problem)?;
        let unfetched =
            |cause: &str| Problem::from((format!("it cannot be fetched: {cause}"), "check spec and headers"));
        let args = tool.bind(Vec::new(), Vec::new()).map_err(|_| unfetched("its URL has a placeholder"))?;
        let reply = tokio::time::timeout(FETCH_TIMEOUT, tool.tool.call(&Call::new(args, document::LARGEST))).await;
        let reply = reply.map_err(|_| unfetched("it did not come in time"))?;
        match reply.map_err(|failure| unfetched(&failure.message))?.value {
            Value::Bytes(bytes) => Document::parse(&bytes),
            Value::Str(text) => Document::parse(text.as_bytes()),
            json => Document::parse(json.to_json().unwrap_or_default().as_bytes()),
        }
    }

    fn env(&self) -> impl Fn(&str) -> Option<String> {
        |name| self.variables.get(name).cloned()
    }

    fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, value)| (&**name, &**value))
    }
}
