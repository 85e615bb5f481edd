//! A program finishes at its critical path.

use pysolate::Status;

use super::shop::agreed;

async fn takes(path_ms: f64, wasted: usize, source: &str) {
    let (result, log) = agreed(source).await;
    assert_eq!(result.status, Status::Ok, "{:?}", result.error);
    assert_eq!(result.elapsed_ms, path_ms, "{:#?}", result.physical);
    assert_eq!(log.len() - result.calls.len(), wasted, "{log:?}");
}

#[tokio::test(start_paused = true)]
async fn independent_calls_take_as_long_as_the_slowest() {
    let source = "a = work('a')\nb = work('bb', 400)\nc = a['n'] + b['n']\nd = work('ddd', 400)\nprint(c + d['n'])";
    takes(400.0, 0, source).await;
}

#[tokio::test(start_paused = true)]
async fn a_chain_stays_and_an_independent_call_hides_behind_it() {
    let source = "a = work('a')\nx = 'b' * (a['n'] + 1)\nb = work(x, 400)\nd = work('ddd', 400)\nprint(b, d)";
    takes(600.0, 0, source).await;
}

#[tokio::test(start_paused = true)]
async fn constants_flow_into_arguments_past_prints() {
    let source = "city = 'Leeds'\nprint(paid(key=f'hotels in {city}'))\nprint(paid('to ' + city))\nprint(paid(3)['n'])";
    takes(200.0, 0, source).await;
}

#[tokio::test(start_paused = true)]
async fn projections_wait_only_for_their_source() {
    let source = "user = paid('ada')\nprint(paid(user['n']))\nprint(paid(user['name'] + '!'))\nprint(paid([user]))";
    takes(400.0, 0, source).await;
}

#[tokio::test(start_paused = true)]
async fn versioned_reads_cost_one_check_each() {
    takes(220.0, 0, "print(versioned('a'), versioned('b'), versioned('c'))").await;
}

#[tokio::test(start_paused = true)]
async fn branches_are_guessed_and_dead_ones_are_the_only_waste() {
    let source = "
def normalize(n):
    current('stands for slow work', 280)
    return n * 10

user = work('alice', 160)
if user['n'] > 3:
    score = normalize(user['n'])
    recs = work(user['name'], 300)
    if score > 10 and len(recs) > 1:
        quote = work(recs['name'], 200)
    else:
        quote = work('premium', 120)
else:
    quote = work('basic', 120)
print(quote, work('UK', 400))";
    takes(660.0, 2, source).await;
}

#[tokio::test(start_paused = true)]
async fn ordinary_shapes_overlap_and_waste_nothing() {
    let helper = "def fetch(key):\n    return paid(key)\n";
    for (path, rest) in [
        (200.0, "def main():\n    print(fetch('a'), fetch('b'))\nif __name__ == '__main__':\n    main()"),
        (200.0, "print(fetch('a'), fetch('a'), fetch('a'))"),
        (200.0, "print(\n    paid(\n'a'),\n    f'''{paid('b')}''',\n)"),
        (400.0, "a = fetch('a')\nb = fetch('b')\nfor key in 'c':\n    fetch(key)"),
        (600.0, "for key in 'ab':\n    fetch(key)\npaid('c')\nfetch('a')"),
        (400.0, "list(map(paid, 'a'))\nuser = paid('bb')\nput('k')\npaid(user['n'])\npaid(user['name'])"),
        (400.0, "put('k')\nprint(leased('k'), leased('j'))"),
        (400.0, "try:\n    user = paid('a')\nexcept ToolError:\n    user = None\nprint(paid([user]), paid(user['n']))"),
    ] {
        takes(path, 0, &format!("{helper}{rest}")).await;
    }
}
