//! Results and events. They cross as the library's own JSON, beside the values that JSON cannot hold exactly.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pysolate::{Event, RunResult, Status};
use serde_json::to_string;

use crate::error;
use crate::values::to_python;

/// A result, none of which is converted until it is asked for.
#[pyclass(frozen, module = "pysolate._native")]
pub struct Outcome(pub RunResult);

#[pymethods]
impl Outcome {
    fn status(&self) -> &'static str {
        match self.0.status {
            Status::Ok => "ok",
            Status::Limit => "limit",
            Status::Cancelled => "cancelled",
            _ => "error",
        }
    }

    fn exit_code(&self) -> u8 {
        self.0.exit_code
    }

    fn elapsed_ms(&self) -> f64 {
        self.0.elapsed_ms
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

    fn arguments<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.0.calls.iter().map(|call| to_python(py, &call.args)).collect()
    }

    /// One field, or else the whole result object.
    fn json(&self, field: &str) -> PyResult<String> {
        let result = &self.0;
        match field {
            "error" => to_string(&result.error),
            "limit" => to_string(&result.limit),
            "calls" => to_string(&result.calls),
            "physical" => to_string(&result.physical),
            "objects" => to_string(&result.objects),
            "dataset" => to_string(&result.dataset),
            "changes" => to_string(&result.changes),
            "committed" => to_string(&result.committed),
            "scout" => to_string(&result.scout),
            _ => to_string(result),
        }
        .map_err(error)
    }
}

/// Each event's JSON, with its arguments if it has any.
pub fn events<'py>(py: Python<'py>, events: &[Event]) -> PyResult<Bound<'py, PyAny>> {
    let pair = |event: &Event| {
        let args = if let Event::Call { args, .. } = event { Some(to_python(py, args)?) } else { None };
        Ok((to_string(event).map_err(error)?, args))
    };
    events.iter().map(pair).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
}
