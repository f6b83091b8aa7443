//! Kafka offset bookkeeping without I/O: positions, pause, commits and stored offsets.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod code;
pub mod log;
#[cfg(feature = "alloc")]
pub mod store;
pub mod zookeeper;
