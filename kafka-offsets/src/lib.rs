//! Kafka offset bookkeeping without I/O: positions, pause, commits and stored offsets.
//!
//! | Module | For | Needs |
//! |---|---|---|
//! | [`tracker`] | a consumer: what is fetched, delivered, processed and committed | nothing |
//! | `share` | a member of a share group: acquired records, their locks and their acknowledgements | `share` |
//! | `store` | a coordinator: every group's committed offsets | `alloc` |
//! | [`log`] | readers of `__consumer_offsets` | nothing |
//! | [`zookeeper`] | offsets from before Kafka 0.9, and their migration | nothing |
//! | `wire` | converting all of these to and from `kafka-wire`'s messages | `wire` |
//!
//! The machines read no clock and open no socket. They speak their own small request and reply
//! types, so they work with any codec.

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod code;
pub mod log;
#[cfg(feature = "share")]
pub mod share;
mod storage;
#[cfg(feature = "alloc")]
pub mod store;
pub mod tracker;
#[cfg(feature = "wire")]
pub mod wire;
pub mod zookeeper;

#[cfg(feature = "alloc")]
pub use storage::Heap;
pub use storage::{Fixed, Storage};
