//! Results and events. They cross as the library's own JSON, beside the values that JSON cannot hold exactly.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pysolate::{Event, Output, RunResult, Value};
use serde_json::to_string;

use crate::error;
use crate::values::to_python;

/// A result, none of which is converted until it is asked for.
#[pyclass(frozen, module = "pysolate._native")]
pub struct Outcome(pub RunResult);

#[pymethods]
impl Outcome {
    fn status(&self) -> PyResult<String> {
        Ok(to_string(&self.0.status).map_err(error)?.replace('"', ""))
    }

    fn stdout(&self) -> &[u8] {
        &self.0.stdout
    }

    fn stderr(&self) -> &[u8] {
        &self.0.stderr
    }

    fn value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        to_python(py, &self.0.value)
    }

    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.outputs.iter().map(|output| bundle(py, output)).collect()
    }

    /// Those of its calls, and then of what is pending.
    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let all = self.0.calls.iter().map(|call| &call.args).chain(self.0.pending.iter().map(|it| &it.args));
        all.map(|args| to_python(py, args)).collect()
    }

    /// The result object, with or without the parts that have methods of their own.
    fn json(&self, whole: bool) -> PyResult<String> {
        let mut result = self.0.clone();
        if !whole {
            (result.stdout, result.stderr, result.outputs, result.value) = Default::default();
            result.calls.iter_mut().for_each(|call| call.args = Default::default());
            result.pending.iter_mut().for_each(|pending| pending.args = Default::default());
        }
        to_string(&result).map_err(error)
    }
}

fn bundle<'py>(py: Python<'py>, output: &Output) -> PyResult<Bound<'py, PyAny>> {
    to_python(py, &Value::dict(output.0.clone()))
}

/// Each event's JSON, with its arguments or its output if it has either.
pub fn events<'py>(py: Python<'py>, events: &[Event]) -> PyResult<Bound<'py, PyAny>> {
    let pair = |event: &Event| {
        let exact = match event {
            Event::Call { args, .. } => Some(to_python(py, args)?),
            Event::Display { output, .. } => Some(bundle(py, output)?),
            _ => None,
        };
        Ok((to_string(event).map_err(error)?, exact))
    };
    events.iter().map(pair).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}
