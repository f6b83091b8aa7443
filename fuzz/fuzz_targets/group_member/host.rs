//! Makes each move on a member, and checks what must hold after any of them.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use kafka_fuzz::{check_debug, check_text};
use kafka_group::Storage;
use kafka_group::member::{
    Api, CloseMode, CommitGate, ConsumerHeartbeatReply, Event, JoinReply, Member, OwnedConfig,
    Partition, Peer, Phase, Request, Status, Ticket,
};

use crate::input::{Answer, MEMBERS, RACKS, Setup, Step, TOPICS, pick, time, topics};

type Key = (String, i32);

fn key(partition: Partition<'_>) -> Key {
    (partition.topic.to_owned(), partition.partition)
}

pub struct Host<S: Storage> {
    member: Member<S>,
    /// The latest time given to the member.
    now: Duration,
    /// The latest ticket, and the one before.
    tickets: [Option<Ticket>; 2],
    /// The first protocol of the latest join.
    offer: (String, Vec<u8>),
    generation: i32,
    /// What the events add up to, as far as the member has not since dropped it.
    owned: BTreeSet<Key>,
    revoking: BTreeSet<Key>,
    close_by: Option<Duration>,
    ended: bool,
    /// Of every request and event.
    digest: DefaultHasher,
}

impl<S: Storage> Host<S> {
    pub fn new(setup: &Setup) -> Option<Self> {
        let mut host = Self {
            member: Member::new(OwnedConfig::from(setup.config()).config(), 1)
                .map_err(|error| check_text(&error))
                .ok()?,
            now: Duration::ZERO,
            tickets: [None; 2],
            offer: Default::default(),
            generation: 0,
            owned: BTreeSet::new(),
            revoking: BTreeSet::new(),
            close_by: None,
            ended: false,
            digest: DefaultHasher::new(),
        };
        for step in [Step::Subscribe(0b1111), Step::Offer(0), Step::Coordinator(Some(true))] {
            host.take(&step);
        }
        Some(host)
    }

    pub fn take(&mut self, step: &Step<'_>) -> (Status, u64) {
        self.apply(step);
        self.check();
        (self.member.status(), self.digest.finish())
    }

    /// Whatever came before, a close ends with nobody's help.
    pub fn finish(mut self) -> u64 {
        check_debug(&self.member);
        self.take(&Step::Close(CloseMode::Default, 100));
        for _ in 0..100 {
            self.take(&Step::Wake);
        }
        self.take(&Step::Drain);
        assert!(self.ended && self.owned.is_empty(), "{:?}", self.member);
        self.digest.finish()
    }

    fn apply(&mut self, step: &Step<'_>) {
        let (member, now) = (&mut self.member, self.now);
        match *step {
            Step::Exchange(ref answer) => {
                self.send();
                self.answer(answer);
            }
            Step::Send => self.send(),
            Step::Answer(ref answer) => self.answer(answer),
            Step::Topic { name, id, partitions, racks } => {
                let replicas =
                    (0..racks % 8).map(|at| (i32::from(at / 2), pick(&RACKS, at + racks / 8)));
                member.handle_topic(
                    now,
                    pick(&TOPICS, name),
                    [id % 8; 16],
                    (partitions % 8).into(),
                    replicas,
                );
            }
            Step::RawTopic(name, id, partitions, ref racks) => {
                member.handle_topic(now, name, id, partitions, racks.iter().copied());
            }
            Step::Metadata(partitions) => {
                for (id, name) in (1..).zip(TOPICS) {
                    member.handle_topic(now, name, [id; 16], (partitions % 5).into(), []);
                }
            }
            Step::Coordinator(Some(node)) => member.set_coordinator(now, node.into()),
            Step::Coordinator(None) => member.forget_coordinator(now),
            Step::LookupError(code) => member.handle_lookup_error(now, code.get()),
            Step::CommitError { code, stale } => {
                member.handle_commit_error(now, self.generation - i32::from(stale), code.get());
            }
            Step::Oversize => member.handle_oversize(now, 1 << 20),
            Step::MissingTopic(name) => member.handle_missing_topic(now, pick(&TOPICS, name)),
            Step::OnlyTopics(set) => {
                member.handle_unlisted_topics(now, &|name| topics(set).any(|it| it == name));
            }
            Step::Unsubscribe => member.unsubscribe(now),
            Step::Subscribe(set) => {
                _ = member.subscribe(now, topics(set)).map_err(|error| check_text(&error))
            }
            Step::RawSubscribe(ref names) => {
                _ = member.subscribe(now, names.iter().copied()).map_err(|error| check_text(&error))
            }
            Step::Regex(regex) => {
                _ = member.subscribe_pattern(now, regex).map_err(|error| check_text(&error))
            }
            Step::Offer(len) => _ = member.offer(now, &[("p", &vec![len; len.into()])]),
            Step::Assign(ref shares) => {
                _ = member
                    .assign(now, shares.iter().map(|(who, bytes)| (pick(&MEMBERS, *who), *bytes)));
            }
            Step::Rejoin => member.rejoin(now),
            Step::Release => {
                member.release(now);
                self.owned.retain(|partition| !self.revoking.contains(partition));
            }
            Step::Progress => member.progress(now),
            Step::WantMore => member.want_more(now),
            Step::Close(mode, timeout) => {
                member.close(now, mode, time(timeout));
                let deadline = now.saturating_add(time(timeout));
                self.close_by =
                    Some(self.close_by.map_or(deadline, |earlier| earlier.min(deadline)));
            }
            Step::Event => _ = self.read_event(),
            Step::Drain => {
                assert!((0..16).any(|_| !self.read_event()), "events never end");
                let assignment: BTreeSet<_> = self.member.assignment().map(key).collect();
                assert_eq!(assignment, self.owned);
            }
            Step::Wake => self.advance(self.member.poll_timeout().unwrap_or(now)),
            Step::Sleep(choice) => self.advance(now.saturating_add(time(choice))),
            Step::Jump(to) => self.advance(to),
            _ => self.reply(step),
        }
    }

    fn reply(&mut self, step: &Step<'_>) {
        let stale = matches!(step, Step::Error { stale: true, .. } | Step::Failure { stale: true });
        let Some(ticket) = self.tickets[usize::from(stale)] else { return };
        let (member, now) = (&mut self.member, self.now);
        member.handle_timeout(now);
        let before = member.status();
        match *step {
            Step::Error { code, .. } => member.handle_error(now, ticket, code.get(), Some("why")),
            Step::RawJoin(reply, ref peers) => {
                member.handle_join(now, ticket, reply, peers.iter().copied())
            }
            Step::RawSync(bytes) => member.handle_sync(now, ticket, bytes),
            Step::RawAssignment { epoch, interval, ref partitions } => {
                let reply = ConsumerHeartbeatReply::new(epoch, interval);
                member.handle_consumer_heartbeat(
                    now,
                    ticket,
                    reply,
                    Some(partitions.iter().copied()),
                );
            }
            _ => member.handle_failure(now, ticket),
        }
        assert!(!stale || member.status() == before, "a stale reply had an effect");
    }

    fn advance(&mut self, to: Duration) {
        self.member.handle_timeout(to);
        self.now = self.now.max(to);
    }

    fn send(&mut self) {
        self.member.handle_timeout(self.now);
        let due = self.member.request_due(self.now);
        let holds_revoked = self.member.revocation_deadline().is_some();
        let Some((ticket, request)) = self.member.poll_request(self.now) else { return };
        assert!(due && !self.ended);
        self.tickets = [Some(ticket), self.tickets[0]];
        match request {
            Request::Join { identity, mut protocols, .. } => {
                assert!(!holds_revoked, "joined before the release");
                let (name, metadata) = protocols.next().expect("a join offers a protocol");
                self.offer = (name.to_owned(), metadata.to_vec());
                (identity.member_id, &self.offer).hash(&mut self.digest);
            }
            Request::Sync { assignments, .. } => {
                assignments.for_each(|share| share.hash(&mut self.digest))
            }
            Request::ConsumerHeartbeat {
                identity, rebalance_timeout_ms, topics, owned, ..
            } => {
                let owned = owned.map(|owned| owned.flat_map(|(_, partitions)| partitions).count());
                if identity.generation == 0 {
                    assert!(rebalance_timeout_ms.is_some() && topics.is_some() && owned == Some(0));
                }
                (identity.generation, owned, topics.map(Iterator::count)).hash(&mut self.digest);
                let announced = self.member.assignment().count();
                assert!(
                    owned.is_none_or(|owned| owned >= announced),
                    "disowned a partition in use"
                );
            }
            _ => ticket.hash(&mut self.digest),
        }
    }

    fn answer(&mut self, answer: &Answer) {
        let Some(ticket) = self.tickets[0] else { return };
        let (member, now) = (&mut self.member, self.now);
        match ticket.api() {
            Api::JoinGroup => {
                self.generation += 1;
                let leader = MEMBERS[usize::from(answer.flag(0))];
                let reply = JoinReply::new(MEMBERS[0], self.generation, leader, &self.offer.0)
                    .with_skip_assignment(answer.flag(1) && answer.flag(2))
                    .with_rebalance_timeout_support(!answer.flag(3))
                    .with_error_code(if answer.flags >= 0xf0 { 79 } else { 0 });
                let others = answer.peers.map(|set| answer.subscription(set));
                let metadata = [&self.offer.1, &others[0], &others[1]];
                let peers =
                    MEMBERS.into_iter().zip(metadata).map(|(id, bytes)| Peer::new(id, None, bytes));
                member.handle_join(now, ticket, reply, peers);
            }
            Api::SyncGroup => member.handle_sync(now, ticket, &answer.assignment()),
            Api::Heartbeat => member.handle_heartbeat(now, ticket),
            Api::DescribeGroups => {
                let (theirs, held) = (answer.subscription(answer.peers[0]), answer.assignment());
                member.handle_describe(now, ticket, [(&theirs[..], &held[..])]);
            }
            Api::LeaveGroup => member.handle_leave(now, ticket),
            _ => {
                self.generation += i32::from(answer.flag(0) || self.generation == 0);
                let reply =
                    ConsumerHeartbeatReply::new(self.generation, i32::from(answer.peers[0]) * 20);
                let assignment = answer.partitions().map(|(topic, index)| ([topic + 1; 16], index));
                member.handle_consumer_heartbeat(
                    now,
                    ticket,
                    reply,
                    answer.flag(1).then_some(assignment),
                );
            }
        }
    }

    fn read_event(&mut self) -> bool {
        let Some(event) = self.member.poll_event() else { return false };
        assert!(!self.ended, "{event:?} came after the end");
        std::mem::discriminant(&event).hash(&mut self.digest);
        if let Event::Assigned { reason, .. }
        | Event::Revoke { reason, .. }
        | Event::Lost { reason, .. } = event
        {
            check_text(&reason);
        }
        match event {
            Event::Assigned { partitions, .. } => {
                for partition in partitions.map(key) {
                    self.revoking.remove(&partition);
                    assert!(self.owned.insert(partition), "assigned twice");
                }
            }
            Event::Revoke { partitions, .. } => {
                for partition in partitions.map(key) {
                    assert!(self.owned.contains(&partition) && self.revoking.insert(partition));
                }
            }
            Event::Lost { partitions, .. } => {
                for partition in partitions.map(key) {
                    assert!(self.revoking.remove(&partition) | self.owned.remove(&partition));
                }
            }
            Event::Failed(error) => {
                check_text(&error);
                self.ended = true;
            }
            Event::Problem(error) => _ = check_text(&error),
            Event::Lead => self.member.peers().count().hash(&mut self.digest),
            Event::Closed => self.ended = true,
            _ => {}
        }
        (&self.owned, self.member.opaque_assignment()).hash(&mut self.digest);
        true
    }

    fn check(&self) {
        let (member, now) = (&self.member, self.now);
        let deadline = member.poll_timeout();
        assert!(deadline.is_none_or(|deadline| deadline > now), "the host would spin");
        let over = matches!(member.phase(), Phase::Closed | Phase::Failed);
        let is_idle = over || matches!(member.phase(), Phase::Unsubscribed | Phase::Stalled);
        // A request in flight has a deadline too.
        let moving = deadline.is_some() || member.request_due(now) || member.wants_coordinator();
        // At the end of time no deadline can lie ahead.
        let moving = moving || (now == Duration::MAX && !is_idle);
        assert!(is_idle != moving, "it waits for nothing, or works while idle: {member:?}");
        assert!(over || self.close_by.is_none_or(|limit| now < limit), "the close overran");
        if member.commit_gate() == CommitGate::Shut {
            assert_eq!(member.assignment().count(), 0, "a non-member owns partitions");
        }
        assert!(member.assignment().all(|partition| self.owned.contains(&key(partition))));
    }
}
