//! A file is read only if it is whole, at a cost in proportion to its length, and it survives being written again.
//! An error is one short line. The tools in a file either are refused or can be described and called.
//!
//! An input is also tried with a true seal, since anyone can compute one.

#![no_main]

use libfuzzer_sys::fuzz_target;
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, Reply, Tool, Toolset, Types};
use pysolate_fuzz::cost::within;
use pysolate_recording::{Start, read, write};

const FIRST_LINE: &[u8] = b"pysolate-recording 1\n";
/// The length and the variant that come before a seal's digest.
const SEAL: &[u8] = b"\x21\0\0\0\x08";

struct Unused;

#[async_trait::async_trait]
impl Tool for Unused {
    async fn call(&self, _: &Call) -> Result<Reply, Failure> {
        unreachable!("reading calls no tool")
    }
}

/// Keeps the whole records that come before any seal, and seals them.
fn reseal(input: &[u8]) -> Vec<u8> {
    let (mut file, mut rest) = (FIRST_LINE.to_vec(), input.get(FIRST_LINE.len()..).unwrap_or_default());
    while let Some(length) = rest.first_chunk().filter(|_| !rest.starts_with(SEAL))
        && let Some(record) = rest.split_off(..4 + u32::from_le_bytes(*length) as usize)
    {
        file.extend(record);
    }
    [&file, SEAL, blake3::hash(&file).as_bytes()].concat()
}

/// Does what a replay does with the recorded tools.
fn use_tools(start: &Start) {
    let Ok(tools) = Toolset::new(start.tools.iter().map(|tool| tool.define(std::sync::Arc::new(Unused), 1)).collect())
    else {
        return;
    };
    let inputs = Value::decode(&start.inputs).unwrap_or_default();
    for tool in tools.iter() {
        assert_eq!(tool.signature(&mut Types::default()).params.len(), tool.params.len());
        _ = tool.bind(vec![inputs.clone(); tool.params.len()], Vec::new());
    }
}

fn check(file: &[u8]) {
    let recording = match within((64 << 10) + file.len() * 256, || read(file)) {
        Ok(recording) => recording,
        Err(error) => {
            let error = error.to_string();
            return assert!(error.len() < 5000 && !error.contains(char::is_control), "{error:?}");
        }
    };
    let (start, journal, end) = &recording;
    assert_eq!(read(&write(start, journal, end)).as_ref(), Ok(&recording));
    use_tools(start);

    let mut rng = fastrand::Rng::with_seed(u64::from_le_bytes(*file.last_chunk().unwrap()));
    let (at, mut changed) = (rng.usize(..file.len()), file.to_vec());
    changed[at] ^= rng.u8(1..);
    assert!(read(&changed).is_err(), "a change to byte {at} went unnoticed");
    assert!(read(&file[..at]).is_err(), "a cut at byte {at} went unnoticed");
    assert!(read(&[file, &[0]].concat()).is_err(), "a byte past the end went unnoticed");
}

fuzz_target!(|input: &[u8]| {
    check(input);
    check(&reseal(input));
});
