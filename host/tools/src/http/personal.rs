//! A URL and headers that hold secrets which each request supplies.
//!
//! Invariant: such a secret never comes from the environment, and cannot choose the origin or the path.

use std::cell::RefCell;
use std::collections::HashMap;

use http::HeaderMap;
use pysolate_contract::{Failure, RequestSecrets};

use super::secrets::Secrets;
use super::template::{Address, Template};
use super::{EndpointError, Field, headers};
use crate::variables::Env;

/// What stand in for a request's secrets while a tool is defined. They are too short to be redacted.
const STAND_INS: [&str; 2] = ["0", "1"];

/// A request's text, and the values of the Host's own variables in it.
pub(crate) struct Personal {
    request: String,
    headers: Vec<(String, String)>,
    /// A request secret has no value here.
    variables: HashMap<String, Option<String>>,
}

pub(super) struct Filled {
    pub template: Template,
    pub address: Address,
    pub headers: HeaderMap,
}

pub(super) fn fill(
    request: &str,
    given: &[(&str, &str)],
    env: Env<'_>,
    secrets: &Secrets,
) -> Result<Filled, EndpointError> {
    let (template, address) =
        Template::parse(request, env, secrets).map_err(|problem| Field::Request.error(problem))?;
    let headers = headers::build(given, address.login.as_deref(), env, secrets)?;
    Ok(Filled { template, address, headers })
}

impl Personal {
    /// Fills a request in, and keeps its text if it holds any of the variables in `supplied`.
    pub(super) fn read(
        request: &str,
        given: &[(&str, &str)],
        supplied: &[String],
        env: Env<'_>,
        secrets: &Secrets,
    ) -> Result<(Filled, Option<Self>), EndpointError> {
        let variables = RefCell::new(HashMap::new());
        let with = |stand_in: &str| {
            let env = |name: &str| {
                let value = if supplied.iter().any(|it| it == name) { None } else { Some(env(name)?) };
                variables.borrow_mut().insert(name.to_owned(), value.clone());
                value.or(Some(stand_in.into()))
            };
            fill(request, given, &env, secrets)
        };
        let filled = with(STAND_INS[0])?;
        if variables.borrow().values().all(Option::is_some) {
            return Ok((filled, None));
        }
        let other = with(STAND_INS[1])?;
        if (&filled.address.origin, &filled.template.segments) != (&other.address.origin, &other.template.segments) {
            let cause = "a request secret stands before the query, where a request could choose the server or the path";
            return Err(Field::Request.error((cause, "move it to a header or to a query's value")));
        }
        let headers = given.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Ok((filled, Some(Self { request: request.into(), headers, variables: variables.take() })))
    }

    /// The request for one end user. `secrets` learns of all that is in it.
    pub(super) fn fill(&self, own: &RequestSecrets, secrets: &Secrets) -> Result<Filled, Failure> {
        let lacking = self.variables.iter().filter(|(name, value)| value.is_none() && own.get(name).is_none());
        if let Some(name) = lacking.map(|(name, _)| name).min() {
            return Err(Failure::definite(format!(
                "the tool needs the secret {name}, which the request did not supply"
            )));
        }
        let env = |name: &str| self.variables.get(name)?.clone().or_else(|| own.get(name).map(Into::into));
        let given: Vec<_> = self.headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        let unfit =
            |_| Failure::definite("one of the request's secrets cannot be sent: it is empty, or holds a line break");
        fill(&self.request, &given, &env, secrets).map_err(unfit)
    }
}
