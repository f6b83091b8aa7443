//! The member's and the tracker's requests, and which of them goes to the coordinator first.
//!
//! The member and the cluster always agree on whether the coordinator is known.

use core::time::Duration;

use kafka_cluster::{KeyType, Route, TroubleTimer};
use kafka_group::{
    member::{self, Api, CommitGate},
    rebalancer,
};
use kafka_offsets::tracker::{self, Destination, RequestKind};
use kafka_wire::{
    ApiKey, ErrorCode,
    connection::{self, Reply},
    messages::{OffsetCommitRequest, OffsetCommitResponse},
};

use super::{
    commit_monitor::CommitMonitor,
    context::{Context, Purpose, Sent},
};
use crate::{ConfigError, Isolation, Problem, ProblemKind, Storage, problem::Subject};

#[derive(Debug)]
pub(super) struct Coordinator {
    /// There is none without a group.
    route: Option<Route>,
    /// The member's request that is in flight.
    member_request: Option<member::Ticket>,
    /// Times refusals by the coordinator, or by the broker that is asked for it.
    refusal_timer: TroubleTimer,
    pub commits: CommitMonitor,
}

impl Coordinator {
    pub const NONE: Self = Self {
        route: None,
        member_request: None,
        refusal_timer: TroubleTimer::STOPPED,
        commits: CommitMonitor::NEW,
    };

    /// Asks the cluster for a route to the coordinator of the member's group.
    pub fn configure<S: Storage>(&mut self, cx: &mut Context<S>) -> Result<(), ConfigError> {
        // There is always room for one route, so only the key can be too long.
        let too_long = ConfigError::Invalid {
            setting: "group.id",
            allowed: "at most 256 bytes on fixed storage",
        };
        let route = cx.cluster.route_to_coordinator(KeyType::GROUP, cx.member.group_id());
        self.route = Some(route.map_err(|_| too_long)?);
        Ok(())
    }

    pub fn route(&self) -> Option<Route> {
        self.route
    }

    pub fn refusal_timer(&self) -> &TroubleTimer {
        &self.refusal_timer
    }

    /// A broker has said who the coordinator is, or why it cannot.
    pub fn handle_lookup<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        found: Result<i32, ErrorCode>,
    ) {
        match found {
            Ok(node) => {
                if !cx.is_subscribed() {
                    self.time_refusal(now, cx, None);
                }
                cx.member.set_coordinator(now, node);
            }
            Err(code) if cx.is_subscribed() => {
                cx.member.handle_lookup_error(now, code.code());
                self.time_member_refusal(now, cx);
            }
            Err(code) => {
                let kind = ProblemKind::Refused { api: ApiKey::FIND_COORDINATOR, code };
                if !self.refusal_timer.is_running() && !code.is_retriable() {
                    cx.reports.add(Problem::new(Subject::Group, kind));
                }
                self.time_refusal(now, cx, Some(kind));
            }
        }
    }

    /// The member learns from replies that the coordinator has moved, and the cluster from its
    /// connection. Each tells the other. A request that the member has given up blocks the
    /// connection, so that is closed.
    pub fn reconcile<S: Storage>(&self, now: Duration, cx: &mut Context<S>) {
        let Some(route) = self.route else { return };
        match (cx.member.coordinator(), cx.cluster.node(route)) {
            (Some(_), None) => cx.member.forget_coordinator(now),
            (None, Some(_)) => cx.cluster.forget_coordinator(route),
            _ if self.member_request.is_some_and(|ticket| cx.member.is_abandoned(ticket)) => {
                cx.cluster.close(route);
            }
            _ => {}
        }
    }

    /// Sends the next request on the coordinator's own connection.
    pub fn send<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        buffer: &mut [u8],
    ) -> Sent {
        let Some(route) = self.route else { return Ok(None) };
        let is_wanted = cx.member.wants_coordinator()
            || cx.member.request_due(now)
            || cx.rebalancer.has_offsets_request(&cx.member, &cx.tracker);
        if !is_wanted || !cx.cluster.poll_ready(now, route) {
            return Ok(None);
        }
        if cx.rebalancer.commit_goes_first(&mut cx.member, &cx.tracker)
            && let sent @ Some(_) =
                self.send_tracker_request(now, cx, route, Destination::Coordinator, buffer)?
        {
            return Ok(sent);
        }
        let sent = cx.cluster.send(now, route, |client, config| {
            let sent = cx.member.poll_transmit(now, client, config, Purpose::Member, buffer)?;
            self.member_request = sent.map(|(ticket, _)| ticket);
            Ok(sent.map(|(_, len)| len))
        })?;
        if sent.is_some() || !cx.rebalancer.has_offsets_request(&cx.member, &cx.tracker) {
            return Ok(sent);
        }
        self.send_tracker_request(now, cx, route, Destination::Coordinator, buffer)
    }

    /// Whether a commit should go to the coordinator, `node`, over the connection that fetches from it.
    ///
    /// A cooperative member reads on while its join is parked, and its generation still holds. The
    /// join blocks its own connection, and an application that waits for its commits would stand still.
    pub fn commits_beside_join<S: Storage>(&self, cx: &Context<S>, node: i32) -> bool {
        self.member_request.is_some_and(|ticket| ticket.api() == Api::JoinGroup)
            && cx.member.coordinator() == Some(node)
            && cx.member.commit_gate() == CommitGate::Wait
            && cx.tracker.due_request(Destination::Coordinator) == Some(RequestKind::Commit)
    }

    /// Sends the tracker's request for `destination`, if it has one. Commits and OffsetFetch are for
    /// the coordinator, and ListOffsets and OffsetForLeaderEpoch for a partition's leader.
    pub fn send_tracker_request<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        route: Route,
        destination: Destination,
        buffer: &mut [u8],
    ) -> Sent {
        if cx.tracker.due_request(destination).is_none() {
            return Ok(None);
        }
        let mut timeout = cx.settings.request_timeout;
        if cx.is_subscribed() && Some(route) == self.route {
            // Heartbeats wait behind it, and the connection may have gone silent.
            timeout = timeout.min(cx.member.longest_reply_time());
        }
        let Context { cluster, member, tracker, settings, .. } = cx;
        let requester = rebalancer::requester(member)
            .with_read_committed(settings.tuning.isolation == Isolation::ReadCommitted)
            .with_wall_clock(settings.wall_clock(now))
            .with_timeout(timeout);
        Ok(cluster.send(now, route, |client, config| {
            if destination == Destination::Coordinator {
                let with_ids = client.version::<OffsetCommitRequest>(10..=10);
                tracker.set_commits_have_topic_ids(with_ids.is_ok());
            }
            let Some(request) = tracker.poll_request(now, destination) else { return Ok(None) };
            let ticket = request.ticket();
            let purpose = Purpose::Offsets { ticket, generation: member.identity().generation };
            match request.send(now, &requester, client, config, purpose, buffer) {
                Ok(len) => {
                    if ticket.kind() == RequestKind::Commit {
                        self.commits.note_sent(now);
                    }
                    Ok(Some(len))
                }
                Err(error) => {
                    tracker.handle_unsent(now, ticket, &error);
                    // The tracker reports a missing version itself, and the connection is still good.
                    let is_unsupported = matches!(error, connection::Error::NoCommonVersion { .. });
                    if is_unsupported { Ok(None) } else { Err(error) }
                }
            }
        })?)
    }

    pub fn handle_tracker_reply<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        ticket: tracker::Ticket,
        generation: i32,
        reply: &Reply<'_, Purpose>,
    ) -> Result<(), connection::Error> {
        if ticket.kind() == RequestKind::Commit {
            self.commits.note_answered(now, reply.decode().is_ok_and(accepts_every_offset));
        }
        let Context { member, tracker, .. } = cx;
        rebalancer::handle_offsets_response(now, ticket, generation, reply, member, tracker)
    }

    pub fn handle_member_reply<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        ticket: member::Ticket,
        reply: &Reply<'_, Purpose>,
    ) {
        self.member_request = None;
        cx.member.handle_response(now, ticket, reply);
        self.time_member_refusal(now, cx);
    }

    /// The connection has ended with the member's request in flight.
    pub fn handle_member_failure<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        ticket: member::Ticket,
    ) {
        self.member_request = None;
        cx.member.handle_failure(now, ticket);
        self.reconcile(now, cx);
    }

    fn time_member_refusal<S: Storage>(&mut self, now: Duration, cx: &mut Context<S>) {
        match cx.member.refusal() {
            Some((error, at)) if at >= now => {
                self.time_refusal(now, cx, Some(ProblemKind::Group(error)));
            }
            // This reply was no refusal, but a join must be followed by a sync to end the trouble.
            Some(_) => {}
            None => self.time_refusal(now, cx, None),
        }
    }

    /// An answer has come: with a refusal, or not.
    fn time_refusal<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        refusal: Option<ProblemKind>,
    ) {
        if let Some(kind) = refusal {
            cx.reports.raise(now, &mut self.refusal_timer, Problem::new(Subject::Group, kind));
        } else if self.refusal_timer.stop() {
            cx.reports.mark_as_over(&|problem| problem.subject == Subject::Group);
        }
    }
}

fn accepts_every_offset(response: OffsetCommitResponse<'_>) -> bool {
    let is_accepted = |code| code == ErrorCode::NONE.code();
    let mut topics = response.topics().into_iter();
    !response.topics().is_empty()
        && topics.all(|topic| topic.partitions().into_iter().all(|it| is_accepted(it.error_code())))
}
