//! A network for any async runtime, with or without `std` and a heap. It moves bytes and time between
//! a [`Runtime`]'s streams and a [`Machine`](crate::Machine), and holds no rule of Kafka's protocol.
//!
//! To read records, use `kafka_consumer::embedded`, which is built on this. The rest of this page is
//! for running another machine, which a [`Driver`] holds.
//!
//! [`Network::run`] is one future that serves every connection. Give it a task of its own, so that it
//! goes on whatever the application awaits. The application reaches the driver through
//! [`Network::with`]. After a command that may give the machine something to send, it calls
//! [`Shared::notify`]. A caller that waits leaves a [`Waker`](core::task::Waker) with the driver,
//! which wakes it in [`Driver::wake_callers`].

mod connection;
mod driver;
mod frames;
mod links;
mod memory;
mod network;
mod runtime;
mod shared;
#[cfg(feature = "sasl-oauthbearer")]
mod token_requests;
#[cfg(feature = "sasl-oauthbearer")]
mod tokens;

pub use embedded_io_async;

#[cfg(feature = "alloc")]
pub use self::memory::HeapBuffers;
pub use self::{
    driver::Driver,
    frames::LentFrame,
    memory::{BorrowedBuffers, Buffers, Memory},
    network::Network,
    runtime::{Address, Lock, Runtime, seed},
    shared::Shared,
};
