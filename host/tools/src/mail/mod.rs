//! A tool that sends mail through one SMTP server, from one sender, to the recipients that the operator allows.
//!
//! Invariant: before the call, the server learns of a login and nothing else. A message is handed over at most once.

mod address;
mod message;
mod server;
mod stream;
mod tool;

use std::sync::Arc;

use pysolate_contract::{Authority, Contract, Effect, Footprint, ToolDef};
use serde_json::json;

use self::address::{AllowList, MAX_RECIPIENTS};
use self::server::Server;
use self::tool::{SendTool, Sender};
use crate::common::{Declaration, KeyError, record};
use crate::variables::{Env, expand};

/// How the connection is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Security {
    /// TLS from the first byte.
    Tls,
    /// TLS after `STARTTLS`. A server that does not offer it gets nothing.
    StartTls,
    /// None, which is only for a server on this machine.
    Plain,
}

/// The operator's settings. Each text may hold `${NAME}`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Account<'a> {
    /// `HOST` or `HOST:PORT`.
    pub server: &'a str,
    /// The default is [`Security::Tls`] for port 465, and else [`Security::StartTls`].
    pub security: Option<Security>,
    /// The user name and password, if the server wants a login.
    pub login: Option<(&'a str, &'a str)>,
    /// The sender of every message.
    pub from: &'a str,
    /// Who may be written to: addresses, `*@DOMAIN`, or `*` for anyone.
    pub allow: Vec<&'a str>,
    /// How many messages one run may send. The default is 100.
    pub max_messages: u64,
}

impl<'a> Account<'a> {
    /// An account with no login.
    pub fn new(server: &'a str, from: &'a str, allow: Vec<&'a str>) -> Self {
        Self { server, security: None, login: None, from, allow, max_messages: 100 }
    }

    /// The tool `NAME.send`. Defining it makes no connection.
    pub fn tool(&self, name: &str, env: Env<'_>) -> Result<ToolDef, KeyError> {
        let read = |key, text| expand(text, env).map_err(|problem| KeyError::new(key, problem));
        let login = match self.login {
            Some((username, password)) => Some((read("username", username)?, read("password", password)?)),
            None => None,
        };
        let from = address::one(&read("from", self.from)?).ok_or_else(|| {
            KeyError::new("from", ("\"from\" is not one address", "write one like \"Reports <reports@example.com>\""))
        })?;
        let server = Server::new(read("server", self.server)?.trim(), self.security, login, from.email.domain())?;
        let allow = self.allow.iter().map(|pattern| read("allow", pattern)).collect::<Result<Vec<_>, _>>()?;
        let allow = AllowList::new(&allow)?;

        let mut contract = Contract::default();
        (contract.effect, contract.authority) = (Effect::PrepareCommit, Authority::Commit);
        (contract.footprint, contract.concurrency) = (Footprint::Only(vec!["mail".into()]), 4);
        let declaration = declaration(&format!("Send one email, from {}. It may go only to: {allow}.", from.email));
        let sender = Sender::new(name, server, from, allow, self.max_messages);
        Ok(declaration.define(name, "send", contract, SendTool(Arc::new(sender))))
    }
}

fn declaration(summary: &str) -> Declaration {
    let people = json!({"type": ["string", "array"], "items": {"type": "string"}, "maxItems": MAX_RECIPIENTS});
    let mut to = people.clone();
    to["description"] = "Such as \"ada@example.com\" or \"Ada <ada@example.com>\", or a list of them.".into();
    let sent = json!({
        "message_id": {"type": "string"},
        "recipients": {"type": "array", "items": {"type": "string"}},
    });
    Declaration {
        doc: format!(
            "{summary}\n\nIt goes to all of its recipients or to none. After a ToolError that does not say \
             \"nothing was sent\", it may have gone, so do not send it again."
        ),
        params: json!({
            "to": to,
            "subject": {"type": "string", "description": "One line."},
            "body": {"type": "string", "description": "Plain text."},
            "cc": people,
            "bcc": people,
            "html": {"type": "string", "description": "The same body, as HTML."},
            "attachments": {
                "type": "object",
                "additionalProperties": {"type": ["string", "bytes"]},
                "description": "Each file's contents, by its name.",
            },
        }),
        required: 3,
        returns: record("SentMail", sent),
    }
}
