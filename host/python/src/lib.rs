//! The native part of the `pysolate` Python package.
