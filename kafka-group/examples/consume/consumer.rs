//! A consumer of a member, a tracker, and the rebalancer that joins them. Where it calls the broker,
//! yours encodes a request.

use std::time::Duration;

use kafka_group::coordinator::{self as kafka, Committer, Identity};
use kafka_group::member::{self, CloseMode, JoinReply, Member, Peer, Request};
use kafka_group::rebalancer::{Rebalancer, Session, Step};
use kafka_group::service::Reply;
use kafka_offsets::log::Offset;
use kafka_offsets::store::{Commit, Topic};
use kafka_offsets::tracker::{self, Answer, Destination, Event, Position, RequestKind, Tracker};

use crate::broker::{Broker, NODE, TOPIC_ID};
use crate::{GROUP, PARTITIONS, RECORDS, Result, TOPIC};

pub struct Consumer {
    connection: u64,
    member: Member<kafka_group::Fixed>,
    tracker: Tracker<kafka_offsets::Fixed>,
    rebalancer: Rebalancer<kafka_group::Fixed>,
    /// A coordinator answers one request of a connection at a time.
    in_flight: Option<InFlight>,
}

enum InFlight {
    Member(member::Ticket),
    Commit { ticket: tracker::Ticket, generation: i32, partitions: Vec<i32> },
}

impl Consumer {
    pub fn new(connection: u64) -> Result<Self> {
        Ok(Self {
            connection,
            member: Member::new(member::Config::new(GROUP), getrandom::u64()?)?,
            tracker: Tracker::new(tracker::Config::new(), getrandom::u64()?)?,
            rebalancer: Rebalancer::new(),
            in_flight: None,
        })
    }

    pub fn subscribe(&mut self, now: Duration) -> Result {
        self.member.subscribe(now, [TOPIC])?;
        self.rebalancer.follow_member();
        Ok(())
    }

    /// It commits what is processed, and then leaves.
    pub fn close(&mut self, now: Duration) {
        let Self { rebalancer, member, tracker, .. } = self;
        rebalancer.close(now, CloseMode::Default, Duration::from_secs(30), member, tracker);
    }

    /// Lets the rebalancer pass on what the member and the tracker have to tell each other, and gives
    /// the application its events.
    pub fn take_events(&mut self, now: Duration) -> Result {
        while let Some(step) = self.rebalancer.poll(now, &mut self.member, &mut self.tracker)? {
            if let Step::Failed(error) = step {
                return Err(error.into());
            }
        }
        while let Some(event) = self.rebalancer.poll_event(&self.member, &mut self.tracker) {
            let (verb, partitions) = match event {
                Event::Assigned(partitions) => ("gains", partitions),
                Event::Revoked(partitions) => ("hands over", partitions),
                Event::Lost(partitions) => ("has lost", partitions),
                _ => continue,
            };
            let partitions = Vec::from_iter(partitions.iter().map(|it| it.partition()));
            println!("{:>2} s  consumer {} {verb} {partitions:?}", now.as_secs(), self.connection);
        }
        Ok(())
    }

    /// Fetches and handles one record of each partition.
    pub fn take_records(&mut self, now: Duration, mut handle: impl FnMut(i32, i64)) {
        let Self { rebalancer, member, tracker, .. } = self;
        for partition in 0..PARTITIONS {
            // Asking for more acks the record before, and counts as the application's progress.
            if rebalancer.want_more(now, member, tracker) == Session::Valid
                && let Some(token) = tracker.partition(TOPIC, partition).map(|it| it.reading())
                && let Some(offset) = tracker.deliverable(token).filter(|&it| it < RECORDS)
            {
                tracker.handle_fetched(token, Position::at(offset + 1));
                if tracker.deliver(token, Position::at(offset)).is_some() {
                    handle(partition, offset);
                }
            } else {
                rebalancer.handle_no_records(now, member);
            }
        }
    }

    /// Lets time pass, and sends the requests that are due.
    pub fn send(&mut self, now: Duration, broker: &mut Broker) -> Result {
        self.member.handle_timeout(now);
        self.tracker.handle_timeout(now);
        self.look_up(now);
        let Self { rebalancer, member, tracker, .. } = self;
        if self.in_flight.is_some() {
            Ok(())
        } else if rebalancer.commit_goes_first(member, tracker)
            || (!member.request_due(now) && rebalancer.has_offsets_request(member, tracker))
        {
            self.send_offsets_request(now, broker)
        } else {
            self.send_member_request(now, broker)
        }
    }

    pub fn handle_reply(&mut self, now: Duration, reply: Reply) {
        match (self.in_flight.take(), reply) {
            (Some(InFlight::Member(ticket)), Reply::Group(reply)) => {
                self.handle_member_reply(now, ticket, reply);
            }
            (Some(commit), Reply::Offsets(reply)) => self.end_commit(now, commit, reply.error()),
            _ => unreachable!("the broker answers what it was asked"),
        }
    }

    /// FindCoordinator, Metadata and ListOffsets, whose answers here never change.
    fn look_up(&mut self, now: Duration) {
        if self.member.wants_coordinator() {
            self.member.set_coordinator(now, NODE);
        }
        if self.member.metadata_due(now) {
            self.member.handle_topic(now, TOPIC, TOPIC_ID, PARTITIONS as u32, []);
        }
        if self.tracker.wants_metadata() {
            self.tracker.handle_topic(TOPIC, TOPIC_ID);
            (0..PARTITIONS).for_each(|index| self.tracker.handle_leader(TOPIC, index, NODE, -1));
        }
        if let Some(request) = self.tracker.poll_request(now, Destination::Broker(NODE)) {
            let start = |partition| Answer::new(TOPIC, partition).with_position(Position::at(0));
            let answers = Vec::from_iter(request.entries().map(|it| start(it.partition())));
            let ticket = request.ticket();
            self.tracker.handle_reply(now, ticket, answers);
        }
    }

    fn send_member_request(&mut self, now: Duration, broker: &mut Broker) -> Result {
        let Some((ticket, request)) = self.member.poll_request(now) else { return Ok(()) };
        let sender = |it: member::Identity<'_>| Identity::new(it.member_id, it.instance_id);
        let request = match request {
            Request::Join { identity, protocols, .. } => {
                let offers = protocols.map(|(name, metadata)| kafka::Protocol::new(name, metadata));
                let join = kafka::JoinRequest::new(GROUP, sender(identity), offers.collect());
                kafka::Request::Join(join)
            }
            Request::Sync { identity, assignments, .. } => {
                let mut sync =
                    kafka::SyncRequest::new(GROUP, sender(identity), identity.generation);
                sync.assignments = assignments.map(|(id, it)| (id.into(), it.into())).collect();
                kafka::Request::Sync(sync)
            }
            Request::Heartbeat { identity, .. } => kafka::Request::Heartbeat(
                kafka::HeartbeatRequest::new(GROUP, sender(identity), identity.generation),
            ),
            Request::Leave { identity, .. } => {
                kafka::Request::Leave(kafka::LeaveRequest::new(GROUP, vec![sender(identity)]))
            }
            other => return Err(format!("a dynamic classic member does not send {other:?}").into()),
        };
        broker.service.handle_request(now, self.connection, request);
        self.in_flight = Some(InFlight::Member(ticket));
        Ok(())
    }

    fn handle_member_reply(&mut self, now: Duration, ticket: member::Ticket, reply: kafka::Reply) {
        use kafka::Reply::{Heartbeat, Join, Leave, Sync};
        let member = &mut self.member;
        match reply {
            Join(it) => {
                let elected = it.protocol.unwrap_or_default();
                let reply = JoinReply::new(&it.member_id, it.generation, &it.leader, &elected);
                let peers = it.members.iter().map(|(id, it)| Peer::new(&id.member_id, None, it));
                member.handle_join(now, ticket, reply.with_error_code(it.error), peers);
            }
            Sync(it) if it.error == 0 => member.handle_sync(now, ticket, &it.assignment),
            Sync(it) => member.handle_error(now, ticket, it.error, None),
            Heartbeat(it) if it.error == 0 => member.handle_heartbeat(now, ticket),
            Heartbeat(it) => member.handle_error(now, ticket, it.error, None),
            Leave(_) => member.handle_leave(now, ticket),
            _ => member.handle_failure(now, ticket),
        }
    }

    /// OffsetFetch or OffsetCommit.
    fn send_offsets_request(&mut self, now: Duration, broker: &mut Broker) -> Result {
        let Some(request) = self.tracker.poll_request(now, Destination::Coordinator) else {
            return Ok(());
        };
        let ticket = request.ticket();
        let partitions = Vec::from_iter(request.entries().map(|entry| entry.partition()));
        if ticket.kind() == RequestKind::FetchCommitted {
            let mut answers = Vec::new();
            for partition in partitions {
                let position = Position::at(broker.committed(partition)?.unwrap_or(-1));
                answers.push(Answer::new(TOPIC, partition).with_position(position));
            }
            self.tracker.handle_reply(now, ticket, answers);
            return Ok(());
        }
        let mut commit = Commit::new(GROUP);
        let offsets =
            request.entries().map(|it| (it.partition(), Offset::new(it.position().offset())));
        commit.add(Topic::Name(TOPIC), offsets);
        let member::Identity { generation, member_id, .. } = self.member.identity();
        let committer = Committer::new(GROUP, generation, member_id, None);
        let sent = InFlight::Commit { ticket, generation, partitions };
        match broker.service.handle_commit(now, 0, self.connection, &committer, commit) {
            Ok(()) => self.in_flight = Some(sent),
            Err(code) => self.end_commit(now, sent, code),
        }
        Ok(())
    }

    /// The member hears of an error too, since it may say that the group is rebalancing.
    fn end_commit(&mut self, now: Duration, commit: InFlight, code: i16) {
        let InFlight::Commit { ticket, generation, partitions } = commit else { return };
        let answer = |partition| Answer::new(TOPIC, partition).with_error_code(code);
        self.tracker.handle_reply(now, ticket, partitions.into_iter().map(answer));
        if code != 0 {
            self.member.handle_commit_error(now, generation, code);
        }
    }
}
