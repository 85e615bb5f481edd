//! The tools that source is planned for, and a table of jobs that holds a cursor to their contracts.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use pysolate_abi::{ToolId, Value};
use pysolate_contract::{Arguments, Effect, Speculation, Toolset};
use pysolate_plan::{Cursor, Dispatch, Strategy};

/// The tools of the planner's tests, and one in a namespace.
pub static TOOLS: LazyLock<Arc<Toolset>> = LazyLock::new(|| {
    let mut tools: Vec<_> = crate::tools::tools().iter().cloned().collect();
    let mut member = tools[0].clone().optional("full");
    member.name = "shop.price".into();
    tools.push(member);
    Arc::new(Toolset::new(tools).unwrap())
});

/// A run's `inputs`, and what its tools return.
pub static DATA: LazyLock<Arc<Value>> = LazyLock::new(|| {
    let json = br#"{"id": 7, "name": "a.npy", "ok": true, "next": null, "items": [1, 0.5, "b", {"id": 0}, []]}"#;
    Value::from_json(json).unwrap().into()
});

/// A cursor with every optimisation on.
pub fn cursor() -> Cursor<usize> {
    Cursor::new(TOOLS.clone(), Strategy { speculate: true, just_in_time: true }, DATA.clone())
}

/// A call that a cursor asked for.
#[derive(Debug)]
pub struct Candidate {
    pub tool: ToolId,
    pub line: u32,
    pub args: Arguments,
    pub same_path: bool,
    /// It has been neither discarded nor taken.
    pub open: bool,
    pub result: Option<Arc<Value>>,
}

/// Every candidate so far.
#[derive(Default)]
pub struct Table(pub RefCell<Vec<Candidate>>);

impl Dispatch for Table {
    type Job = usize;

    fn prepare(&self, tool: ToolId, args: Arguments, same_path: bool, line: u32) -> Option<usize> {
        let contract = &TOOLS[tool].contract;
        assert!(contract.allows(same_path), "line {line} starts early against {contract:?}");
        let candidates = &mut *self.0.borrow_mut();
        candidates.push(Candidate { tool, line, args, same_path, open: true, result: None });
        Some(candidates.len() - 1)
    }

    fn warm(&self, tool: ToolId) {
        let contract = &TOOLS[tool].contract;
        assert!(contract.effect == Effect::SilentRead && contract.speculation != Speculation::Never);
    }

    fn confirm(&self, job: usize) {
        self.0.borrow_mut()[job].same_path = true;
    }

    fn discard(&self, job: usize) {
        self.0.borrow_mut()[job].open = false;
    }

    fn discard_if_stale(&self, _: usize) -> bool {
        false
    }

    fn early_result(&self, job: usize, _room: usize) -> Option<(Arc<Value>, usize)> {
        Some((self.0.borrow()[job].result.clone()?, 0))
    }

    fn latency(&self, _: ToolId) -> Option<Duration> {
        Some(Duration::from_millis(200))
    }
}
