//! What each step of a script does.

use kafka_consumer::member::Protocol;

use super::broker::Phase;
use super::connections::{Delay, Fate};
use super::script::{Lie, Step};
use super::settings::{GROUP, HEARTBEAT_INTERVAL, MAX_PARTITIONS, SESSION_TIMEOUT, TOPIC};
use super::{ScriptedBroker, Turn};
use crate::{BadAnswer, Log, Writes};

const EXISTS: &str = "the topic, the partition and the node exist";

impl ScriptedBroker<'_> {
    /// Gives the client's turn, unless the step only prepares something.
    pub(super) fn play(&mut self, step: Step) -> Option<Turn> {
        let now = self.now;
        match step {
            Step::Wait(time) => {
                self.phase = Phase::Script { waits_until: now + time };
                return self.must_start.then_some(Turn::Start);
            }
            Step::Freeze(time) => while self.pass_time(now + time) {},
            Step::Restart { waits } => {
                if waits && !self.must_start {
                    let waits_until = now + SESSION_TIMEOUT + 2 * HEARTBEAT_INTERVAL;
                    self.phase = Phase::Script { waits_until };
                }
                self.restart();
            }
            Step::Command => return Some(Turn::Command),
            Step::Produce { partition, records, shape } => {
                self.produce(self.partition(partition), records, shape);
            }
            Step::Join { reads, has_other_protocol, waits } => {
                if waits {
                    self.phase = Phase::Script { waits_until: now + 2 * HEARTBEAT_INTERVAL };
                }
                let protocol = match (self.setup.protocol, has_other_protocol) {
                    (Protocol::Classic, true) if !self.setup.is_older => Protocol::Consumer,
                    (_, true) => Protocol::Classic,
                    (protocol, false) => protocol,
                };
                self.members.join(now, protocol, reads);
            }
            Step::Leave { member } => self.members.leave(now, member),
            Step::Crash { member } => self.members.crash(&mut self.cluster, member),
            Step::Disconnect { connection } => self.cut_connection(connection),
            Step::RefuseFetches { partition, code } => {
                let partition = self.partition(partition);
                self.cluster.refuse_fetches(now, TOPIC, partition, code).expect(EXISTS);
            }
            Step::MoveLeader { partition, node } => {
                // A node that is stopped refuses, here and below.
                _ = self.cluster.move_leader(
                    now,
                    TOPIC,
                    self.partition(partition),
                    self.node(node),
                );
            }
            Step::MoveCoordinator { node } => {
                _ = self.cluster.move_coordinator(now, GROUP, self.node(node));
            }
            Step::StopOrStart { node } => self.stop_or_start(self.node(node)),
            Step::SetWrites(writes) => self.cluster.set_writes(now, GROUP, writes),
            Step::AddPartition => self.add_partition(),
            Step::DeleteRecords { partition, count } => {
                let partition = self.partition(partition);
                let log = self.log(partition);
                let before = log.stable_end().min(log.start() + i64::from(count));
                self.cluster.delete_records(now, TOPIC, partition, before).expect(EXISTS);
                return None;
            }
            Step::Delay { replies, time } => {
                self.connections.delay = Delay::After { replies, time };
                return None;
            }
            Step::LoseReply(api) => {
                self.connections.next_reply = Some((api, Fate::Lost));
                return None;
            }
            Step::Refuse { api, code, times } => {
                self.connections.bad_answer = Some((api, BadAnswer::Error(code), times));
                return None;
            }
            Step::ForgetFetchSessions => {
                self.cluster.forget_fetch_sessions();
                return None;
            }
            Step::Lie(lie) => {
                if self.setup.may_lie {
                    self.lie(lie);
                }
                return None;
            }
        }
        self.run_members();
        Some(Turn::Run)
    }

    /// Ends every fault, and has the other members leave.
    pub(super) fn end_faults(&mut self) {
        let now = self.now;
        self.connections.end_faults();
        self.cluster.set_writes(now, GROUP, Writes::Durable);
        for node in 0..self.setup.nodes.into() {
            if !self.cluster.is_running(node) {
                self.stop_or_start(node);
            }
        }
        for partition in 0..self.partition_count() {
            self.end_transaction(partition);
            if self.log(partition).fetch_refusal.is_some() {
                self.cluster.refuse_fetches(now, TOPIC, partition, None).expect(EXISTS);
            }
        }
        self.members.leave_all(now);
        self.run_members();
    }

    pub(super) fn restart(&mut self) {
        self.disconnect_all();
        self.ledger.restart();
        self.must_start = true;
    }

    pub(super) fn log(&self, partition: i32) -> &Log {
        self.cluster.log(TOPIC, partition).expect(EXISTS)
    }

    fn lie(&mut self, lie: Lie) {
        let now = self.now;
        // Damage counts once it has met a reply.
        self.has_lied |= !matches!(lie, Lie::Damage(..));
        match lie {
            Lie::Damage(api, damage) => {
                self.connections.next_reply = Some((api, Fate::Damaged(damage)));
            }
            Lie::Answer { api, answer, times } => {
                self.connections.bad_answer = Some((api, answer, times));
            }
            Lie::Truncate { partition, count } => {
                let partition = self.partition(partition);
                let offset = self.log(partition).end() - i64::from(count);
                self.cluster.truncate(now, TOPIC, partition, offset).expect(EXISTS);
            }
            Lie::RecreateTopic => {
                let partitions = self.partition_count();
                self.transactions = Default::default();
                self.cluster.delete_topic(now, TOPIC).expect(EXISTS);
                self.cluster.create_topic(now, TOPIC, partitions).expect("the name is free");
            }
            Lie::UnlistNode { node } => self.cluster.set_unlisted_node(self.node_or_none(node)),
            Lie::RaiseEpochs { excess } => self.cluster.set_epoch_excess(excess.into()),
            Lie::Isolate { node } => {
                _ = self.cluster.set_isolated_node(now, self.node_or_none(node))
            }
        }
    }

    fn stop_or_start(&mut self, node: i32) {
        if self.cluster.is_running(node) {
            self.cut_connections_to(node);
            self.cluster.stop_node(self.now, node).expect(EXISTS);
        } else {
            self.cluster.start_node(self.now, node).expect(EXISTS);
        }
    }

    fn add_partition(&mut self) {
        let count = self.partition_count();
        if count < MAX_PARTITIONS {
            self.cluster.grow_topic(self.now, TOPIC, count + 1).expect(EXISTS);
        }
    }

    fn partition_count(&self) -> i32 {
        self.cluster.topics[TOPIC].logs.len() as i32
    }

    fn partition(&self, choice: u8) -> i32 {
        i32::from(choice) % self.partition_count()
    }

    fn node(&self, choice: u8) -> i32 {
        (choice % self.setup.nodes).into()
    }

    fn node_or_none(&self, choice: u8) -> Option<i32> {
        (choice < 12).then(|| self.node(choice))
    }
}
