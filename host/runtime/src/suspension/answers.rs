//! What a suspended cell is told.
//!
//! Invariant: answers are checked together before any is used, so a bad one leaves the cell as it was.

use std::collections::HashMap;

use pysolate_abi::Value;
use pysolate_contract::{Failure, FailureKind, Limits, Problem, Reply, format_size};
use pysolate_jobs::{Answers, Carried, PendingKind, not_approved};

use crate::error::Error;
use crate::run::random_id;

/// How many of an id's digits are random. The rest check them, and so tell an id that was used from a slip.
const RANDOM_DIGITS: usize = 18;
const FORMS: &str =
    r#"give {"value": ...} or {"error": "..."} for a call, and {"approved": true} or false for an approval"#;

/// The answer to something [`Pending`](pysolate_jobs::Pending).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Answer {
    /// A call's result.
    Value(Value),
    /// Its failure, which raises `ToolError`.
    Error(Failure),
    /// The call may be made.
    Approved,
    /// It may not, for this reason.
    Refused(String),
}

pub(crate) fn question_id() -> String {
    checked(&random_id()[..RANDOM_DIGITS])
}

fn checked(random: &str) -> String {
    format!("{random}{}", &blake3::hash(random.as_bytes()).to_hex()[..6])
}

fn about(id: &str, problem: impl Into<Problem>) -> Problem {
    problem.into().about(format!("the answer {:?}", &id[..id.floor_char_boundary(100)]))
}

impl Answer {
    /// Reads a dict from ids to answers, in the form that the service takes.
    pub fn read_all(answers: Value) -> Result<Vec<(String, Self)>, Error> {
        let no_dict = || Error::Answer(("the answers are no object of ids", r#"write {"ID": {"value": ...}}"#).into());
        let Value::Dict(entries) = answers else { return Err(no_dict()) };
        let entry = |(id, answer)| {
            let Value::Str(id) = id else { return Err(no_dict()) };
            Self::read(answer).map_err(|cause| Error::Answer(about(&id, (cause, FORMS)))).map(|answer| (id, answer))
        };
        entries.into_iter().map(entry).collect()
    }

    fn read(answer: Value) -> Result<Self, String> {
        let Value::Dict(mut entries) = answer else { return Err("it is no object".into()) };
        let mut take = |key: &str| Some(entries.remove(entries.iter().position(|(it, _)| it.as_str() == Some(key))?).1);
        let answer = match (take("value"), take("error"), take("approved")) {
            (Some(value), None, None) => Self::Value(value),
            (None, Some(Value::Str(message)), None) => {
                let kind = take("kind").map_or(Some(FailureKind::Definite), |kind| FailureKind::named(kind.as_str()?));
                let kind = kind.ok_or(r#"its kind is none of "definite", "transient", "throttled" and "unknown""#)?;
                Self::Error(Failure::new(kind, message).with_detail(take("detail").unwrap_or_default()))
            }
            (None, None, Some(Value::Bool(approved))) => match take("reason").unwrap_or_default() {
                _ if approved => Self::Approved,
                Value::Str(reason) => Self::Refused(reason),
                Value::None => Self::Refused("the person refused it".into()),
                _ => return Err("its reason is no string".into()),
            },
            (None, Some(_), None) => return Err("its error is no string".into()),
            (None, None, Some(_)) => return Err("approved is neither true nor false".into()),
            _ => return Err("it has not exactly one of value, error and approved".into()),
        };
        entries.first().map_or(Ok(answer), |(key, _)| Err(format!("it has the unknown key {:.50}", key.to_string())))
    }

    fn check(&self, kind: PendingKind, limits: &Limits) -> Result<(), Problem> {
        let size = |value: &Value| value.encode().map(|it| it.len()).map_err(|error| (error.to_string(), "send less"));
        let size = match (self, kind) {
            (Self::Value(value), PendingKind::Call) => size(value)?,
            (Self::Error(failure), PendingKind::Call) => failure.message.len() + size(&failure.detail)?,
            (Self::Approved, PendingKind::Approval) => 0,
            (Self::Refused(reason), PendingKind::Approval) => reason.len(),
            (_, PendingKind::Call) => return Err(("it is for an approval, and a call is pending", FORMS).into()),
            _ => return Err(("it is for a call, and an approval is pending", FORMS).into()),
        };
        let cause = || format!("it is larger than the result limit of {}", format_size(limits.result));
        if size as u64 > limits.result { Err((cause(), "send less, or answer with an error").into()) } else { Ok(()) }
    }
}

pub(super) fn check(answers: &[(String, Answer)], carried: &Carried, limits: &Limits) -> Result<(), Error> {
    let mut open: HashMap<_, _> = carried.kinds().map(|(id, kind)| (id, Some(kind))).collect();
    for (id, answer) in answers {
        match open.get_mut(&**id).map(Option::take) {
            Some(Some(kind)) => answer.check(kind, limits).map_err(|problem| Error::Answer(about(id, problem)))?,
            Some(None) => return Err(Error::Answer(about(id, ("it is given twice", "remove one")))),
            None if id.get(..RANDOM_DIGITS).is_some_and(|random| checked(random) == *id) => {
                let problem = ("its question has had an answer, or was withdrawn", "answer only what is pending now");
                return Err(Error::NotPending(about(id, problem)));
            }
            None => return Err(Error::Answer(about(id, ("nothing pending has this id", "use the ids in pending")))),
        }
    }
    let none = || Error::Answer(("there are no answers", "answer at least one of what is pending").into());
    if answers.is_empty() { Err(none()) } else { Ok(()) }
}

pub(super) fn deliverable(answers: Vec<(String, Answer)>) -> Answers {
    let outcome = |answer| match answer {
        Answer::Value(value) => Ok(Reply::new(value)),
        Answer::Error(failure) => Err(Failure::new(failure.kind, failure.message).with_detail(failure.detail)),
        Answer::Approved => Ok(Reply::new(Value::None)),
        Answer::Refused(reason) => Err(not_approved(&reason)),
    };
    answers.into_iter().map(|(id, answer)| (id, outcome(answer))).collect()
}
