//! The integration tests. They are one binary, because each binary that links wasmtime is slow to build.

mod cli;
mod plm;
