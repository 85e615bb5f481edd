//! Merges the fixture, and picks parts out of the result.

use pysolate_merge::{MergeError, merge};

pub const FIXTURE: &str = include_str!("linked.wat");
pub const CALL_A_POINTER: &str = "(call_indirect (i32.load (i32.const 0)))";

/// Merges the fixture with text inserted at the given marks.
pub fn try_merge(insertions: &[(&str, &str)]) -> Result<String, MergeError> {
    let mut source = FIXTURE.to_owned();
    for (mark, text) in insertions {
        let mark = format!("(;{mark};)");
        assert!(source.contains(&mark), "the fixture has no {mark}");
        source = source.replace(&mark, text);
    }
    let output = merge(&wat::parse_str(source).expect("the fixture parses"))?;
    Ok(wasmprinter::print_bytes(output).expect("the output prints"))
}

pub fn merged(insertions: &[(&str, &str)]) -> String {
    try_merge(insertions).expect("the fixture merges")
}

pub fn refusal(insertions: &[(&str, &str)]) -> String {
    try_merge(insertions).expect_err("the fixture is refused").to_string()
}

/// A function's instructions on one line, without padding `nop`s, and with each step as that one word.
pub fn stepped_body(text: &str, name: &str) -> String {
    let header = format!("    (func ${name} ");
    assert!(text.contains(&header), "no function {name} in {text}");
    let lines = text.lines().skip_while(|line| !line.starts_with(&header)).skip(1).map(str::trim);
    let lines = lines.take_while(|line| *line != ")").filter(|line| *line != "nop");
    let code: Vec<_> = lines.filter_map(|line| line.split(" ;;").next()).collect();
    let counter = items(text, "global").len() - 1;
    let step = format!(
        "global.get {counter}, i32.const 1, i32.sub, global.set {counter}, global.get {counter}, i32.eqz, \
         if, call $refill, end"
    );
    code.join(", ").replace(&step, "step")
}

/// The same, without the steps.
pub fn body(text: &str, name: &str) -> String {
    stepped_body(text, name).replace("step, ", "")
}

/// The top-level items of the core modules that start with `keyword`.
pub fn items<'t>(text: &'t str, keyword: &str) -> Vec<&'t str> {
    let prefix = format!("    ({keyword} ");
    text.lines().filter(|line| line.starts_with(&prefix)).map(str::trim).collect()
}
