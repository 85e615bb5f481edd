//! Tools that are reached as `shop.get`.

use super::scout::expect;
use super::shop::{agreed, stdout};

#[tokio::test(start_paused = true)]
async fn the_plan_knows_them_by_binding() {
    for (source, waves, requests) in [
        ("a = shop.get('a')\nb = shop.get('b')\nc = shop.stock('c')", 1, 3),
        ("s = shop\nget = s.get\ndef f(key):\n    return shop.get(key)\nget('a'), s.get('b'), f('c')", 1, 3),
        ("shop.get('a')\nshop = {'b': 1}\nshop.get('b')", 1, 1),
        ("shop.add('a')\nprint(shop.stock('a'))", 2, 2),
    ] {
        let (result, log) = agreed(source).await;
        assert_eq!((result.elapsed_ms as u32 / 200, log.len(), result.error), (waves, requests, None), "{source}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_scout_finds_them() {
    expect(&[
        (1, 0, "for key in 'abcd':\n    print(shop.get(key)['name'])"),
        (1, 0, "for key in 'abcd':\n    getattr(shop, 'get')(key)"),
        (2, 0, "for key in 'abcd':\n    if shop.get(key)['n']:\n        shop.get(key * 2)"),
        (4, 0, "for key in 'ab':\n    if shop.stock(key):\n        shop.add('b')"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_namespace_lists_its_tools_and_cannot_be_changed() {
    let source = "for attempt in (lambda: shop.price, lambda: setattr(shop, 'get', len)):
    try:
        attempt()
    except AttributeError as error:
        print(error)";
    assert_eq!(
        stdout(&agreed(source).await.0),
        "shop has no tool 'price'; it has get, stock, add\n\
         the tools in shop cannot be changed; give your function another name\n"
    );
}

#[tokio::test(start_paused = true)]
async fn a_missing_tools_traceback_ends_in_the_program() {
    let source = "import traceback
try:
    shop.price
except AttributeError as error:
    print([frame.name for frame in traceback.extract_tb(error.__traceback__)])";
    assert_eq!(stdout(&agreed(source).await.0), "['<module>']\n");
}
