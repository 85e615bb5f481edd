//! Merges variations of one small dynamically linked component, and reads the result as text.
//!
//! Invariant: each rewrite that is checked is paired with a near miss that must be left alone.

mod linking;
mod rewrites;
mod steps;
mod support;
