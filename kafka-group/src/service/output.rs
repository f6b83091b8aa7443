//! What the service hands to its host: the writes and replies of either machine.

use kafka_offsets::store;

use crate::coordinator;

/// One batch for the host to append, all of it or none.
#[derive(Clone, Debug)]
pub enum Write<'a> {
    /// A change to a group.
    Group(coordinator::Write),
    /// A change to offsets, or the end of a transaction.
    Offsets(store::Write<'a>),
}

impl Write<'_> {
    /// Its name in [`handle_appended`](super::GroupService::handle_appended).
    pub fn id(&self) -> WriteId {
        WriteId(match self {
            Self::Group(write) => Writer::Coordinator(write.id()),
            Self::Offsets(write) => Writer::Store(write.id()),
        })
    }

    /// The partition of the log to append to.
    pub fn partition(&self) -> i32 {
        match self {
            Self::Group(write) => write.partition(),
            Self::Offsets(write) => write.partition(),
        }
    }
}

/// Names a [`Write`] in [`handle_appended`](super::GroupService::handle_appended).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WriteId(pub(super) Writer);

/// The machine that made a write, and its own name for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Writer {
    Coordinator(coordinator::WriteId),
    Store(store::WriteId),
}

/// The answer to a request that took a token.
#[derive(Clone, Debug)]
pub enum Reply {
    /// To a request about groups.
    Group(coordinator::Reply),
    /// To a commit, a deletion of offsets, or the end of a transaction.
    Offsets(store::Reply),
}
