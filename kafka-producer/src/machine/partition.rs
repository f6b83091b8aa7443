//! One partition: its leader, and the queue of its batches.

use core::time::Duration;

use kafka_cluster::Route;

use super::sequences::Sequences;

/// For so long, a leader that a refusal has named outranks metadata with an older epoch. After that
/// metadata is believed, since epochs start again when a topic is made again.
const HINT_HOLDS_FOR: Duration = Duration::from_secs(5);

/// The batches that have not ended, and those behind them. They are linked through their slots.
#[derive(Debug, Default)]
pub(super) struct Queue {
    pub first: Option<u32>,
    pub last: Option<u32>,
    pub len: u32,
}

#[derive(Debug)]
pub(super) struct Partition {
    leader: Option<i32>,
    leader_epoch: i32,
    hint_holds_until: Duration,
    /// Where the leader was last found. It may lead elsewhere by now.
    pub route: Option<Route>,
    /// The broker that has its batches in flight, if it has any.
    pub sent_to: i32,
    pub queue: Queue,
    /// It is among the producer's active partitions.
    pub is_active: bool,
    pub sequences: Sequences,
    /// The transaction to which it was last added.
    pub added_to: u64,
}

impl Partition {
    pub const NEW: Self = Self {
        leader: None,
        leader_epoch: -1,
        hint_holds_until: Duration::ZERO,
        route: None,
        sent_to: -1,
        queue: Queue { first: None, last: None, len: 0 },
        is_active: false,
        sequences: Sequences::UNUSED,
        added_to: 0,
    };

    #[inline]
    pub fn leader(&self) -> Option<i32> {
        self.leader
    }

    pub fn handle_metadata(&mut self, now: Duration, leader: i32, epoch: i32) {
        if epoch >= self.leader_epoch || now >= self.hint_holds_until {
            self.set_leader((leader >= 0).then_some(leader));
            self.leader_epoch = epoch;
        }
    }

    pub fn forget_leader(&mut self) {
        self.set_leader(None);
    }

    fn set_leader(&mut self, leader: Option<i32>) {
        if core::mem::replace(&mut self.leader, leader) != leader {
            self.route = None;
            self.sequences.doubt_leader();
        }
    }

    /// A refusal has named the leader (KIP-951). Says whether that is news.
    pub fn handle_hint(&mut self, now: Duration, leader: i32, epoch: i32) -> bool {
        let is_news = leader >= 0 && epoch > self.leader_epoch;
        if is_news {
            self.set_leader(Some(leader));
            self.leader_epoch = epoch;
            self.hint_holds_until = now.saturating_add(HINT_HOLDS_FOR);
        }
        is_news
    }
}
