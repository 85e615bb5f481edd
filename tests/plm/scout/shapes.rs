//! The shapes of program that reach their critical path. `paid` may not be guessed, and `work` may.

use super::expect;

#[tokio::test(start_paused = true)]
async fn loops() {
    expect(&[
        (1, 0, "for key in 'abcdefgh':\n    print(f\"{paid(key)['name']:<10} {key!r}\")"),
        (1, 0, "n = 0\nwhile n < 6:\n    n += 1\n    print(paid(str(n)))"),
        (1, 0, "for a in 'abc':\n    for b in 'xyz':\n        paid(a + b)"),
        (2, 0, "for key in 'abcde':\n    user = paid(key)\n    print(paid(user['name'].upper() + '!')['n'])"),
        (2, 0, "for i, letter in enumerate(paid('wxyz')['name']):\n    print(i, paid(letter))"),
        (1, 0, "print(len({paid('same')['n'] for _ in range(6)}))"),
        (
            1,
            0,
            "import time\nfor key in 'abcd':\n    began = time.time()\n    paid(key)\n    took = time.time() - began",
        ),
        (1, 0, "for key in 'abcd':\n    for field, value in paid(key).items():\n        print(field, value)"),
        (
            1,
            0,
            "for key in 'abcd':\n    print('long' if paid(key)['n'] > 1 else 'short', '%s' % paid(key * 2)['name'])",
        ),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn accumulators() {
    expect(&[
        (1, 0, "kept = []\nfor key in 'abcd':\n    user = paid(key)\n    if user['n']:\n        kept.append(user)\nprint(kept)"),
        (1, 0, "total = 0\nfor key in 'abcd':\n    total += paid(key)['n']\nprint(total)"),
        (1, 0, "seen, by = set(), {}\nfor key in 'abcd':\n    u = paid(key)\n    seen.add(u['n'])\n    by[u['name']] = u\nprint(seen, by)"),
        (2, 0, "def main():\n    names = []\n    for key in ('ab', 'cd'):\n        names.extend(paid(key)['name'])\n    print([paid(n) for n in names])\nmain()"),
        (2, 0, "from collections import defaultdict\ng = defaultdict(list)\nfor k in ('a', 'bb', 'c'):\n    g[work(k)['n']].append(k)\nfor n, ks in g.items():\n    print(work('+'.join(ks) + '!'))"),
        (2, 0, "rows = [paid(k) for k in ('a', 'bbb', 'cc')]\nrows.sort(key=lambda r: r['n'])\nprint([paid(r['name'] + '!') for r in rows[:2]])"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn comprehensions_and_library_calls() {
    expect(&[
        (1, 0, "print([key for key in 'abcdef' if paid(key)['n'] > 0])"),
        (2, 0, "print([paid(key + '!') for key in ('a', 'bb', 'cc') if paid(key)['n'] > 1])"),
        (1, 0, "print({paid(key)['name']: key for key in 'abcd'})"),
        (1, 0, "print(sum(paid(key)['n'] for key in 'abcd'), ', '.join(paid(key)['name'] for key in 'wxyz'))"),
        (1, 0, "print(list(map(paid, 'abcd')))"),
        (1, 0, "print(sorted('abcd', key=lambda k: paid(k)['n']), max('wxyz', key=lambda k: paid(k)['n']))"),
        (1, 0, "print(list(filter(lambda k: work(k)['n'], 'abcd')))"),
        (1, 0, "import statistics\nprint(statistics.mean(work(k)['n'] for k in 'abcd'))"),
        (1, 0, "import json\nfor key in 'abcd':\n    print(json.dumps({'user': paid(key)}))"),
        (2, 0, "import re\nprint([paid(re.sub('[a-c]', '-', paid(k)['name']) + k) for k in 'abc'])"),
        (1, 0, "print([isinstance(u, dict) and u is not None and 'n' in u for u in map(paid, 'abc')])"),
        (1, 0, "row = {'k': 'abc'}\nfor key in f\"{row[\"k\"]}\":\n    paid(key)"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn functions_methods_generators_and_recursion() {
    expect(&[
        (1, 0, "def users(keys):\n    for key in keys:\n        yield paid(key)\nfor user in users('abcd'):\n    print(user)"),
        (1, 0, "def label(u):\n    if u['n'] > 1:\n        return 'long'\n    return 'short'\nprint([label(paid(k)) for k in 'abcd'])"),
        (1, 0, "class Base:\n    def get(self, key):\n        return paid(key)\nclass Client(Base):\n    def get(self, key):\n        return super().get(key)['n']\nprint([Client().get(k) for k in 'abcd'])"),
        (1, 0, "from dataclasses import dataclass\n@dataclass\nclass Row:\n    name: str\nprint([Row(paid(k)['name']) for k in 'abcd'])"),
        (3, 0, "def walk(key):\n    name = work(key)['name']\n    return 1 + sum(walk(name + x) for x in 'lr'[: 2 * (len(name) < 3)])\nprint(walk('a'))"),
        (3, 0, "queue, seen = ['a'], set()\nwhile queue:\n    name = work(queue.pop(0))['name']\n    for link in [name + x for x in 'lmr' if len(name) < 3]:\n        if link not in seen:\n            seen.add(link)\n            queue.append(link)\nprint(len(seen))"),
        (1, 0, "import asyncio\nasync def one(key):\n    return paid(key)\nasync def main():\n    return [await one(k) for k in 'abcd']\nprint(asyncio.run(main()))"),
        (2, 0, "def each(k):\n    out = []\n    for x in paid(k)['name']:\n        out.append(one(x))\n    return out\ndef one(x):\n    return paid(x)\nnotes = []\nfor k in ('ab', 'cd'):\n    notes.extend(each(k))"),
        (1, 0, "import functools\n@functools.cache\ndef get(key):\n    return paid(key)\nprint([get(k) for k in 'abab'])"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn guards_and_handlers() {
    expect(&[
        (2, 0, "for key in ('a', 'bb', 'cc'):\n    u = work(key)\n    if u['n'] < 2:\n        continue\n    print(work(u['name'] + '!'))"),
        (2, 1, "for key in ('a', 'missing', 'c', 'd'):\n    try:\n        print(work(key))\n    except ToolError:\n        print('none')"),
        (1, 0, "for key in 'abcd':\n    try:\n        if work(key)['n']:\n            print(key)\n    except BaseException:\n        work('never')"),
        (1, 0, "for key in 'abcdefgh':\n    if not work(key)['n']:\n        raise ValueError(key)"),
        (1, 0, "for key in 'abcd':\n    match work(key):\n        case {'n': 1, 'name': name}:\n            print(name)\n        case _:\n            work('never')"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn guesses_past_an_exit_are_bounded() {
    expect(&[
        (2, 8, "page = 0\nwhile True:\n    if work(str(page))['name'] == '8':\n        break\n    page += 1"),
        (2, 8, "page, more = 0, True\nwhile more:\n    more = work(str(page))['name'] != '7'\n    page += 1"),
        (2, 8, "def pages(n):\n    if work(str(n))['name'] == '7':\n        return []\n    return [n] + pages(n + 1)\nprint(pages(0))"),
        (1, 0, "for n in range(1, 13):\n    if not work(str(n))['n']:\n        break"),
        (1, 0, "for i, key in enumerate('abcdefghij'):\n    if not work(key)['n']:\n        break"),
        (1, 15, "for n in list(range(100)):\n    if work(str(n))['n']:\n        break"),
        (2, 8, "page = 0\nwhile True:\n    u = work(str(page))\n    if not u:\n        break\n    if u['name'] == '8':\n        break\n    page += 1"),
        (1, 2, "for n in range(100):\n    if work(str(n))['n']:\n        break"),
        (1, 2, "print(any(work(str(n))['n'] for n in range(100)))"),
        (1, 2, "print(next(n for n in range(100) if work(str(n))['n']))"),
        (1, 0, "for attempt in range(5):\n    if work('a')['n']:\n        break"),
        (1, 6, "for a in 'abc':\n    for n in range(50):\n        if work(f'{a}{n}')['n']:\n            break"),
    ])
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_scout_works_with_hoisting_off() {
    let mut optimizations = pysolate::Optimizations::default();
    optimizations.hoisting = false;
    let (_, runtime) = super::super::shop::Shop::open(pysolate::Config::default());
    let result = runtime.run("a = work('a')\nb = work('b')\nc = work('c')").optimizations(optimizations).await.unwrap();
    let origins: Vec<_> = result.physical.iter().map(|work| work.origin).collect();
    assert_eq!(origins, [pysolate::Origin::Demand, pysolate::Origin::Scout, pysolate::Origin::Scout]);
}
