//! Reads between writes. Here a write takes no time, and a version's check a twentieth of a wave.

use super::expect;
use crate::plm::shop::agreed;

#[tokio::test(start_paused = true)]
async fn a_versioned_read_goes_ahead_of_any_write_but_its_own() {
    expect(&[
        (1, 0, "for key in 'abcdef':\n    if versioned(key)['n']:\n        put(key, 0)"),
        (1, 0, "for key in 'abcdef':\n    print(versioned(key))\n    put(key + '!', 0)"),
        (3, 0, "for key in 'abc':\n    put(key, 0)\n    print(versioned(key))"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_footprint_that_names_an_argument_holds_back_only_that_row() {
    expect(&[
        (2, 0, "for key in 'abcdef':\n    put_row(key, get_row(key)['n'] - 1)\nprint(get_row('f'))"),
        (2, 0, "for n in range(6):\n    get_row(str(n))\n    put_row(n, 0)\nprint(get_row('5'))"),
        (3, 0, "for key in 'abc':\n    put_row(get_row(key)['name'], 0)"),
        (3, 0, "for key in 'abc':\n    get_row(key)\n    put_row([key], 0)"),
    ])
    .await;
    let (result, _) = agreed("get_row('a')\nput_row('a', 0)\nget_row('b')\nget_row('a')").await;
    assert_eq!((result.elapsed_ms, result.physical.len()), (400.0, 4));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_only_possible_does_not_stop_reading_ahead() {
    let each = |tool: &str, keys: &str, test: &str| {
        format!("for key in '{keys}':\n    if {tool}(key)['name'] in '{test}':\n        put(key, 0)")
    };
    expect(&[
        (1, 0, &each("recent", "abcdefgh", "")),
        (1, 0, &format!("shop.add('log in', 0)\n{}", each("recent", "abcdefgh", ""))),
        (4, 0, &each("leased", "abcdefgh", "")),
        (2, 2, &each("recent", "abcdefgh", "f")),
        (16, 8, &each("recent", "abcdefghijklmnop", "abcdefghijklmnop")),
    ])
    .await;
    let (result, _) = agreed("if work('a')['n'] > 1:\n    put('a')\nrecent('b')").await;
    assert_eq!(result.elapsed_ms, 200.0);
    let (result, log) = agreed("if work('a')['n']:\n    put('b')\n    recent('b')").await;
    assert_eq!(log.len(), result.calls.len());
}
