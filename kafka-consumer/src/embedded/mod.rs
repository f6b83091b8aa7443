//! A consumer for any async runtime, with or without `std` and a heap. You supply a [`Runtime`], which
//! connects, sleeps and tells the time.
//!
//! A [`Client`] is the consumer's machine behind a lock. One task [runs](Client::run) its network,
//! and another takes records from its [`Reader`]. So heartbeats, commits and the next fetch go on
//! while a handler awaits. If a handler computes or blocks for long, the network's task needs another
//! thread, or an executor of higher priority.
//!
//! ```
//! use kafka_consumer::Heap;
//! use kafka_consumer::embedded::{Client, Error, Runtime};
//!
//! // Another task awaits `client.run()`.
//! async fn consume(client: &Client<'_, impl Runtime, Heap>) -> Result<(), Error<String>> {
//!     client.subscribe(["orders"])?;
//!     let mut reader = client.reader(Vec::new())?;
//!     loop {
//!         let record = reader.recv().await?;
//!         println!("{}-{}@{}", record.topic(), record.partition(), record.offset());
//!     }
//! }
//! ```

mod batch;
mod client;
mod error;
mod hosted;
mod reader;
mod record;
mod storage;
mod time_slice;
mod waiting;

pub use kafka_cluster::embedded::{Address, Buffers, Lock, Runtime, embedded_io_async};

pub use self::{
    client::Client,
    error::Error,
    reader::{Reader, Received},
    record::Record,
    storage::Storage,
};
