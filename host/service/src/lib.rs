//! Pysolate over HTTP, for many tenants.
