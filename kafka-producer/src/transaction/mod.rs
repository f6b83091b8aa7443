//! Transactions: records and consumer offsets that become visible together, or not at all.
//!
//! A producer with a [`transactional.id`](crate::Config::with_transactional_id) takes records only
//! between `begin_transaction` and `commit_transaction` or `abort_transaction`. Every driver has those
//! calls, and so has the [machine](crate::Producer::begin_transaction). To consume, transform and
//! produce, use a driver's `Pipeline`, which makes them for you.

mod error;
mod offsets;

pub use self::{
    error::{Reason, Remedy, TransactionError},
    offsets::{GroupMember, Offset},
};
