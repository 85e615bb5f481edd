//! Durations and sizes as people write them.
//!
//! Invariant: parsing is exact integer arithmetic that never overflows or panics, and an error never quotes its input.

use std::time::Duration;

const SECOND: u64 = 1_000_000_000;
const DURATION_FIX: &str = "write a number and one of ms, s, m, h or d, such as \"30s\" or \"250ms\"";
const SIZE_FIX: &str = "write a number and one of B, KiB, MiB, GiB, kB, MB or GB, such as \"512MiB\"";

/// Why text is not a duration or a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {fix}")]
#[non_exhaustive]
pub struct UnitError {
    /// What is wrong with the text.
    pub cause: &'static str,
    /// What to write in its place.
    pub fix: &'static str,
}

/// Reads a duration such as `30s`, `1.5 s`, `250ms`, `2m` or `1h`. A bare number counts seconds.
///
/// The result is below 2⁶⁴ nanoseconds (584 years), so adding it to an `Instant` cannot overflow.
pub fn parse_duration(text: &str) -> Result<Duration, UnitError> {
    let nanoseconds = |unit: &str| match unit {
        "ns" => Some(1),
        "us" | "µs" => Some(1000),
        "ms" | "msec" | "millisecond" | "milliseconds" => Some(1_000_000),
        "" | "s" | "sec" | "secs" | "second" | "seconds" => Some(SECOND),
        "m" | "min" | "mins" | "minute" | "minutes" => Some(60 * SECOND),
        "h" | "hr" | "hour" | "hours" => Some(3600 * SECOND),
        "d" | "day" | "days" => Some(86_400 * SECOND),
        _ => None,
    };
    quantity(text, nanoseconds).map(Duration::from_nanos).map_err(|cause| UnitError { cause, fix: DURATION_FIX })
}

/// Reads a size such as `512MiB`, `512 MB`, `1g` or `64k`, in any case. A bare number counts bytes.
///
/// `kB`, `MB`, `GB` and `TB` are powers of 1000. `KiB` and a lone `k`, and their like, are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, UnitError> {
    let bytes = |unit: &str| {
        if matches!(unit, "" | "b" | "byte" | "bytes") {
            return Some(1);
        }
        let (prefix, suffix) = unit.split_at_checked(1)?;
        let power = "kmgt".find(prefix)? as u32 + 1;
        match suffix {
            "" | "i" | "ib" => Some(1024_u64.pow(power)),
            "b" => Some(1000_u64.pow(power)),
            _ => None,
        }
    };
    quantity(text, bytes).map_err(|cause| UnitError { cause, fix: SIZE_FIX })
}

/// Writes a size for a message, such as `16 MiB`, `500 MB`, `1.5 KiB` or `12 bytes`. It may round.
pub fn format_size(bytes: u64) -> String {
    const BINARY: [(u64, &str); 4] = [(1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    const DECIMAL: [(u64, &str); 4] =
        [(1_000_000_000_000, "TB"), (1_000_000_000, "GB"), (1_000_000, "MB"), (1000, "kB")];
    let whole = |&(unit, _): &(u64, &str)| bytes.is_multiple_of(unit) && (1..1024).contains(&(bytes / unit));
    if let Some((unit, name)) = BINARY.into_iter().chain(DECIMAL).find(whole) {
        return format!("{} {name}", bytes / unit);
    }
    match BINARY.into_iter().find(|&(unit, _)| bytes >= unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None if bytes == 1 => "1 byte".to_owned(),
        None => format!("{bytes} bytes"),
    }
}

/// Multiplies a decimal number by its unit's `scale`, rounding down.
fn quantity(text: &str, scale: impl Fn(&str) -> Option<u64>) -> Result<u64, &'static str> {
    const TOO_LARGE: &str = "it is too large";
    let text = text.trim();
    if text.starts_with('-') {
        return Err("it is negative");
    }
    let end = text.find(|letter| !matches!(letter, '0'..='9' | '.' | '_')).unwrap_or(text.len());
    let number = text[..end].replace('_', "");
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err("it does not start with a number");
    }
    let scale = u128::from(scale(&text[end..].trim_start().to_ascii_lowercase()).ok_or("its unit is unknown")?);
    let digits = |digits: &str| if digits.is_empty() { Ok(0) } else { digits.parse::<u64>().map_err(|_| TOO_LARGE) };
    let fraction = &fraction[..fraction.len().min(18)];
    let part = u128::from(digits(fraction)?) * scale / 10_u128.pow(fraction.len() as u32);
    u64::try_from(u128::from(digits(whole)?) * scale + part).map_err(|_| TOO_LARGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        let cases = [("30s", 30_000), ("1.5s", 1500), ("250ms", 250), ("2m", 120_000), ("1H", 3_600_000)];
        for (text, ms) in cases.into_iter().chain([(" 30 s ", 30_000), ("7", 7000), (".1", 100), ("0", 0)]) {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(ms)), "{text}");
        }
    }

    #[test]
    fn sizes_are_read_as_people_write_them() {
        let cases = [("512MiB", 512 << 20), ("512 MB", 512_000_000), ("1g", 1 << 30), ("64K", 64 << 10)];
        for (text, bytes) in cases.into_iter().chain([("1.5kib", 1536), ("1_000", 1000), ("12 B", 12)]) {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
        assert_eq!(parse_size("18446744073709551615"), Ok(u64::MAX));
    }

    #[test]
    fn bad_quantities_say_why() {
        let cases = [
            ("", "number"),
            (".", "number"),
            ("1.2.3", "number"),
            ("inf", "number"),
            ("-1", "negative"),
            ("1e9", "unit"),
            ("1é", "unit"),
            ("1m30s", "unit"),
            ("18446744073709551616", "large"),
            ("18446744073709551615.99999999999999999999999m", "large"),
        ];
        for (text, cause) in cases {
            assert!(parse_size(text).unwrap_err().cause.contains(cause), "{text}");
            assert!(parse_duration(text).unwrap_err().cause.contains(cause), "{text}");
        }
    }

    #[test]
    fn sizes_are_written_in_the_unit_they_were_given_in() {
        for text in ["16 MiB", "512 MB", "1 GiB", "1.5 KiB", "1000 KiB", "12 bytes", "1 byte", "0 bytes"] {
            assert_eq!(format_size(parse_size(text).unwrap()), text);
        }
    }
}
