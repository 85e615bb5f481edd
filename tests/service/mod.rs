//! `serve`, through the real binary and real sockets.

mod client;
mod cluster;
mod isolation;
mod lifecycle;
mod observing;
mod per_user;
pub mod programs;
mod queues;
mod reload;
mod requests;
mod sessions;
pub mod shop;
mod streaming;
pub mod support;
mod suspension;
