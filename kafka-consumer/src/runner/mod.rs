//! Runs a handler on many records at once, in order by partition or by key.
//!
//! ```no_run
//! use kafka_consumer::{Config, blocking::Consumer, member, runner::Order};
//!
//! let config = Config::new("localhost:9092").with_group(member::Config::new("billing"));
//! let consumer = Consumer::new(&config)?;
//! consumer.subscribe(["orders"])?;
//! let runner = consumer.into_runner(Order::Key, 16, |record| {
//!     println!("{}", str::from_utf8(record.value().unwrap_or_default())?);
//!     Ok(())
//! });
//! runner.run()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The rules are in `scheduler`, which does no I/O and reads no clock. `pool` puts it behind a lock,
// between the `dispatcher`, which brings the consumer's records and events, and each `worker`.
// `blocking` and `tokio` only supply threads or tasks, the time, and a way to wait.

mod blocking;
mod builder;
mod dispatcher;
mod error;
mod pool;
mod scheduler;
mod settings;
#[cfg(feature = "tokio")]
mod tokio;
mod worker;

pub use self::{
    builder::Runner,
    dispatcher::Stopper,
    error::{Error, Failure, HandlerError},
    settings::Order,
};
