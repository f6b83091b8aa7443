//! A producer for any async runtime, with or without `std` and a heap. You supply a [`Runtime`], which
//! connects, sleeps and tells the time.
//!
//! A [`Client`] is the producer's machine behind a lock. One task [runs](Client::run) its network, and
//! others send records.
//!
//! ```
//! use kafka_producer::embedded::{Client, Error, Runtime, Storage};
//! use kafka_producer::Record;
//!
//! // Another task awaits `client.run()`.
//! async fn report(client: &Client<'_, impl Runtime, impl Storage>) -> Result<(), Error> {
//!     client.send(&Record::new("readings", "21.5")).await?;
//!     let written = client.deliver(&Record::new("alarms", "too warm")).await?;
//!     client.flush().await
//! }
//! ```

mod client;
mod error;
mod hosted;
mod storage;

pub use kafka_cluster::embedded::{Address, Buffers, Lock, Runtime, embedded_io_async};

pub use self::{client::Client, error::Error, hosted::Trouble, storage::Storage};
