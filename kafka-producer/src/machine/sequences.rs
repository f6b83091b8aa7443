//! One partition's sequence numbers.

use core::time::Duration;

use super::producer_id::Identity;

/// For so long after a batch has landed, its leader is taken to remember the producer. Retention and
/// `producer.id.expiration.ms` make it forget, but hardly so soon.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

/// What lets a broker tell a batch that is sent again from a new one.
#[derive(Debug, Clone, Copy)]
pub(super) struct Numbers {
    pub identity: Identity,
    pub sequence: i32,
}

/// Numbers were given out that the leader may lack, so it would refuse all later ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Gap {
    /// Nothing from this sequence on is written, so those numbers can be used again.
    From(i32),
    /// Only a new epoch makes it certain what the leader expects.
    Unknown,
}

#[derive(Debug)]
pub(super) struct Sequences {
    identity: Option<Identity>,
    next: i32,
    gap: Option<Gap>,
    landed_at: Option<Duration>,
}

impl Sequences {
    pub const UNUSED: Self = Self { identity: None, next: 0, gap: None, landed_at: None };

    pub fn identity(&self) -> Option<Identity> {
        self.identity
    }

    pub fn gap(&self) -> Option<Gap> {
        self.gap
    }

    /// Whether a batch may follow one that is in flight. A leader that knows nothing of a producer
    /// takes any first sequence, so it could take the second batch after refusing the first.
    pub fn can_pipeline(&self, now: Duration) -> bool {
        self.gap.is_none()
            && self.landed_at.is_some_and(|at| now.saturating_sub(at) < REMEMBERED_FOR)
    }

    /// Starts at 0 if `identity` is new. No batch may have numbers.
    pub fn adopt(&mut self, identity: Identity) {
        if self.identity != Some(identity) {
            *self = Self { identity: Some(identity), ..Self::UNUSED };
        }
    }

    /// The numbers for the next so many records. After the highest sequence comes 0.
    pub fn take(&mut self, records: u32) -> Option<Numbers> {
        let numbers = Numbers { identity: self.identity?, sequence: self.next };
        self.next = self.next.wrapping_add_unsigned(records) & i32::MAX;
        Some(numbers)
    }

    pub fn land(&mut self, now: Duration) {
        self.landed_at = Some(now);
        // What has landed may lie beyond the gap.
        self.gap = self.gap.and(Some(Gap::Unknown));
    }

    /// The next leader may be that of a new topic with the same name, which knows nothing of us.
    pub fn doubt_leader(&mut self) {
        self.landed_at = None;
    }

    pub fn open_gap(&mut self, gap: Gap) {
        self.gap = Some(if gap == Gap::Unknown { gap } else { self.gap.unwrap_or(gap) });
    }

    /// Every batch has lost its numbers. Gives the identity that must not be used again, if any.
    pub fn close_gap(&mut self) -> Option<Identity> {
        match self.gap.take()? {
            Gap::From(sequence) => {
                self.next = sequence;
                None
            }
            Gap::Unknown => core::mem::replace(self, Self::UNUSED).identity,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn p05_sequences_wrap_to_zero_inside_a_batch() {
        let identity = Some(Identity { id: 1, epoch: 0 });
        let mut sequences = Sequences { identity, next: i32::MAX - 1, ..Sequences::UNUSED };
        let taken = [4, 1].map(|records| sequences.take(records).unwrap().sequence);
        assert_eq!(taken, [i32::MAX - 1, 2]);
    }
}
