//! The Kafka wire protocol without I/O or allocation: messages, record batches and connection state.

#![no_std]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod codec;
pub mod connection;
#[rustfmt::skip]
pub mod messages;
#[cfg(feature = "coordinator-records")]
pub mod offsets_log;
pub mod records;

#[cfg(feature = "arbitrary")]
pub use codec::fuzzing;
pub use codec::{
    ApiKey, DecodeError, DecodeErrorKind, EncodeError, EncodeErrorKind, ErrorCode, List, Message,
    Request, RequestHeader, Response, ResponseHeader, Sink, UnknownTags, Versions, inspect, list,
};
