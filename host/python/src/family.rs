//! One array for many runs.

use pyo3::prelude::*;
use pysolate::{FamilyOptions, Schema, Sharing};

use crate::process::Unforked;
use crate::{config_error, gil};

#[pyclass(frozen, module = "pysolate._native")]
pub struct Family(pub Unforked<pysolate::Family>);

#[pymethods]
impl Family {
    /// `schema` is the dtype, the shape and whether the order is Fortran's. Without it, `data` is an NPY file.
    #[new]
    fn new(
        py: Python<'_>,
        data: &[u8],
        schema: Option<(String, Vec<u64>, bool)>,
        max_members: Option<usize>,
        max_active: Option<usize>,
        sharing: &str,
    ) -> PyResult<Self> {
        let mut options = FamilyOptions::default();
        options.max_members = max_members.unwrap_or(options.max_members);
        options.max_active = max_active.unwrap_or(options.max_active);
        options.sharing = match sharing {
            "copy-on-write" => Sharing::CopyOnWrite,
            "copy" => Sharing::Copy,
            _ => return Err(config_error(format!("sharing cannot be {sharing:?}; use \"copy-on-write\" or \"copy\""))),
        };
        let family = match schema {
            Some((dtype, shape, fortran_order)) => {
                let unfit = |_| config_error(format!("a family cannot hold {dtype}; use booleans or numbers"));
                let schema = Schema::new(dtype.parse().map_err(unfit)?, shape, fortran_order);
                gil::released(py, || pysolate::Family::new(schema, data, options))
            }
            None => gil::released(py, || pysolate::Family::from_npy(data, options)),
        };
        Ok(Self(Unforked::new(family.map_err(config_error)?)))
    }

    fn close(&self) -> PyResult<()> {
        self.0.get().map(pysolate::Family::close)
    }
}
