//! What a client must not do.

use std::{error, fmt};

/// A client has broken a rule, although the broker had told it no lie.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant explains its fields")]
pub enum Violation {
    /// The broker closed a connection, because it could not read or does not serve a request.
    BadRequest { reason: String },
    /// The client went on making requests or connections while no time passed.
    BusyLoop,
    /// A record was delivered that the log does not have, or has with another value.
    WrongRecord { partition: i32, offset: i64 },
    /// A record of an open or aborted transaction was delivered under `read_committed`.
    Uncommitted { partition: i32, offset: i64 },
    /// `offset` was delivered after `previous`, with no seek or OffsetFetch between them.
    OutOfOrder { partition: i32, offset: i64, previous: i64 },
    /// `offset` was delivered, and `skipped` has gone to nobody.
    Skipped { partition: i32, offset: i64, skipped: i64 },
    /// The commit of `offset` passes a record that nobody has processed.
    CommitPassesRecord { partition: i32, offset: i64, unprocessed: i64 },
    /// The commit of `offset` lies beyond the `end` of the log.
    CommitPassesEnd { partition: i32, offset: i64, end: i64 },
    /// `offset` was committed after `previous`, with no seek or OffsetFetch between them.
    CommitGoesBack { partition: i32, offset: i64, previous: i64 },
    /// The faults had ended long before, and this record was still not processed.
    NoProgress { partition: i32, offset: i64 },
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadRequest { reason } => write!(f, "the broker refused a request: {reason}"),
            Self::BusyLoop => f.write_str("the client keeps sending while no time passes"),
            Self::WrongRecord { partition, offset } => {
                write!(f, "partition {partition} has no such record at offset {offset}")
            }
            Self::Uncommitted { partition, offset } => write!(
                f,
                "partition {partition} delivered offset {offset}, whose transaction is open or \
                 aborted"
            ),
            Self::OutOfOrder { partition, offset, previous } => {
                write!(f, "partition {partition} delivered offset {offset} after {previous}")
            }
            Self::Skipped { partition, offset, skipped } => {
                write!(f, "partition {partition} delivered offset {offset}, and skipped {skipped}")
            }
            Self::CommitPassesRecord { partition, offset, unprocessed } => write!(
                f,
                "partition {partition} committed offset {offset}, but {unprocessed} is not processed"
            ),
            Self::CommitPassesEnd { partition, offset, end } => {
                write!(f, "partition {partition} committed offset {offset}, but ends at {end}")
            }
            Self::CommitGoesBack { partition, offset, previous } => {
                write!(f, "partition {partition} committed offset {offset} after {previous}")
            }
            Self::NoProgress { partition, offset } => {
                write!(f, "offset {offset} of partition {partition} is never processed")
            }
        }
    }
}

impl error::Error for Violation {}
