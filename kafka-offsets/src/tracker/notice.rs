//! What the application is told about a partition that did not simply read on.

use core::fmt;

/// Why a partition did not simply read on. Under [`ResetPolicy::None`](super::ResetPolicy) the
/// first four leave it [stalled](super::PartitionView::is_stalled) until the application seeks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Notice {
    /// There is no committed offset, and the reset policy is none.
    NoOffset,
    /// The position is outside the log, so the reset policy applies.
    ///
    /// It is reported once the new position is known, and nothing beyond the old one is delivered
    /// or committed before then. If the partition is given up first, its next owner is told.
    #[non_exhaustive]
    OutOfRange {
        /// The position.
        offset: i64,
        /// Where reading goes on, unless the reset policy is none.
        resumed_at: Option<i64>,
    },
    /// A new leader lacks records that were delivered (KIP-320). Reading goes on where the logs
    /// part.
    #[non_exhaustive]
    Truncated {
        /// The position that had been reached.
        offset: i64,
        /// The first offset at which the new leader's log differs.
        log_end: i64,
    },
    /// The topic was deleted and made again. The new one is read from its start.
    TopicRecreated,
    /// The topic was deleted before we had read to its end. If it has been made again while the
    /// partition is still ours, this is reported once the new position is known, and
    /// `TopicRecreated` follows.
    #[non_exhaustive]
    TopicDeleted {
        /// The position that had been reached.
        offset: i64,
        /// Where its log ended at the last fetch.
        log_end: i64,
    },
    /// No broker knows a leader epoch that we had, from metadata or with an offset. Reading goes on
    /// at the same offset, which can no longer be checked for a truncation.
    #[non_exhaustive]
    EpochDropped {
        /// The epoch that was dropped.
        epoch: i32,
        /// The highest that a broker knows.
        leader_epoch: i32,
    },
    /// The coordinator's replies kept leaving the partition out, so it is taken to have no
    /// committed offset, and the reset policy applies.
    CommitLeftOut,
    /// A broker refuses to say where to read. The tracker keeps asking.
    #[non_exhaustive]
    LookupRefused {
        /// The Kafka error code.
        code: i16,
    },
    /// Under `read_committed`, the next record waits for a transaction to end. That is usual for a
    /// moment, so only [`held_up_by`](super::PartitionView::held_up_by) gives this.
    #[non_exhaustive]
    OpenTransaction {
        /// Where the transaction starts: the last stable offset.
        offset: i64,
    },
}

impl Notice {
    /// Whether reading has gone on beyond offsets that were never delivered.
    pub const fn skips_records(&self) -> bool {
        match *self {
            Self::OutOfRange { offset, resumed_at: Some(resumed_at) } => resumed_at > offset,
            Self::TopicDeleted { .. } => true,
            _ => false,
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NoOffset => f.write_str("no offset is committed and auto.offset.reset is none"),
            Self::OutOfRange { offset, resumed_at } => {
                write!(f, "offset {offset} is outside the log")?;
                let Some(next) = resumed_at else { return Ok(()) };
                if self.skips_records() {
                    write!(f, ", and offsets {offset} to {} will never be read", next - 1)?;
                }
                write!(f, "; reading goes on at {next}")
            }
            Self::Truncated { offset, log_end } => {
                write!(f, "the log was truncated to offset {log_end} after we had read to {offset}")
            }
            Self::TopicRecreated => f.write_str("the topic was deleted and made again"),
            Self::TopicDeleted { offset, log_end } => {
                let last = log_end.saturating_sub(1);
                write!(
                    f,
                    "the topic was deleted, and offsets {offset} to {last} will never be read"
                )
            }
            Self::EpochDropped { epoch, leader_epoch } => write!(
                f,
                "no broker knows leader epoch {epoch}, so reading goes on at the same offset in \
                 epoch {leader_epoch}"
            ),
            Self::CommitLeftOut => {
                f.write_str("OffsetFetch leaves it out, so it counts as having no committed offset")
            }
            Self::LookupRefused { code } => {
                write!(f, "OffsetFetch or ListOffsets was refused with error code {code}")
            }
            Self::OpenTransaction { offset } => {
                write!(f, "reading waits for a transaction that is open at offset {offset}")
            }
        }
    }
}
