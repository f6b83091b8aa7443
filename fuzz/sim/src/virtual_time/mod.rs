//! The real drivers on a cluster in memory.
//!
//! `network` moves the bytes of one consumer, and `world` holds all consumers with the cluster.
//! `threads` has threads take turns, and moves the clock when all of them wait. On tokio the runtime
//! does that. `process` is what a driver and a test see of these.

mod network;
mod process;
mod signal;
mod threads;
mod world;

pub use process::Process;
#[cfg(feature = "tokio")]
pub(crate) use world::World;
pub(crate) use {process::ProcessHost, threads::Threads};
