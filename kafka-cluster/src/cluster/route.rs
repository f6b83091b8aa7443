//! The name of a place in the table of connections.

/// Where a request goes: to any broker, a node, the controller or a coordinator. Each route has a
/// connection of its own.
///
/// A route to a node or the controller holds until the next metadata arrives, so get it anew for
/// each request. The others last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Route(u16);

impl Route {
    /// To whichever broker answers. It also carries Metadata and FindCoordinator, so it must not be
    /// given a request that a broker parks.
    pub const ANY_BROKER: Self = Self(0);

    /// A small number, so that the owner can keep its own facts of each route in an array. It is
    /// also the [`Link::index`](crate::Link::index) of the route's connections.
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub(super) const fn new(index: u16) -> Self {
        Self(index)
    }
}
