//! Finds `${NAME}` in an operator's text, and reads it from the Host's environment.
//!
//! Invariant: a value is never scanned for further variables, and an error names a variable but never its value.

use pysolate_contract::Problem;

/// Looks a variable up in the Host's environment.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

pub(crate) enum Piece<'a> {
    Text(&'a str),
    Variable { name: &'a str, value: String },
}

/// Splits `text` at its variables. `$${` stands for a literal `${`.
pub(crate) fn split<'a>(mut text: &'a str, env: Env<'_>) -> Result<Vec<Piece<'a>>, Problem> {
    let mut pieces = Vec::new();
    while let Some((before, after)) = text.split_once("${") {
        pieces.push(Piece::Text(before));
        if before.ends_with('$') {
            pieces.push(Piece::Text("{"));
            text = after;
            continue;
        }
        let Some((name, rest)) = after.split_once('}').filter(|(name, _)| is_name(name.trim())) else {
            return Err(("`${` does not start a variable", "write ${NAME}, or $${ for those two characters").into());
        };
        let name = name.trim();
        // A value that was read from a file often keeps that file's last newline.
        let Some(value) = env(name).map(|value| value.trim().to_owned()) else {
            return Err(
                (format!("the environment variable {name} is not set"), "export it before starting Pysolate").into()
            );
        };
        if value.is_empty() {
            return Err((format!("the environment variable {name} is empty"), "give it a value").into());
        }
        pieces.push(Piece::Variable { name, value });
        text = rest;
    }
    pieces.push(Piece::Text(text));
    Ok(pieces)
}

/// `text` with the value of each `${NAME}` in its place.
pub fn expand(text: &str, env: Env<'_>) -> Result<String, Problem> {
    let pieces = split(text, env)?;
    let parts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => *text,
        Piece::Variable { value, .. } => value,
    });
    Ok(parts.collect())
}

/// Whether `text` can name a variable or a placeholder.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
