//! Tools from closures over serde types.

use std::marker::PhantomData;

use pysolate_abi::Value;
use pysolate_contract::{Call, Failure, FailureKind, Reply, Tool, ToolDef};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A tool from an async closure. Its parameters are the fields of `A`, the required ones first, and its docstring is
/// `A`'s doc comment. It has no contract until it is given one.
///
/// Values cross as their JSON forms. For `bytes`, versions or staging, implement [`Tool`].
///
/// ```
/// use pysolate::tool::{self, Contract, Temporal};
///
/// /// Adds two numbers.
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Add {
///     a: f64,
///     b: f64,
/// }
///
/// let add = tool::function("add", async |Add { a, b }| Ok(a + b)).contract(Contract::read(Temporal::Immutable));
/// assert_eq!(add.description, "Adds two numbers.");
/// ```
pub fn function<A, R, F>(name: &str, work: impl Fn(A) -> F + Send + Sync + 'static) -> ToolDef
where
    A: DeserializeOwned + JsonSchema + 'static,
    R: Serialize + JsonSchema,
    F: Future<Output = Result<R, Failure>> + Send,
{
    let takes = schema::<A>(SchemaSettings::default().for_deserialize());
    let description = takes.get("description").and_then(Value::as_str).unwrap_or_default().to_owned();
    let mut tool = ToolDef::from_schema(name, takes, Function(work, PhantomData));
    (tool.description, tool.returns) = (description, Some(schema::<R>(SchemaSettings::default().for_serialize())));
    tool
}

struct Function<W, A>(W, PhantomData<fn(A)>);

#[async_trait::async_trait]
impl<W, A, R, F> Tool for Function<W, A>
where
    W: Fn(A) -> F + Send + Sync + 'static,
    A: DeserializeOwned + 'static,
    R: Serialize,
    F: Future<Output = Result<R, Failure>> + Send,
{
    async fn call(&self, call: &Call) -> Result<Reply, Failure> {
        let working = self.0(arguments(call).map_err(|cause| Failure::definite(format!("bad arguments: {cause}")))?);
        let result = value(&working.await?);
        let unfit = |cause| Failure::new(FailureKind::Unknown, format!("the result has no JSON form: {cause}"));
        result.map(Reply::new).map_err(unfit)
    }
}

fn arguments<A: DeserializeOwned>(call: &Call) -> Result<A, Box<dyn std::error::Error>> {
    let json = call.args.to_dict().to_json()?;
    // A closure with no parameters takes `()`, which is null in JSON.
    let unit = |error| if json == "{}" { serde_json::from_str("null").map_err(|_| error) } else { Err(error) };
    Ok(serde_json::from_str(&json).or_else(unit)?)
}

fn value(data: &impl Serialize) -> Result<Value, String> {
    let json = serde_json::to_vec(data).map_err(|error| error.to_string())?;
    Value::from_json(&json).map_err(|error| error.to_string())
}

fn schema<T: JsonSchema>(settings: SchemaSettings) -> Value {
    value(&settings.into_generator().into_root_schema_for::<T>()).unwrap_or_default()
}
