//! Positions that have moved with no record to show for it: by the reset policy, by a seek, or over
//! markers and aborted records. They are committed in transactions that hold nothing else.
//!
//! Otherwise `auto.offset.reset=latest` would choose again after a rebalance and skip records, and every
//! restart would meet the same gap in the log.

use std::{collections::BTreeMap, string::String, time::Duration, vec::Vec};

use kafka_consumer::{driver::Partition, tracker::Position};

/// As often as a consumer commits by default.
const INTERVAL: Duration = Duration::from_secs(5);

/// By topic, and then by partition.
type Table = BTreeMap<String, BTreeMap<i32, Position>>;

#[derive(Default)]
pub(super) struct Positions {
    /// The partitions that are known to have an offset in the group, and their positions at that time.
    stored: Table,
    /// What `stored` will be once the present transaction has committed.
    sent: Table,
    due_at: Duration,
}

impl Positions {
    pub fn is_due(&self, now: Duration) -> bool {
        now >= self.due_at
    }

    pub fn make_due(&mut self) {
        self.due_at = Duration::ZERO;
    }

    pub fn has_stored(&self, topic: &str, partition: i32) -> bool {
        self.stored.get(topic).is_some_and(|partitions| partitions.contains_key(&partition))
    }

    /// Those of `partitions` that are to be committed. No record of theirs may be in a transaction.
    pub fn take_moved<'a>(
        &mut self,
        now: Duration,
        partitions: &'a [Partition],
    ) -> Vec<(&'a Partition, Position)> {
        self.due_at = now.saturating_add(INTERVAL);
        self.sent.clear();
        let mut moved = Vec::new();
        for it in partitions {
            let Some(position) = it.processed else { continue };
            self.sent.entry(it.topic.clone()).or_default().insert(it.partition, position);
            // The consumer knows only what was committed when it got the partition.
            let stored =
                self.stored.get(&it.topic).and_then(|partitions| partitions.get(&it.partition));
            if stored.copied().or(it.committed).map(Position::offset) != Some(position.offset()) {
                moved.push((it, position));
            }
        }
        moved
    }

    pub fn handle_committed(&mut self) {
        self.stored = std::mem::take(&mut self.sent);
    }
}
