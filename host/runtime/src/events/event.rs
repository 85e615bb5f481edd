//! What a run tells its embedder as it happens.

use std::sync::Arc;

use pysolate_abi::{Value, weight};
use pysolate_jobs::Served;
use schemars::JsonSchema;
use serde::Serialize;

use crate::result::Output;

/// Something that a program did. Events come in the program's own order, and are the same in every
/// mode but for `served` and where the text is cut.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Event {
    /// The source is complete, and the program is about to start.
    Sealed,
    /// It wrote to standard output.
    #[non_exhaustive]
    Stdout {
        /// Whole characters. Bytes that are not UTF-8 become U+FFFD.
        text: String,
    },
    /// It wrote to standard error.
    #[non_exhaustive]
    Stderr {
        /// As for standard output.
        text: String,
    },
    /// It showed something.
    #[non_exhaustive]
    Display {
        /// As in the result's `outputs`.
        output: Output,
    },
    /// It called a tool.
    #[non_exhaustive]
    Call {
        /// The call's position in the result's `calls`.
        index: usize,
        /// The tool's name.
        tool: Arc<str>,
        /// A dict from parameter names to arguments.
        args: Value,
        /// The line that made the call.
        line: u32,
    },
    /// It received a call's outcome. A call that was open when the run ended has no such event.
    #[non_exhaustive]
    Return {
        /// The same as in the call's event.
        index: usize,
        /// The tool's name.
        tool: Arc<str>,
        /// How it got its outcome.
        served: Served,
        /// The message of the `ToolError` that it raised.
        error: Option<String>,
    },
}

impl Event {
    /// Roughly the memory that it holds.
    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Sealed => 0,
                Self::Stdout { text } | Self::Stderr { text } => text.len(),
                Self::Display { output } => output.weight(),
                Self::Call { args, .. } => weight(args),
                Self::Return { error, .. } => error.as_ref().map_or(0, String::len),
            }
    }
}

/// Turns output into events, holding back a character until all of its bytes have been written.
#[derive(Default)]
pub(crate) struct Decoder([Vec<u8>; 2]);

impl Decoder {
    /// `stream` is 0 for standard output, and 1 for standard error.
    pub fn feed(&mut self, stream: usize, bytes: &[u8]) -> Option<Event> {
        let held = &mut self.0[stream];
        held.extend_from_slice(bytes);
        let last = held.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
        let rest = held.split_off(held.len() - if unfinished { last.len() } else { 0 });
        Self::event(stream, &std::mem::replace(held, rest))
    }

    pub fn finish(self) -> impl Iterator<Item = Event> {
        self.0.into_iter().enumerate().filter_map(|(stream, held)| Self::event(stream, &held))
    }

    fn event(stream: usize, bytes: &[u8]) -> Option<Event> {
        let text = String::from_utf8_lossy(bytes).into_owned();
        (!text.is_empty()).then_some(if stream == 0 { Event::Stdout { text } } else { Event::Stderr { text } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn however_output_is_cut_its_events_spell_the_same_text() {
        let bytes = ["aé€😀".as_bytes(), b"\xff\xe2\x82z\xf0\x9f"].concat();
        for size in 1..=bytes.len() {
            let mut decoder = Decoder::default();
            let mut events: Vec<_> = bytes.chunks(size).filter_map(|piece| decoder.feed(0, piece)).collect();
            events.extend(decoder.finish());
            let texts =
                events.into_iter().map(|event| if let Event::Stdout { text } = event { text } else { panic!() });
            assert_eq!(texts.collect::<String>(), String::from_utf8_lossy(&bytes), "{size}");
        }
    }
}
