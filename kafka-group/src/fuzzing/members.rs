//! The scripted members together: whose turn it is, who errs, and how far they have come.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

use super::action::{Action, Message};
use super::checker::Checker;
use super::counts::{Counts, Stability};
use super::member::{GROUPS, Member, State, Topic, Turn, present};
use super::mistake::Mistake;
use super::script::Script;
use super::violation::Violation;
#[cfg(feature = "wire")]
use super::{action::Transmit, connections::Connections, frames::Answer};
use crate::coordinator::{GroupType, Reply, Request};

const MEMBERS: usize = 5;
/// Enough for members that behave to form a group, rebalance and commit, under both protocols.
const LEAST_TURNS: usize = 60;
/// Once the bytes have run out, a second passes in this many turns. Without it, time would stand
/// still for a coordinator that keeps no join waiting, and its assignment interval would never end.
const TURNS_PER_SECOND: usize = 16;
/// At the end, open requests get this many waits, each longer than any timeout that was asked for.
const LAST_WAITS: usize = 8;

/// Five members that talk to a coordinator as a fuzzer's bytes tell them to, and [check](Checker)
/// its replies.
///
/// They join, sync, heartbeat, commit and leave, under the classic protocol and KIP-848, with the
/// ids, generations and epochs that the replies gave them. Now and then a request is wrong in one
/// place, a reply is ignored, or a member restarts. The fewer bytes there are, the better they
/// behave: with none, they form a group, rebalance and commit under each protocol.
///
/// ```
/// use kafka_group::coordinator::{Config, Coordinator};
/// use kafka_group::fuzzing::{Action, Members};
///
/// let mut members = Members::new(b"", &[("orders", [7; 16], 3)]);
/// let mut coordinator = Coordinator::new(Config::new().with_partitions(1), 0)?;
/// coordinator.set_topic("orders", [7; 16], 3);
/// coordinator.load(0);
/// coordinator.finish_load(members.now(), 0);
///
/// while let Some(action) = members.poll_action() {
///     let now = members.now();
///     match action {
///         Action::Request(token, request) => coordinator.handle_request(now, token, request),
///         Action::Commit(token, commit) => {
///             let outcome = coordinator.validate_commit(now, &commit.committer(), commit.partitions());
///             members.handle_commit_reply(token, outcome)?;
///         }
///         Action::Wait => coordinator.handle_timeout(now),
///     }
///     while let Some(write) = coordinator.poll_write() {
///         coordinator.handle_appended(write.id(), 0);
///     }
///     coordinator.handle_durable(0, 0);
///     while let Some((token, reply)) = coordinator.poll_reply() {
///         members.handle_reply(token, &reply)?;
///     }
/// }
/// let counts = members.finish()?;
/// assert!(counts.classic.rebalances > 0 && counts.consumer.commits > 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Members<'a> {
    script: Script<'a>,
    topics: Vec<Topic>,
    members: [Member; MEMBERS],
    /// The one protocol that the coordinator serves, if not both.
    only: Option<GroupType>,
    /// How many of 32 requests are wrong.
    error_rate: usize,
    now: Duration,
    turns: usize,
    last_waits: usize,
    /// The member that acts on the reply to each open request, if any does.
    open: BTreeMap<u64, Option<usize>>,
    checker: Checker,
    counts: Counts,
    stability: Stability,
    #[cfg(feature = "wire")]
    connections: Connections,
}

#[allow(clippy::large_enum_variant, reason = "it is never stored")]
enum Step {
    Send(Option<usize>, Message),
    Wait,
}

impl<'a> Members<'a> {
    /// The ids of the groups that they join. The coordinator must serve them all.
    pub const GROUPS: [&'static str; 3] = GROUPS;
    /// The most requests that they have open, and so the most connections that they use.
    pub const CONNECTIONS: usize = 16;

    /// Members that follow `bytes`. `topics` are the name, id and partition count of those that the
    /// coordinator knows. One or two of a few partitions each are best.
    pub fn new(bytes: &'a [u8], topics: &[(&str, [u8; 16], i32)]) -> Self {
        use GroupType::{Classic, Consumer};
        let mut script = Script(bytes);
        let (mix, [a, b, _]) = (script.below(8), Self::GROUPS);
        let members = core::array::from_fn(|index| {
            let (group, protocol) = match mix {
                0 => [(a, Classic), (b, Consumer)][index % 2],
                1 | 2 => (a, Classic),
                3 | 4 => (a, Consumer),
                _ => (script.pick(&[a, a, a, a, b]), script.pick(&[Classic, Consumer])),
            };
            Member::new(
                group,
                protocol,
                script.pick(&[None, None, None, None, Some("i"), Some("j")]),
            )
        });
        let mut this = Self {
            error_rate: script.pick(&[1, 1, 2, 6]),
            script,
            topics: Vec::new(),
            members,
            only: None,
            now: Duration::ZERO,
            turns: 0,
            last_waits: 0,
            open: BTreeMap::new(),
            checker: Checker::new(),
            counts: Counts::default(),
            stability: Stability::default(),
            #[cfg(feature = "wire")]
            connections: Connections::new(),
        };
        topics.iter().for_each(|&(name, id, partitions)| this.set_topic(name, id, partitions));
        this
    }

    /// Keeps them to one protocol, for a coordinator that lacks the other.
    #[must_use]
    pub fn with_only(mut self, protocol: GroupType) -> Self {
        self.only = Some(protocol);
        self.members.iter_mut().for_each(|member| member.protocol = protocol);
        self
    }

    /// Says that a topic exists, has grown or was made again.
    pub fn set_topic(&mut self, name: &str, id: [u8; 16], partitions: i32) {
        let topic = Topic { name: name.into(), id, partitions };
        match self.topics.iter_mut().find(|known| known.name == name) {
            Some(known) => *known = topic,
            None => self.topics.push(topic),
        }
    }

    /// The time, which starts at zero. Give it to the coordinator with each action.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Takes the next byte as a number below `bound`, for a choice of your own, such as whether a
    /// write fails. Let 0 mean that all goes well: it is the answer once the bytes have run out.
    pub fn choose(&mut self, bound: usize) -> usize {
        self.script.below(bound)
    }

    /// What to do next, until the story is over. Pass on the coordinator's replies after each.
    pub fn poll_action(&mut self) -> Option<Action> {
        Some(match self.step()? {
            Step::Send(member, message) => match (self.open(member, &message), message) {
                (token, Message::Request(request)) => Action::Request(token, request),
                (token, Message::Commit(commit)) => Action::Commit(token, commit),
            },
            Step::Wait => Action::Wait,
        })
    }

    /// Gives a token for a request of your own, whose reply is then checked like the others.
    pub fn note_request(&mut self, request: &Request) -> u64 {
        self.open(None, &Message::Request(request.clone()))
    }

    /// Checks a reply, and gives it to its member.
    pub fn handle_reply(&mut self, token: u64, reply: &Reply) -> Result<(), Violation> {
        self.checker.check_reply(token, reply)?;
        if let Some(index) = self.open.remove(&token).flatten() {
            let member = &mut self.members[index];
            let (generation, was_active) = (member.generation, member.state == State::Active);
            member.handle_reply(reply, &self.topics);
            if member.state == State::Active && !(was_active && member.generation == generation) {
                let (group, topic) = (member.group, self.topics.first());
                self.stability.count(&mut self.counts, &self.members, group, topic);
            }
        }
        Ok(())
    }

    /// Checks the outcome of a commit: nothing, or its error code.
    pub fn handle_commit_reply(
        &mut self,
        token: u64,
        outcome: Result<(), i16>,
    ) -> Result<(), Violation> {
        self.checker.check_commit_reply(token, outcome)?;
        let member = self.open.remove(&token).flatten().map(|index| &self.members[index]);
        if let Some(member) = member.filter(|it| outcome.is_ok() && it.generation >= 0) {
            self.counts.of(member.protocol).commits += 1;
        }
        Ok(())
    }

    /// Closes the connection of an open request, which must then get no reply. Returns its token.
    pub fn cancel(&mut self) -> Option<u64> {
        let token = *self.open.keys().nth(self.script.below(self.open.len()))?;
        self.close(token);
        Some(token)
    }

    /// Says that the coordinator has gone back to what it had stored, as after a failed write. The
    /// open requests must still be answered.
    pub fn handle_reload(&mut self) {
        self.checker.note_reload();
    }

    /// Says that the coordinator has restarted from what it had stored. Every connection has closed,
    /// so the open requests must get no reply.
    pub fn handle_restart(&mut self) {
        self.handle_reload();
        while let Some(&token) = self.open.keys().next() {
            self.close(token);
        }
    }

    /// Checks that every request was answered, and says how far the members got.
    pub fn finish(self) -> Result<Counts, Violation> {
        self.checker.check_all_answered().map(|()| self.counts)
    }

    fn open(&mut self, member: Option<usize>, message: &Message) -> u64 {
        self.counts.requests += 1;
        let token = self.counts.requests;
        match message {
            Message::Request(request) => self.checker.note_request(token, request),
            Message::Commit(commit) => self.checker.note_commit(token, commit),
        }
        self.open.insert(token, member);
        token
    }

    fn close(&mut self, token: u64) {
        self.open.remove(&token);
        self.checker.note_cancel(token);
        #[cfg(feature = "wire")]
        self.connections.close(token);
    }

    fn step(&mut self) -> Option<Step> {
        let has_room = self.open.len() < Self::CONNECTIONS;
        if has_room && let Some(probe) = self.checker.poll_probe() {
            return Some(Step::Send(None, Message::Request(Request::ConsumerHeartbeat(probe))));
        }
        while !self.script.0.is_empty() || self.turns < LEAST_TURNS {
            self.turns += 1;
            if self.script.0.is_empty() && self.turns.is_multiple_of(TURNS_PER_SECOND) {
                return Some(self.wait(1000));
            }
            let index = match self.script.below(24) {
                0..13 if has_room => self.turns % MEMBERS,
                choice @ 13..23 if has_room => choice % MEMBERS,
                _ => {
                    let ms = self.script.pick(&[1000, 1, 500, 1000, 3000, 3000, 9000, 31_000]);
                    return Some(self.wait(ms));
                }
            };
            if let Some(step) = self.turn(index) {
                return Some(step);
            }
        }
        self.last_waits += 1;
        (!self.open.is_empty() && self.last_waits <= LAST_WAITS).then(|| self.wait(600_000))
    }

    fn wait(&mut self, ms: u64) -> Step {
        self.now += Duration::from_millis(ms);
        Step::Wait
    }

    fn turn(&mut self, index: usize) -> Option<Step> {
        let choice = self.script.below(32);
        let mistake = (choice + self.error_rate >= 32).then(|| Mistake::pick(&mut self.script));
        let group = self.members[index].group;
        let waits = |index| self.open.values().any(|&sender| sender == Some(index));
        if mistake.is_none() && waits(index) {
            // Time passes only when no other member can help, or sessions would keep running out.
            let is_stuck = present(&self.members, group).all(|(other, _)| waits(other));
            return is_stuck.then(|| self.wait(3000));
        }
        if mistake.is_none() && self.members[index].state == State::Away {
            // Mostly one at a time, so that there are stable groups between the rebalances.
            let is_calm = present(&self.members, group).all(|it| it.1.state == State::Active);
            if !(is_calm && choice.is_multiple_of(2) || choice == 1) {
                return None;
            }
            self.members[index].start();
        }
        if mistake == Some(Mistake::Restart) {
            let member = &mut self.members[index];
            member.protocol =
                self.script.pick(&[member.protocol, member.other_protocol(self.only)]);
            member.start();
        }
        let mut erring =
            mistake.map(|it| it.apply(&self.members, index, self.only, &mut self.script));
        let turn = &mut Turn {
            script: &mut self.script,
            topics: &self.topics,
            serial: self.counts.requests,
            spoils: matches!(mistake, Some(Mistake::Field | Mistake::StaleCommit)),
        };
        let member = erring.as_mut().unwrap_or(&mut self.members[index]);
        let message = match mistake {
            Some(Mistake::StaleCommit) => member.commit(turn),
            _ => member.request(turn),
        };
        Some(Step::Send(mistake.is_none_or(Mistake::heeds_reply).then_some(index), message))
    }
}

/// The same members in Kafka's bytes. They send no `ApiVersions`, `Metadata` or `FindCoordinator`,
/// and do not log in.
#[cfg(feature = "wire")]
impl Members<'_> {
    /// Keeps them to these APIs, each with its lowest and highest version. Without this they use
    /// all that [`wire::coordinator`](crate::wire::coordinator) reads, and `OffsetCommit` 1 to 10.
    #[must_use]
    pub fn with_versions(mut self, apis: &[(kafka_wire::ApiKey, i16, i16)]) -> Self {
        match self.connections.limit(apis) {
            Some(protocol) => self.with_only(protocol),
            None => self,
        }
    }

    /// As [`poll_action`](Self::poll_action), in frames. A connection has one request open at a
    /// time, and its number is below [`CONNECTIONS`](Self::CONNECTIONS).
    pub fn poll_transmit(&mut self) -> Option<Transmit> {
        loop {
            let Step::Send(member, mut message) = self.step()? else { return Some(Transmit::Wait) };
            let token = self.counts.requests + 1;
            if let Some(frame) = self.connections.send(&mut self.script, token, &mut message) {
                self.open(member, &message);
                return Some(frame);
            }
        }
    }

    /// Takes what the broker has sent on a connection, in pieces of any size, and checks each reply
    /// once it is whole.
    pub fn handle_bytes(&mut self, connection: usize, bytes: &[u8]) -> Result<(), Violation> {
        match self.connections.receive(connection, bytes)? {
            Some((token, Answer::Reply(reply))) => self.handle_reply(token, &reply),
            Some((token, Answer::Commit(outcome))) => self.handle_commit_reply(token, outcome),
            None => Ok(()),
        }
    }
}
