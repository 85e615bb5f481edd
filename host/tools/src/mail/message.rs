//! Builds a message from a call's arguments.
//!
//! Invariant: no argument can start a header or end the message. Header text holds no control character, and every
//! body is encoded, so the result is ASCII in lines that end with CRLF.

use std::collections::HashSet;
use std::fmt::Write;

use lettre::address::Envelope;
use lettre::message::header::{self, ContentTransferEncoding, ContentType, HeaderName, HeaderValue, Headers};
use lettre::message::{Attachment, Body, Mailbox, Mailboxes, MultiPart, SinglePart};
use lettre::{Address, Message};
use pysolate_abi::Value;
use pysolate_contract::{Call, Failure};

use super::address::{self, AllowList, MAX_RECIPIENTS};
use crate::common::{self, quoted, refusal};

/// With its name, a subject of this many bytes fits the longest line that SMTP carries.
const MAX_SUBJECT: usize = 900;
const MAX_FILE_NAME: usize = 255;
const MAX_ATTACHMENTS: usize = 100;

/// A whole message but for its date.
pub(super) struct Email {
    pub id: String,
    pub from: Address,
    pub recipients: Vec<Address>,
    undated: Vec<u8>,
}

impl Email {
    pub fn new(call: &Call, from: &Mailbox, allow: &AllowList) -> Result<Self, Failure> {
        let [to, cc, bcc] = [people(call, "to", allow)?, people(call, "cc", allow)?, people(call, "bcc", allow)?];
        let everyone = || to.iter().chain(&cc).chain(&bcc).map(|mailbox| mailbox.email.clone());
        if !(1..=MAX_RECIPIENTS).contains(&everyone().count()) {
            return Err(bad(format!("a message needs 1 to {MAX_RECIPIENTS} recipients; change to, cc or bcc")));
        }
        let mut seen = HashSet::new();
        let recipients: Vec<_> = everyone().filter(|it| seen.insert(it.to_string().to_ascii_lowercase())).collect();

        let id = format!("<{:032x}@{}>", fastrand::u128(..), from.email.domain());
        let envelope = Envelope::new(Some(from.email.clone()), recipients.clone()).map_err(unbuilt)?;
        let mut builder = Message::builder().from(from.clone()).envelope(envelope).message_id(Some(id.clone()));
        for (name, people) in [("To", to), ("Cc", cc)].into_iter().filter(|(_, people)| !people.is_empty()) {
            builder = builder.raw_header(address_list(name, people));
        }
        let builder = builder.raw_header(subject(common::text(call, "subject").unwrap_or_default())?);

        let plain = text_part(ContentType::TEXT_PLAIN, common::text(call, "body").unwrap_or_default())?;
        let html = common::text(call, "html").map(|html| text_part(ContentType::TEXT_HTML, html)).transpose()?;
        let files = attachments(call)?;
        let either = |plain, html| MultiPart::alternative().singlepart(plain).singlepart(html);
        let with_files = |mixed| files.iter().cloned().fold(mixed, MultiPart::singlepart);
        let message = match (html, files.is_empty()) {
            (None, true) => builder.singlepart(plain),
            (Some(html), true) => builder.multipart(either(plain, html)),
            (None, false) => builder.multipart(with_files(MultiPart::mixed().singlepart(plain))),
            (Some(html), false) => builder.multipart(with_files(MultiPart::mixed().multipart(either(plain, html)))),
        };
        let mut message = message.map_err(unbuilt)?;
        message.headers_mut().remove::<header::Date>();
        let mut undated = message.formatted();
        // The mark that ends a message begins with a line ending of its own.
        undated.truncate(undated.strip_suffix(b"\r\n").map_or(undated.len(), <[u8]>::len));
        Ok(Self { id, from: from.email.clone(), recipients, undated })
    }

    /// The message, with the present time as its date.
    pub fn dated(&self) -> Vec<u8> {
        let mut date = Headers::new();
        date.set(header::Date::now());
        [date.to_string().as_bytes(), &self.undated].concat()
    }
}

fn bad(message: String) -> Failure {
    refusal("bad-message", format!("nothing was sent: {message}"))
}

fn unbuilt<E>(_: E) -> Failure {
    bad("the message cannot be built; simplify its names and addresses".into())
}

fn people(call: &Call, field: &str, allow: &AllowList) -> Result<Vec<Mailbox>, Failure> {
    let texts = match call.args.get(field) {
        Some(Value::List(items)) => &items[..],
        single => single.map(std::slice::from_ref).unwrap_or_default(),
    };
    let mut people = Vec::new();
    for text in texts.iter().filter_map(Value::as_str).filter(|text| !text.trim().is_empty()) {
        people.extend(address::several(text).ok_or_else(|| {
            let fix = "write an ASCII one like ada@example.com or Ada <ada@example.com>, on one line";
            bad(format!("{field}: {} is not a usable address; {fix}", quoted(text)))
        })?);
    }
    match people.iter().find(|mailbox| !allow.admits(&mailbox.email)) {
        Some(Mailbox { email, .. }) => {
            Err(refusal("denied", format!("nothing was sent: {email} is not allowed; write only to {allow}")))
        }
        None => Ok(people),
    }
}

/// One address to a line. lettre would put them all on one, past the 1,000 bytes that SMTP allows.
fn address_list(name: &'static str, people: Vec<Mailbox>) -> HeaderValue {
    let encode = |mailbox| {
        let mut alone = Headers::new();
        alone.set(header::To::from(Mailboxes::from(vec![mailbox])));
        alone.to_string()["To:".len()..].trim().to_owned()
    };
    let lines: Vec<_> = people.into_iter().map(encode).collect();
    HeaderValue::dangerous_new_pre_encoded(HeaderName::new_from_ascii_str(name), lines.join(", "), lines.join(",\r\n "))
}

fn subject(text: &str) -> Result<HeaderValue, Failure> {
    let (name, text) = (HeaderName::new_from_ascii_str("Subject"), text.trim());
    if text.len() > MAX_SUBJECT || text.contains(|letter: char| letter.is_control() && letter != '\t') {
        return Err(bad(format!("the subject must be one line of at most {MAX_SUBJECT} bytes; move the rest to body")));
    }
    if !text.contains("=?") {
        return Ok(HeaderValue::new(name, text.to_owned()));
    }
    // Left as it is, a reader would take this for encoded text and decode it.
    let (mut words, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.floor_char_boundary(18));
        let escaped = word.bytes().fold(String::new(), |mut escaped, byte| {
            let _ = write!(escaped, "={byte:02X}");
            escaped
        });
        words.push(format!("=?utf-8?q?{escaped}?="));
        rest = after;
    }
    Ok(HeaderValue::dangerous_new_pre_encoded(name, text.to_owned(), words.join("\r\n ")))
}

fn text_part(kind: ContentType, text: &str) -> Result<SinglePart, Failure> {
    // lettre leaves a bare CR alone, and converts line endings in quadratic time. It also ends the last line.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = text.strip_suffix('\n').unwrap_or(&text).replace('\n', "\r\n");
    let body = Body::new_with_encoding(lines, ContentTransferEncoding::QuotedPrintable).map_err(unbuilt)?;
    Ok(SinglePart::builder().content_type(kind).body(body))
}

fn attachments(call: &Call) -> Result<Vec<SinglePart>, Failure> {
    let Some(Value::Dict(files)) = call.args.get("attachments") else { return Ok(Vec::new()) };
    if files.len() > MAX_ATTACHMENTS {
        return Err(bad(format!("a message may have {MAX_ATTACHMENTS} attachments; put them in one archive")));
    }
    let attach = |(name, content): &(Value, Value)| {
        let name = name.as_str().unwrap_or_default();
        let marked = name.contains(|it: char| it.is_control() || "/\\\"".contains(it)) || name.contains("=?");
        if marked || !(1..=MAX_FILE_NAME).contains(&name.len()) {
            let fix = format!("use up to {MAX_FILE_NAME} bytes on one line, with no slash or quote");
            return Err(bad(format!("{} cannot name an attachment; {fix}", quoted(name))));
        }
        let data = common::bytes(content).to_vec();
        let body = Body::new_with_encoding(data, ContentTransferEncoding::Base64).map_err(unbuilt)?;
        let kind = if content.as_str().is_some() { "text/plain; charset=utf-8" } else { "application/octet-stream" };
        Ok(Attachment::new(name.to_owned()).body(body, ContentType::parse(kind).map_err(unbuilt)?))
    };
    files.iter().map(attach).collect()
}
