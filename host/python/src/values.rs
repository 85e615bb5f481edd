//! Python's plain data to the library's, and back. The rules are those by which the guest sends arguments.
//!
//! Invariant: converting a value costs no more than its limit, however its parts refer to each other.

use num_bigint::BigInt;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMemoryView, PyString, PyTuple};
use pysolate::{Value, WireError};
use pysolate_abi::MAX_DEPTH;

/// On the wire, anything but `None` and a `bool` takes at least this many bytes.
const LEAST_BYTES: usize = 5;
/// The limit for a schema or a default.
pub const SMALL: u64 = 16 << 20;

/// Why a value is not plain data.
#[derive(Debug, thiserror::Error)]
pub enum Unfit {
    #[error("it holds a value of type '{0}'; convert that to a str, int, float, bool, None, bytes, list or dict")]
    Type(String),
    #[error("it holds itself; break the cycle")]
    Cycle,
    #[error("it is too large; pass less, or mount it as a file")]
    TooLarge,
    #[error(transparent)]
    Wire(WireError),
}

impl Unfit {
    pub fn raise(self, what: &str) -> PyErr {
        let message = format!("{what} cannot be delivered: {self}");
        if matches!(self, Self::Type(_)) { PyTypeError::new_err(message) } else { PyValueError::new_err(message) }
    }

    fn of(object: &Bound<'_, PyAny>) -> Self {
        Self::Type(object.get_type().name().map_or_else(|_| "object".into(), |name| name.to_string()))
    }
}

pub fn from_python(object: &Bound<'_, PyAny>, max_bytes: u64) -> Result<Value, Unfit> {
    Reader { room: max_bytes, parents: Vec::new() }.read(object)
}

/// Keys that the configuration file has too.
pub fn settings(keys: &Bound<'_, PyAny>, what: &str) -> PyResult<Value> {
    from_python(keys, SMALL).map_err(|unfit| {
        let mut entries = keys.cast::<PyDict>().into_iter().flat_map(|keys| keys.iter());
        let key = entries.find(|(_, value)| from_python(value, SMALL).is_err()).map(|(key, _)| format!(": {key}"));
        crate::config_error(format!("{what}{} cannot be used: {unfit}", key.unwrap_or_default()))
    })
}

/// Raises unless the value is plain data.
#[pyfunction]
pub fn check_value(value: &Bound<'_, PyAny>) -> PyResult<()> {
    from_python(value, SMALL).map(drop).map_err(|unfit| unfit.raise("the value"))
}

/// A model, a date or their like, one step nearer to plain data.
fn simplify<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static SIMPLIFY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    SIMPLIFY.import(object.py(), "pysolate._plain", "simplify")?.call1((object,))
}

struct Reader {
    room: u64,
    /// The addresses of the containers around the object being read.
    parents: Vec<usize>,
}

impl Reader {
    fn spend(&mut self, bytes: usize) -> Result<(), Unfit> {
        self.room = self.room.checked_sub(bytes as u64).ok_or(Unfit::TooLarge)?;
        Ok(())
    }

    fn read(&mut self, object: &Bound<'_, PyAny>) -> Result<Value, Unfit> {
        if object.is_none() {
            return self.spend(1).map(|()| Value::None);
        } else if let Ok(flag) = object.cast::<PyBool>() {
            return self.spend(1).map(|()| flag.is_true().into());
        }
        self.spend(LEAST_BYTES)?;
        if let Ok(text) = object.cast::<PyString>() {
            let text = text.to_str().map_err(|_| Unfit::Wire(WireError::NotUnicode))?;
            self.spend(text.len()).map(|()| text.into())
        } else if object.is_instance_of::<PyInt>() {
            object.extract().map(Value::Int).or_else(|_| {
                let number: BigInt = object.extract().map_err(|_| Unfit::of(object))?;
                self.spend(number.bits() as usize / 8).map(|()| number.into())
            })
        } else if let Ok(number) = object.cast::<PyFloat>() {
            Ok(number.value().into())
        } else if let Ok(list) = object.cast::<PyList>() {
            self.within(object, |this| list.iter().map(|item| this.read(&item)).collect()).map(Value::List)
        } else if let Ok(dict) = object.cast::<PyDict>() {
            self.within(object, |this| this.entries(dict)).map(Value::Dict)
        } else if let Ok(tuple) = object.cast::<PyTuple>() {
            self.within(object, |this| tuple.iter().map(|item| this.read(&item)).collect()).map(Value::List)
        } else if let Ok(bytes) = object.cast::<PyBytes>() {
            self.spend(bytes.as_bytes().len()).map(|()| Value::Bytes(bytes.as_bytes().to_vec()))
        } else if object.is_instance_of::<PyByteArray>() || object.is_instance_of::<PyMemoryView>() {
            let bytes = PyByteArray::from(object).map_err(|_| Unfit::of(object))?;
            self.spend(bytes.len()).map(|()| Value::Bytes(bytes.to_vec()))
        } else {
            let simpler = simplify(object).ok().filter(|simpler| !simpler.is(object.py().NotImplemented()));
            let simpler = simpler.filter(|simpler| !simpler.get_type().is(object.get_type()));
            self.within(object, |this| this.read(&simpler.ok_or_else(|| Unfit::of(object))?))
        }
    }

    fn within<T>(
        &mut self,
        container: &Bound<'_, PyAny>,
        read: impl FnOnce(&mut Self) -> Result<T, Unfit>,
    ) -> Result<T, Unfit> {
        let address = container.as_ptr().addr();
        if self.parents.contains(&address) {
            return Err(Unfit::Cycle);
        } else if self.parents.len() == MAX_DEPTH {
            return Err(Unfit::Wire(WireError::TooDeep));
        }
        self.parents.push(address);
        let contents = read(self);
        self.parents.pop();
        contents
    }

    fn entries(&mut self, dict: &Bound<'_, PyDict>) -> Result<Vec<(Value, Value)>, Unfit> {
        // A copy, since another thread may change the dict. An `OrderedDict` keeps an order of its own.
        let items = if dict.is_exact_instance_of::<PyDict>() { Ok(dict.items()) } else { dict.as_mapping().items() };
        let unfit = |_| Unfit::of(dict);
        let entry = |item: Bound<'_, PyAny>| {
            let key = self.read(&item.get_item(0).map_err(unfit)?)?;
            if key.is_container() {
                return Err(Unfit::Wire(WireError::ContainerKey));
            }
            Ok((key, self.read(&item.get_item(1).map_err(unfit)?)?))
        };
        items.map_err(unfit)?.iter().map(entry).collect()
    }
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Bool(flag) => flag.into_bound_py_any(py),
        Value::Int(number) => number.into_bound_py_any(py),
        Value::BigInt(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::Str(text) => text.into_bound_py_any(py),
        Value::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Value::List(items) => {
            items.iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Dict(entries) => {
            let dict = PyDict::new(py);
            entries.iter().try_for_each(|(key, item)| dict.set_item(to_python(py, key)?, to_python(py, item)?))?;
            Ok(dict.into_any())
        }
        other => Err(PyTypeError::new_err(format!("a {} cannot be converted", other.type_name()))),
    }
}
