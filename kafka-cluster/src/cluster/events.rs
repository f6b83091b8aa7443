//! What the cluster tells its owner.

use core::time::Duration;

use kafka_wire::{ErrorCode, connection::Reply};

use super::{Metadata, Route};
use crate::Error;

/// Something that the owner must know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Event<T> {
    /// The request with this tag will get no reply. The broker may or may not have acted on it. A
    /// connection's requests are lost in the order in which they were sent.
    Lost(T),
    /// A route's connection has ended, and all its requests have been told as lost.
    #[non_exhaustive]
    Closed {
        /// Which.
        route: Route,
        /// It broke or could not be made. Otherwise it was merely no longer needed.
        has_failed: bool,
    },
    /// A route has been answered, after lasting trouble with it or with the whole cluster had been
    /// reported.
    Recovered(Route),
}

/// What a frame brings for the owner.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Received<'f, T> {
    /// The reply to one of its requests. If it cannot be read, [`reject`](crate::Cluster::reject) it.
    #[non_exhaustive]
    Reply {
        /// Where the request went.
        route: Route,
        /// The reply, with the request's tag.
        reply: Reply<'f, T>,
        /// How long it took from its first bytes to its last, as far as
        /// [`frame_len`](crate::Cluster::frame_len) saw.
        transfer_time: Duration,
    },
    /// The reply to [`request_metadata`](crate::Cluster::request_metadata).
    Metadata(Metadata<'f>),
    /// A broker has said who a coordinator is. After a refusal, the search goes on for as long as the
    /// route is wanted.
    #[non_exhaustive]
    Coordinator {
        /// The coordinator's route.
        route: Route,
        /// Its node id, or the broker's error.
        found: Result<i32, ErrorCode>,
    },
    /// The storage cannot hold a coordinator's address.
    Full(Error),
    /// A reply that the cluster needs whole does not fit the host's receive buffer.
    #[non_exhaustive]
    TooLarge {
        /// The size that would do.
        needed: usize,
    },
}
