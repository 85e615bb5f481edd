//! A program that rewrites the bootstrap, or calls the Host's imports itself.

use pysolate::{Plm, Value};

use super::bystander::beside;
use super::{assert_fails, case, program, tenant, value};

#[tokio::test]
async fn a_program_that_rewrites_the_bootstrap_gains_nothing() {
    let (runtime, effects) = tenant(|_| ());
    runtime.revoke("stuck").unwrap();
    let run = async |name| beside(runtime.run(program!("tamper")).inputs(case(name))).await.unwrap();

    let error = run("huge_error").await.error.unwrap();
    assert_eq!([error.kind, error.message].map(|text| text.chars().count()), [10_000; 2]);
    assert!(run("deep_value").await.error.unwrap().message.contains("200 levels"));
    let result = run("huge_value").await;
    assert_eq!((result.value, result.limit.unwrap().name), (Value::None, "result"));
    for name in ["wrong_types", "broken_exit", "stray_write"] {
        assert_fails(&run(name).await, "GuestCrash", "the interpreter");
    }

    let result = run("revoked_tool").await;
    assert!(value(&result).starts_with("\"this run's access to the tool was revoked"));
    assert!(result.physical.is_empty() && effects.lock().unwrap().is_empty());

    let calls = run("hidden_calls").await.calls;
    let calls: Vec<_> = calls.iter().map(|call| format!("{} {}", call.tool, call.args)).collect();
    assert_eq!(calls, [r#"write {"value": "what was sent"}"#]);
    assert_eq!(*effects.lock().unwrap(), ["what was sent".into()]);
}

#[tokio::test]
async fn random_raw_calls_with_forged_replayed_and_reordered_handles_follow_the_model() {
    for (seed, mode) in (0..12).zip([Plm::Off, Plm::Static, Plm::Full].into_iter().cycle()) {
        let (runtime, effects) = tenant(|_| ());
        let run = runtime.run(program!("sequence")).inputs(Value::dict([("seed", Value::Int(seed))])).plm(mode);
        let result = beside(run).await.unwrap();

        let argument = |call: &pysolate::LogicalCall| call.args.get("value").unwrap().clone();
        let calls: Value = result.calls.iter().map(|it| Value::List(vec![(*it.tool).into(), argument(it)])).collect();
        assert_eq!(calls.to_string(), value(&result), "seed {seed}");
        let writes: Vec<_> = result.calls.iter().filter(|call| &*call.tool == "write").map(argument).collect();
        let sorted = |values: &[Value]| {
            let mut numbers: Vec<_> = values.iter().map(Value::as_i64).collect();
            numbers.sort();
            numbers
        };
        assert!(!writes.is_empty(), "seed {seed}");
        assert_eq!(sorted(&effects.lock().unwrap()), sorted(&writes), "seed {seed}");
        let wasted = result.physical.iter().filter(|work| work.fate.is_waste()).count();
        assert!(wasted <= if mode == Plm::Off { 0 } else { 64 }, "seed {seed}: {wasted}");
    }
}
