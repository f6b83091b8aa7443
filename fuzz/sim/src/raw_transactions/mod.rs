//! Tests of the broker's own transactions, with no client in between.
//!
//! A [`RawProducer`] sends one request at a time, right or wrong, to any broker. [`run`] and
//! [`run_bytes`] play such requests and faults on a [`Cluster`](crate::Cluster), and hold its
//! answers to a model.

mod model;
mod play;
mod producer;
mod reading;
mod transport;

pub use play::{run, run_bytes};
pub use producer::{Identity, RawProducer, Versions};
pub use reading::{Described, Fetched, FetchedBatch};
pub use transport::{Destination, Transport};
