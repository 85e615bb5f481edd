//! A result as the Host keeps it: encoded for the guest, and as a value too only if that is small.

use std::sync::Arc;

use pysolate_abi::{Value, weight, weight_within};
use pysolate_contract::{Call, Failure, FailureKind, Reply};

/// A heavier value is encoded off the async threads, and is not kept.
const LIGHT: usize = 256 << 10;

/// A result, ready for the guest.
#[derive(Debug)]
pub struct Delivery {
    /// Its encoding on the wire.
    pub encoded: Vec<u8>,
    /// It is the recorded result of a tool that ended its run.
    pub ends_run: bool,
    pub(crate) version: Option<String>,
    value: Option<Arc<Value>>,
    /// The memory that the value takes.
    weight: usize,
}

impl Delivery {
    pub(crate) fn new(reply: Reply, max_bytes: u64) -> Result<Arc<Self>, Failure> {
        let unfit = |error| Failure::definite(format!("the result cannot be delivered: {error}"));
        let mut encoded = reply.value.encode().map_err(unfit)?;
        if encoded.len() as u64 > max_bytes {
            return Err(Failure::too_large(max_bytes));
        }
        let weight = weight(&reply.value);
        let value = (weight <= LIGHT).then(|| Arc::new(reply.value));
        if value.is_none() {
            encoded.shrink_to_fit();
        }
        Ok(Arc::new(Self { value, weight, encoded, ends_run: reply.ends_run, version: reply.version }))
    }

    /// The same, without holding up other tasks.
    pub(crate) async fn of(reply: Reply, call: &Call) -> Result<Arc<Self>, Failure> {
        let max_bytes = call.max_result_bytes;
        if weight_within(&reply.value, LIGHT) {
            return Self::new(reply, max_bytes);
        }
        let encoded = tokio::task::spawn_blocking(move || Self::new(reply, max_bytes)).await;
        encoded.unwrap_or_else(|_| Err(Failure::new(FailureKind::Unknown, "the result could not be encoded")))
    }

    /// The value and the memory that it takes, unless that would be more than `room` to decode.
    pub fn value(&self, room: usize) -> Option<(Arc<Value>, usize)> {
        let decode = || (self.weight <= room).then(|| Value::decode(&self.encoded).ok().map(Arc::new))?;
        Some((self.value.clone().or_else(decode)?, self.weight))
    }

    /// The memory that it holds.
    pub(crate) fn size(&self) -> usize {
        self.encoded.len() + self.value.as_ref().map_or(0, |_| self.weight)
    }
}
