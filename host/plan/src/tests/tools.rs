//! A tool for each kind of contract. The fuzzers plan for these too.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use pysolate_contract::{Call, Contract, Effect, Failure, Hooks, Reply, Speculation, Temporal, Tool, ToolDef, Toolset};

struct Unused;

impl Tool for Unused {
    fn call<'a: 'f, 'b: 'f, 'f>(
        &'a self,
        _: &'b Call,
    ) -> Pin<Box<dyn Future<Output = Result<Reply, Failure>> + Send + 'f>> {
        unreachable!("planning calls no tool")
    }

    fn hooks(&self) -> Hooks {
        let mut hooks = Hooks::default();
        (hooks.validate, hooks.snapshot, hooks.stage, hooks.warm) = (true, true, true, true);
        hooks
    }
}

pub fn tools() -> Arc<Toolset> {
    let [mut total, mut never, mut staged] = [Temporal::Immutable; 3].map(Contract::read);
    (total.total, never.speculation, staged.effect) = (true, Speculation::Never, Effect::PrepareCommit);
    let contracts = [
        ("paid", Contract::read(Temporal::Immutable)),
        ("free", Contract::read(Temporal::Immutable).budgeted()),
        ("versioned", Contract::read(Temporal::Versioned)),
        ("snapshot", Contract::read(Temporal::Snapshot)),
        ("leased", Contract::read(Temporal::Leased(Duration::from_secs(1)))),
        ("current", Contract::read(Temporal::Current)),
        ("clock", Contract::read(Temporal::Wallclock)),
        ("put", Contract::default()),
        ("total", total),
        ("never", never),
        ("staged", staged),
    ];
    let tools = contracts.map(|(name, contract)| ToolDef::new(name, &["key"], Unused).contract(contract));
    Arc::new(Toolset::new(tools.into()).unwrap())
}
