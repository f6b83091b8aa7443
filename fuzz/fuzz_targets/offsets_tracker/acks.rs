//! Stored acks: no commit names a record that nobody has finished, and none is skipped.

use std::{ops::Range, time::Duration};

use kafka_offsets::{
    Heap, Storage,
    tracker::{Answer, Config, Destination, Position, ReadToken, Tracker},
};

use crate::model::Partition;

/// What a commit stores beside its offset.
#[derive(Debug, Clone)]
pub struct Stored {
    pub position: Position,
    pub metadata: String,
}

impl Stored {
    /// Checks what the next owner would skip. A commit that `is_fresh` was approved as it was sent.
    pub fn check(&self, index: i32, partition: &Partition, is_fresh: bool) {
        let mut next = Tracker::<Heap>::new(Config::new().with_commit_acks(true), 1).unwrap();
        next.assign("t", index).unwrap();
        next.handle_topic("t", self.position.topic_id());
        next.poll_event();
        let ticket = next.poll_request(Duration::ZERO, Destination::Coordinator).unwrap().ticket();
        let answer = Answer::new("t", index).with_position(self.position);
        next.handle_reply(Duration::ZERO, ticket, [answer.with_metadata(&self.metadata)]);
        let token = next.partition("t", index).unwrap().reading();
        for offsets in skipped(&next, token, partition) {
            assert!(offsets.start >= self.position.offset());
            let is_finished = partition.unfinished.range(offsets).next().is_none();
            assert!(is_finished || !is_fresh, "an unfinished record is stored as acked");
        }
    }
}

/// What a tracker would skip in any epoch, all of which must have been finished at some time.
pub fn skipped<S: Storage>(
    tracker: &Tracker<S>,
    token: ReadToken,
    partition: &Partition,
) -> Vec<Range<i64>> {
    let in_epoch = |epoch| {
        let from = move |offset| tracker.acked_earlier(token, Position::new(offset, epoch));
        std::iter::successors(from(0), move |it| from(it.end))
    };
    let all = Vec::from_iter((-1..=partition.epoch).flat_map(in_epoch));
    let mut offsets = all.iter().cloned().flatten();
    assert!(offsets.all(|it| partition.finished.contains(&it)), "an ack was invented");
    all
}
