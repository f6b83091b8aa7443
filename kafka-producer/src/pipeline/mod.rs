//! Consume, transform and produce, exactly once, with the `Pipeline` [for threads](crate::blocking::Pipeline)
//! or that of the module `tokio`.
//!
//! ```no_run
#![doc = include_str!("../../examples/exactly_once.rs")]
//! ```
//!
//! Each batch of input is one transaction, which holds the batch's output and its offsets. The pipeline
//! takes the consumer's events only between transactions, and acks a batch only after its commit. So a
//! rebalance waits for the transaction, and one that cannot wait makes it abort.

mod aborts;
pub(crate) mod blocking;
mod outcome;
mod positions;
mod rules;
#[cfg(feature = "tokio")]
pub(crate) mod tokio;

pub use self::outcome::{Error, Outcome, Polled};
