//! Everything that can be done to a run from outside. A step leaves nothing to choose, so a script
//! of them means the same whatever kinds of step are added.

use std::time::Duration;

use kafka_wire::{ApiKey, ErrorCode};

use super::Check;
use super::context::{Part, Trouble, note};
use super::network::Direction;
use super::process::{Command, First};
use super::producer::Batch;
use super::setup::{GROUP, NODES, OFFSETS_RETENTION, Profile, SWEEP_INTERVAL};
use super::world::{Scheduled, World};
use crate::{BadAnswer, Writes};

/// Each `Duration` is how long the fault lasts, or how far a clock jumps.
#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Start(usize, Profile),
    Command(usize, Command),
    /// Has a partition that was assigned by hand unassigned, and then assigned anew.
    Reassign(Part),
    Crash(usize),
    Freeze(usize, Duration, First),
    JumpMemberClock(usize, Duration, First),

    Split(usize, Duration),
    /// By up to so many milliseconds.
    Delay(usize, usize, Duration),
    /// Between a member and one node, or all.
    Cut(usize, Option<i32>, Direction, Duration),
    /// Flips a bit of the next record on its way to a member.
    Damage(usize),
    /// These two take a connection's place in the network.
    SilenceConnection(usize),
    ResetConnection(usize),
    /// All that a member has open. New ones work.
    SilenceConnections(usize),
    /// A node's address leads a member to another cluster.
    OtherCluster(usize, i32, Duration),
    /// Every name has two addresses for a member, and the first accepts and closes.
    BadFirstAddress(usize, Duration),
    /// A member takes longer to connect than it allows at first.
    SlowConnects(usize, Duration),
    /// Replies reach a member at so many bytes a second.
    SlowLink(usize, u32, Duration),

    BadAnswers(&'static [ApiKey], BadAnswer, Duration),
    GoodAnswers(&'static [ApiKey]),
    /// Metadata's list of brokers lacks it.
    UnlistNode(i32, Duration),
    ListNodes,
    /// Metadata gives leader epochs that are too high.
    FalseEpochs(Duration),
    TrueEpochs,
    /// Another program commits this offset, with a leader epoch that never was.
    CommitFalseEpoch(Part, i64),
    /// It is cut off from the controller, and goes on serving what it knew.
    IsolateNode(i32, Duration),
    RejoinNode,

    Produce(Part, Batch),
    OpenTransaction(Part, Duration),
    EndTransaction(Part),
    Truncate(Part, i64),
    DeleteRecords(Part, i64),
    /// Writes more than one fetch brings, and deletes about so many eighths of that at once.
    OvertakeReader(Part, i64),
    RefuseFetches(Part, Duration),
    ServeFetches(Part),
    MoveLeader(Part, i32),
    GrowTopic(&'static str, i32),
    /// Deletes it, and after that time makes it again with so many partitions.
    RecreateTopic(&'static str, i32, Duration),
    CreateTopic(&'static str, i32),

    MoveCoordinator(i32),
    SetWrites(Writes, Duration),
    MendWrites,
    RefuseCommits(ErrorCode, Duration),
    AcceptCommits,
    /// The cluster's clock jumps, until every session and then every commit has run out.
    ExpireCommits,
    JumpClusterClock(Duration),
    EvictFetchSessions,
    StopNode(i32, Duration),
    StartNode(i32),
}

impl World {
    pub(super) fn perform(&mut self, step: Step) -> Check {
        if !matches!(step, Step::Start(..) | Step::Command(..) | Step::Produce(..)) {
            note!(self.cx, "STEP {step:?}");
        }
        match step {
            Step::Start(member, profile) => self.start_process(member, profile)?,
            Step::Command(member, command) => self.command(member, command)?,
            Step::Reassign(part) => self.reassign(part)?,
            Step::Crash(member) => self.crash(member),
            Step::Freeze(member, time, first) => self.freeze(member, self.cx.now + time, first),
            Step::JumpMemberClock(member, by, first) => self.jump_clock(member, by, first),
            _ => {
                let epochs = self.leader_epochs();
                self.change_network(step);
                self.misbehave(step);
                self.change_logs(step);
                self.change_topics(step)?;
                self.change_cluster(step)?;
                let now = self.leader_epochs();
                Part::all()
                    .filter(|part| epochs[part.0] != now[part.0])
                    .for_each(|part| self.begin(Trouble::LeaderMoved(part)));
            }
        }
        Ok(())
    }

    fn leader_epochs(&self) -> [Option<i32>; Part::COUNT] {
        std::array::from_fn(|part| self.cx.log(Part(part)).map(|log| log.epoch()))
    }

    pub(super) fn plan(&mut self, after: Duration, step: Step) {
        self.schedule(self.cx.now + after, Scheduled::Step(step));
    }

    pub(super) fn begin(&mut self, trouble: Trouble) {
        self.cx.troubles.push((trouble, self.cx.now));
    }

    fn change_network(&mut self, step: Step) {
        let (now, conditions) = (self.cx.now, &mut self.network.conditions);
        match step {
            Step::Split(member, time) => conditions[member].split_until = now + time,
            Step::Delay(member, most, time) => conditions[member].delay = (now + time, most),
            Step::Cut(member, only, way, time) => {
                for node in (0..NODES).filter(|&node| only.is_none_or(|it| it as usize == node)) {
                    conditions[member].cut_until[node][way as usize] = now + time;
                }
            }
            Step::Damage(member) => {
                conditions[member].damages = true;
                self.begin(Trouble::Damage(member));
            }
            Step::SilenceConnection(pipe) => self.network.pipes[pipe].is_lost = true,
            Step::ResetConnection(pipe) => self.network.reset(&mut self.cx, pipe),
            _ => {}
        }
    }

    fn change_logs(&mut self, step: Step) {
        const EXISTS: &str = "the partition exists";
        let (now, cx) = (self.cx.cluster_now(), &mut self.cx);
        match step {
            // One that was planned may find its topic deleted in the same instant.
            Step::Produce(part, batch) if cx.log(part).is_some() => {
                cx.produce(part, batch);
                if batch == Batch::Huge {
                    self.begin(Trouble::HugeBatch(part));
                }
            }
            Step::OpenTransaction(part, time) => {
                cx.open_transaction(part);
                self.plan(time, Step::EndTransaction(part));
            }
            Step::EndTransaction(part) => cx.end_transaction(part),
            Step::Truncate(part, offset) => {
                let taken = offset..cx.log_end(part);
                cx.ledger.truncate(part, cx.incarnation(part), taken);
                cx.transactions[part.0].take_if(|open| open.offset >= offset);
                cx.cluster.truncate(now, part.topic(), part.index(), offset).expect(EXISTS);
            }
            Step::DeleteRecords(part, offset) => {
                // Kafka's retention spares an open transaction.
                let offset = offset.min(cx.log(part).expect(EXISTS).stable_end());
                cx.ledger.delete_below(part, cx.incarnation(part), offset);
                cx.cluster.delete_records(now, part.topic(), part.index(), offset).expect(EXISTS);
            }
            Step::OvertakeReader(part, eighths) => {
                let start = cx.log_end(part);
                (0..4).for_each(|_| cx.produce(part, Batch::Any));
                let offset = start + (cx.log_end(part) - start) * eighths / 8;
                self.change_logs(Step::DeleteRecords(part, offset));
            }
            Step::RefuseFetches(part, time) => {
                let code = Some(ErrorCode::UNKNOWN_SERVER_ERROR);
                cx.cluster.refuse_fetches(now, part.topic(), part.index(), code).expect(EXISTS);
                self.begin(Trouble::FetchesRefused(part));
                self.plan(time, Step::ServeFetches(part));
            }
            // The partition may be gone by then, and the node may be stopped.
            Step::ServeFetches(part) => {
                _ = cx.cluster.refuse_fetches(now, part.topic(), part.index(), None);
            }
            Step::MoveLeader(part, node) => {
                _ = cx.cluster.move_leader(now, part.topic(), part.index(), node);
            }
            _ => {}
        }
    }

    fn change_topics(&mut self, step: Step) -> Check {
        let (now, cx) = (self.cx.cluster_now(), &mut self.cx);
        let existed: Vec<_> = cx.partitions().collect();
        match step {
            Step::GrowTopic(topic, count) => {
                cx.cluster.grow_topic(now, topic, count).expect("it exists, and has fewer");
            }
            Step::CreateTopic(topic, count) => {
                let id = cx.cluster.create_topic(now, topic, count).expect("it is missing");
                cx.topic_ids[Part::of(topic, 0).topic_number()].push(id);
            }
            Step::RecreateTopic(topic, count, after) => {
                for part in Part::all_of(topic) {
                    cx.ledger.delete_partition(part);
                    (cx.transactions[part.0], cx.grants[part.0]) = (None, None);
                }
                cx.cluster.delete_topic(now, topic).expect("it exists");
                // Now, so that its offsets' tombstones are not taken for an expiry.
                self.audit.look(cx, None)?;
                self.begin(Trouble::MissingTopic(topic));
                self.plan(after, Step::CreateTopic(topic, count));
                return Ok(());
            }
            _ => return Ok(()),
        }
        for part in Vec::from_iter(cx.partitions().filter(|part| !existed.contains(part))) {
            cx.appeared_at[part.0] = Some(cx.now);
        }
        Ok(())
    }

    fn change_cluster(&mut self, step: Step) -> Check {
        let (now, cluster) = (self.cx.cluster_now(), &mut self.cx.cluster);
        match step {
            // The node may be stopped.
            Step::MoveCoordinator(node) => _ = cluster.move_coordinator(now, GROUP, node),
            Step::SetWrites(writes, time) => {
                cluster.set_writes(now, GROUP, writes);
                self.plan(time, Step::MendWrites);
            }
            Step::MendWrites => cluster.set_writes(now, GROUP, Writes::Durable),
            Step::RefuseCommits(code, time) => {
                cluster.refuse_commits(GROUP, Some(code));
                if code == ErrorCode::OFFSET_METADATA_TOO_LARGE {
                    self.begin(Trouble::SizeRefused);
                }
                self.plan(time, Step::AcceptCommits);
            }
            Step::AcceptCommits => cluster.refuse_commits(GROUP, None),
            Step::ExpireCommits => {
                self.cx.note_group_restart();
                for by in [self.cx.setup.timings().max_poll, OFFSETS_RETENTION] {
                    self.cx.cluster_skew += by + SWEEP_INTERVAL;
                    self.cx.cluster.handle_timeout(self.cx.cluster_now());
                    self.audit.look(&mut self.cx, None)?;
                }
            }
            Step::JumpClusterClock(by) => self.cx.cluster_skew += by,
            Step::EvictFetchSessions => cluster.forget_fetch_sessions(),
            Step::StopNode(node, time) => {
                cluster.stop_node(now, node).expect("it exists");
                self.plan(time, Step::StartNode(node));
            }
            Step::StartNode(node) => cluster.start_node(now, node).expect("it exists"),
            _ => {}
        }
        Ok(())
    }
}
