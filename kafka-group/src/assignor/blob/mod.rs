//! The embedded consumer protocol: what classic members put in JoinGroup and SyncGroup.
//!
//! Neither blob is ever flexible. A version above 3 is read as 3, and trailing bytes are ignored,
//! because later versions may only append.

mod read;
mod subscription_writer;
mod write;

pub use read::{Assignment, Partitions, StickyUserData, Subscription, Topics};
pub use subscription_writer::SubscriptionWriter;
pub use write::UserData;
#[cfg(feature = "alloc")]
pub(crate) use write::to_vec;

pub(super) const LATEST_VERSION: i16 = 3;
pub(super) const NO_GENERATION: i32 = -1;
