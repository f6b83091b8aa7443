//! Offsets that follow each other, were acquired together, and are in the same state.

use core::time::Duration;

use super::outcome::AckType;
use crate::tracker::Receipt;

/// The lock that a broker's reply grants or renews.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Lock {
    pub(super) renew_at: Duration,
    pub(super) until: Duration,
    pub(super) can_renew: bool,
}

impl Lock {
    /// A lock of this `duration`, in the reply to a request that was sent at `sent_at`. The broker can
    /// have started it no earlier, so it never seems to outlast the broker's.
    pub fn new(sent_at: Duration, duration: Duration) -> Self {
        let after = |time| sent_at.saturating_add(time);
        Self { renew_at: after(duration / 2), until: after(duration), can_renew: true }
    }

    /// Pass false if the broker is older than Kafka 4.2, or the group has renewal turned off.
    pub const fn with_renewal(mut self, can_renew: bool) -> Self {
        self.can_renew = can_renew;
        self
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// The application has yet to get it.
    Waiting,
    /// The application has had it since then.
    Out {
        since: Duration,
    },
    /// The application wants it released, but not before then.
    GivenBack {
        until: Duration,
    },
    /// Its acknowledgement is yet to be sent. Until it `is_due`, it waits to go with a fetch.
    Decided {
        ack_type: AckType,
        is_due: bool,
    },
    Sent(AckType),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Renewal {
    NotDue,
    Due,
    InFlight,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Acquired {
    pub index: u32,
    pub first: i64,
    pub end: i64,
    /// That of the acquisition, so that the receipt of an earlier delivery acknowledges nothing.
    pub serial: u64,
    /// The delivery count, less one.
    pub attempt: u16,
    pub acquired_at: Duration,
    pub state: State,
    pub lock: Lock,
    pub renewal: Renewal,
    /// It was in a request that the broker undid for the sake of one offset, so it goes alone next.
    pub goes_alone: bool,
    /// The first commit that waits for its outcome.
    pub commit: Option<u64>,
}

impl Acquired {
    pub fn len(&self) -> u64 {
        self.end.abs_diff(self.first)
    }

    pub fn receipt(&self) -> Receipt {
        Receipt::acquired(self.index, self.serial, self.attempt, self.first)
    }

    pub fn is_out(&self) -> bool {
        matches!(self.state, State::Out { .. })
    }

    pub fn has_verdict(&self) -> bool {
        matches!(self.state, State::Decided { .. } | State::Sent(_))
    }

    /// A verdict takes the place of a renewal that has yet to be sent.
    pub fn decide(&mut self, ack_type: AckType) {
        self.state = State::Decided { ack_type, is_due: false };
        if self.renewal == Renewal::Due {
            self.renewal = Renewal::NotDue;
        }
    }

    /// What it has to tell the broker.
    pub fn unsent(&self, with_renewals: bool) -> Option<AckType> {
        match self.state {
            State::Decided { ack_type, .. } => Some(ack_type),
            _ => (with_renewals && self.renewal == Renewal::Due).then_some(AckType::Renew),
        }
    }

    /// Whether `next` starts where it ends, and differs in nothing else.
    pub fn runs_into(&self, next: &Self) -> bool {
        *next == Self { first: self.end, end: next.end, ..*self }
    }
}
