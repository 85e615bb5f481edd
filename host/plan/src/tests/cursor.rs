//! Follows plans with a table of jobs that only takes notes.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::Arguments;

use super::{plan, tools};
use crate::{Cursor, Dispatch, Plan, Strategy};

const NOTHING: [&str; 0] = [];

#[derive(Default)]
struct Table {
    jobs: RefCell<Vec<Job>>,
    notes: RefCell<Vec<String>>,
}

struct Job {
    call: String,
    open: bool,
    result: Option<Arc<Value>>,
}

fn spell(tool: ToolId, args: &Arguments) -> String {
    format!("{}({})", tools()[tool].name, args.get("key").unwrap())
}

fn json(text: &str) -> Arc<Value> {
    Value::from_json(text.as_bytes()).unwrap().into()
}

impl Table {
    fn note(&self, verb: &str, job: usize) {
        self.notes.borrow_mut().push(format!("{verb} {}", self.jobs.borrow()[job].call));
    }

    fn add(&self, call: String) -> usize {
        self.jobs.borrow_mut().push(Job { call, open: true, result: None });
        self.jobs.borrow().len() - 1
    }

    fn oldest(&self, call: &str) -> Option<usize> {
        self.jobs.borrow().iter().position(|job| job.open && job.call == call)
    }
}

impl Dispatch for Table {
    type Job = usize;

    fn prepare(&self, tool: ToolId, args: Arguments, same_path: bool, _line: u32) -> Option<usize> {
        let job = self.add(spell(tool, &args));
        self.note(if same_path { "start" } else { "guess" }, job);
        Some(job)
    }

    fn warm(&self, tool: ToolId) {
        self.notes.borrow_mut().push(format!("warm {}", tools()[tool].name));
    }

    fn confirm(&self, job: usize) {
        self.note("confirm", job);
    }

    fn discard(&self, job: usize) {
        self.jobs.borrow_mut()[job].open = false;
        self.note("cancel", job);
    }

    fn discard_if_stale(&self, _job: usize) -> bool {
        false
    }

    fn early_result(&self, job: usize, _room: usize) -> Option<(Arc<Value>, usize)> {
        Some((self.jobs.borrow()[job].result.clone()?, 0))
    }

    fn latency(&self, _tool: ToolId) -> Option<Duration> {
        Some(Duration::from_millis(200))
    }
}

struct Run {
    plan: Plan,
    cursor: Cursor<usize>,
    table: Table,
    now: Duration,
    wake: Option<Duration>,
}

impl Run {
    fn new(source: &str) -> Self {
        Self::with(Strategy { speculate: true, just_in_time: true }, source)
    }

    fn with(strategy: Strategy, source: &str) -> Self {
        let mut cursor = Cursor::new(tools(), strategy, json(r#"{"id": 7}"#));
        cursor.seal(Duration::ZERO);
        Self { plan: plan(source), cursor, table: Table::default(), now: Duration::ZERO, wake: None }
    }

    /// Advances, and gives all that the cursor has asked for since the last time.
    fn step(&mut self) -> Vec<String> {
        self.wake = self.cursor.advance(&self.plan, self.now, &self.table);
        self.table.notes.take()
    }

    fn lands(&mut self, call: &str, result: &str) -> Vec<String> {
        let job = self.table.oldest(call).unwrap();
        self.table.jobs.borrow_mut()[job].result = Some(json(result));
        self.step()
    }

    fn calls(&mut self, line: u32, tool: &str, key: i64, result: &str) -> Vec<String> {
        let tool = tools().find(tool).unwrap();
        let args = tools()[tool].bind(vec![key.into()], Vec::new()).unwrap();
        let site = self.cursor.reach(&self.plan, (tool, line, &args), &self.table);
        let job = self.table.oldest(&spell(tool, &args)).unwrap_or_else(|| self.table.add(String::new()));
        self.table.jobs.borrow_mut()[job].open = false;
        self.cursor.took(site, job, self.now);
        self.cursor.advance(&self.plan, self.now, &self.table);
        self.cursor.returned(site, Some((json(result), result.len())), self.now);
        self.step()
    }
}

#[test]
fn calls_start_once_as_their_arguments_become_known() {
    let mut run = Run::new("a = paid(inputs['id'])\npaid(a['n'] + 1)\npaid(2)\ncurrent(3)\nput(4)");
    assert_eq!(run.step(), ["start paid(7)", "start paid(2)", "warm current"]);
    assert_eq!(run.lands("paid(7)", r#"{"n": 4}"#), ["start paid(5)"]);
    assert_eq!(run.calls(1, "paid", 7, r#"{"n": 4}"#), NOTHING);
}

#[test]
fn a_result_confirms_one_branch_and_cancels_the_other() {
    let source = "if paid(0):\n  free(1)\n  paid(2)\nelse:\n  free(3)\n  paid(4)";
    let mut run = Run::new(source);
    assert_eq!(run.step(), ["start paid(0)", "guess free(1)", "guess free(3)"]);
    assert_eq!(run.lands("paid(0)", "true"), ["confirm free(1)", "start paid(2)", "cancel free(3)"]);
    assert_eq!(Run::with(Strategy { speculate: false, just_in_time: true }, source).step(), ["start paid(0)"]);
}

#[test]
fn a_call_shows_which_way_an_unknown_test_went() {
    let mut run = Run::new("if input():\n  put(0)\n  put(1)\n  paid(2)\nelse:\n  free(3)");
    assert_eq!(run.step(), ["guess free(3)"]);
    assert_eq!(run.calls(2, "put", 0, "0"), ["start paid(2)", "cancel free(3)"]);
}

#[test]
fn a_result_that_may_go_stale_supports_only_guesses() {
    let mut run = Run::new("input()\na = versioned(0)\nput(9)\nfree(a)\npaid(a)");
    assert_eq!(run.step(), ["start versioned(0)"]);
    assert_eq!(run.lands("versioned(0)", "1"), ["guess free(1)"]);
    assert_eq!(run.calls(2, "versioned", 0, "2"), ["cancel free(1)", "start free(2)", "start paid(2)"]);
}

#[test]
fn a_site_whose_candidate_is_taken_starts_again_and_forgets_its_result() {
    let mut run = Run::new("versioned(int(input()))\na = versioned(1)\nfree(a)");
    assert_eq!(run.step(), ["start versioned(1)"]);
    assert_eq!(run.lands("versioned(1)", "5"), ["guess free(5)"]);
    assert_eq!(run.calls(1, "versioned", 1, "5"), ["start versioned(1)"]);
    assert_eq!(run.lands("versioned(1)", "6"), ["cancel free(5)", "guess free(6)"]);
}

#[test]
fn a_call_that_could_be_either_of_two_sites_proves_nothing() {
    let mut run = Run::new("def f(): return put(0)\nif input(): f()\na = f()\nf()\nput(1)\npaid(a)");
    assert_eq!([run.calls(1, "put", 0, "1"), run.calls(1, "put", 0, "2")], [NOTHING; 2]);
}

#[test]
fn a_call_from_a_loop_is_not_taken_for_a_later_site() {
    let mut run = Run::new("def f(): return put(0)\nwhile input(): f()\npaid(1)\nf()");
    assert_eq!(run.step(), ["start paid(1)"]);
    assert_eq!(run.calls(1, "put", 0, "0"), NOTHING);
}

#[test]
fn a_read_waits_for_the_effect_before_it() {
    let mut run = Run::new("put(0)\ncurrent(1)\nleased(2)\nversioned(3)");
    assert_eq!(run.step(), ["warm current", "start versioned(3)"]);
    assert_eq!(run.calls(1, "put", 0, "0"), ["start leased(2)"]);
}

#[test]
fn a_leased_call_starts_just_in_time() {
    let source = "import time\ntime.sleep(5)\nleased(1)";
    let mut run = Run::new(source);
    assert_eq!(run.step(), NOTHING);
    assert_eq!(run.wake, Some(Duration::from_millis(4400)));
    run.now = Duration::from_millis(4400);
    assert_eq!(run.step(), ["start leased(1)"]);
    assert_eq!(Run::with(Strategy { speculate: true, just_in_time: false }, source).step(), ["start leased(1)"]);
}
