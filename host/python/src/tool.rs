//! A Python function as a tool. Python keeps the function, and this knows it by a number.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use pyo3::prelude::*;
use pysolate::tool::{self, Call, Failure, Param, Reply, ToolDef, async_trait};
use tokio::sync::Semaphore;

use crate::config_error;
use crate::mailbox::{Mailbox, Message, Occupancy, Recipient};
use crate::values::{self, SMALL};

/// What a run gives its Python tools.
pub struct Caller {
    pub mailbox: &'static Mailbox,
    pub host: Recipient,
}

struct Function {
    number: u64,
    /// A thread cannot be stopped, so a call that the library has given up still counts against `concurrency` here.
    slots: Arc<Semaphore>,
    quick: Arc<AtomicBool>,
}

impl Function {
    fn new(number: u64, concurrency: usize) -> Self {
        Self { number, slots: Semaphore::new(concurrency.min(Semaphore::MAX_PERMITS)).into(), quick: Arc::default() }
    }
}

#[async_trait]
impl tool::Tool for Function {
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let unreachable = || Failure::definite("only a run started from Python can call this tool");
        let caller = call.context.as_deref().and_then(|it| it.downcast_ref::<Caller>()).ok_or_else(unreachable)?;
        let _slot = self.slots.clone().acquire_owned().await.map_err(|_| unreachable())?;
        let occupancy = Occupancy { _slot, max_result_bytes: call.max_result_bytes, quick: self.quick.clone() };
        let message = Message::Call { tool: self.number, args: call.args.clone() };
        caller.mailbox.ask(caller.host.clone(), message, Some(occupancy)).await.map(Reply::new)
    }
}

#[pyclass(frozen, module = "pysolate._native")]
pub struct Tool(pub ToolDef);

#[pymethods]
impl Tool {
    /// `keys` are those of its table. Each parameter is its name, and whether it is required and keyword-only.
    #[new]
    fn new(
        number: u64,
        name: &str,
        keys: &Bound<'_, PyAny>,
        params: Vec<(String, bool, bool)>,
        schema: &Bound<'_, PyAny>,
        returns: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let plain = |schema| values::from_python(schema, SMALL).map_err(|unfit| unfit.raise("the tool's signature"));
        let mut tool = ToolDef::new(name, &[], Function::new(number, 0)).checked_by(plain(schema)?);
        tool.returns = Some(plain(returns)?);
        for (key, required, keyword_only) in params {
            let mut param = Param::new(&key, required);
            param.keyword_only = keyword_only;
            tool.params.push(param);
        }
        pysolate_config::adjust_tool(&mut tool, &values::settings(keys, name)?).map_err(config_error)?;
        tool.tool = Arc::new(Function::new(number, tool.contract.concurrency));
        Ok(Self(tool))
    }
}
