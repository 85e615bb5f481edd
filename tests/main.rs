//! The integration tests. They are one binary, because each binary that links wasmtime is slow to build.

mod capabilities;
mod cli;
mod hostile;
mod library;
mod mcp;
mod openapi;
mod packages;
mod peers;
mod plm;
mod prepared;
mod service;
mod sessions;
mod suspension;
mod wheel;
