//! Output and events that wait for their readers, in the program's order.

use std::collections::VecDeque;
use std::pin::Pin;

use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};

use super::event::{Decoder, Event};

/// A program waits for a slow reader once this much memory holds its output.
const MAX_BYTES: usize = 32 << 20;
/// What one piece takes beyond its contents.
const PIECE_OVERHEAD: usize = 64;

type Writers = [Option<Pin<Box<dyn AsyncWrite + Send>>>; 2];

/// Whoever follows a run as it happens. Everything indexed here has standard output at 0 and standard error at 1.
#[derive(Default)]
pub(super) struct Readers {
    pub writers: Writers,
    pub events: Option<mpsc::Sender<Event>>,
}

pub(super) enum Piece {
    Written(usize, Vec<u8>),
    Event(Event),
    End,
}

#[derive(Default)]
pub(super) struct Backlog {
    state: Mutex<State>,
    added: Notify,
    drained: Notify,
}

#[derive(Default)]
struct State {
    pieces: VecDeque<Piece>,
    bytes: usize,
    broken: [bool; 2],
}

impl Piece {
    fn weight(&self) -> usize {
        match self {
            Self::Written(_, bytes) => PIECE_OVERHEAD + bytes.len(),
            Self::Event(event) => PIECE_OVERHEAD + event.weight(),
            Self::End => 0,
        }
    }
}

impl Backlog {
    pub fn add(&self, piece: Piece) {
        let State { pieces, bytes, .. } = &mut *self.state.lock();
        match (pieces.back_mut(), piece) {
            (Some(Piece::Written(last, earlier)), Piece::Written(stream, more)) if *last == stream => {
                *bytes += more.len();
                earlier.extend(more);
            }
            (_, piece) => {
                *bytes += piece.weight();
                pieces.push_back(piece);
                self.added.notify_one();
            }
        }
    }

    pub fn is_broken(&self, stream: usize) -> bool {
        self.state.lock().broken[stream]
    }

    /// If it is full, what completes once a piece has been passed on.
    pub fn wait(&self) -> Option<impl Future<Output = ()>> {
        (self.state.lock().bytes >= MAX_BYTES).then(|| self.drained.notified())
    }

    async fn write(&self, writers: &mut Writers, stream: usize, bytes: &[u8]) {
        if let Some(writer) = &mut writers[stream]
            && (writer.write_all(bytes).await.is_err() || writer.flush().await.is_err())
        {
            (writers[stream], self.state.lock().broken[stream]) = (None, true);
        }
    }

    /// Passes the pieces on, up to the end.
    pub async fn forward(&self, Readers { mut writers, events }: Readers) {
        let mut decoder = Decoder::default();
        loop {
            let Some(piece) = self.state.lock().pieces.pop_front() else {
                self.added.notified().await;
                continue;
            };
            let (weight, is_last) = (piece.weight(), matches!(piece, Piece::End));
            let told: Vec<_> = match piece {
                Piece::End => std::mem::take(&mut decoder).finish().collect(),
                Piece::Event(event) => {
                    if let Event::Display { output } = &event {
                        self.write(&mut writers, 0, (output.text() + "\n").as_bytes()).await;
                    }
                    vec![event]
                }
                Piece::Written(stream, bytes) => {
                    self.write(&mut writers, stream, &bytes).await;
                    events.iter().filter_map(|_| decoder.feed(stream, &bytes)).collect()
                }
            };
            for (sender, event) in events.iter().cycle().zip(told) {
                // A receiver that has gone wants no more.
                let _ = sender.send(event).await;
            }
            self.state.lock().bytes -= weight;
            self.drained.notify_waiters();
            if is_last {
                return;
            }
        }
    }
}
