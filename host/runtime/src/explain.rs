//! What would start early in a program, and why the rest would not.

use std::sync::Arc;

use pysolate_abi::Value;
use pysolate_contract::Toolset;
use pysolate_plan::{Explanation, Load, Loads, Planner};
use pysolate_prepared::Declarations;
use pysolate_sandbox::working_directory;

use crate::error::Error;
use crate::tenant::Settings;

/// Says when each of a program's tool calls and `np.load` reads starts, whatever its inputs.
pub fn explain(settings: Settings, source: &[u8]) -> Result<Explanation, Error> {
    let (tools, declared) = (Arc::new(Toolset::new(settings.tools)?), Declarations::new(&settings.prepared));
    let plan = Planner::plan_of(tools.clone(), source);
    let loads = Loads::new(Value::None.into(), working_directory(&settings.mounts)).advance(&plan);
    let is_declared = |load: &Load| load.path.as_ref().is_some_and(|path| declared.get(path).is_some());
    let mut explanation = plan.explain(&tools);
    explanation.sites.extend(loads.iter().map(|load| load.explain(is_declared(load))));
    explanation.sites.sort_by_key(|site| site.line);
    Ok(explanation)
}
