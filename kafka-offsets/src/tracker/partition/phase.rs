//! How far a partition is in finding the position to read from.
//!
//! The variants of [`Phase`] are the states of the diagram in `docs/architecture.md`. The arrows
//! are in the `transitions` module.

use core::{mem, time::Duration};

use crate::tracker::{
    message::{LastAnswer, Ticket},
    notice::Notice,
    position::{OffsetAndEpoch, Position, Target},
};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Phase {
    /// It waits for the committed offset (OffsetFetch).
    Resuming(Lookup),
    /// It waits for the leader to turn a target into an offset (ListOffsets). There is a `cause`
    /// if the reset policy chose the target, and none if the application did.
    Seeking { target: ListTarget, cause: Option<ResetCause>, lookup: Lookup },
    /// The application sought a position whose topic id is not the one that we know. It waits for
    /// metadata to say which of the two is current.
    CheckingTopicId(Position),
    /// The offset `from` was called out of range, and a lower one is to replace it. It waits for
    /// other brokers to confirm who leads.
    ConfirmingReset { from: i64, to: OffsetAndEpoch },
    /// The reset policy has found a new position. It waits for the application to hear of the jump.
    Jumping { to: OffsetAndEpoch, cause: ResetCause },
    /// The reset policy is none, so it waits for the application to seek.
    Stalled(ResetCause),
    /// It waits for the leader to confirm that its log leads to the fetched position
    /// (OffsetForLeaderEpoch, KIP-320).
    Validating(Lookup),
    /// The leader does not know the position's epoch. It waits for other brokers to say who leads.
    AheadOfLeader,
    /// It can be fetched.
    Reading,
}

impl Phase {
    pub(super) const RESUMING: Self = Self::Resuming(Lookup::NEW);
    pub(super) const VALIDATING: Self = Self::Validating(Lookup::NEW);

    pub(super) fn seeking(target: ListTarget, cause: Option<ResetCause>) -> Self {
        Self::Seeking { target, cause, lookup: Lookup::NEW }
    }

    /// The phase after a seek whose position is not known at once.
    pub(super) fn after_seek(target: Target) -> Self {
        let target = match target {
            Target::Position(position) => return Self::CheckingTopicId(position),
            Target::Start => ListTarget::Start,
            Target::End => ListTarget::End,
            Target::Time(millis) => ListTarget::Time(Moment::At(millis)),
            Target::Ago(age) => ListTarget::Time(Moment::ago(age)),
            Target::Last(count) => ListTarget::BeforeEnd(count),
        };
        Self::seeking(target, None)
    }

    /// Whether the fetched and delivered offsets are where reading goes on.
    #[inline]
    pub fn has_position(&self) -> bool {
        matches!(self, Self::Reading | Self::Validating(_) | Self::AheadOfLeader)
    }

    /// Whether the partition stands still until other brokers have been asked who leads.
    pub fn awaits_leader_check(&self) -> bool {
        matches!(self, Self::AheadOfLeader | Self::ConfirmingReset { .. })
    }

    pub fn lookup(&self) -> Option<&Lookup> {
        match self {
            Self::Resuming(lookup) | Self::Seeking { lookup, .. } | Self::Validating(lookup) => {
                Some(lookup)
            }
            _ => None,
        }
    }

    pub(super) fn lookup_mut(&mut self) -> Option<&mut Lookup> {
        match self {
            Self::Resuming(lookup) | Self::Seeking { lookup, .. } | Self::Validating(lookup) => {
                Some(lookup)
            }
            _ => None,
        }
    }

    /// Whether both wait for the same thing, for whatever cause.
    pub(super) fn has_same_wait_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Seeking { target: a, .. }, Self::Seeking { target: b, .. }) => a == b,
            _ => mem::discriminant(self) == mem::discriminant(other),
        }
    }
}

/// What ListOffsets is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListTarget {
    Start,
    End,
    Time(Moment),
    /// The end, since no record was as recent as this.
    EndFor(Moment),
    /// The time once more, and else this end. Records may have come before the end was asked for.
    TimeOr(Moment, i64),
    /// The end, from which so many offsets are to be taken away.
    BeforeEnd(u64),
    /// The start, which is to be used only if it lies beyond this offset.
    StartOr(i64),
}

/// A time that is sought, in milliseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    At(i64),
    Ago(i64),
}

impl Moment {
    pub(super) fn ago(age: Duration) -> Self {
        Self::Ago(millis(age))
    }

    /// `wall_clock` is the time since 1970.
    pub fn timestamp(self, wall_clock: Duration) -> i64 {
        match self {
            Self::At(timestamp) => timestamp,
            Self::Ago(age) => (millis(wall_clock) - age).max(0),
        }
    }
}

fn millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

/// Why the reset policy applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ResetCause {
    NoOffset,
    OutOfRange { offset: i64 },
    Truncated { offset: i64, log_end: i64 },
    TopicRecreated,
}

impl ResetCause {
    pub(super) fn notice(self) -> Notice {
        match self {
            Self::NoOffset => Notice::NoOffset,
            Self::OutOfRange { offset } => Notice::OutOfRange { offset, resumed_at: None },
            Self::Truncated { offset, log_end } => Notice::Truncated { offset, log_end },
            Self::TopicRecreated => Notice::TopicRecreated,
        }
    }
}

/// A partition that so many replies in a row have left out will not be in the next one either.
pub(crate) const MOST_TIMES_LEFT_OUT: u8 = 3;

/// The attempts to get the answer that a phase waits for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Lookup {
    in_flight: Option<Ticket>,
    /// What came of the last attempt.
    last_answer: LastAnswer,
    /// How many replies in a row have left the partition out.
    times_left_out: u8,
}

impl Lookup {
    pub(super) const NEW: Self =
        Self { in_flight: None, last_answer: LastAnswer::None, times_left_out: 0 };

    pub fn in_flight(&self) -> Option<Ticket> {
        self.in_flight
    }

    pub fn last_answer(&self) -> LastAnswer {
        self.last_answer
    }

    pub(super) fn is_always_left_out(&self) -> bool {
        self.times_left_out >= MOST_TIMES_LEFT_OUT
    }

    pub(super) fn send(&mut self, ticket: Ticket) {
        self.in_flight = Some(ticket);
    }

    /// The same history, but the reply to the request in flight no longer counts.
    pub(super) fn abandoned(self) -> Self {
        Self { in_flight: None, ..self }
    }

    pub(super) fn fail(&mut self, answer: LastAnswer) {
        (self.in_flight, self.last_answer) = (None, answer);
        match answer {
            LastAnswer::LeftOut => self.times_left_out = self.times_left_out.saturating_add(1),
            LastAnswer::Error(_) => self.times_left_out = 0,
            // A request that got no reply says nothing about the broker's habits.
            LastAnswer::None => {}
        }
    }
}
