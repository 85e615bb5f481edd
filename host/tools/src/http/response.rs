//! Turns a final response into a result or a failure.
//!
//! Invariant: reading is bounded, and all that the program receives has been decoded first and redacted second.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use encoding_rs::{Encoding, UTF_8};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, SET_COOKIE};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use pysolate_abi::Value;
use pysolate_contract::{Allowance, Call, Failure, FailureKind};

use super::origin::broken;
use super::secrets::Secrets;

/// How much is read of a body that is no result. It far exceeds `DETAIL`, so a secret across that cut is seen whole.
const SKIMMED: u64 = 128 << 10;
const DETAIL: usize = 4096;
const EXCERPT: usize = 200;
/// A longer body is decoded off the async threads.
const INLINE: usize = 64 << 10;
/// No more is allocated on a server's word.
const MAX_RESERVED: usize = 16 << 20;

pub(super) async fn outcome(
    response: Response<Incoming>,
    call: &Call,
    secrets: &Arc<Secrets>,
) -> Result<Value, Failure> {
    let (limit, allowance) = (call.max_result_bytes, call.allowance.as_deref());
    let (head, body) = response.into_parts();
    let (status, media) = (head.status, Media::of(&head.headers));
    if !status.is_success() {
        let mut body = media.inflate(skim(body).await, SKIMMED).unwrap_or_default();
        if body.len() as u64 > SKIMMED
            && let Some(cut) = str::from_utf8(&body).err().filter(|error| error.error_len().is_none())
        {
            body.truncate(cut.valid_up_to());
        }
        let text = media.text(&body).or_else(|| media.is_textual().then(|| String::from_utf8_lossy(&body)));
        return Err(with_pause(failure(status, "", &text.unwrap_or_default(), secrets), status, &head.headers));
    }
    if body.size_hint().lower() > limit {
        return Err(Failure::too_large(limit));
    }
    let body = read_within(body, limit, allowance).await?;
    if body.len() as u64 > limit {
        return Err(Failure::too_large(limit));
    }
    // Compressed text may be a thousand times as long.
    if body.len() <= if media.codings.is_empty() { INLINE } else { INLINE >> 6 } {
        return decode(status, &media, body, limit, secrets);
    }
    if let Some(allowance) = allowance {
        allowance.reserve(size_as_result(media.inflated_size(&body).min(limit))).await;
        allowance.take_turn().await;
    }
    let secrets = secrets.clone();
    let decoded = tokio::task::spawn_blocking(move || decode(status, &media, body, limit, &secrets)).await;
    decoded.unwrap_or_else(|_| Err(Failure::new(FailureKind::Unknown, "the service's answer could not be decoded")))
}

/// Reads to the end, or to the first byte past `limit`.
pub(crate) async fn read(body: Incoming, limit: u64) -> Result<Vec<u8>, Failure> {
    read_within(body, limit, None).await
}

/// A body for which the run has no room yet is left with its server.
async fn read_within(mut body: Incoming, limit: u64, allowance: Option<&dyn Allowance>) -> Result<Vec<u8>, Failure> {
    let most = usize::try_from(limit).unwrap_or(usize::MAX).saturating_add(1);
    let mut bytes = Vec::new();
    while bytes.len() < most {
        let expected = (bytes.len() as u64).saturating_add(body.size_hint().lower()).min(limit);
        if let Some(allowance) = allowance.filter(|_| expected > INLINE as u64) {
            allowance.reserve(size_as_result(expected)).await;
            bytes.reserve((expected as usize).saturating_sub(bytes.len()).min(MAX_RESERVED));
        }
        let Some(frame) = body.frame().await else { break };
        if let Some(data) = frame.map_err(|_| broken())?.data_ref() {
            bytes.extend_from_slice(&data[..data.len().min(most - bytes.len())]);
        }
    }
    Ok(bytes)
}

/// The encoding of JSON for the guest is about half as long again as its text.
fn size_as_result(body: u64) -> u64 {
    body.saturating_mul(3) / 2
}

/// The start of a body that is no result. One that broke off is dropped, since it may end in half a secret.
pub(crate) async fn skim(body: Incoming) -> Vec<u8> {
    read(body, SKIMMED).await.unwrap_or_default()
}

fn decode(status: StatusCode, media: &Media, body: Vec<u8>, limit: u64, secrets: &Secrets) -> Result<Value, Failure> {
    if body.is_empty() {
        return Ok(Value::None);
    }
    let unread = || failure(status, ", but the body is compressed in a way that this tool cannot read", "", secrets);
    let body = media.inflate(body, limit).ok_or_else(unread)?;
    if body.len() as u64 > limit {
        return Err(Failure::too_large(limit));
    }
    let mut value = match media.text(&body) {
        None if media.is_json() => {
            return Err(failure(status, ", but the JSON is not in the encoding that it should be", "", secrets));
        }
        None => Value::Bytes(body),
        Some(text) if !media.is_json() => Value::Str(text.into_owned()),
        Some(text) if text.trim_ascii().is_empty() => Value::None,
        Some(text) => Value::from_json(text.as_bytes())
            .map_err(|error| failure(status, &format!(", but the body is not valid JSON ({error})"), &text, secrets))?,
    };
    secrets.redact(&mut value)?;
    Ok(value)
}

/// The headers by their names in lower case, with the values of a repeated one joined.
pub(super) fn headers(headers: &HeaderMap, with_cookies: bool, secrets: &Secrets) -> Result<Value, Failure> {
    let names = headers.keys().filter(|name| with_cookies || *name != SET_COOKIE);
    let mut all = Value::dict(names.map(|name| {
        let values: Vec<_> = headers.get_all(name).iter().map(|it| String::from_utf8_lossy(it.as_bytes())).collect();
        (name.as_str(), values.join(", ").into())
    }));
    secrets.redact(&mut all).map(|()| all)
}

/// A failure that gives the status, then `remark`, then the start of `body`.
pub(super) fn failure(status: StatusCode, remark: &str, body: &str, secrets: &Secrets) -> Failure {
    let kind = match status.as_u16() {
        429 => FailureKind::Throttled,
        408 | 425 | 503 => FailureKind::Transient,
        500.. => FailureKind::Unknown,
        _ => FailureKind::Definite,
    };
    let body = secrets.excerpt(body, DETAIL);
    let words =
        body.split(|letter: char| letter.is_whitespace() || letter.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");

    let mut message = format!("HTTP {}", status.as_u16());
    message.extend(status.canonical_reason().into_iter().flat_map(|reason| [" ", reason]).chain([remark]));
    if !line.is_empty() {
        message.extend([": ", &secrets.excerpt(&line, EXCERPT), if line.len() > EXCERPT { "..." } else { "" }]);
    }
    let detail = Value::dict([("status", i64::from(status.as_u16()).into()), ("body", body.into())]);
    Failure::new(kind, message).with_detail(detail)
}

/// Adds the pause that a refusal asks for. Some services throttle with a 403.
pub(super) fn with_pause(mut failure: Failure, status: StatusCode, headers: &HeaderMap) -> Failure {
    let asked = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).map(str::trim);
    failure.retry_after = asked.filter(|_| matches!(status.as_u16(), 403 | 429 | 503)).and_then(|text| {
        let until =
            || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
        text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(until)
    });
    if status == StatusCode::FORBIDDEN && failure.retry_after.is_some() {
        failure.kind = FailureKind::Throttled;
    }
    failure
}

/// What the headers say that a body is.
pub(super) struct Media {
    /// Such as `text/html`, in lower case.
    pub name: String,
    /// The inner one is absent for a label that names no known encoding.
    charset: Option<Option<&'static Encoding>>,
    /// How it is compressed, in the order that these were applied.
    codings: Vec<String>,
}

impl Media {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        let lists = headers.get_all(CONTENT_ENCODING).iter().filter_map(|value| value.to_str().ok());
        let codings = lists.flat_map(|list| list.split(',')).map(|coding| coding.trim().to_ascii_lowercase());
        let is_known = |it: &String| matches!(&**it, "br" | "compress" | "deflate" | "gzip" | "x-gzip" | "zstd");
        Self { codings: codings.filter(is_known).collect(), ..Self::named(headers.get(CONTENT_TYPE)) }
    }

    pub(super) fn named(content_type: Option<&HeaderValue>) -> Self {
        let header = content_type.map_or(&[][..], |value| value.as_bytes());
        let header = String::from_utf8_lossy(header).to_ascii_lowercase();
        let mut fields = header.split(';').map(str::trim);
        let name = fields.next().unwrap_or_default().to_owned();
        let label = fields.filter_map(|field| field.split_once('=')).find(|(key, _)| key.trim_end() == "charset");
        let label = label.map(|(_, label)| label.trim_matches([' ', '"', '\'']).replace("latin-1", "latin1"));
        let charset = label.map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        Self { name, charset, codings: Vec::new() }
    }

    /// A guess at the size of what [`inflate`](Self::inflate) gives. A gzip member ends with its own.
    fn inflated_size(&self, body: &[u8]) -> u64 {
        let is_gzip = self.codings.iter().any(|coding| coding.ends_with("gzip"));
        let declared = body.last_chunk().filter(|_| is_gzip).map_or(0, |size| u32::from_le_bytes(*size));
        u64::from(declared).max(body.len() as u64)
    }

    /// The body as it was before compression, to the first byte past `limit`.
    fn inflate(&self, body: Vec<u8>, limit: u64) -> Option<Vec<u8>> {
        let decoder: Box<dyn Read> = match &self.codings[..] {
            [] => return Some(body),
            [coding] if coding.ends_with("gzip") => Box::new(MultiGzDecoder::new(&body[..])),
            [coding] if coding == "deflate" => Box::new(ZlibDecoder::new(&body[..])),
            _ => return None,
        };
        let mut plain = Vec::new();
        decoder.take(limit.saturating_add(1)).read_to_end(&mut plain).ok().map(|_| plain)
    }

    pub(super) fn is_utf8(&self) -> bool {
        self.charset.is_none_or(|charset| charset == Some(UTF_8))
    }

    fn is_textual(&self) -> bool {
        self.is_json() || self.name.starts_with("text/") || self.name.ends_with("xml")
    }

    pub(super) fn is_json(&self) -> bool {
        self.name.ends_with("/json") || self.name.ends_with("+json") || self.name == "application/x-json"
    }

    /// The body as text, if it is text in the encoding that it declares, or else in UTF-8. A byte order mark overrides the charset.
    fn text<'a>(&self, body: &'a [u8]) -> Option<Cow<'a, str>> {
        const BINARY: [&str; 6] =
            ["application/octet-stream", "application/pdf", "audio/", "font/", "image/", "video/"];
        let textual = self.is_textual();
        if !textual && BINARY.iter().any(|prefix| self.name.starts_with(prefix)) {
            return None;
        }
        let (encoding, mark) = match (Encoding::for_bom(body), self.charset) {
            (Some(marked), _) => marked,
            (None, Some(None)) if !body.is_ascii() && !self.is_json() => return None,
            (None, charset) => (charset.flatten().unwrap_or(UTF_8), 0),
        };
        let text = encoding.decode_without_bom_handling_and_without_replacement(&body[mark..])?;
        (textual || !text.contains('\0')).then_some(text)
    }
}
