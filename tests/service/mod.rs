//! `serve`, through the real binary and real sockets.

mod client;
mod cluster;
mod isolation;
mod lifecycle;
mod observing;
mod programs;
mod queues;
mod reload;
mod requests;
mod shop;
mod streaming;
mod support;
