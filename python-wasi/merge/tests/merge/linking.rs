//! Calls, globals, tables and segments are linked, and what is not static is refused.

use pysolate_merge::{MergeError, merge};

use crate::support::{CALL_A_POINTER, FIXTURE, body, items, merged, refusal, try_merge};

const COUNTER: &str = "(global (;1;) (mut i32) i32.const 10000)";

#[test]
fn a_forwarding_stub_becomes_a_direct_call() {
    let text = merged(&[("run", "(drop (call $subtract (i32.const 5) (i32.const 3)))")]);
    assert_eq!(body(&text, "run"), "i32.const 5, i32.const 3, call $subtract, drop");
    assert_eq!(body(&text, "subtract"), "local.get 0, local.get 1, i32.sub");
    assert!(!text.contains("$stub"));
    assert_eq!(text.matches("(core module").count(), 1);
}

#[test]
fn a_function_that_does_more_than_forward_is_kept() {
    for code in [
        "(call $subtract (local.get 1) (local.get 0))",
        "(i32.eqz (call $subtract (local.get 0) (local.get 1)))",
        "local.get 0 local.get 1 call $negate i32.add",
    ] {
        let app = format!(
            "(func $wrapper (param i32 i32) (result i32) {code})
             (func $negate (param i32) (result i32) (i32.sub (i32.const 0) (local.get 0)))"
        );
        let text = merged(&[("run", "(drop (call $wrapper (i32.const 5) (i32.const 3)))"), ("app", &app)]);
        assert!(body(&text, "run").contains("call $wrapper"), "{code}");
    }
}

#[test]
fn a_forwarder_with_another_signature_than_its_callee_is_kept() {
    let app = "(func $wrapper (param i32) (result i32) local.get 0 call $tick)";
    let text = merged(&[("run", "(drop (call $wrapper (i32.const 5)))"), ("app", app)]);
    assert_eq!(body(&text, "run"), "i32.const 5, call $wrapper, drop");
}

#[test]
fn a_cycle_of_stubs_still_recurses() {
    let text = merged(&[("run", "call $ping"), ("app", "(func $ping call $pong) (func $pong call $ping)")]);
    assert_eq!(body(&text, "ping"), "call $ping");
}

#[test]
fn a_constant_index_calls_directly_or_traps() {
    let call = |code| body(&merged(&[("run", code)]), "run");
    assert_eq!(call("(call_indirect (i32.const 2))"), "call $second");
    assert_eq!(call("(return_call_indirect (i32.const 2))"), "return_call $second");
    for null_mistyped_or_outside in [0, 4, 6, -1] {
        let code = format!("(call_indirect (i32.const {null_mistyped_or_outside}))");
        assert_eq!(body(&merged(&[("run", &code)]), "run"), "unreachable");
    }
}

#[test]
fn an_index_that_only_may_be_constant_stays_indirect() {
    let code = "(call_indirect (if (result i32) (i32.load (i32.const 0)) (then i32.const 1) (else i32.const 2)))";
    assert!(body(&merged(&[("run", code)]), "run").contains("i32.const 2, end, call_indirect"));
}

#[test]
fn a_global_folds_when_only_dead_code_writes_it() {
    let text = merged(&[("run", "(global.set $stack (i32.add (global.get $stack) (global.get $got)))")]);
    assert_eq!(body(&text, "run"), "global.get 0, i32.const 777, i32.add, global.set 0");
    assert_eq!(items(&text, "global"), ["(global (;0;) (mut i32) i32.const 4096)", COUNTER]);
}

#[test]
fn a_global_stays_when_a_function_pointer_may_write_it() {
    let run = format!("(drop (global.get $got)) {CALL_A_POINTER}");
    let text = merged(&[("run", &run), ("init", "(elem (i32.const 5) func $former_start)")]);
    assert!(body(&text, "run").starts_with("global.get 0,"));
    assert_eq!(items(&text, "global"), ["(global (;0;) (mut i32) i32.const 777)", COUNTER]);
}

#[test]
fn dead_code_and_unused_lowerings_are_dropped() {
    let text = merged(&[("run", "call $tick"), ("app", "(func $dead (drop (table.size)) call $unused)")]);
    assert!(!text.contains("$dead") && !text.contains("(func $unused (;") && !text.contains("$first"));
    assert_eq!(body(&text, "run"), "call $tick");
    assert_eq!(text.matches("canon lower").count(), 1);
    assert!(text.contains("(canon lower (func 0))"));
    assert!(text.contains("(import \"unused\""), "the component's type is unchanged");
}

#[test]
fn segments_get_constant_offsets_and_later_ones_win() {
    let text = merged(&[("run", CALL_A_POINTER), ("app", "(elem (i32.const 1) funcref (ref.null func))")]);
    assert_eq!(
        items(&text, "elem"),
        ["(elem (;0;) (i32.const 2) func $second)", "(elem (;1;) (i32.const 4) func $subtract)"]
    );
    assert_eq!(
        items(&text, "data"),
        [r#"(data (;0;) (i32.const 16) "main")"#, r#"(data (;1;) (i32.const 1024) "app")"#]
    );
}

#[test]
fn imports_that_need_the_memory_get_slots_after_the_table() {
    let run = format!("(call $log (i32.const 16) (i32.const 4)) (call $read (i32.const 0)) {CALL_A_POINTER}");
    let text = merged(&[("run", &run)]);
    assert_eq!(items(&text, "table"), ["(table (;0;) 8 8 funcref)"]);
    assert!(body(&text, "host_log").starts_with("local.get 0, local.get 1, i32.const 6, call_indirect"));
    assert!(body(&text, "host_read").starts_with("local.get 0, i32.const 7, call_indirect"));
    assert_eq!(items(&text, "elem").last(), Some(&"(elem (;0;) (i32.const 6) func 0 1)"));
    assert!(text.contains("(canon lower (func 2) string-encoding=utf16 (memory 0) (realloc "));
    assert_eq!(body(&text, "realloc"), "i32.const 2048");
}

#[test]
fn block_signatures_are_renumbered() {
    let run = "i64.const 1 block (param i64) (result i64 f32) f32.const 2 end drop drop";
    assert!(body(&merged(&[("run", run)]), "run").contains("(param i64) (result i64 f32)"));
}

#[test]
fn an_exported_resource_keeps_its_destructor() {
    let component = r#"
        (alias core export $app "destroy" (core func $destroy))
        (type $thing (resource (rep i32) (dtor (core func $destroy))))
        (export "thing" (type $thing))"#;
    let app = r#"(func $destroy (export "destroy") (param i32) call $tick)"#;
    let text = merged(&[("app", app), ("component", component)]);
    assert_eq!(body(&text, "destroy"), "call $tick");
    assert!(text.contains("(dtor "));
}

#[test]
fn input_that_is_not_a_valid_component_is_refused() {
    assert!(matches!(merge(b""), Err(MergeError::NotAComponent)));
    assert!(matches!(merge(&wat::parse_str("(module)").unwrap()), Err(MergeError::NotAComponent)));
    let whole = wat::parse_str(FIXTURE).unwrap();
    assert!(matches!(merge(&whole[..whole.len() - 1]), Err(MergeError::InvalidInput(_))));
    assert!(matches!(try_merge(&[("run", "i32.add")]), Err(MergeError::InvalidInput(_))));
}

#[test]
fn unknown_proposals_are_refused() {
    for app in ["(tag)", "(type (struct))", "(memory 1)", "(func (drop (i32.atomic.load (i32.const 0))))"] {
        assert!(matches!(try_merge(&[("app", app)]), Err(MergeError::InvalidInput(_))), "{app}");
    }
}

#[test]
fn state_that_is_not_static_is_refused() {
    assert!(matches!(try_merge(&[("init", "(start $former_start)")]), Err(MergeError::StartFunction { module: 4 })));
    for code in ["(table.set (i32.const 1) (ref.null func))", "(drop (table.size))", "data.drop 0", "elem.drop 0"] {
        let refused = try_merge(&[("run", code)]);
        assert!(matches!(refused, Err(MergeError::Instruction { function, .. }) if function == "run"), "{code}");
    }
}

#[test]
fn a_segment_must_fit() {
    merged(&[("app", r#"(data (i32.const 65535) "a") (elem (i32.const 5) func $first)"#)]);
    assert!(refusal(&[("app", r#"(data (i32.const 65535) "ab")"#)]).contains("end of its memory"));
    assert!(refusal(&[("app", "(elem (i32.const 6) func $first)")]).contains("end of its table"));
}

#[test]
fn anything_but_one_program_is_refused() {
    for (component, reason) in [
        ("(core instance (instantiate $main))", "more than one memory"),
        (r#"(export "math" (core module $math))"#, "exported or passed on"),
        (r#"(import "other" (core module))"#, "imported module"),
        ("(component (core module))", "nested component"),
        ("(component (alias outer 1 0 (core module)))", "alias of a module"),
    ] {
        assert!(refusal(&[("component", component)]).contains(reason), "{component}");
    }
    let run = format!("{CALL_A_POINTER} (call_indirect $own (i32.load (i32.const 0)))");
    assert!(refusal(&[("run", &run), ("app", "(table $own 1 funcref)")]).contains("more than one table"));
}

#[test]
fn a_list_of_writes_is_carried_out_and_erased() {
    let list = |mark: u32, address: u32| {
        let words = [0x7A3C_91E5, 0x1D64_B2F8, 0x5E08_C7A3, mark, u32::from_le_bytes(*b"MAIN"), 1, address];
        let bytes: String = words.iter().flat_map(|word| word.to_le_bytes()).map(|it| format!("\\{it:02x}")).collect();
        format!("(data (i32.const 9000) \"{bytes}\")")
    };
    let text = merged(&[("app", &list(0x2B9F_4D16, 16))]);
    let data = items(&text, "data");
    assert!(data.len() == 1 && data[0].contains("MAIN") && data[0].contains("app") && !data[0].contains("main"));
    assert!(items(&merged(&[("app", &list(0, 16))]), "data")[0].contains("main"));
    assert!(refusal(&[("app", &list(0x2B9F_4D16, 1 << 20))]).contains("reaches outside"));
}
