//! The images of a run's result, as a client's model can take them.
//!
//! Invariant: only what begins as an image does is sent as one, since a model's API refuses a whole request otherwise.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pysolate::{Output, Value};
use rmcp::model::ContentBlock;

const MAX_IMAGES: usize = 20;
/// Its base64 then has 5 MiB.
const MAX_BYTES: usize = 15 << 18;

#[derive(Default)]
pub struct Images(pub Vec<ContentBlock>);

impl Images {
    /// Takes an output's image, and gives its text.
    pub fn of_output(&mut self, output: &Output) -> String {
        let mut images = output.0.iter().filter(|(kind, _)| kind.starts_with("image/"));
        let note = images.find_map(|(_, data)| self.take(data));
        note.map_or_else(|| output.text(), |note| format!("{} {note}", output.text()))
    }

    /// Takes the images out of a value, such as those that a tool gave, and leaves a note in the place of each.
    pub fn of_value(&mut self, value: &Value) -> Value {
        match value {
            Value::List(items) => items.iter().map(|item| self.of_value(item)).collect(),
            Value::Dict(entries) => {
                Value::Dict(entries.iter().map(|(key, item)| (key.clone(), self.of_value(item))).collect())
            }
            leaf => self.take(leaf).map_or_else(|| leaf.clone(), Value::Str),
        }
    }

    fn take(&mut self, data: &Value) -> Option<String> {
        let Value::Bytes(bytes) = data else { return None };
        let kind = match bytes[..] {
            [0x89, b'P', b'N', b'G', b'\r', b'\n', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return None,
        };
        if self.0.len() == MAX_IMAGES || bytes.len() > MAX_BYTES {
            return Some(format!("[image left out; a reply takes {MAX_IMAGES}, each of up to {MAX_BYTES} bytes]"));
        }
        self.0.push(ContentBlock::image(BASE64_STANDARD.encode(bytes), kind));
        Some(format!("[image {}]", self.0.len()))
    }
}
