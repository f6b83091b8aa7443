//! Which record starts next, which waits, and which goes back to the consumer.
//!
//! It does no I/O and reads no clock, and it knows nothing of a record but its partition and key.

mod queue;
mod rules;
#[cfg(test)]
mod tests;

pub(super) use self::{
    queue::Job,
    rules::{Outcome, Scheduler},
};
