//! For fuzzing your own coordinator or assignor: conversations and groups that are made from a
//! fuzzer's bytes, and the invariants to hold them to.
//!
//! | To fuzz | Use | It checks |
//! |---|---|---|
//! | a coordinator | [`Members`], in this crate's types or, with `wire`, in frames | what a [`Checker`] does |
//! | an assignor | [`Case`] | what you ask for: valid, complete, balanced, sticky |
//!
//! The same bytes give the same story within one release. A later release may read them otherwise.
//!
//! ```
//! use kafka_group::assignor::CooperativeSticky;
//! use kafka_group::fuzzing::Case;
//!
//! let case = Case::from_bytes(b"what the fuzzer gives");
//! let outcome = case.assign(&CooperativeSticky)?;
//! case.check_complete(&outcome)?;
//! case.check_balanced(&outcome)?;
//! case.check_sticky(&outcome)?;
//! # Ok::<(), kafka_group::fuzzing::Violation>(())
//! ```

// What an assignor is given, and the rules for what it makes of that.
mod case;
mod laws;
// The scripted members: what they send, how far they get, one alone, all together, how they err.
mod action;
mod counts;
mod member;
mod members;
mod mistake;
// The rules for a coordinator's replies, and what they remember of each group.
mod checker;
mod history;
// The members' requests and replies as bytes.
#[cfg(feature = "wire")]
mod connections;
#[cfg(feature = "wire")]
mod frames;
// What both halves share.
mod script;
mod violation;

#[cfg(feature = "wire")]
pub use action::Transmit;
pub use action::{Action, CommitRequest};
pub use case::{Case, Joined, MemberCase, Outcome, TopicCase};
pub use checker::Checker;
pub use counts::{Counts, Reached};
pub use members::Members;
pub use violation::Violation;
