//! A tracker with a clock, and short methods for what its host does. The topic is always `t`.

use std::{
    ops::{Deref, DerefMut, Range},
    time::Duration,
};

use kafka_offsets::{
    Storage,
    tracker::{
        AckMode, Answer, CommitPolicy, Config, Destination, Event, PartitionView, Partitions,
        Position, ReadToken, Receipt, RequestKind, ResetPolicy, Ticket, Tracker,
    },
};

pub const LEADER: Destination = Destination::Broker(1);
pub const COORDINATOR: Destination = Destination::Coordinator;

pub fn in_order() -> Config {
    Config::new()
        .with_reset_policy(ResetPolicy::Earliest)
        .with_commit_policy(CommitPolicy::OnHandOver)
}

pub fn explicit() -> Config {
    in_order().with_ack_mode(AckMode::Explicit)
}

/// A request, with each entry's partition and offset.
#[derive(Debug)]
pub struct Sent {
    pub ticket: Ticket,
    pub entries: Vec<(i32, i64)>,
}

/// One of several things that a story tries.
pub type Step<S> = fn(&mut Rig<S>);

pub struct Rig<S: Storage> {
    tracker: Tracker<S>,
    pub now: Duration,
}

impl<S: Storage> Rig<S> {
    pub fn new(config: Config) -> Self {
        Self { tracker: Tracker::new(config, 1).unwrap(), now: Duration::ZERO }
    }

    /// One that reads partition 0 from a committed offset.
    pub fn reading_from(config: Config, committed: i64) -> Self {
        let mut rig = Self::new(config);
        rig.assign_from(0, committed);
        rig
    }

    /// The same, in a topic whose id is `[1; 16]`.
    pub fn reading_first_topic_from(config: Config, committed: i64) -> Self {
        let mut rig = Self::new(config);
        rig.assign("t", 0).unwrap();
        rig.handle_topic("t", [1; 16]);
        rig.assign_from(0, committed);
        rig
    }

    /// Assigns a partition, tells the application, and answers the lookup of its committed offset.
    pub fn assign_from(&mut self, partition: i32, committed: i64) -> Vec<String> {
        self.assign("t", partition).unwrap();
        self.handle_leader("t", partition, 1, 0);
        let events = self.events();
        self.answer(COORDINATOR, RequestKind::FetchCommitted, Position::at(committed));
        events
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
        self.tracker.handle_timeout(self.now);
    }

    pub fn view(&self, partition: i32) -> PartitionView<'_> {
        self.partition("t", partition).expect("the partition is assigned")
    }

    pub fn token(&self, partition: i32) -> ReadToken {
        self.view(partition).reading()
    }

    /// The offset of the next record that the application could get.
    pub fn next(&self, partition: i32) -> Option<i64> {
        self.deliverable(self.token(partition))
    }

    pub fn processed(&self, partition: i32) -> Option<i64> {
        self.view(partition).processed().map(Position::offset)
    }

    pub fn take(&mut self, partition: i32, offsets: Range<i64>) -> Vec<Receipt> {
        let token = self.token(partition);
        offsets
            .map(|offset| self.deliver(token, Position::at(offset)).expect("deliverable"))
            .collect()
    }

    pub fn send(&mut self, to: Destination) -> Option<Sent> {
        let request = self.tracker.poll_request(self.now, to)?;
        let entries = request.entries().map(|entry| (entry.partition(), entry.position().offset()));
        Some(Sent { ticket: request.ticket(), entries: entries.collect() })
    }

    pub fn expect(&mut self, to: Destination, kind: RequestKind) -> Sent {
        let sent = self.send(to).unwrap_or_else(|| panic!("no {kind:?} is due"));
        assert_eq!(sent.ticket.kind(), kind);
        sent
    }

    pub fn reply(&mut self, sent: &Sent, error: i16, position: Position) -> Option<i16> {
        let answer = |&(partition, _): &(i32, i64)| {
            Answer::new("t", partition).with_error_code(error).with_position(position)
        };
        self.tracker.handle_reply(self.now, sent.ticket, sent.entries.iter().map(answer))
    }

    pub fn answer(&mut self, to: Destination, kind: RequestKind, position: Position) {
        let sent = self.expect(to, kind);
        self.reply(&sent, 0, position);
    }

    /// Answers the ListOffsets that is due for partition 0, and gives the timestamp that it asked
    /// for, at 100 s on the wall clock.
    pub fn list_offsets(&mut self, answer: i64) -> i64 {
        let request = self.tracker.poll_request(self.now, LEADER).expect("a lookup is due");
        let timestamp = request.entries().next().unwrap().timestamp(Duration::from_secs(100));
        let sent = Sent { ticket: request.ticket(), entries: vec![(0, 0)] };
        self.reply(&sent, 0, Position::at(answer));
        timestamp
    }

    /// Answers the commit that is due, and gives its entries.
    pub fn answer_commit(&mut self, error: i16) -> Vec<(i32, i64)> {
        let sent = self.expect(COORDINATOR, RequestKind::Commit);
        self.reply(&sent, error, Position::at(-1));
        sent.entries
    }

    pub fn commit(&mut self) -> kafka_offsets::tracker::CommitId {
        self.tracker.commit(self.now)
    }

    pub fn lose(&mut self, partition: i32) {
        self.tracker.lose(self.now, [("t", partition)]);
    }

    pub fn revoke(&mut self, partition: i32, within: u64) {
        self.tracker.revoke([("t", partition)], self.now + Duration::from_secs(within));
    }

    pub fn released(&mut self) -> bool {
        self.tracker.poll_released(self.now)
    }

    pub fn event(&mut self) -> Option<String> {
        let list = |partitions: Partitions<'_>| {
            let name = |view: PartitionView<'_>| {
                format!(" {}{}", view.partition(), if view.is_paused() { " (paused)" } else { "" })
            };
            partitions.iter().map(name).collect::<String>()
        };
        Some(match self.poll_event()? {
            Event::Assigned(partitions) => format!("assigned{}", list(partitions)),
            Event::Revoked(partitions) => format!("revoked{}", list(partitions)),
            Event::Lost(partitions) => format!("lost{}", list(partitions)),
            Event::Committed(report) => {
                let results = report
                    .results()
                    .map(|of| format!(" {}@{} {:?}", of.partition, of.offset, of.result));
                format!("committed{}", results.collect::<String>())
            }
            Event::Notice(view, notice) => format!("{} {notice:?}", view.partition()),
            Event::PartitionEof(view, offset) => format!("{} ends at {offset}", view.partition()),
            other => panic!("unknown event {other:?}"),
        })
    }

    pub fn events(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.event()).collect()
    }
}

impl<S: Storage> Deref for Rig<S> {
    type Target = Tracker<S>;

    fn deref(&self) -> &Tracker<S> {
        &self.tracker
    }
}

impl<S: Storage> DerefMut for Rig<S> {
    fn deref_mut(&mut self) -> &mut Tracker<S> {
        &mut self.tracker
    }
}
