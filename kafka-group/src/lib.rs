//! Kafka group membership without I/O: the member, the coordinator and the assignors.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

pub mod assignor;
// Some codes are the coordinator's alone.
#[cfg_attr(not(feature = "alloc"), allow(dead_code))]
mod code;
#[cfg(feature = "alloc")]
pub mod coordinator;
pub mod member;
mod storage;
#[cfg(feature = "wire")]
pub mod wire;

#[cfg(feature = "alloc")]
pub use storage::Heap;
pub use storage::{Capacity, Fixed, Storage};
