//! The Kafka wire protocol without I/O or allocation: messages, record batches and connection state.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

#[allow(dead_code)]
mod codec;
pub mod connection;
#[rustfmt::skip]
pub mod messages;
#[cfg(feature = "coordinator-records")]
pub mod offsets_log;
pub mod records;

pub use codec::*;
