//! Code counts a step wherever its work can repeat, and calls `tick` when the count runs out.

use pysolate_merge::merge;

use crate::support::{CALL_A_POINTER, FIXTURE, merged, stepped_body};

fn run(code: &str, functions: &str) -> String {
    stepped_body(&merged(&[("run", code), ("app", functions)]), "run")
}

#[test]
fn every_way_to_repeat_work_is_a_step() {
    assert!(run("(loop (br 0))", "").starts_with("loop, step, br 0"));
    assert!(run(CALL_A_POINTER, "").contains("i32.load, step, call_indirect"));
    assert!(run(&CALL_A_POINTER.replace("call_", "return_call_"), "").contains("step, return_call_indirect"));
    assert_eq!(run("call $first call $run", ""), "call $first, step, call $run");
    assert_eq!(run("call $first return_call $run", ""), "call $first, step, return_call $run");
    assert_eq!(run("(block (br 0))", "").matches("step").count(), 0);
}

#[test]
fn a_cycle_of_light_functions_has_a_step() {
    let app = "(func $ping call $first call $pong) (func $pong call $first call $run)";
    let text = merged(&[("run", "call $first call $ping"), ("app", app)]);
    let steps = ["run", "ping", "pong"].map(|name| stepped_body(&text, name).matches("step").count());
    assert_ne!(steps, [0; 3]);
}

#[test]
fn a_call_is_a_step_only_if_its_callee_is_heavy() {
    let function = |bytes| format!("(func $callee {})", "nop ".repeat(bytes));
    assert_eq!(run("call $first call $callee", &function(4000)), "call $first, call $callee");
    assert_eq!(run("call $first call $callee", &function(4100)), "call $first, step, call $callee");
}

#[test]
fn small_functions_that_fan_out_are_heavy_together() {
    let app: String = (1..=40).map(|n| format!("(func $f{n} call $f{0} call $f{0})", n - 1)).collect();
    let text = merged(&[("run", "call $first call $f40"), ("app", &format!("(func $f0 nop) {app}"))]);
    let has_steps = Vec::from_iter((1..=40).map(|n| stepped_body(&text, &format!("f{n}")).contains("step")));
    assert!(has_steps.windows(12).all(|levels| levels.contains(&true)), "{has_steps:?}");
}

#[test]
fn a_copy_or_fill_is_weighed_unless_it_is_known_to_be_short() {
    for op in ["memory.copy", "memory.fill"] {
        let with = |length| run(&format!("({op} (i32.const 0) (i32.const 0) {length})"), "");
        for long in ["(i32.const 257)", "(i32.const -1)", "(i32.load (i32.const 0))"] {
            assert!(with(long).ends_with(&format!("call $weigh, {op}")), "{long}");
        }
        assert!(with("(i32.const 256)").ends_with(&format!("i32.const 256, {op}")));
    }
}

#[test]
fn the_step_after_an_import_ticks() {
    let text = merged(&[("run", "call $unused (call $read (i32.const 0))")]);
    for import in ["unused", "host_read"] {
        assert!(stepped_body(&text, import).ends_with(", i32.const 1, global.set 0"), "{import}");
    }
}

#[test]
fn a_refill_restarts_the_count_and_calls_the_host() {
    assert_eq!(stepped_body(&merged(&[]), "refill"), "i32.const 10000, global.set 0, call 0");
}

#[test]
fn realloc_gets_a_budget_since_it_may_not_call_the_host() {
    let text = merged(&[("run", "(call $read (i32.const 0))")]);
    let code = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let arguments = "local.get 0 local.get 1 local.get 2 local.get 3";
    assert!(code.contains(&format!("134217728 global.set 0 {arguments} call $realloc i32.const 1 global.set 0")));
    assert!(!code.contains("(func $realloc))"), "only the wrapper is exported");
}

#[test]
fn a_component_that_cannot_tick_is_refused() {
    let renamed = wat::parse_str(FIXTURE.replace("$tick", "$tock")).unwrap();
    assert!(merge(&renamed).unwrap_err().to_string().contains("no `tick` import"));
}
