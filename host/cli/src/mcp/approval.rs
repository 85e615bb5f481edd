//! Asks the client's person for an approval, by elicitation. The model never gets to answer.
//!
//! Up to protocol 2025-11-25 a server sends the client a request. Later, it returns the question, and the client calls
//! again with the answer. So a run outlives its call for as long as it waits for one.

use std::collections::VecDeque;

use futures::FutureExt;
use futures::future::RemoteHandle;
use parking_lot::Mutex;
use pysolate::{Proposal, Run, random_id};
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationAction, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::approval::spell;

const KEY: &str = "approval";
/// Each holds a guest. Past this, the oldest is cancelled.
const MAX_WAITING: usize = 16;

type Question = (Proposal, oneshot::Sender<bool>);

/// A run in a task of its own. Dropping this stops it.
pub struct Underway {
    reply: RemoteHandle<CallToolResult>,
    questions: mpsc::UnboundedReceiver<Question>,
    session: Option<String>,
}

/// The runs that wait for their client to call again, by the `requestState` that it is to bring.
#[derive(Default)]
pub struct Waiting(Mutex<VecDeque<(String, Underway, oneshot::Sender<bool>)>>);

fn approves(answer: &ElicitResult) -> bool {
    let fields = answer.content.iter().filter_map(|content| content.as_object()).flat_map(|it| it.values());
    answer.action == ElicitationAction::Accept && fields.into_iter().all(|field| *field != false)
}

impl Waiting {
    /// Starts a run. A new cell ends one of its session's that the client has left waiting.
    pub fn start<F: Future<Output = CallToolResult> + Send + 'static>(
        &self,
        run: Run,
        session: Option<String>,
        context: &RequestContext<RoleServer>,
        execute: impl FnOnce(Run) -> F,
    ) -> Underway {
        self.0.lock().retain(|(_, other, _)| session.is_none() || other.session != session);
        let (asking, questions) = mpsc::unbounded_channel();
        let can_ask = context.client_capabilities().and_then(|it| it.elicitation).is_some_and(|it| it.supports_form());
        let run = run.approve_in_place().approve(move |proposal| {
            let asking = asking.clone();
            async move {
                let (answer, answered) = oneshot::channel();
                match (proposal.needs_person, can_ask) {
                    (false, _) => Ok(()),
                    (_, false) => Err("a person must agree to it, and this client cannot ask one".into()),
                    _ if asking.send((proposal, answer)).is_ok() && answered.await == Ok(true) => Ok(()),
                    _ => Err("the person refused it".into()),
                }
            }
        });
        // Its first poll gives a cell its place among its session's.
        let (task, reply) = execute(run).remote_handle();
        let mut task = Box::pin(task);
        if task.as_mut().now_or_never().is_none() {
            tokio::spawn(task);
        }
        Underway { reply, questions, session }
    }

    /// The run that a call brings an answer for. Each answer is taken once.
    pub fn answered(&self, state: &str, call: &CallToolRequestParams) -> Option<Underway> {
        let waiting = &mut *self.0.lock();
        let (_, underway, answer) = waiting.remove(waiting.iter().position(|(other, ..)| other == state)?)?;
        let given = call.input_responses.as_ref().and_then(|it| serde_json::from_value(it.get(KEY)?.clone()).ok());
        let _unless_it_gave_up = answer.send(given.as_ref().is_some_and(approves));
        Some(underway)
    }

    /// Follows a run to its reply, or to a question that must go back as one.
    pub async fn follow(&self, mut underway: Underway, context: &RequestContext<RoleServer>) -> CallToolResponse {
        loop {
            let (Proposal { tool, args, line, .. }, answer) = tokio::select! {
                reply = &mut underway.reply => return reply.into(),
                Some(question) = underway.questions.recv() => question,
            };
            let message = format!("Line {line} of the program asks to call {}. Allow it?", spell(&tool, &args));
            let form = json!({ "mode": "form", "message": message, "requestedSchema": { "type": "object", "properties": {} } });
            let form: ElicitRequestParams = serde_json::from_value(form).expect("it is a form with no fields");
            if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
                let (state, waiting) = (random_id(), &mut *self.0.lock());
                waiting.push_back((state.clone(), underway, answer));
                waiting.drain(..waiting.len().saturating_sub(MAX_WAITING));
                let requests = [(KEY.into(), InputRequest::Elicitation(ElicitRequest::new(form)))].into();
                return CallToolResponse::InputRequired(InputRequiredResult::new(Some(requests), Some(state)));
            }
            tokio::select! {
                reply = &mut underway.reply => return reply.into(),
                given = context.peer.create_elicitation(form) => drop(answer.send(given.as_ref().is_ok_and(approves))),
            }
        }
    }
}
