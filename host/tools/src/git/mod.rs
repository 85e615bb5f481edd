//! Reads from a Git repository.
