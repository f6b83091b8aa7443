//! Conversions to and from `kafka-wire`. All knowledge of request versions is here.

pub mod client;
pub mod log;
#[cfg(feature = "alloc")]
pub mod server;
pub mod zookeeper;
