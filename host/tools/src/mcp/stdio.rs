//! Messages as lines on a child's standard input and output.
//!
//! Invariant: lines are written whole and in order, output is always being read, and no line is kept past the limit.

use std::mem;
use std::sync::Arc;

use pysolate_contract::{Failure, FailureKind};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::codec::{self, Incoming};
use super::process::{GRACE, Log, Process};
use super::slots::Slots;
use super::sniff::Sniffer;

/// How many messages may wait for a server that does not read, and how many bytes. They outlive the runs that sent them.
const BACKLOG: usize = 4096;
const BACKLOG_BYTES: usize = 256 << 20;

/// A line, who waits for it to be written, and its share of the backlog.
type Letter = (String, oneshot::Sender<()>, OwnedSemaphorePermit);

#[derive(Clone)]
struct Outbox {
    letters: mpsc::Sender<Letter>,
    room: Arc<Semaphore>,
}

impl Outbox {
    fn new() -> (Self, mpsc::Receiver<Letter>) {
        let (letters, receiver) = mpsc::channel(BACKLOG);
        (Self { letters, room: Semaphore::new(BACKLOG_BYTES).into() }, receiver)
    }

    /// A line that finds no room is dropped, and `done` with it.
    fn post(&self, line: String, done: oneshot::Sender<()>) {
        if let Ok(share) = self.room.clone().try_acquire_many_owned(line.len().min(BACKLOG_BYTES) as u32) {
            let _ = self.letters.try_send((line, done, share));
        }
    }
}

/// The server's input closes with the last clone.
#[derive(Clone)]
pub(super) struct Pipes {
    outbox: Option<Outbox>,
    inbox: Arc<Mutex<mpsc::Receiver<ServerJsonRpcMessage>>>,
    slots: Slots,
}

impl Pipes {
    pub(super) fn new(process: &Process, stdin: ChildStdin, stdout: ChildStdout, limit: u64) -> Self {
        let ((outbox, letters), (received, inbox)) = (Outbox::new(), mpsc::channel(1));
        tokio::spawn(write(stdin, letters));
        let (ending, slots) = (process.ending.clone(), Slots::default());
        let reading = read(stdout, received, slots.clone(), process.log.clone(), limit);
        tokio::spawn(async move {
            // A descendant that left the group may hold the pipe open for ever.
            let orphaned = async {
                ending.wait().await;
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                () = reading => {}
                () = orphaned => {}
            }
        });
        Self { outbox: Some(outbox), inbox: Arc::new(inbox.into()), slots }
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = Failure;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), Failure>> + Send + 'static {
        let (done, written) = oneshot::channel();
        let queued =
            codec::encode(message, &self.slots).map(|line| self.outbox.as_ref().map(|outbox| outbox.post(line, done)));
        async move {
            queued?;
            let unsent = |_| Failure::new(FailureKind::Transient, "the server is not reading; nothing was sent");
            written.await.map_err(unsent)
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.inbox.lock().await.recv().await
    }

    async fn close(&mut self) -> Result<(), Failure> {
        self.outbox = None;
        Ok(())
    }
}

async fn write(mut stdin: ChildStdin, mut letters: mpsc::Receiver<Letter>) {
    while let Some((line, done, _share)) = letters.recv().await {
        if stdin.write_all((line + "\n").as_bytes()).await.is_err() {
            return;
        }
        let _ = done.send(());
    }
}

async fn read(stdout: ChildStdout, received: mpsc::Sender<ServerJsonRpcMessage>, slots: Slots, log: Log, limit: u64) {
    let mut stdout = BufReader::with_capacity(64 << 10, stdout);
    // A line past the limit is only searched for its id, so that just the call that it answers fails.
    let (mut line, mut oversized) = (Vec::new(), None::<Sniffer>);
    while let Ok(chunk @ [_, ..]) = stdout.fill_buf().await {
        let end = chunk.iter().position(|&byte| byte == b'\n');
        let length = end.map_or(chunk.len(), |end| end + 1);
        line.extend_from_slice(&chunk[..length]);
        stdout.consume(length);
        if oversized.is_some() || line.len() as u64 > limit {
            oversized.get_or_insert_default().feed(&mem::take(&mut line));
        }
        if end.is_none() {
            continue;
        }
        let line = mem::take(&mut line);
        let message = match oversized.take() {
            Some(sniffer) => sniffer.id().map(|id| codec::oversized(id.into(), limit)),
            None => match codec::decode(&line, &slots) {
                Incoming::Message(message) => Some(message),
                Incoming::Notification => None,
                Incoming::Noise => {
                    log.add(&line);
                    None
                }
            },
        };
        if let Some(message) = message.and_then(|message| serde_json::from_value(message).ok()) {
            // Reading goes on with no listener, or a server that is shutting down could block on its output.
            let _ = received.send(message).await;
        }
    }
    log.add(&line);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_for_a_server_that_does_not_read_are_bounded_in_bytes() {
        let (outbox, mut letters) = Outbox::new();
        let is_queued = |bytes: usize| {
            let (done, mut written) = oneshot::channel();
            outbox.post(String::from_utf8(vec![0; bytes]).unwrap(), done);
            written.try_recv() == Err(oneshot::error::TryRecvError::Empty)
        };
        assert!(is_queued(BACKLOG_BYTES - 10) && !is_queued(11) && is_queued(10));
        drop(letters.try_recv().unwrap());
        assert!(is_queued(11));
    }
}
