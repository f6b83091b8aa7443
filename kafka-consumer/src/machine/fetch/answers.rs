//! What a fetch's reply means for each partition that was asked for, named in it or not.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_offsets::tracker::Position;

use super::{FetchAnswer, plan::LAST_BY_NAME};
use crate::{Consumer, Storage};

/// A reply whose partitions have been handled.
#[derive(Debug, Clone, Copy)]
pub(super) struct HandledReply {
    pub route: Route,
    pub version: i16,
    /// It answers a full fetch. A session's reply leaves out what has neither records nor an error.
    pub is_full: bool,
    pub names_partitions: bool,
    pub has_records: bool,
    /// A quota has emptied it.
    pub is_throttled: bool,
}

impl<S: Storage> Consumer<S> {
    pub(super) fn note_answers(&mut self, now: Duration, reply: HandledReply) {
        for index in 0..self.fetcher.feeds.len() {
            let feed = &mut self.fetcher.feeds[index];
            if !feed.is_asked_on(reply.route) {
                continue;
            }
            let is_in_reply = core::mem::take(&mut feed.is_in_reply);
            let (reading, topic, partition) = (feed.reading, feed.topic, feed.partition);
            // A session's reply names a partition for as long as it has an error, and once more.
            let has_failed =
                feed.refusal.is_some() || matches!(feed.last_answer, FetchAnswer::Error(_));
            if !is_in_reply && !reply.is_throttled && (reply.is_full || has_failed) {
                if self.awaiting(reply.route, Some(topic), partition).is_some() {
                    self.note_left_out(now, index, reply);
                }
                continue;
            }
            if has_failed {
                continue;
            }
            let is_behind = self.tracker.partition_at(reading).is_some_and(|view| {
                view.log_end() > view.fetched().map(Position::offset) && view.held_up_by().is_none()
            });
            if is_behind && !reply.has_records && !reply.is_throttled {
                feed.last_answer = FetchAnswer::NoRecords;
            } else {
                feed.last_answer = FetchAnswer::Good;
                feed.wait.note_progress();
            }
            if reply.version > LAST_BY_NAME {
                self.tracker.handle_topic_confirmed(now, reading);
            }
            self.time_transaction(now, reading);
        }
    }

    fn note_left_out(&mut self, now: Duration, index: usize, reply: HandledReply) {
        let feed = &mut self.fetcher.feeds[index];
        feed.end_refusal();
        feed.last_answer = FetchAnswer::LeftOut;
        // Within a session, leaving it out again would pass for an answer.
        self.fetcher.session(reply.route).epoch = 0;
        if !reply.names_partitions {
            // Such a reply may have come at once, and asking again at once would spin.
            self.rest(now, index, self.settings.retry_backoff);
        }
    }
}
