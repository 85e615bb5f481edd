//! Huge, deep and odd source neither overflows a small stack, panics, nor costs more than its length warrants.
//!
//! Cost is counted in bytes allocated, which does not depend on the machine.

use super::counting::allocated;
use super::{plan, tools};
use crate::Planner;
use crate::unreadable::Unreadable;

/// Plans a byte at a time and explains, on a 2 MiB stack. Gives the bytes allocated, and why planning stopped.
fn cost(source: String) -> (usize, Option<Unreadable>) {
    let work = move || {
        let mut planner = Planner::new(tools());
        source.as_bytes().chunks(1).for_each(|byte| _ = planner.feed(byte));
        let plan = planner.seal();
        plan.explain(&tools());
        (allocated(), plan.stopped.map(|(_, reason)| reason))
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap()
}

fn numbered(count: usize, template: &str) -> String {
    (1..=count).map(|n| template.replace('@', &(n - 1).to_string()).replace('$', &n.to_string())).collect()
}

#[test]
fn deep_source_is_left_unplanned() {
    let nest = |open: &str, close: &str| format!("x = {}paid(1){}\n", open.repeat(20_000), close.repeat(20_000));
    for source in [
        nest("[", "]"),
        nest("f(", ")"),
        nest("-", ""),
        nest("lambda:", ""),
        nest("", "+1"),
        nest("", ".a"),
        nest("", " or 1"),
        nest("1 if 1 else ", ""),
        format!("if a: pass\n{}", "elif a: b\n".repeat(20_000)),
        format!("match a:\n{}", " case 1: b\n".repeat(20_000)),
        (0..500).map(|depth| format!("{}if a:\n", " ".repeat(depth))).collect::<String>() + &" ".repeat(500) + "b",
    ] {
        assert_eq!(cost(source.clone()).1, Some(Unreadable::TooDeep), "{source:.40}");
    }
    assert_eq!(cost(format!("x = {}", "[".repeat(300_000))).1, Some(Unreadable::TooLong));
}

#[test]
fn the_deepest_source_that_is_planned_fits_the_stack() {
    let deep = format!("def f$(): return {}f@(){}\n", "[".repeat(90), "]".repeat(90));
    for source in [
        numbered(30, &deep) + "f30()",
        numbered(300, "def f$(): return paid(f@())\n") + "f300()\nprint(f300)",
        "def f(a=f): pass\n".repeat(30_000) + "print(f)",
    ] {
        assert_eq!(cost(source).1, None);
    }
}

#[test]
fn ten_times_the_source_costs_about_ten_times_as_much() {
    let shapes: [fn(usize) -> String; 11] = [
        |n| numbered(n, "a$ = paid(a@)\n"),
        |n| numbered(n, "if paid($): exit()\n"),
        |n| format!("paid([{}])", numbered(n, "$, ")),
        |n| format!("s = 'ab'\n{}", "s = s + s\npaid(s)\n".repeat(n)),
        |n| format!("s = [1]\n{}", "s = [s, s]\n".repeat(n)),
        |n| numbered(n, "def f$(): f@(); f@(); paid(1)\n") + &format!("f{n}()"),
        |n| format!("def f():\n{}{}", " paid(1)\n".repeat(n), "f()\n".repeat(n)),
        |n| format!("try:\n{}{}", numbered(n, " a$ = 1\n"), "except E: pass\n".repeat(n)),
        |n| format!("from {} import a{}", "m".repeat(n * 20), ", a".repeat(n)),
        |n| format!("import {} as m\n{}", "m".repeat(n * 20), "m.a\n".repeat(n)),
        |n| format!("x = total(1)\n{}", numbered(n, "a$ = sum(range(9))\n")),
    ];
    for shape in shapes {
        let [(small, _), (large, stopped)] = [200, 2000].map(|count| cost(shape(count)));
        // Vectors double, so one may be nearly twice as large as it need be.
        assert!(large < small * 16 && stopped.is_none(), "{small} then {large}, {stopped:?}: {}", shape(2));
    }
}

#[test]
fn planning_stops_within_the_statement_that_fills_the_plan() {
    let wide = format!("[{}]\n", "1,".repeat(100_000));
    let plan = plan(format!("paid(1)\n{}paid({wide})", wide.repeat(10)));
    assert_eq!((plan.stopped, plan.sites.len()), (Some((12, Unreadable::PlanFull)), 1));
}

#[test]
fn many_names_under_many_blocks_fill_the_plan() {
    let blocks = |head: &str| (0..80).map(|depth| format!("{head}\n{}", " ".repeat(depth + 1))).collect::<String>();
    let (bound, used) = (numbered(15_000, "a$=") + "1\n", format!("[{}]", numbered(15_000, "a$,")));
    for statement in [
        blocks("if 1:") + &bound,
        blocks("for a in b:") + &bound,
        format!("{}{used}\n", "lambda:".repeat(80)),
        format!("{}{used}{}\n", "(".repeat(80), " for a in b)".repeat(80)),
    ] {
        let plan = plan(format!("paid(1)\n{statement}paid(2)"));
        assert_eq!((plan.stopped, plan.sites.len()), (Some((2, Unreadable::PlanFull)), 1), "{statement:.20}");
    }
}

#[test]
fn text_that_cpython_may_read_otherwise_is_left_unplanned() {
    for (source, readable) in [
        (&b"paid('\xff')"[..], false),
        (b"# coding: latin-1\npaid('\xc3\xa9')", false),
        (b"# coding: latin-1\npaid('e')", true),
        (b"\n# -*- coding=utf-7 -*- not utf-8\npaid('+AOk-')", false),
        (b"# a coding exercise\npaid('\xc3\xa9')", true),
        (b"if a:\n  b\n\\\n  paid(1)", false),
    ] {
        assert_eq!(!plan(source).is_empty(), readable, "{}", source.escape_ascii());
    }
}

#[test]
fn damaged_source_never_panics_or_fails_verification() {
    let sources = [include_str!("fixtures/functions.py"), include_str!("fixtures/exceptions.py")];
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..600 {
        let mut source = sources[round % 2].as_bytes().to_vec();
        for _ in 0..3 {
            let (at, from) = (rng.usize(..source.len()), rng.usize(..source.len()));
            source[at] = if rng.u8(..4) == 0 { rng.u8(..) } else { source[from] };
        }
        let plan = plan(&source);
        plan.explain(&tools());
        assert!(!matches!(plan.stopped, Some((_, Unreadable::Unverified(_)))), "{}", source.escape_ascii());
    }
}
