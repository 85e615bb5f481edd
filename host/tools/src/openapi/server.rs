//! Decides the URL that an operation's path is added to.

use oas3::spec::Server;
use pysolate_contract::Problem;
use serde_json::Value as Json;
use url::Url;

use super::document::{Document, Operation, excerpt, list, typed};
use super::{Api, Spec};

const MAX_SERVERS: usize = 32;

pub(super) struct Base {
    /// With the operator's variables, and with no last slash.
    text: String,
    /// What the operator's URL has after its `?`.
    pub query: String,
    url: Url,
    /// The document's servers, any of which `url` may stand for.
    servers: Vec<Url>,
}

impl Base {
    pub(super) fn of(api: &Api, document: &Document) -> Result<Self, Problem> {
        const FIX: &str = "add url = \"https://...\"";
        let location = if let Spec::Url(_, location) = &api.spec { Some(location) } else { None };
        let root = serde_json::json!({ "url": "/" });
        let server = list(&document.root["servers"]).next().unwrap_or(&root);
        let base = location.or(api.url.as_ref().map(|(_, url)| url));
        let first = locate(server, base);
        let servers = list(&document.root["servers"]).take(MAX_SERVERS).flat_map(|it| locate(it, base)).collect();
        let (text, url) = match (&api.url, &first) {
            (Some(given), _) => given.clone(),
            (None, Err(cause)) => return Err((cause.clone(), FIX).into()),
            (None, Ok(url)) if api.has_credentials && location.is_none_or(|it| it.origin() != url.origin()) => {
                let fix = format!("add url = {:?} if they are meant for that server", excerpt(url.as_str()));
                return Err(("a document may not choose where credentials go", fix).into());
            }
            (None, Ok(url)) => (literal(url), url.clone()),
        };
        let (text, query) = text.split_once('?').unwrap_or((&text, ""));
        Ok(Self { text: text.trim_end_matches('/').into(), query: query.into(), url, servers })
    }

    /// An operation may have servers of its own, as long as one of them lies below one of the document's.
    pub(super) fn for_operation(&self, operation: &Operation<'_>) -> Result<String, String> {
        let mut lists = [operation.own, operation.item].into_iter().map(|it| list(&it["servers"]));
        let Some(servers) = lists.find(|servers| servers.len() > 0) else { return Ok(self.text.clone()) };
        let beside = |server| {
            let own = literal(&locate(server, Some(self.servers.first().unwrap_or(&self.url)))?);
            let below = |base: &Url| {
                // The request has the operator's scheme, whichever these have.
                let base = literal(base);
                let rest = own.split_once(':')?.1.strip_prefix(base.split_once(':')?.1.trim_end_matches('/'))?;
                (rest.is_empty() || rest.starts_with('/'))
                    .then(|| format!("{}{}", self.text, rest.trim_end_matches('/')))
            };
            self.servers
                .iter()
                .chain([&self.url])
                .find_map(below)
                .ok_or_else(|| format!("its server is {}", excerpt(&own)))
        };
        servers.take(MAX_SERVERS).map(beside).min_by_key(Result::is_err).expect("there is a server")
    }
}

fn locate(server: &Json, base: Option<&Url>) -> Result<Url, String> {
    let Server { mut url, variables, .. } = typed(server, &["url", "variables"], "its server")?;
    for (name, variable) in variables.iter().take(64) {
        url = super::document::cut(&url.replacen(&format!("{{{name}}}"), &variable.default, 4), 4096).to_owned();
    }
    let located = Url::options().base_url(base).parse(&url).ok().filter(|_| !url.contains('{'));
    let is_plain = |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none();
    located.filter(is_plain).ok_or_else(|| "it names no server by a full URL".into())
}

/// As a request's template holds it, in which none of it is a variable or a placeholder.
fn literal(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path()).replace('{', "%7B").replace('}', "%7D")
}
