//! Who gets which partition: the assignors, and the blobs that classic consumers exchange.
//!
//! A classic leader shows its tables through [`Group`] and calls [`assign`], which goes from the
//! members' subscription bytes to their assignment bytes. It needs no allocator: all working
//! memory is one slice that the caller lends. A KIP-848 coordinator runs the same [`Assignor`]s
//! through `server::assign`.
//!
//! ```
//! use kafka_group::assignor::{self, Assignment, Group, Member, SubscriptionWriter, Topic};
//!
//! struct Pair<'a>(&'a [u8]);
//!
//! impl Group for Pair<'_> {
//!     fn member_count(&self) -> usize {
//!         2
//!     }
//!     fn member(&self, index: usize) -> Member<'_> {
//!         Member::new(["a", "b"][index], self.0)
//!     }
//!     fn topic_count(&self) -> usize {
//!         1
//!     }
//!     fn topic(&self, _index: usize) -> Topic<'_> {
//!         Topic::new("orders", 3)
//!     }
//! }
//!
//! let mut subscription = [0; 64];
//! let len = SubscriptionWriter::new().write(["orders"], [], &mut subscription)?;
//! let group = Pair(&subscription[..len]);
//!
//! let (mut scratch, mut out) = ([0; 256], [0; 128]);
//! let mut assignments = assignor::assign(&assignor::Range, &group, &mut scratch)?;
//! assignments.write(&mut out)?;
//!
//! let first = Assignment::parse(&out[assignments.span(0)])?;
//! assert!(first.partitions().eq([("orders", 0), ("orders", 1)]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assignments;
mod blob;
mod claims;
mod classic;
mod error;
mod group;
mod numbering;
mod plan;
mod range;
mod round_robin;
mod scratch;
#[cfg(feature = "alloc")]
pub mod server;
mod sticky;
mod strategy;
mod subscribers;
mod view;

pub use assignments::Assignments;
#[cfg(feature = "alloc")]
pub(crate) use blob::to_vec;
pub use blob::{
    Assignment, Partitions, StickyUserData, Subscription, SubscriptionWriter, Topics, UserData,
};
pub use classic::{assign, scratch_len};
pub use error::{AssignError, BlobError, Flaw, WriteError};
pub use group::{Group, Member, Size, Topic};
pub use plan::Plan;
pub use range::Range;
pub use round_robin::RoundRobin;
pub use scratch::Scratch;
pub use sticky::{CooperativeSticky, Sticky};
pub use strategy::Assignor;
pub use view::View;

/// The built-in classic assignor of that name: `range`, `roundrobin`, `sticky` or
/// `cooperative-sticky`.
pub fn by_name(name: &str) -> Option<&'static dyn Assignor> {
    let built_in: [&dyn Assignor; 4] = [&Range, &RoundRobin, &Sticky, &CooperativeSticky];
    built_in.into_iter().find(|assignor| assignor.name() == name)
}
