//! A recording as a file: a line that names the format, then records, each a 32-bit length and a postcard value.
//!
//! Invariant: a file that one release wrote opens in every later one. postcard is positional, so any change to the
//! fields or variants of a type in a record, file answers included, needs a new version with a reader for the old.

use std::borrow::Cow;

use pysolate_contract::Problem;
use serde::{Deserialize, Serialize};

use crate::{CallEntry, Cell, End, FileEntry, Journal, Start, Version};

const MAGIC: &str = "pysolate-recording ";
const VERSIONS: [Version; 2] = [Version::One, Version::Two];
/// More characters than a run writes of any call.
const MAX_SHOWN: usize = 400;

#[derive(Serialize, Deserialize)]
enum Record<'a> {
    Start(Cow<'a, Start>),
    WallClock(Cow<'a, [u64]>),
    MonotonicClock(Cow<'a, [u64]>),
    Random(Cow<'a, [u8]>),
    Stdin(Cow<'a, [u8]>),
    File(Cow<'a, FileEntry>),
    Call(Cow<'a, CallEntry>),
    End(Cow<'a, End>),
    /// The BLAKE3 digest of all that comes before it.
    Seal([u8; 32]),
    Wakes(Cow<'a, [Option<u32>]>),
    /// The name of the guest's package, if it had one.
    Package(Cow<'a, str>),
    /// How many keyword-only parameters each tool has, if any has one.
    KeywordOnly(Vec<usize>),
    OwnModule(Cow<'a, str>),
    Cell(Cow<'a, Cell>),
    Site(Cow<'a, str>),
}

/// A recording as a file.
pub fn write(start: &Start, journal: &Journal, end: &End) -> Vec<u8> {
    let Journal { version, wall_clock, monotonic_clock, random, stdin, files, calls, wakes, own_modules, .. } = journal;
    let keyword_only: Vec<_> = start.tools.iter().map(|tool| tool.keyword_only).collect();
    let records = [Record::Start(Cow::Borrowed(start))]
        .into_iter()
        .chain(start.package.as_ref().map(|name| Record::Package(name.into())))
        .chain(start.site.iter().map(|folder| Record::Site(folder.into())))
        .chain(start.cell.as_ref().map(|cell| Record::Cell(Cow::Borrowed(cell))))
        .chain(keyword_only.iter().any(|&count| count > 0).then_some(Record::KeywordOnly(keyword_only)))
        .chain([Record::WallClock(wall_clock.into()), Record::MonotonicClock(monotonic_clock.into())])
        .chain([Record::Wakes(wakes.into())])
        .chain(own_modules.iter().map(|name| Record::OwnModule(name.into())))
        .chain(random.iter().map(|bytes| Record::Random(bytes.into())))
        .chain(stdin.iter().map(|bytes| Record::Stdin(bytes.into())))
        .chain(files.iter().map(|entry| Record::File(Cow::Borrowed(entry))))
        .chain(calls.iter().map(|entry| Record::Call(Cow::Borrowed(entry))))
        .chain([Record::End(Cow::Borrowed(end))]);
    let mut file = header(*version);
    records.for_each(|record| append(&mut file, &record));
    let seal = Record::Seal(*blake3::hash(&file).as_bytes());
    append(&mut file, &seal);
    file
}

/// Reads a file that [`write()`] wrote, in this release or an earlier one. An error gives the cause and the fix.
pub fn read(file: &[u8]) -> Result<(Start, Journal, End), Problem> {
    let (version, mut rest) = after_header(file)?;
    let (mut start, mut end, mut journal) = (None, None, Journal { version, ..Journal::default() });
    let (mut package, mut site, mut cell, mut keyword_only) = (None, Vec::new(), None, Vec::new());
    let mut last = String::from("its first line");
    loop {
        let at = file.len() - rest.len();
        let fault = |what| (format!("it is {what} at byte {at}, after {last}"), "record the run again");
        let length = rest.split_off(..4).and_then(|word| Some(u32::from_le_bytes(word.try_into().ok()?)));
        let body = length.and_then(|length| rest.split_off(..length as usize)).ok_or_else(|| fault("truncated"))?;
        let record: Record<'_> = postcard::from_bytes(body).map_err(|_| fault("damaged"))?;
        last = record.name(&journal);
        match record {
            Record::Start(record) => start = Some(record.into_owned()),
            Record::Package(name) => package = Some(name.into_owned()),
            Record::Site(folder) => site.push(folder.into_owned()),
            Record::Cell(record) => cell = Some(record.into_owned()),
            Record::KeywordOnly(counts) => keyword_only = counts,
            Record::OwnModule(name) => journal.own_modules.push(name.into_owned()),
            Record::WallClock(readings) => journal.wall_clock.extend(&*readings),
            Record::MonotonicClock(readings) => journal.monotonic_clock.extend(&*readings),
            Record::Random(bytes) => journal.random.push(bytes.into_owned()),
            Record::Stdin(bytes) => journal.stdin.push(bytes.into_owned()),
            Record::File(entry) => journal.files.push(entry.into_owned()),
            Record::Call(entry) => {
                journal.calls.push(CallEntry { spelling: shown(&entry.spelling), ..entry.into_owned() })
            }
            Record::Wakes(wakes) => journal.wakes.extend(&*wakes),
            Record::End(record) => end = Some(record.into_owned()),
            Record::Seal(digest) => {
                let whole = rest.is_empty() && blake3::hash(&file[..at]) == digest;
                let changed = ("it has changed since it was written", "record the run again");
                let (mut start, end) = start.zip(end).filter(|_| whole).ok_or(changed)?;
                start.tools.iter_mut().zip(keyword_only).for_each(|(tool, count)| tool.keyword_only = count);
                return Ok((Start { package, site, cell, ..start }, journal, end));
            }
        }
    }
}

impl Record<'_> {
    fn name(&self, before: &Journal) -> String {
        match self {
            Self::Start(_) | Self::Package(_) | Self::Site(_) | Self::KeywordOnly(_) | Self::OwnModule(_) => {
                "the program".into()
            }
            Self::Cell(_) => "the session".into(),
            Self::WallClock(_) | Self::MonotonicClock(_) => "the clock readings".into(),
            Self::Random(_) => "some random bytes".into(),
            Self::Stdin(_) => "some input".into(),
            Self::File(entry) => format!("the file operation {:?}", shown(&entry.request)),
            Self::Call(entry) => format!("call {}, {}", before.calls.len() + 1, shown(&entry.spelling)),
            Self::Wakes(_) => "the order of concurrent calls".into(),
            Self::End(_) | Self::Seal(_) => "the output".into(),
        }
    }
}

/// The start of a text from the file, with nothing in it that a terminal would act on.
fn shown(text: &str) -> String {
    text.chars().take(MAX_SHOWN).map(|letter| if letter.is_control() { '\u{fffd}' } else { letter }).collect()
}

fn append(file: &mut Vec<u8>, record: &Record<'_>) {
    let body = postcard::to_stdvec(record).expect("every record is plain data of known length");
    file.extend((body.len() as u32).to_le_bytes());
    file.extend(body);
}

fn header(version: Version) -> Vec<u8> {
    format!("{MAGIC}{}\n", version as u8).into_bytes()
}

fn after_header(file: &[u8]) -> Result<(Version, &[u8]), Problem> {
    let known = VERSIONS.into_iter().find_map(|version| Some((version, file.strip_prefix(&*header(version))?)));
    match (known, file.strip_prefix(MAGIC.as_bytes())) {
        (Some(known), _) => Ok(known),
        _ if VERSIONS.iter().any(|version| header(*version).starts_with(file)) => {
            Err(("it is truncated in its first line", "record the run again").into())
        }
        (_, Some(rest)) => {
            let version: String =
                rest.iter().take(9).take_while(|byte| byte.is_ascii_digit()).map(|&byte| char::from(byte)).collect();
            let latest = Version::default() as u8;
            let cause = format!("it has format version {version}, and this Pysolate reads up to {latest}");
            Err((cause, "upgrade Pysolate").into())
        }
        _ => Err(("it is not a recording", "name a file that --record wrote").into()),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// One of each record, spelled out from the tables in `docs/recording.md`.
    fn version_1() -> Vec<u8> {
        let records: [&[u8]; 11] = [
            b"\0\x03f()\x04a.py\x01\x01x\x04/tmp\x01N\x01\x02\x03\
              \x01\x01f\x02Hi\x01\x03in_\x02in\x01\x01\x01T\0\x80\x01\x05\x06\x07",
            b"\x0a\x05numpy",
            b"\x0b\x01\x01",
            b"\x01\x02\x08\x09",
            b"\x02\x01\x0a",
            b"\x09\x02\x01\x04\0",
            b"\x03\x01r",
            b"\x04\x01i",
            b"\x05\x04sync\x01\0",
            b"\x06\x0c0123456789abcdef0123456789abcdef\x03f()\x01\x01\x01F",
            b"\x07\x01\0\x7c\x01o\x01e\x01N\x01\x07timeout\x04late\x02\x03",
        ];
        let mut file = b"pysolate-recording 1\n".to_vec();
        records.iter().for_each(|record| file.extend([&(record.len() as u32).to_le_bytes(), *record].concat()));
        [&file[..], b"\x21\0\0\0\x08", blake3::hash(&file).as_bytes()].concat()
    }

    #[test]
    fn each_record_of_version_1_keeps_its_meaning() {
        let (start, journal, end) = read(&version_1()).unwrap();
        assert_eq!(write(&start, &journal, &end), version_1());

        let Start { package, source, filename, args, directory, inputs, sinks, tools, .. } = &start;
        assert_eq!((package.as_deref(), &**filename, &**directory), (Some("numpy"), "a.py", "/tmp"));
        assert_eq!((&source[..], &inputs[..], &*args[0], sinks[0]), (&b"f()"[..], &b"N"[..], "x", (2, 3)));
        assert_eq!([start.memory, start.calls, start.arguments, start.result], [128, 5, 6, 7]);
        assert_eq!((tools.len(), tools[0].keyword_only), (1, 1));

        let (digest, outcome) = (*b"0123456789abcdef0123456789abcdef", Some(Err(b"F".into())));
        let expected = Journal {
            version: Version::One,
            wall_clock: vec![8, 9],
            monotonic_clock: vec![10],
            wakes: vec![Some(4), None],
            random: vec![b"r".into()],
            stdin: vec![b"i".into()],
            files: vec![FileEntry { request: "sync".into(), answer: vec![0] }],
            calls: vec![CallEntry { tool: 12, digest, spelling: "f()".into(), outcome }],
            ..Journal::default()
        };
        assert_eq!(journal, expected);

        let [stdout, stderr, value] = [b"o", b"e", b"N"].map(Vec::from);
        let (limit, elapsed) = (Some(("timeout".into(), "late".into())), Duration::new(2, 3));
        assert_eq!(end, End { stopped: true, cancelled: false, exit_code: 124, stdout, stderr, value, limit, elapsed });
    }

    #[test]
    fn version_2_adds_the_programs_own_modules() {
        let journal = Journal { own_modules: vec!["json".into()], ..Journal::default() };
        let file = write(&Start::default(), &journal, &End::default());
        assert!(file.starts_with(b"pysolate-recording 2\n"));
        assert!(file.windows(10).any(|record| record == b"\x06\0\0\0\x0c\x04json"));
        assert_eq!(read(&file).unwrap().1, journal);
    }

    #[test]
    fn a_message_shows_little_of_the_file_and_no_control_character() {
        let text = "f(\x1b[2J\n".repeat(10_000);
        let is_fit = |message: &str| message.len() < 1000 && !message.contains(char::is_control);
        let calls = vec![CallEntry { tool: 0, digest: [0; 32], spelling: text.clone(), outcome: None }];
        let files = vec![FileEntry { request: text, answer: Vec::new() }];
        for journal in [Journal { calls, ..Journal::default() }, Journal { files, ..Journal::default() }] {
            let file = write(&Start::default(), &journal, &End::default());
            // This cuts off the seal, and part of the record before it.
            let error = read(&file[..file.len() - 40]).unwrap_err().to_string();
            assert!(error.contains("f(") && is_fit(&error), "{error:?}");
            assert!(read(&file).unwrap().1.calls.iter().all(|call| is_fit(&call.spelling)));
        }
    }
}
