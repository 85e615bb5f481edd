//! Constants move into the accesses that use them, and the collector's fault is fixed.

use crate::support::{body, merged};

const ADDRESS: &str = "(global.get $stack)";

fn run(code: &str) -> String {
    body(&merged(&[("run", &format!("(local i32) {code}"))]), "run").replace("(local i32), ", "")
}

fn sum(constant: i32) -> String {
    format!("(i32.add {ADDRESS} (i32.const {constant}))")
}

#[test]
fn a_small_constant_moves_into_a_load_or_store() {
    assert_eq!(run(&format!("(drop (i64.load offset=4 {}))", sum(8))), "i32.const 4096, i64.load offset=12, drop");
    assert_eq!(
        run(&format!("(i32.store align=1 {} (i32.eqz (local.get 0)))", sum(16383))),
        "i32.const 4096, local.get 0, i32.eqz, i32.store offset=16383 align=1"
    );
}

#[test]
fn a_sum_that_may_wrap_to_a_used_address_stays() {
    for (offset, constant) in [(0, -4), (0, 16384), (u32::MAX, 1)] {
        let code = run(&format!("(drop (i32.load offset={offset} {}))", sum(constant)));
        assert!(code.contains(&format!("i32.const {constant}, i32.add, i32.load")), "{code}");
    }
}

#[test]
fn a_sum_that_is_more_than_an_address_stays() {
    let sum = sum(8);
    for code in [
        format!("(i32.store {ADDRESS} {sum})"),
        format!("(drop (i32.load (local.tee 0 {sum})))"),
        format!("(drop (i32.load (select {sum} {ADDRESS} (local.get 0))))"),
        format!("(drop (i32.load (call $subtract {sum} {ADDRESS})))"),
        format!("(drop (i32.load (if (result i32) (local.get 0) (then {ADDRESS}) (else {sum}))))"),
        format!("(drop (block (result i32) (i32.load (br_if 0 {sum} (local.get 0)))))"),
    ] {
        let merged = run(&code);
        assert!(merged.contains("i32.const 8, i32.add") && !merged.contains("offset="), "{code}");
    }
}

#[test]
fn only_the_untracking_of_tuples_is_left_out() {
    for (name, expected) in [("_PyTuple_MaybeUntrack", "drop"), ("_PyTuple_Resize", "call $_PyTuple_Resize")] {
        let (run, app) = (format!("(call ${name} (i32.const 1))"), format!("(func ${name} (param i32) nop)"));
        assert_eq!(body(&merged(&[("run", &run), ("app", &app)]), "run"), format!("i32.const 1, {expected}"));
    }
}
