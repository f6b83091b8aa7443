//! Why a file is refused.

use core::fmt;

use kafka_wire::records::Fault;

use super::state::{LogFile, Place};

/// A file has lost something that may have been acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    pub(super) place: Place,
    pub(super) cause: Cause,
    pub(super) intact: LogFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    NoHeader,
    Cut { len: usize, synced: u64 },
    Zeros,
    Length,
    Magic(i8),
    BaseOffset(i64),
    Corrupt(Fault),
}

impl Damage {
    /// Where the first bad batch starts, or the place in the header.
    pub const fn place(&self) -> Place {
        self.place
    }

    /// The log up to its first bad batch, for an operator who chooses to go on without the rest.
    pub const fn salvage(&self) -> LogFile {
        self.intact
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the log is damaged at {}: ", self.place)?;
        match self.cause {
            Cause::NoHeader => f.write_str("it starts with neither a header nor a whole batch"),
            Cause::Cut { len, synced } => {
                write!(f, "the file has {len} bytes, but {synced} had been synced")
            }
            Cause::Zeros => f.write_str("zeros stand where a batch should start"),
            Cause::Length => f.write_str("the length of the batch there is wrong"),
            Cause::Magic(magic) => write!(f, "the batch there has magic {magic}, not 2"),
            Cause::BaseOffset(offset) => write!(f, "the batch there has base offset {offset}"),
            Cause::Corrupt(fault) => write!(f, "the batch there is corrupt: {fault}"),
        }
    }
}

impl core::error::Error for Damage {}
