//! The value of a last expression, which is mostly found without a syntax tree.

use pysolate::{Config, Runtime};

use crate::plm::ENGINE;

#[tokio::test]
async fn a_program_ends_as_it_does_by_way_of_its_tree() {
    let runtime = Runtime::new(&ENGINE, Config::default()).unwrap();
    for (source, value) in [
        ("1 + 1", "2"),
        ("x = 2\nx * 3  # why\n\n# end\n", "6"),
        ("x = 2", "None"),
        ("x = 2; x", "2"),
        ("x = ';'", "None"),
        ("x = 2\nx == 2", "true"),
        ("iffy = 3\niffy", "3"),
        ("dict(\na=1,\nb=2)", "{\"a\":1,\"b\":2}"),
        ("dict(\na='(')", "{\"a\":\"(\"}"),
        ("len(\n[1, 2]\n)", "2"),
        ("len(\"\"\"\nimport os\"\"\")", "10"),
        ("x = 1 + \\\n2", "None"),
        ("x = [\n1]", "None"),
        ("if True:\n    5", "None"),
        ("if False: pass\nelse: 5", "None"),
        ("x = [1]\n*x, 2", "[1,2]"),
        ("x: int = 1", "None"),
        ("7 if True else lambda x=1: x", "7"),
        ("x = 7\nx or lambda y=1: y", "None"),
        ("x = 7\nx if x else lambda y=1: y", "7"),
        ("[y := n for n in (1, 2)]\ny", "2"),
        ("import builtins\nbuiltins.eval = None\n7", "7"),
        ("x = 1\nx is 1", "true"),
        ("print('never')\n1 +", "None"),
        ("def f():\n    return 1 // 0\n\nprint(1,\n  f())", "None"),
        ("x = 1\nnext(iter(()))", "None"),
    ] {
        let result = runtime.run(source).await.unwrap();
        // A form feed sends it by way of the tree.
        let by_tree = runtime.run(format!("{source}\n\x0c")).await.unwrap();
        assert_eq!(result.value.to_json().unwrap().replace("null", "None"), value, "{source}");
        let seen = |it: &pysolate::RunResult| (it.value.clone(), it.stdout.clone(), it.error.clone());
        assert_eq!(seen(&result), seen(&by_tree), "{source}");
        assert_eq!(String::from_utf8_lossy(&result.stderr), String::from_utf8_lossy(&by_tree.stderr), "{source}");
    }
}

#[tokio::test]
async fn calls_far_into_a_long_program_have_their_lines() {
    let (_, runtime) = crate::plm::shop::Shop::open(Config::default());
    let result = runtime.run("current(1, 0)\n\n".repeat(900)).await.unwrap();
    assert!(result.calls.iter().map(|call| call.line).eq((1..1800).step_by(2)));
}
