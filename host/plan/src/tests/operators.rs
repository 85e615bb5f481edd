//! Each operator gives CPython's answer, or none.

use super::plan;
use crate::plan::Node;

fn folded(expression: &str) -> Option<String> {
    let plan = plan(format!("paid({expression})"));
    let Node::Const(held) = &plan.nodes[plan.sites[0].positional[0].0] else { return None };
    Some(held.value().to_string())
}

#[test]
fn answers_are_cpythons() {
    for (expression, expected) in [
        ("[1, (2, None)], ", "[1, [2, None]]"),
        ("{'b': 1, 'a': b'x'}", r#"{"b": 1, "a": b'x'}"#),
        ("[[1, 2, 3][-1], {'a': 4}['a']]", "[3, 4]"),
        ("[{'a': 1}.get('a'), {'a': 1}.get('b'), {}.get('b', 2)]", "[1, None, 2]"),
        ("[1 + 2, 'a' + 'b', [1] + [2], 1 - 3]", r#"[3, "ab", [1, 2], -2]"#),
        ("[2 * 3, 'ab' * 2, -1 * 'ab']", r#"[6, "abab", ""]"#),
        ("[-7 // 2, -7 % 2, 2 ** 10, 0 ** 0, -0.0]", "[-4, 1, 1024, 1, -0.0]"),
        ("[not [], not 'a', not 0.0, not b'']", "[True, False, True, True]"),
        ("[1 == 1.0, True == 1, '1' == 1, None != 0]", "[True, True, False, True]"),
        ("[None is None, 0 is None, 1 is True, False is not False]", "[True, False, False, False]"),
        ("['a' in 'cat', 1.0 in [2, True], 'a' not in {'a': 1}]", "[True, True, False]"),
        ("[1 < 1.5, 2 <= 2, 'é' > 'z', 1 >= 2]", "[True, True, True, False]"),
        ("f'{1}{None}{True}{1e16}{0.1!s}' + str(2)", r#""1NoneTrue1e+160.12""#),
        ("[len('é名'), len([1]), 'aB'.lower(), 'aB'.upper()]", r#"[2, 1, "ab", "AB"]"#),
        ("[0 or 'a', 1 and [], 1 if '' else 2]", r#"["a", [], 2]"#),
    ] {
        assert_eq!(folded(expression).as_deref(), Some(expected), "{expression}");
    }
}

#[test]
fn anything_subtle_is_left_to_the_interpreter() {
    for expression in [
        "9223372036854775807 + 1",
        "2 ** 64",
        "2 ** -1",
        "1 // 0",
        "7 % -2",
        "1 / 2",
        "True + 1",
        "[1][1]",
        "[1][-2]",
        "{'a': 1}['b']",
        "{1: 'a', True: 'b'}",
        "{'a': 1, 'a': 2}",
        "[1] == (1,)",
        "9007199254740993 == 9007199254740992.0",
        "'a' < 1",
        "1 < 2 < 3",
        "'a' is 'a'",
        "'ß'.upper()",
        "str([1])",
        "f'{1:>3}'",
        "f'{1=}'",
        "'\\ud800'",
        "'a' * 10 ** 9",
        "[*'ab']",
    ] {
        assert_eq!(folded(expression), None, "{expression}");
    }
}
