//! Any source gives a plan that the verifier accepts, at a cost in proportion to its length. The planner, which cuts
//! source into statements itself, agrees with a parse of the whole. No call starts against its contract.

#![no_main]

use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use pysolate_abi::Value;
use pysolate_fuzz::cost::within;
use pysolate_fuzz::source::{DATA, TOOLS, Table, cursor};
use pysolate_plan::{Explanation, Plan, Planner};
use rustpython_parser::{Parse, ast};

/// The text between the first two of these is repeated, which makes short inputs show how cost grows.
const REPEAT: u8 = 0;
const REPEATED_BYTES: usize = 16 << 10;

fn expand(input: &[u8]) -> Vec<u8> {
    match input.splitn(3, |&byte| byte == REPEAT).collect::<Vec<_>>()[..] {
        [head, body @ [_, ..], tail] => [head, &body.repeat(REPEATED_BYTES / body.len()), tail].concat(),
        _ => input.to_vec(),
    }
}

fn compare_with_whole_parse(source: &str, plan: &Plan, explanation: &Explanation) {
    let source = source.replace("\r\n", "\n").replace('\r', "\n") + "\n";
    let parsed = ast::Suite::parse(&source, "");
    if explanation.notes.iter().any(|note| note.contains("its syntax is wrong")) {
        if parsed.is_ok() && !source.split(['\n', '\x0c']).any(|line| line == "\\") {
            // The planner refuses more than its parser does, but then also in a block, where it makes no cut.
            let block = format!("if 1:\n {}", source.replace('\n', "\n "));
            assert!(!Planner::plan_of(TOOLS.clone(), block.as_bytes()).is_complete(), "it was cut within a statement");
        }
    } else if plan.is_complete() && !source.contains('\u{feff}') {
        let module = parsed.expect("the planner read all of a program that is not Python");
        for sink in plan.sinks() {
            assert!(module[sink.statement as usize].is_assign_stmt());
            assert!(sink.passes > 0 && ((sink.statement + sink.passes) as usize) < module.len());
        }
    }

    let lines: Vec<_> = source.split('\n').collect();
    for site in &explanation.sites {
        let global = site.call.split(['.', '(']).next().unwrap();
        assert!(source.contains(global), "{site:?} is of a tool that the program never names");
        assert!(!lines[site.line as usize - 1].trim().is_empty(), "{site:?} is on an empty line");
    }
}

/// Plays a program that makes some of the plan's calls in order, with results that land, differ and fail.
fn follow(plan: &Plan, explanation: &Explanation, mut rng: fastrand::Rng) {
    let (mut cursor, table, mut now) = (cursor(), Table::default(), Duration::ZERO);
    let result = |rng: &mut fastrand::Rng| match rng.u8(..4) {
        0 => Value::Int(rng.i64(-1..2)).into(),
        _ => DATA.clone(),
    };
    cursor.seal(now);
    for site in explanation.sites.iter().take(24) {
        cursor.advance(plan, now, &table);
        let open = |tool, line| table.0.borrow().iter().position(|it| it.open && (it.tool, it.line) == (tool, line));
        table
            .0
            .borrow_mut()
            .iter_mut()
            .filter(|it| it.result.is_none())
            .for_each(|it| it.result = Some(result(&mut rng)));
        cursor.advance(plan, now, &table);
        if rng.u8(..4) == 0 {
            continue;
        }

        let tool = TOOLS.find(site.call.split('(').next().unwrap()).unwrap();
        let guessed = open(tool, site.line).map(|job| table.0.borrow()[job].args.clone());
        let args = guessed.unwrap_or_else(|| TOOLS[tool].bind(vec![1.into()], Vec::new()).unwrap());
        let reached = cursor.reach(plan, (tool, site.line, &args), &table);
        let job = open(tool, site.line).inspect(|&job| table.0.borrow_mut()[job].open = false);
        cursor.took(reached, job.unwrap_or(usize::MAX), now);
        cursor.advance(plan, now, &table);
        now += Duration::from_millis(300);
        let value = job.and_then(|job| table.0.borrow()[job].result.clone()).unwrap_or_else(|| result(&mut rng));
        cursor.returned(reached, (rng.u8(..8) > 0).then_some((value, 100)), now);
    }
    for candidate in table.0.into_inner() {
        let (name, line) = (&TOOLS[candidate.tool].name, candidate.line);
        let mut sites = explanation.sites.iter().filter(|site| site.line == line && site.call.starts_with(&**name));
        assert!(sites.any(|site| site.reason != "is never reached"), "{candidate:?} has no site that can be reached");
    }
}

fuzz_target!(|input: &[u8]| {
    let source = expand(input);
    // The fixed part pays for the inlining and folding that any program is allowed.
    let (plan, explanation) = within((64 << 20) + source.len() * (8 << 10), || {
        let plan = Planner::plan_of(TOOLS.clone(), &source);
        let explanation = plan.explain(&TOOLS);
        (plan, explanation)
    });
    assert!(!explanation.notes.iter().any(|note| note.contains("failed verification")), "{explanation}");

    // A parse of the whole has no guard against deep nesting.
    if let (Ok(text), true) = (str::from_utf8(&source), source == input) {
        compare_with_whole_parse(text, &plan, &explanation);
    }
    follow(&plan, &explanation, fastrand::Rng::with_seed(input.len() as u64));
});
