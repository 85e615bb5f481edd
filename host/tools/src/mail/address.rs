//! Reads addresses, and decides who may be written to.
//!
//! Invariant: an address that passes has one meaning. Quoted local parts and the `%` and `!` of source routes, by which a
//! relay would forward to another domain, do not pass.

use std::fmt;

use lettre::Address;
use lettre::message::{Mailbox, Mailboxes};

use crate::common::KeyError;

pub(super) const MAX_RECIPIENTS: usize = 100;
const MAX_ADDRESS: usize = 254;
const MAX_NAME: usize = 200;

/// The mailboxes in a text such as `ada@example.com, Bo <bo@example.com>`.
pub(super) fn several(text: &str) -> Option<Vec<Mailbox>> {
    if text.len() > MAX_RECIPIENTS * (MAX_ADDRESS + MAX_NAME) || text.trim().contains(char::is_control) {
        return None;
    }
    let mailboxes: Vec<_> = text.trim().parse::<Mailboxes>().ok()?.into();
    // A reader would decode "=?", and so show what the program did not write.
    let sound_name = |name: &String| name.len() <= MAX_NAME && !name.contains("=?");
    let sound = |mailbox: &Mailbox| is_plain(&mailbox.email) && mailbox.name.as_ref().is_none_or(sound_name);
    mailboxes.iter().all(sound).then_some(mailboxes)
}

pub(super) fn one(text: &str) -> Option<Mailbox> {
    <[Mailbox; 1]>::try_from(several(text)?).ok().map(|[mailbox]| mailbox)
}

fn is_plain(address: &Address) -> bool {
    let made_of = |text: &str, marks: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    made_of(address.user(), "._-+'=&#~")
        && !address.user().starts_with('-')
        && made_of(address.domain(), ".-_")
        && address.to_string().len() <= MAX_ADDRESS
}

/// Patterns in lower case: an address, `*@DOMAIN` or `*`.
pub(super) struct AllowList(Vec<String>);

impl AllowList {
    pub fn new(patterns: &[String]) -> Result<Self, KeyError> {
        const FIX: &str = "list addresses, \"*@example.com\" for a domain, or \"*\" for anyone";
        let patterns: Vec<_> = patterns.iter().map(|pattern| pattern.trim().to_ascii_lowercase()).collect();
        let valid = |pattern: &String| {
            let example = pattern.strip_prefix("*@").map_or(pattern.clone(), |domain| format!("anyone@{domain}"));
            pattern == "*" || example.parse().is_ok_and(|address| is_plain(&address))
        };
        match patterns.iter().position(|pattern| !valid(pattern)) {
            _ if patterns.is_empty() => Err(KeyError::new("allow", ("\"allow\" is empty", FIX))),
            Some(index) => Err(KeyError::new("allow", (format!("item {} of \"allow\" is unusable", index + 1), FIX))),
            None => Ok(Self(patterns)),
        }
    }

    pub fn admits(&self, address: &Address) -> bool {
        let forms = ["*".into(), format!("*@{}", address.domain()), address.to_string()];
        self.0.iter().any(|pattern| forms.iter().any(|form| form.eq_ignore_ascii_case(pattern)))
    }
}

impl fmt::Display for AllowList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 20;
        match self.0.split_at_checked(SHOWN) {
            _ if self.0.iter().any(|pattern| pattern == "*") => f.write_str("anyone"),
            Some((shown, rest @ [_, ..])) => write!(f, "{} and {} more", shown.join(", "), rest.len()),
            _ => f.write_str(&self.0.join(", ")),
        }
    }
}
