//! Makes a request's body from arguments.
//!
//! Invariant: an argument stays within its own field or part.

use std::borrow::Cow;

use bytes::Bytes;
use http::HeaderValue;
use percent_encoding::utf8_percent_encode;
use pysolate_abi::Value;
use pysolate_contract::Failure;

use super::layout::{Format, Layout, Style};
use super::pairs::Argument;
use super::template::COMPONENT;
use crate::common::json_object;

const LONGEST_FORM: usize = 64 << 20;

/// The body and its `Content-Type`, from the argument that is the `whole` of it, or else from its `fields`.
pub(super) fn make<'a>(
    layout: &Layout,
    whole: Option<Argument<'a>>,
    mut fields: Vec<Argument<'a>>,
) -> Result<Option<(Bytes, HeaderValue)>, Failure> {
    let whole = whole.filter(|whole| *whole.value != Value::None || layout.needs_body);
    if whole.is_none() && fields.is_empty() && !layout.needs_body {
        return Ok(None);
    }
    let body = match (layout.format, whole) {
        (Format::Json, Some(whole)) => whole.json(whole.value)?.into(),
        (Format::Json, None) => json_object(fields.iter().map(|field| (field.name, field.value)))?.into(),
        (Format::Raw, None) => Bytes::new(),
        (Format::Raw, Some(whole)) => match whole.value {
            Value::Str(text) => text.clone().into(),
            Value::Bytes(bytes) => bytes.clone().into(),
            _ => return Err(whole.refuse("is sent as it is, so it must be a str or bytes")),
        },
        (format, _) => {
            fields = whole.map_or(Ok(fields), Argument::entries)?;
            if format == Format::Multipart {
                return multipart(&fields).map(Some);
            }
            form(&fields)?.into()
        }
    };
    Ok(Some((body, layout.content_type.clone())))
}

fn form(fields: &[Argument<'_>]) -> Result<String, Failure> {
    let mut form = String::new();
    for field in fields {
        field.pairs("a form", &mut |key, text| {
            let [key, text] = [key, text].map(|it| utf8_percent_encode(it, COMPONENT).to_string());
            form.extend([if form.is_empty() { "" } else { "&" }, &key, "=", &text.replace("%20", "+")]);
            if form.len() > LONGEST_FORM { Err(too_long(field)) } else { Ok(()) }
        })?;
    }
    Ok(form)
}

fn multipart(fields: &[Argument<'_>]) -> Result<(Bytes, HeaderValue), Failure> {
    let (mut parts, mut size) = (Vec::new(), 0);
    for field in fields {
        let items = match field.value {
            Value::List(items) if named_file(field.value).is_none() && field.style != Style::Json => items,
            one => std::slice::from_ref(one),
        };
        for item in items.iter().filter(|item| **item != Value::None) {
            let (head, contents) = part(*field, item)?;
            size += head.len() + contents.len() + 64;
            if size > LONGEST_FORM {
                return Err(too_long(field));
            }
            parts.push((head, contents));
        }
    }
    // No text can hold its own digest.
    let mut digest = blake3::Hasher::new();
    parts.iter().for_each(|(head, contents)| _ = digest.update(head.as_bytes()).update(contents));
    let (boundary, mut body) = (digest.finalize().to_hex()[..40].to_owned(), Vec::with_capacity(size));
    for (head, contents) in parts {
        body.extend(format!("--{boundary}\r\n{head}\r\n").bytes());
        body.extend_from_slice(&contents);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    let content_type = format!("multipart/form-data; boundary={boundary}");
    Ok((body.into(), content_type.try_into().expect("a digest is plain text")))
}

/// Its headers and its contents.
fn part<'a>(field: Argument<'_>, item: &'a Value) -> Result<(String, Cow<'a, [u8]>), Failure> {
    let escaped = |text: &str| text.replace('\\', "%5C").replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let head = format!("Content-Disposition: form-data; name=\"{}\"", escaped(field.name));
    let file = named_file(item).or(match item {
        Value::Bytes(bytes) => Some((field.name, &bytes[..], None)),
        Value::Str(text) if field.style == Style::File => Some((field.name, text.as_bytes(), None)),
        _ => None,
    });
    if let Some((name, contents, kind)) = file {
        let kind = kind.unwrap_or("application/octet-stream");
        if kind.contains(char::is_control) {
            return Err(field.refuse("has a content type with a line break in it; pass one like \"text/csv\""));
        }
        Ok((format!("{head}; filename=\"{}\"\r\nContent-Type: {kind}\r\n", escaped(name)), contents.into()))
    } else if item.is_container() || field.style == Style::Json {
        Ok((format!("{head}\r\nContent-Type: application/json\r\n"), field.json(item)?.into_bytes().into()))
    } else {
        Ok((format!("{head}\r\n"), field.text(item, "a form")?.into_owned().into_bytes().into()))
    }
}

/// A file as `requests` takes one: its name, its bytes, and perhaps its content type.
fn named_file(value: &Value) -> Option<(&str, &[u8], Option<&str>)> {
    let Value::List(items) = value else { return None };
    match &items[..] {
        [Value::Str(name), Value::Bytes(contents)] => Some((name, contents, None)),
        [Value::Str(name), Value::Bytes(contents), Value::Str(kind)] => Some((name, contents, Some(kind))),
        _ => None,
    }
}

fn too_long(field: &Argument<'_>) -> Failure {
    field.refuse("makes the form too long; pass less")
}
