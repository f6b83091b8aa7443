use core::fmt;

/// A peer sent a subscription, an assignment or user data that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BlobError {
    pub(super) field: &'static str,
    pub(super) position: usize,
}

impl BlobError {
    /// The field that is cut short, negative, or not UTF-8.
    pub fn field(&self) -> &'static str {
        self.field
    }

    /// Where in the blob that field starts.
    pub fn position(&self) -> usize {
        self.position
    }
}

impl fmt::Display for BlobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "consumer protocol data has no valid {} at byte {}", self.field, self.position)
    }
}

impl core::error::Error for BlobError {}

/// A blob could not be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum WriteError {
    /// The buffer is shorter than the blob.
    #[non_exhaustive]
    BufferTooSmall {
        /// The length of the blob.
        needed: usize,
    },
    /// A name is over 32,767 bytes, or a list or the user data has over `i32::MAX` items.
    TooLong,
    /// The version is not one of 0 to 3.
    UnsupportedVersion(i16),
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BufferTooSmall { needed } => {
                write!(f, "consumer protocol data needs a buffer of {needed} bytes")
            }
            Self::TooLong => f.write_str("a name or list is too long for the consumer protocol"),
            Self::UnsupportedVersion(version) => {
                write!(f, "cannot write consumer protocol version {version}: use 0 to 3")
            }
        }
    }
}

impl core::error::Error for WriteError {}

/// No assignment could be made. Topics and members are named by the caller's own indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum AssignError {
    /// The scratch ran out.
    #[non_exhaustive]
    ScratchTooSmall {
        /// A number of words that is enough for this group.
        needed: usize,
        /// The number of words given.
        capacity: usize,
    },
    /// The group has over `i32::MAX` partitions, members or assignment bytes.
    TooLarge,
    /// The caller listed a topic twice, or gave it a name of over 32,767 bytes.
    #[non_exhaustive]
    InvalidTopic {
        /// The topic.
        topic: usize,
    },
    /// The caller subscribed a KIP-848 member to a topic index that it did not list.
    #[non_exhaustive]
    UnknownTopic {
        /// The member.
        member: usize,
    },
    /// The assignor's plan breaks a rule.
    #[non_exhaustive]
    InvalidPlan {
        /// The topic, or the assignor's own number for it if there is no such topic.
        topic: usize,
        /// The partition.
        partition: u32,
        /// The rule.
        flaw: Flaw,
    },
    /// A user's assignor gave up, for this reason.
    Refused(&'static str),
}

/// What an assignor did wrong with a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Flaw {
    /// It does not exist.
    NoSuchPartition,
    /// It went to a member that does not subscribe to its topic.
    NotSubscribed,
    /// It was given out or withheld twice.
    GivenTwice,
    /// It has subscribers, yet was neither given out nor withheld.
    Forgotten,
}

impl fmt::Display for AssignError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ScratchTooSmall { needed, capacity } => write!(
                f,
                "the assignor's scratch of {capacity} words is too small for this group: \
                 {needed} are enough"
            ),
            Self::TooLarge => f.write_str("the group is too large for the consumer protocol"),
            Self::InvalidTopic { topic } => {
                write!(f, "topic {topic} is listed twice, or its name is too long")
            }
            Self::UnknownTopic { member } => {
                write!(f, "member {member} subscribes to a topic that is not listed")
            }
            Self::InvalidPlan { topic, partition, flaw } => {
                let what = match flaw {
                    Flaw::NoSuchPartition => "gave out a partition that does not exist",
                    Flaw::NotSubscribed => "gave a partition to a member that does not subscribe",
                    Flaw::GivenTwice => "gave out a partition twice",
                    Flaw::Forgotten => "neither gave out nor withheld a partition",
                };
                write!(f, "the assignor {what}: partition {partition} of topic {topic}")
            }
            Self::Refused(reason) => write!(f, "the assignor refused: {}", reason.escape_debug()),
        }
    }
}

impl core::error::Error for AssignError {}
