//! Messages as lines on a child's standard input and output.
//!
//! Invariant: lines are written whole and in order, output is always being read, and no line is kept past the limit.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use pysolate_abi::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::process::{GRACE, Log, Process};
use super::rpc::{self, Incoming, Message, Miss, Transport};
use super::sniff::Sniffer;

/// How many messages may wait for a server that does not read, and how many bytes. They outlive the runs that sent them.
const BACKLOG: usize = 4096;
const BACKLOG_BYTES: usize = 256 << 20;

/// A line, who waits for it to be written, and its share of the backlog.
type Line = (String, oneshot::Sender<()>, OwnedSemaphorePermit);

struct Outbox {
    lines: mpsc::Sender<Line>,
    room: Arc<Semaphore>,
}

impl Outbox {
    fn new() -> (Self, mpsc::Receiver<Line>) {
        let (lines, receiver) = mpsc::channel(BACKLOG);
        (Self { lines, room: Semaphore::new(BACKLOG_BYTES).into() }, receiver)
    }

    /// A line that finds no room is dropped, and `done` with it.
    fn post(&self, line: String, done: oneshot::Sender<()>) {
        if let Ok(share) = self.room.clone().try_acquire_many_owned(line.len().min(BACKLOG_BYTES) as u32) {
            let _ = self.lines.try_send((line, done, share));
        }
    }
}

/// The server's input closes when this is dropped.
pub(super) struct Pipes(Arc<Shared>);

/// Absent once either pipe has closed.
type Shared = Mutex<Option<Open>>;

struct Open {
    outbox: Outbox,
    /// Only its caller keeps an answer alive, so a server cannot fill the Host with ones that nobody wants.
    waiting: HashMap<i64, oneshot::Sender<Result<Value, Miss>>>,
}

impl Pipes {
    pub(super) fn new(process: &Process, stdin: ChildStdin, stdout: ChildStdout, limit: u64) -> Self {
        let (outbox, lines) = Outbox::new();
        let shared = Arc::new(Mutex::new(Some(Open { outbox, waiting: HashMap::new() })));
        let (pipes, ending, log) = (Self(shared.clone()), process.ending.clone(), process.log.clone());
        tokio::spawn(write(stdin, lines));
        tokio::spawn(async move {
            // A descendant that left the group may hold the pipe open for ever.
            let orphaned = async {
                ending.wait().await;
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                () = read(stdout, &shared, log, limit) => {}
                () = orphaned => {}
            }
            shared.lock().take();
        });
        pipes
    }
}

#[async_trait::async_trait]
impl Transport for Pipes {
    async fn send(&self, message: &Message<'_>) -> Result<Value, Miss> {
        let ((done, written), (answer, answered), line) = (oneshot::channel(), oneshot::channel(), message.to_json());
        match &mut *self.0.lock() {
            Some(Open { outbox, waiting }) => {
                waiting.retain(|_, answer| !answer.is_closed());
                waiting.extend(message.id.map(|id| (id, answer)));
                outbox.post(line, done);
            }
            None => return Err(Miss::Unsent("the server has stopped".into())),
        }
        written.await.map_err(|_| Miss::Unsent("the server is not reading".into()))?;
        if message.id.is_some() { answered.await.unwrap_or(Err(Miss::HungUp)) } else { Ok(Value::None) }
    }

    fn is_usable(&self) -> bool {
        self.0.lock().as_ref().is_some_and(|open| !open.outbox.lines.is_closed())
    }

    async fn close(&self) {
        self.0.lock().take();
    }
}

impl Drop for Pipes {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}

async fn write(mut stdin: ChildStdin, mut lines: mpsc::Receiver<Line>) {
    while let Some((line, done, _share)) = lines.recv().await {
        if stdin.write_all((line + "\n").as_bytes()).await.is_err() {
            return;
        }
        let _ = done.send(());
    }
}

/// Reading goes on with no listener, or a server that is shutting down could block on its output.
async fn read(stdout: ChildStdout, shared: &Shared, log: Log, limit: u64) {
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
        let incoming = match oversized.take() {
            Some(sniffer) => {
                sniffer.id().map_or(Incoming::Noise, |id| Incoming::Answer(id, Err(Miss::oversized(limit))))
            }
            None => rpc::decode(&line),
        };
        match (incoming, &mut *shared.lock()) {
            (Incoming::Answer(id, answer), Some(open)) => drop(open.waiting.remove(&id).map(|it| it.send(answer))),
            (Incoming::Request(reply), Some(open)) => open.outbox.post(reply, oneshot::channel().0),
            (Incoming::Noise, _) => log.add(&line),
            _ => {}
        }
    }
    log.add(&line);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_for_a_server_that_does_not_read_are_bounded_in_bytes() {
        let (outbox, mut lines) = Outbox::new();
        let is_queued = |bytes: usize| {
            let (done, mut written) = oneshot::channel();
            outbox.post(String::from_utf8(vec![0; bytes]).unwrap(), done);
            written.try_recv() == Err(oneshot::error::TryRecvError::Empty)
        };
        assert!(is_queued(BACKLOG_BYTES - 10) && !is_queued(11) && is_queued(10));
        drop(lines.try_recv().unwrap());
        assert!(is_queued(11));
    }
}
