//! The id and epoch that a partition's sequence numbers start under.

use core::time::Duration;

/// A leader keeps an epoch for each partition, so partitions can move to a new one as each is ready.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Identity {
    pub id: i64,
    pub epoch: i16,
}

impl Identity {
    /// Kafka says "none" with -1.
    pub fn given(id: i64, epoch: i16) -> Option<Self> {
        (id >= 0 && epoch >= 0).then_some(Self { id, epoch })
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum ProducerId {
    Missing { not_before: Duration, failures: u32 },
    Asked { failures: u32 },
    Held(Identity),
}

impl ProducerId {
    pub const MISSING: Self = Self::Missing { not_before: Duration::ZERO, failures: 0 };

    pub fn get(self) -> Option<Identity> {
        match self {
            Self::Held(identity) => Some(identity),
            Self::Missing { .. } | Self::Asked { .. } => None,
        }
    }

    pub fn take(&mut self) -> Option<Identity> {
        core::mem::replace(self, Self::MISSING).get()
    }

    /// A partition is about to start again at sequence 0, and must not do so under `used`. A producer
    /// without a transactional id raises its own epoch (KIP-360), and after the last asks for a new id.
    pub fn retire(&mut self, used: Option<Identity>) {
        if let Some(Identity { id, epoch }) = self.get().filter(|&held| Some(held) == used) {
            let next = epoch.checked_add(1).map(|epoch| Self::Held(Identity { id, epoch }));
            *self = next.unwrap_or(Self::MISSING);
        }
    }
}
