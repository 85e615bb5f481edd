//! The third-party notices that the binary and the wheel carry. The build script gathers them.

/// Each licence's text, after the parts that it covers.
pub const TEXT: &str = include_str!(concat!(env!("OUT_DIR"), "/THIRD-PARTY-NOTICES.txt"));
