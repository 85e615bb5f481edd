//! C++ exceptions and `longjmp`, in two small extension modules that are built as any package is.

use super::machine::Machine;
use crate::cli::support::Running;

const RECIPE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/packages/extensions/unwinding.py");

#[test]
fn native_errors_reach_their_handlers_or_else_end_the_run() {
    let machine = Machine::with_built(&["compilers", "compression", "linker", "sysroot"]);
    let built = Running::start(machine.builder("setup compression").env("PYSOLATE_RECIPES", RECIPE)).finish();
    assert!(!built.fails(0, &["Compiling unwinding"]).stderr.contains("Compiling compression"), "{}", built.stderr);
    let run =
        |source: &str| machine.run(&format!("import bz2, jumper, thrower\n{source}"), "--memory 64MiB --timeout 5m");

    for (function, seen) in [
        ("from_a_constructor", "\"<class 'ValueError'>\""),
        ("destructors", "'inner! custom outer '"),
        ("rethrown", "'any 7'"),
        ("while_unwinding", "ValueError('second first')"),
        ("through_a_callback", "ValueError('no order')"),
        ("from_the_library", "ValueError('stoi: no conversion')"),
        ("out_of_memory", "MemoryError()"),
    ] {
        let source = format!(
            "try: seen = thrower.{function}()\nexcept (MemoryError, ValueError) as e: seen = e\nprint(repr(seen))"
        );
        run(&source).prints(&format!("{seen}\n"));
    }
    run("print([jumper.jump(value) for value in (0, 1, 5)])").prints("[(1, 0), (1, 0), (5, 0)]\n");
    // If unwinding kept any of the stack or the heap, these would use it all.
    run("print({(thrower.destructors(), jumper.jump(2)) for _ in range(1_000_000)})")
        .prints("{('inner! custom outer ', (2, 0))}\n");

    // The interpreter notices at its next call of a function, or turn of a loop.
    let escaped =
        run("def go_on(): print('after')\nprint('before')\ntry: thrower.unguarded()\nexcept BaseException: go_on()");
    assert_eq!(escaped.fails(1, &["a package's native code", "custom"]).stdout, "before\n");
}
