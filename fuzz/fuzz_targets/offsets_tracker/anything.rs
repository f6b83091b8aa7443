//! Any settings and any calls, with no model: every reset policy and kind of seek, small tables, and
//! arguments that make no sense.
//!
//! Positions stay in order, nothing is delivered while paused, the host never spins, a close ends
//! with nobody's help, and all that a person may read is printable.

use std::fmt::{Debug, Display};
use std::time::Duration;

use arbitrary::Arbitrary;
use kafka_fuzz::{check_debug, check_text};
use kafka_offsets::{
    Storage,
    tracker::{
        AckMode, Answer, CommitPolicy, Config, Destination, Event, Need, Position, Receipt,
        RequestKind, ResetPolicy, Scope, Target, Tracker,
    },
};

const TOPICS: [&str; 8] = ["a", "a", "a", "a", "b", "c", "", "a name that is too long"];
const ERRORS: [i16; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 6, 16, 29, 35, 74, 100];

#[derive(Debug, Arbitrary)]
pub struct Setup {
    ack_mode: AckMode,
    commit_policy: CommitPolicy,
    reset_policy: ResetPolicy,
    flags: u8,
    max_partitions: u8,
    backoff_ms: u8,
}

#[derive(Debug, Arbitrary)]
pub enum Call {
    /// Assigns a partition, and says what metadata would.
    Assign,
    Revoke,
    Lose,
    Pause(bool),
    Seek(Target),
    SeekNear(u8),
    Deliver(u8),
    Ack(u8),
    OutOfRange,
    Commit,
    CommitOffset(i8, u8),
    SetMetadata(u8),
    /// Sends what is due to the coordinator and to the leader, and answers it.
    Exchange([(u8, i8); 2]),
    Leader {
        epoch: u8,
        source: u8,
    },
    Topic(u8),
    Events,
    Wait(u8),
}

pub fn run<S: Storage>(setup: &Setup, calls: impl Iterator<Item = (Call, u8)>) {
    let config = Config::new()
        .with_ack_mode(setup.ack_mode)
        .with_commit_policy(setup.commit_policy)
        .with_reset_policy(setup.reset_policy)
        .with_commit_acks(setup.flags & 1 == 1)
        .with_partition_eof(setup.flags & 2 == 2)
        .with_stored_in_group(setup.flags < 224)
        .with_max_partitions((setup.max_partitions % 8).into())
        .with_retry_backoff(Duration::from_millis(setup.backoff_ms.into()))
        .with_retry_backoff_max(Duration::from_secs(1));
    let Some(tracker) = printed(Tracker::<S>::new(config, 1)) else { return };
    let mut host = Host { tracker, now: Duration::ZERO, receipts: Vec::new() };
    for (call, which) in calls {
        let index = [0, 0, 0, 0, 1, 1, 2, -1][usize::from(which / 8 % 8)];
        host.call(call, TOPICS[usize::from(which % 8)], index);
        for view in host.tracker.partitions().iter() {
            let [processed, delivered] =
                [view.processed(), view.delivered()].map(|it| it.map(Position::offset));
            assert!(processed <= delivered, "{view:?}");
            assert_eq!(view.is_paused(), host.tracker.is_paused(view.topic(), view.partition()));
            match view.waits_for() {
                None => {
                    assert!(!view.is_reading() || view.leader().is_some(), "it waits in silence")
                }
                Some((Need::Leader | Need::Answer(RequestKind::Commit, _), _)) => {}
                Some(_) => {
                    assert!(view.fetchable().is_none() || view.leader().is_none(), "{view:?}")
                }
            }
        }
    }
    check_debug(&host.tracker);
    host.tracker.close();
    // A commit that nobody answers ends at its timeout, which is a minute.
    for _ in 0..3 {
        host.call(Call::Wait(255), "a", 0);
        host.call(Call::Events, "a", 0);
    }
    assert_eq!(host.tracker.topics().next(), None, "the close never ended");
}

struct Host<S: Storage> {
    tracker: Tracker<S>,
    now: Duration,
    receipts: Vec<Receipt>,
}

impl<S: Storage> Host<S> {
    fn call(&mut self, call: Call, topic: &str, index: i32) {
        let (tracker, now) = (&mut self.tracker, self.now);
        let view = tracker.partition(topic, index);
        let place = view.map(|it| {
            (it.reading(), it.delivered().map_or(0, Position::offset), it.leader_epoch())
        });
        match (call, place) {
            (Call::Assign, _) => {
                let is_ours = printed(tracker.assign(topic, index)).is_some();
                assert_eq!(tracker.partition(topic, index).is_some(), is_ours);
                tracker.handle_leader(topic, index, 1, 1);
            }
            (Call::Revoke, _) => tracker.revoke([(topic, index)], now + Duration::from_secs(5)),
            (Call::Lose, _) => tracker.lose(now, [(topic, index)]),
            (Call::Pause(paused), _) => {
                let scope = Scope::Partition(topic, index);
                let outcome =
                    printed(if paused { tracker.pause(scope) } else { tracker.resume(scope) });
                assert!(outcome.is_none() || tracker.is_paused(topic, index) == paused);
            }
            (Call::Seek(target), _) => _ = printed(tracker.seek(topic, index, target)),
            (Call::SeekNear(to), _) => {
                let position = Position::new((to / 4).into(), i32::from(to % 4) - 1);
                printed(tracker.seek(
                    topic,
                    index,
                    Target::Position(position.with_topic_id([to % 3; 16])),
                ));
            }
            (Call::Deliver(count), Some((reading, next, epoch))) => {
                tracker.handle_log_end(reading, next.saturating_add(4));
                for offset in next..next.saturating_add((count % 8).into()) {
                    let receipt = tracker.deliver(reading, Position::new(offset, epoch));
                    assert!(receipt.is_none() || !tracker.is_paused(topic, index));
                    self.receipts.extend(receipt);
                }
            }
            (Call::Ack(count), _) => {
                let from = self.receipts.len().saturating_sub(count.into());
                for receipt in self.receipts.drain(from..) {
                    tracker.ack(receipt);
                    assert!(!tracker.is_unfinished(receipt));
                }
            }
            (Call::OutOfRange, Some((reading, ..))) => tracker.handle_out_of_range(reading),
            (Call::Commit, _) => _ = tracker.commit(now),
            (Call::CommitOffset(offset, id), _) => {
                let position = Position::at(offset.into()).with_topic_id([id % 3; 16]);
                let id = printed(tracker.commit_offsets(now, &[(topic, index, position)]));
                assert!(id.is_none() || (place.is_some() && offset >= 0));
            }
            (Call::SetMetadata(len), _) => {
                printed(tracker.set_commit_metadata(topic, index, &"m".repeat(len.into())));
            }
            (Call::Exchange([first, second]), _) => {
                self.exchange(Destination::Coordinator, first);
                self.exchange(Destination::Broker(1), second);
            }
            (Call::Leader { epoch, source }, _) => {
                tracker.handle_leader(topic, index, 1, i32::from(epoch % 4) - 1);
                tracker.handle_metadata_source(Some((source % 3).into()), (source / 3 % 4).into());
                tracker.handle_metadata_refreshed();
            }
            (Call::Topic(choice), _) => match choice % 8 {
                0 => tracker.handle_deleted_topic(topic, choice >= 128),
                1 => tracker.handle_unlisted_topics(&|name| name != topic),
                2 => tracker.handle_new_partition(topic, index),
                3 => tracker.set_commits_have_topic_ids(choice >= 128),
                _ => tracker.handle_topic(topic, [1 + u8::from(choice >= 192); 16]),
            },
            (Call::Events, _) => assert!((0..99).any(|_| !self.event()), "events never end"),
            (Call::Wait(seconds), _) => {
                self.now += Duration::from_secs(seconds.into());
                tracker.handle_timeout(self.now);
                assert!(tracker.poll_timeout().is_none_or(|at| at > self.now), "a host would spin");
            }
            _ => {}
        }
    }

    fn exchange(&mut self, destination: Destination, (choice, offset): (u8, i8)) {
        let Some(request) = self.tracker.poll_request(self.now, destination) else { return };
        check_debug(&request);
        // Only the two codes for the ends of the log are below zero.
        assert!(request.entries().all(|it| it.timestamp(Duration::from_secs(99)) >= -2));
        let asked =
            Vec::from_iter(request.entries().map(|it| (it.topic().to_owned(), it.partition())));
        let found = Position::new(offset.max(-1).into(), i32::from(choice / 16 % 4) - 1);
        let answers = asked.iter().filter(|_| choice < 224).map(|(topic, index)| {
            Answer::new(topic, *index)
                .with_error_code(ERRORS[usize::from(choice % 16)])
                .with_position(found)
        });
        let ticket = request.ticket();
        self.tracker.handle_reply(self.now, ticket, answers);
    }

    fn event(&mut self) -> bool {
        let Some(event) = self.tracker.poll_event() else { return false };
        check_debug(&event);
        match event {
            Event::Notice(_, notice) => _ = check_text(&notice),
            Event::Committed(report) => {
                let failures = report.results().filter(|it| printed(it.result).is_none()).count();
                assert_eq!(report.is_success(), failures == 0);
            }
            _ => {}
        }
        true
    }
}

fn printed<T>(result: Result<T, impl Display + Debug>) -> Option<T> {
    result.map_err(|error| check_text(&error)).ok()
}
