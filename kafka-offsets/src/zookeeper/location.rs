//! Where an offset is stored.

/// One of the two places where a ZooKeeper-mode cluster keeps offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// A node at a [`Path`](super::Path).
    ZooKeeper,
    /// `__consumer_offsets`.
    Broker,
}
