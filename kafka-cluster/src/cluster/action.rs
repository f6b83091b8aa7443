//! What the host is to do next, in a form that does not borrow the cluster.

use crate::Link;

/// Something that the host must do before the next call to the cluster.
/// [`transmit`](crate::Cluster::transmit) says what.
///
/// It borrows nothing, so that an owner can go on to its own requests when there is none.
#[derive(Debug)]
#[must_use = "the host must be told"]
pub struct Action {
    pub(super) link: Link,
    pub(super) kind: ActionKind,
}

#[derive(Debug)]
pub(super) enum ActionKind {
    Connect,
    Send(usize),
    #[cfg(feature = "bytes")]
    SendShared,
    Close,
    #[cfg(feature = "sasl-oauthbearer")]
    FetchToken,
}
