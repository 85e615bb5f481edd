//! A result as the Host keeps it: encoded for the guest, and as a value too only if that is small.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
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

/// Encodes a run's replies without holding up other tasks.
#[derive(Clone, Debug, Default)]
pub(crate) struct Encoder(Arc<Mutex<Backlog>>);

#[derive(Debug, Default)]
struct Backlog {
    heavy: usize,
    waiting: Vec<Waker>,
}

/// Counts a heavy value until it is dropped.
struct Heavy(Encoder);

impl Encoder {
    pub async fn deliver(&self, reply: Reply, call: &Call) -> Result<Arc<Delivery>, Failure> {
        let max_bytes = call.max_result_bytes;
        if weight_within(&reply.value, LIGHT) {
            return Delivery::new(reply, max_bytes);
        }
        let heavy = self.count();
        let encoded = tokio::task::spawn_blocking(move || {
            let _until_freed = heavy;
            Delivery::new(reply, max_bytes)
        });
        encoded.await.unwrap_or_else(|_| Err(Failure::new(FailureKind::Unknown, "the result could not be encoded")))
    }

    fn count(&self) -> Heavy {
        self.0.lock().heavy += 1;
        Heavy(self.clone())
    }

    /// Pauses `request` while a heavy value is being encoded. Tools could otherwise make them faster than they go.
    pub async fn paced<T>(&self, request: impl Future<Output = T>) -> T {
        let mut request = pin!(request);
        poll_fn(|context| {
            let mut backlog = self.0.lock();
            if backlog.heavy > 0 {
                backlog.waiting.push(context.waker().clone());
                return Poll::Pending;
            }
            drop(backlog);
            request.as_mut().poll(context)
        })
        .await
    }
}

impl Drop for Heavy {
    fn drop(&mut self) {
        let mut backlog = self.0.0.lock();
        backlog.heavy -= 1;
        let waiting = std::mem::take(&mut backlog.waiting);
        drop(backlog);
        waiting.into_iter().for_each(Waker::wake);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_request_goes_on_only_once_no_heavy_value_is_left() {
        let encoder = Encoder::default();
        let (answer, answered) = tokio::sync::oneshot::channel();
        let mut request = pin!(encoder.paced(answered));
        assert!(request.as_mut().now_or_never().is_none());
        let [first, second] = [(); 2].map(|()| encoder.count());
        answer.send(7).unwrap();
        drop(first);
        assert!(request.as_mut().now_or_never().is_none());
        let (answer, ()) = tokio::join!(biased; request, async { drop(second) });
        assert_eq!(answer, Ok(7));
    }
}
