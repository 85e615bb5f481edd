//! A tool with its name, parameters and contract, and the checks that make those consistent.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pysolate_abi::Value;

use crate::names::{is_identifier, is_standard_module, python_name};
use crate::tool::Client;
use crate::{Contract, Effect, FailurePolicy, Problem, RateLimit, Schema, Share, Temporal, Tool};

/// Each call and each call site costs time for every parameter, passed or not.
pub(crate) const MAX_PARAMS: usize = 1000;
const MAX_NAME_PARTS: usize = 8;
const FIX: &str = "use ASCII letters, digits and underscores, with no digit first, and no Python keyword";

/// One parameter of a tool. A program may pass it by position or by name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// Its name in Python.
    pub name: Arc<str>,
    /// Its name in [`Arguments`](crate::Arguments) and in the schema. A call may pass it as `**{key: value}` too.
    pub key: Arc<str>,
    /// Whether a call must pass it. The tool does not receive an optional one that was left out.
    pub required: bool,
    /// Whether a call can pass it only by name. Such parameters come last.
    pub keyword_only: bool,
}

impl Param {
    /// A parameter whose name in Python is [`python_name`] of its key.
    pub fn new(key: &str, required: bool) -> Self {
        Self { name: python_name(key).into(), key: key.into(), required, keyword_only: false }
    }
}

/// A tool as programs see it.
#[derive(Clone)]
#[non_exhaustive]
pub struct ToolDef {
    /// Its name in Python: `verb`, `namespace.verb` or `outer.inner.verb`.
    pub name: Arc<str>,
    /// Its parameters, in order.
    pub params: Vec<Param>,
    /// Its docstring.
    pub description: String,
    /// What its server or its API says about all the tools of its namespace. A prompt has it once.
    pub instructions: Option<Arc<str>>,
    /// What its arguments are checked against before anything is sent.
    pub schema: Option<Arc<Schema>>,
    /// The JSON Schema of its result, for stubs. Results are not checked.
    pub returns: Option<Value>,
    /// A remark for the operator, such as a contract to consider. It changes nothing, and no model sees it.
    pub advice: Option<String>,
    /// What its operator promises.
    pub contract: Contract,
    /// How long one physical call may take. Without one, only the run's own timeout applies.
    pub timeout: Option<Duration>,
    /// How many physical calls may be sent in a period. All of these hold.
    pub rates: Vec<RateLimit>,
    /// What does the work.
    pub tool: Arc<dyn Tool>,
    /// A digest of where its calls go and whose credentials they carry. A reload keeps the tool's shared results if
    /// this is set and the same as before, or if `tool` is the very same object.
    pub identity: Option<[u8; 32]>,
}

/// Why a tool cannot be offered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("tool {tool:?}: {problem}")]
#[non_exhaustive]
pub struct DefinitionError {
    /// The tool's name.
    pub tool: String,
    /// The configuration key at fault, where there is one.
    pub key: Option<&'static str>,
    /// The cause and the fix.
    pub problem: Problem,
}

impl DefinitionError {
    #[doc(hidden)]
    pub fn about_tool(self) -> Problem {
        self.problem.about(format!("tool {:?}", self.tool))
    }
}

impl ToolDef {
    /// A tool with required parameters and no contract.
    pub fn new(name: &str, params: &[&str], tool: impl Tool) -> Self {
        let (name, params) = (name.into(), params.iter().map(|key| Param::new(key, true)).collect());
        let (description, schema, returns, advice, contract, timeout, identity) = Default::default();
        let (instructions, rates, tool) = (None, Vec::new(), Arc::new(tool));
        Self {
            name,
            params,
            description,
            instructions,
            schema,
            returns,
            advice,
            contract,
            timeout,
            rates,
            tool,
            identity,
        }
    }

    /// A tool with no contract, whose parameters are the properties in a JSON Schema, the required ones first.
    /// A `type` may also be `"bytes"`.
    pub fn from_schema(name: &str, schema: Value, tool: impl Tool) -> Self {
        let schema = Schema::new(schema);
        let params = schema.keys().into_iter().map(|(key, required)| Param::new(key, required)).collect();
        Self { params, schema: Some(schema.into()), ..Self::new(name, &[], tool) }
    }

    /// A *client tool*, which a session's caller executes: a cell that calls it is suspended until it gets an answer.
    /// Its `concurrency` bounds how many of its calls are pending at once, and is no bound by default.
    pub fn client(name: &str, schema: Value) -> Self {
        Self::from_schema(name, schema, Client).contract(Contract { concurrency: usize::MAX, ..Contract::default() })
    }

    /// Sets the schema that the present parameters are checked against, by their keys.
    #[must_use]
    pub fn checked_by(self, schema: Value) -> Self {
        Self { schema: Some(Schema::new(schema).into()), ..self }
    }

    /// The global by which a program reaches it: its namespace, or else its name.
    #[doc(hidden)]
    pub fn global(&self) -> &str {
        self.name.split_once('.').map_or(&self.name, |(namespace, _)| namespace)
    }

    /// The namespaces that it is in, the outermost first, by their full names.
    #[doc(hidden)]
    pub fn namespaces(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.name.match_indices('.').map(|(dot, _)| &self.name[..dot])
    }

    /// The last part of its name.
    #[doc(hidden)]
    pub fn verb(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    /// Adds a parameter that a call may leave out.
    #[must_use]
    pub fn optional(mut self, name: &str) -> Self {
        self.params.push(Param::new(name, false));
        self
    }

    /// Sets the contract.
    #[must_use]
    pub fn contract(self, contract: Contract) -> Self {
        Self { contract, ..self }
    }

    /// Checks the names, and that the tool can honour its contract.
    pub fn check(&self) -> Result<(), DefinitionError> {
        self.check_as_recorded()?;
        self.namespaces().take(1).try_for_each(check_namespace).map_err(|problem| self.error(None, problem))
    }

    /// A recording holds what its run was given, even a namespace that `import` would hide.
    pub(crate) fn check_as_recorded(&self) -> Result<(), DefinitionError> {
        self.check_name()?;
        self.check_params()?;
        self.check_footprint().map_err(|problem| self.error(Some("footprint"), problem))?;
        self.check_contract()
    }

    #[doc(hidden)]
    pub fn error(&self, key: Option<&'static str>, problem: impl Into<Problem>) -> DefinitionError {
        DefinitionError { tool: self.name.to_string(), key, problem: problem.into() }
    }

    fn check_name(&self) -> Result<(), DefinitionError> {
        if !self.name.split('.').all(is_identifier) {
            return Err(self.error(None, ("Python cannot call this name", FIX)));
        }
        if self.namespaces().count() >= MAX_NAME_PARTS {
            return Err(self.error(None, (format!("the name has more than {MAX_NAME_PARTS} parts"), "use fewer dots")));
        }
        if matches!(self.global(), "inputs" | "ToolError") || self.name.split('.').any(|part| part.starts_with("__")) {
            return Err(self.error(None, ("every program already has a global of this kind", "choose another name")));
        }
        Ok(())
    }

    fn check_params(&self) -> Result<(), DefinitionError> {
        let count = self.params.len();
        if count > MAX_PARAMS {
            let problem = (format!("it has {count} parameters, and the limit is {MAX_PARAMS}"), "group them in a dict");
            return Err(self.error(Some("params"), problem));
        }
        let (mut keys, mut names) = (HashSet::new(), HashMap::new());
        let (mut after_keyword_only, mut after_optional) = (false, false);
        for Param { name, key, required, keyword_only } in &self.params {
            let problem: (String, &str) = if !is_identifier(name) {
                (format!("Python cannot name the parameter {name:?}"), FIX)
            } else if !keys.insert(key) {
                (format!("the parameter {key:?} is listed twice"), "remove one")
            } else if let Some(other) = names.insert(name, key) {
                (format!("the parameters {other:?} and {key:?} are both {name} in Python"), "rename one")
            } else if !keyword_only && after_keyword_only {
                (format!("the parameter {name:?} follows a keyword-only one"), "list it first")
            } else if *required && !keyword_only && after_optional {
                (format!("the required parameter {name:?} follows an optional one"), "list it first")
            } else {
                after_keyword_only |= keyword_only;
                after_optional |= !required;
                continue;
            };
            return Err(self.error(Some("params"), problem));
        }
        Ok(())
    }

    fn check_contract(&self) -> Result<(), DefinitionError> {
        let (contract, hooks) = (&self.contract, self.tool.hooks());
        let reads = contract.effect == Effect::SilentRead;
        let lasts = !matches!(contract.temporal, Temporal::Current | Temporal::Wallclock);
        let refuse = |key, cause: &str, fix: &str| Err(self.error(Some(key), (cause, fix)));
        if contract.concurrency == 0 {
            refuse("concurrency", "with a concurrency of 0 no call can start", "use 1 or more")
        } else if self.rates.iter().any(|rate| rate.calls == 0) {
            refuse("rate", "with a rate of 0 no call can start", "use 1 or more")
        } else if !self.rates.is_empty() && self.tool.is_client() {
            refuse("rate", "its caller sends a client tool's requests", "keep the rate there, and remove it here")
        } else if contract.effect == Effect::PrepareCommit && !hooks.stage {
            refuse("effect", "this tool cannot stage its effect", "use effect = \"non-stageable\"")
        } else if contract.temporal == Temporal::Snapshot && !hooks.snapshot {
            let fix = "use \"immutable\" if an argument pins the data, or else \"versioned\"";
            refuse("temporal", "this tool has no snapshots", fix)
        } else if contract.temporal == Temporal::Versioned && !hooks.validate {
            refuse("temporal", "this tool cannot check a version", "use \"leased\" or \"current\"")
        } else if contract.temporal == Temporal::Leased(Duration::ZERO) {
            refuse("lease", "a lease of zero never holds", "lengthen it, or use temporal = \"current\"")
        } else if contract.failure == FailurePolicy::Validate && !hooks.validate {
            refuse("failure", "this tool cannot check a version", "use failure = \"retry\"")
        } else if contract.share != Share::None && !(reads && lasts) {
            let fix = "set effect and temporal, or remove share";
            refuse("share", "only a silent-read whose results last can be shared", fix)
        } else if contract.total && !reads {
            refuse("total", "only a silent-read can be collected late", "set effect = \"silent-read\", or remove total")
        } else if contract.total && (contract.approval || contract.ends_run) {
            refuse("total", "a call that needs approval or ends the run cannot be collected late", "remove total")
        } else {
            Ok(())
        }
    }
}

/// Refuses an outermost namespace that a program would lose by an ordinary `import`.
pub fn check_namespace(name: &str) -> Result<(), Problem> {
    if is_standard_module(name.as_bytes()) || matches!(name, "numpy" | "pandas" | "np" | "pd") {
        let cause = format!("a program that imports a module as {name} would lose the tools in the namespace {name}");
        return Err((cause, format!("choose another name, such as {name}_api")).into());
    }
    Ok(())
}

impl fmt::Debug for ToolDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolDef").field("name", &self.name).field("contract", &self.contract).finish_non_exhaustive()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::{Call, Failure, Reply};

    pub struct Plain;

    #[async_trait::async_trait]
    impl Tool for Plain {
        async fn call(&self, _: &Call) -> Result<Reply, Failure> {
            Ok(Reply::new(true))
        }
    }

    #[test]
    fn names_that_python_cannot_use_are_refused() {
        for name in
            ["", "get-user", "1st", "class", "inputs", "__name__", "a..c", "time.now", "a.", "inputs.get", "a.__init__"]
        {
            assert_eq!(ToolDef::new(name, &[], Plain).check().unwrap_err().key, None, "{name}");
        }
        for params in [["from", "from_"], ["a", "a"]] {
            assert_eq!(ToolDef::new("f", &params, Plain).check().unwrap_err().key, Some("params"));
        }
        assert_eq!(ToolDef::new("shop.get_user2", &["from"], Plain).optional("full").check(), Ok(()));
    }

    #[test]
    fn parameters_come_in_an_order_that_python_allows() {
        let is_allowed = |kinds: &[(bool, bool)]| {
            let mut tool = ToolDef::new("f", &[], Plain);
            for (at, &(required, keyword_only)) in kinds.iter().enumerate() {
                tool.params.push(Param { keyword_only, ..Param::new(&format!("p{at}"), required) });
            }
            tool.check().is_ok()
        };
        assert!(is_allowed(&[(true, false), (false, false), (false, true), (true, true)]));
        assert!(!is_allowed(&[(false, false), (true, false)]));
        assert!(!is_allowed(&[(true, true), (false, false)]));
    }

    #[test]
    fn too_many_parameters_are_refused() {
        let check = |count| {
            let required = (0..count).map(|at| format!("p{at}")).collect();
            ToolDef::from_schema("f", Value::dict([("required", required)]), Plain).check()
        };
        assert_eq!(check(MAX_PARAMS), Ok(()));
        // Quadratic work would take many minutes.
        assert!(check(300_000).unwrap_err().problem.cause.starts_with("it has 300000 parameters"));
    }

    #[test]
    fn a_contract_that_the_tool_cannot_honour_is_refused() {
        let key = |contract| ToolDef::new("f", &[], Plain).contract(contract).check().unwrap_err().key.unwrap();
        assert_eq!(key(Contract::read(Temporal::Snapshot)), "temporal");
        assert_eq!(key(Contract::read(Temporal::Versioned)), "temporal");
        assert_eq!(key(Contract { effect: Effect::PrepareCommit, ..Contract::default() }), "effect");
        assert_eq!(key(Contract { share: Share::Run, ..Contract::read(Temporal::Current) }), "share");
        assert_eq!(key(Contract { total: true, ..Contract::default() }), "total");
    }
}
