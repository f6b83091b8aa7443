//! What a coordinator or an assignor did wrong.

use alloc::string::String;
use core::fmt;

use crate::assignor::AssignError;
use crate::coordinator::Partition;

/// A broken invariant. An assignor's members and topics are indexes into its
/// [`Case`](super::Case). A coordinator's requests are named by their tokens, which in frames are
/// the correlation ids.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's sentence names its fields")]
pub enum Violation {
    /// The assignor failed, or made a plan that is not valid.
    Failed(AssignError),
    /// The subscription or the assignment of `member` cannot be written or read.
    BadBlob { member: usize },
    /// `member` got a `partition` that does not exist, or whose topic it does not subscribe to.
    NotWanted { member: usize, partition: (u32, i32) },
    /// A `partition` went to two `members`.
    GivenTwice { members: [usize; 2], partition: (u32, i32) },
    /// A `partition` has subscribers and went to nobody.
    Unassigned { partition: (u32, i32) },
    /// A chain of hand-overs leads `from` a member `to` one with at least two partitions fewer.
    Unbalanced { from: usize, to: usize },
    /// `owner` lost a `partition` that it could have kept at no cost to the balance.
    NeedlessMove { owner: usize, partition: (u32, i32) },
    /// A cooperative assignor was still moving partitions after this many `rounds`.
    NeverSettles { rounds: usize },

    /// A reply came for a `token` that has no open request, or does not fit that request.
    UnexpectedReply { token: u64 },
    /// The request with this `token` never got its reply.
    Unanswered { token: u64 },
    /// What came on a `connection` is not the reply that was due, for this `reason`.
    BadFrame { connection: usize, reason: String },
    /// A join of `member` was accepted with a reply that breaks this `rule`.
    BadJoinReply { member: String, rule: &'static str },
    /// A sync gave `member` something that the leader of its `generation` did not.
    WrongAssignment { member: String, generation: i32 },
    /// Under KIP-848, the second of two `members` got a `partition` that the first, who is still in
    /// the group, had not given up.
    TwoOwners { members: [String; 2], partition: Partition },
    /// The generation or epoch of `member` went back `from` one `to` a lower.
    WentBack { member: String, from: i32, to: i32 },
    /// A commit or a sync, as `request` says, was accepted from `member` in a `generation` or epoch
    /// that was over for it.
    StaleAccepted { request: &'static str, member: String, generation: i32 },
}

impl From<AssignError> for Violation {
    fn from(error: AssignError) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => error.fmt(f),
            Self::BadBlob { member } => write!(f, "a blob of member {member} is not valid"),
            Self::NotWanted { member, partition } => {
                write!(f, "member {member} got {partition:?}, which it did not subscribe to")
            }
            Self::GivenTwice { members: [first, second], partition } => {
                write!(f, "{partition:?} went to both member {first} and member {second}")
            }
            Self::Unassigned { partition } => write!(f, "{partition:?} went to nobody"),
            Self::Unbalanced { from, to } => {
                write!(f, "member {from} could shed a partition for member {to}, who has fewer")
            }
            Self::NeedlessMove { owner, partition } => {
                write!(f, "member {owner} lost {partition:?}, which it could have kept")
            }
            Self::NeverSettles { rounds } => write!(f, "partitions still move in round {rounds}"),
            Self::UnexpectedReply { token } => write!(f, "request {token} expects no such reply"),
            Self::Unanswered { token } => write!(f, "request {token} was never answered"),
            Self::BadFrame { connection, reason } => write!(f, "connection {connection}: {reason}"),
            Self::BadJoinReply { member, rule } => write!(f, "the join of {member:?}: {rule}"),
            Self::WrongAssignment { member, generation } => {
                write!(
                    f,
                    "{member:?} did not get its leader's assignment in generation {generation}"
                )
            }
            Self::TwoOwners { members: [first, second], partition } => {
                write!(f, "{second:?} got {partition:?} while {first:?} still held it")
            }
            Self::WentBack { member, from, to } => {
                write!(f, "the generation or epoch of {member:?} went back from {from} to {to}")
            }
            Self::StaleAccepted { request, member, generation } => {
                write!(f, "a stale {request} of {member:?} in generation {generation} was accepted")
            }
        }
    }
}

impl core::error::Error for Violation {}
