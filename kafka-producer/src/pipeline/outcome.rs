//! What a pipeline's calls give.

use std::fmt;

use kafka_consumer::driver::Event;

use crate::{
    driver,
    transaction::{Reason, Remedy},
};

/// How a transaction has ended. Either way the pipeline goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Its output is visible, and its input will not come again.
    Committed,
    /// Its output will never be visible, and its input comes again: here, or to its partitions' next
    /// owner. Undo whatever else you did for it.
    Aborted(Reason),
}

/// What a pipeline's `poll` gives.
#[derive(Debug)]
pub enum Polled<T> {
    /// The next batch, in a transaction that is open.
    Transaction(T),
    /// One of the consumer's events. No transaction is under way.
    Event(Event<'static>),
}

/// What a pipeline's call can fail with. Ending the process is always safe: its successor goes on after
/// the last transaction that was committed.
#[non_exhaustive]
pub enum Error {
    /// From the consumer.
    Consumer(kafka_consumer::driver::Error),
    /// From the producer.
    Producer(driver::Error),
}

impl Error {
    /// What to do. After `Retry` and `Abort`, drop the transaction if you still have it, and ask the
    /// pipeline for the next: it finishes the commit or the abort first. `StartAfresh` needs a new pipeline.
    pub fn remedy(&self) -> Remedy {
        match self {
            Self::Consumer(kafka_consumer::driver::Error::Problem(_)) => Remedy::Retry,
            Self::Consumer(_) => Remedy::Stop,
            // The same record would come again.
            Self::Producer(driver::Error::Refused { cause, .. }) if !cause.is_temporary() => {
                Remedy::Stop
            }
            Self::Producer(error) => error.remedy(),
        }
    }

    /// Whether a commit has failed without its outcome being known.
    pub fn may_be_committed(&self) -> bool {
        matches!(self, Self::Producer(error) if error.may_be_committed())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Consumer(error) => error.fmt(f),
            Self::Producer(error) => error.fmt(f),
        }
    }
}

/// The same words, since this is what `main` and `unwrap` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {}

impl From<kafka_consumer::driver::Error> for Error {
    fn from(error: kafka_consumer::driver::Error) -> Self {
        Self::Consumer(error)
    }
}

impl From<driver::Error> for Error {
    fn from(error: driver::Error) -> Self {
        Self::Producer(error)
    }
}
