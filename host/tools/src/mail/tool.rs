//! Stages a message and a connection, and sends at the call.
//!
//! Invariant: a connection is replaced only when it fails at `MAIL`, before the server has any of the message.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use lettre::message::Mailbox;
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, FailureKind, Hooks, Reply, Staged, Tally, Tool};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::address::AllowList;
use super::message::Email;
use super::server::Server;
use crate::common::blocking;

/// Servers limit a client's connections. Past this many that wait for their call, a message connects at its own.
const MAX_WAITING: usize = 4;
/// How long a connection that has waited gets to answer, since a firewall may have dropped it in silence.
const STALE_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Sender {
    /// Its counter in each run's tally.
    counter: String,
    server: Server,
    from: Mailbox,
    allow: AllowList,
    max_messages: u64,
    waiting: Arc<Semaphore>,
}

pub(super) struct SendTool(pub Arc<Sender>);

struct Pending {
    sender: Arc<Sender>,
    mail: Email,
    tally: Tally,
    early: Option<(AsyncSmtpConnection, OwnedSemaphorePermit)>,
}

impl Sender {
    pub fn new(name: &str, server: Server, from: Mailbox, allow: AllowList, max_messages: u64) -> Self {
        let (counter, waiting) = (format!("{name}.send"), Semaphore::new(MAX_WAITING).into());
        Self { counter, server, from, allow, max_messages, waiting }
    }

    /// A connection on which the server has accepted the sender.
    async fn begin(&self, mail: &Email, early: Option<AsyncSmtpConnection>) -> Result<AsyncSmtpConnection, Failure> {
        let mail = || Mail::new(Some(mail.from.clone()), Vec::new());
        if let Some(mut connection) = early
            && let Ok(Ok(_)) = timeout(STALE_AFTER, connection.command(mail())).await
        {
            return Ok(connection);
        }
        let mut connection = self.server.connect().await?;
        connection.command(mail()).await.map_err(|error| self.server.refusal("the sender", &error))?;
        Ok(connection)
    }

    async fn deliver(&self, mail: &Email, early: Option<AsyncSmtpConnection>) -> Result<(), Failure> {
        let mut connection = self.begin(mail, early).await?;
        for recipient in &mail.recipients {
            let accepted = connection.command(Rcpt::new(recipient.clone(), Vec::new())).await;
            accepted.map_err(|error| self.server.refusal(recipient.as_ref(), &error))?;
        }
        let ready = connection.command(Data).await.map_err(|error| self.server.refusal("the message", &error))?;
        if !ready.has_code(354) {
            // It would take the message's lines for commands.
            return Err(Failure::new(
                FailureKind::Transient,
                "nothing was sent: the mail server is out of step; try again",
            ));
        }
        match connection.message(&mail.dated()).await {
            Ok(_) => drop(tokio::spawn(async move { timeout(STALE_AFTER, connection.quit()).await.is_ok() })),
            Err(error) if error.status().is_some() => return Err(self.server.refusal("the message", &error)),
            Err(_) => {
                let message = "the connection broke before the mail server confirmed the message";
                let detail = Value::dict([("reason", "unknown".into()), ("message_id", mail.id.as_str().into())]);
                return Err(Failure::new(FailureKind::Unknown, message).with_detail(detail));
            }
        }
        Ok(())
    }
}

impl SendTool {
    async fn compose(&self, call: &Call) -> Result<Box<Pending>, Failure> {
        let (sender, call) = (self.0.clone(), call.clone());
        blocking(0, move |_| {
            let mail = Email::new(&call, &sender.from, &sender.allow)?;
            Ok(Box::new(Pending { sender, mail, tally: call.tally, early: None }))
        })
        .await
    }
}

#[async_trait]
impl Tool for SendTool {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        self.compose(call).await?.commit().await
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        hooks.stage = true;
        hooks
    }

    async fn stage(&self, call: &Call) -> Result<Box<dyn Staged>, Failure> {
        let mut pending = self.compose(call).await?;
        // A run that has sent all that it may gets no more logins either.
        if call.tally.charge(&self.0.counter, 0, self.0.max_messages.saturating_sub(1))
            && let Ok(place) = self.0.waiting.clone().try_acquire_owned()
        {
            pending.early = Some((self.0.server.connect().await?, place));
        }
        Ok(pending)
    }
}

#[async_trait]
impl Staged for Pending {
    async fn commit(self: Box<Self>) -> Result<Reply, Failure> {
        let Self { sender, mail, tally, early } = *self;
        let (early, limit) = (early.map(|(connection, _place)| connection), sender.max_messages);
        if !tally.charge(&sender.counter, 1, limit) {
            let message =
                format!("nothing was sent: a run may send {limit} messages; send fewer, or raise max_messages");
            return Err(Failure::over_limit(message));
        }
        if let Err(failure) = sender.deliver(&mail, early).await {
            tally.refund(&sender.counter, u64::from(failure.kind != FailureKind::Unknown));
            return Err(failure);
        }
        let recipients = mail.recipients.iter().map(ToString::to_string).collect();
        Ok(Reply::new(Value::dict([("message_id", mail.id.into()), ("recipients", recipients)])))
    }
}
