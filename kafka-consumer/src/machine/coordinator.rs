//! The member's and the tracker's requests, and which of them goes to the coordinator first.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_group::member::{Api, CommitGate, Protocol};
use kafka_offsets::{
    tracker::{Destination, RequestKind, Ticket},
    wire::client::Requester,
};
use kafka_wire::{
    ApiKey, ErrorCode,
    connection::{self, Reply},
    messages::OffsetCommitRequest,
};

use super::{
    Consumer,
    routing::{Purpose, Sent},
};
use crate::{Isolation, Problem, ProblemKind, Storage, problem::Subject};

impl<S: Storage> Consumer<S> {
    pub(super) fn handle_coordinator(&mut self, now: Duration, found: Result<i32, ErrorCode>) {
        match found {
            Ok(node) => {
                if !self.membership.subscribed {
                    self.time_group_refusal(now, None);
                }
                self.member.set_coordinator(now, node);
            }
            Err(code) if self.membership.subscribed => {
                self.member.handle_lookup_error(now, code.code());
                self.time_member_refusal(now);
            }
            Err(code) => {
                let kind = ProblemKind::Refused { api: ApiKey::FIND_COORDINATOR, code };
                if !self.troubles.group.is_running() && !code.is_retriable() {
                    self.reports.add(Problem::new(Subject::Group, kind));
                }
                self.time_group_refusal(now, Some(kind));
            }
        }
    }

    pub(super) fn send_to_coordinator(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        let Some(route) = self.coordinator else { return Ok(None) };
        let is_wanted = self.member.wants_coordinator()
            || self.member.request_due(now)
            || self.has_offsets_for_coordinator();
        if !is_wanted || !self.cluster.poll_ready(now, route) {
            return Ok(None);
        }
        let has_commit =
            self.tracker.due_request(Destination::Coordinator) == Some(RequestKind::Commit);
        if has_commit
            && self.member.let_commit_go_first()
            && let sent @ Some(_) =
                self.send_offsets(now, route, Destination::Coordinator, buffer)?
        {
            return Ok(sent);
        }
        let sent = self.cluster.send(now, route, |client, config| {
            let sent = self.member.poll_transmit(now, client, config, Purpose::Member, buffer)?;
            self.member_request = sent.map(|(ticket, _)| ticket);
            Ok(sent.map(|(_, len)| len))
        })?;
        if sent.is_some() || !self.has_offsets_for_coordinator() {
            return Ok(sent);
        }
        self.send_offsets(now, route, Destination::Coordinator, buffer)
    }

    /// Whether a commit should go to the coordinator, `node`, over the connection that fetches from it.
    ///
    /// A cooperative member reads on while its join is parked, and its generation still holds. The
    /// join blocks its own connection, and an application that waits for its commits would stand still.
    pub(super) fn commits_beside_join(&self, node: i32) -> bool {
        self.member_request.is_some_and(|ticket| ticket.api() == Api::JoinGroup)
            && self.member.coordinator() == Some(node)
            && self.member.commit_gate() == CommitGate::Wait
            && self.tracker.due_request(Destination::Coordinator) == Some(RequestKind::Commit)
    }

    /// The member learns from replies that the coordinator has moved, and the cluster from its
    /// connection. Each tells the other. A request that the member has given up blocks the
    /// connection, so that is closed.
    pub(super) fn agree_on_coordinator(&mut self, now: Duration) {
        let Some(route) = self.coordinator else { return };
        match (self.member.coordinator(), self.cluster.node(route)) {
            (Some(_), None) => self.member.forget_coordinator(now),
            (None, Some(_)) => self.cluster.forget_coordinator(route),
            _ if self.member_request.is_some_and(|ticket| self.member.is_abandoned(ticket)) => {
                self.cluster.close(route);
            }
            _ => {}
        }
    }

    /// Sends the tracker's request for `destination`, if it has one.
    pub(super) fn send_offsets(
        &mut self,
        now: Duration,
        route: Route,
        destination: Destination,
        buffer: &mut [u8],
    ) -> Sent {
        if self.tracker.due_request(destination).is_none() {
            return Ok(None);
        }
        let mut timeout = self.settings.request_timeout;
        if self.membership.subscribed && Some(route) == self.coordinator {
            // Heartbeats wait behind it, and the connection may have gone silent.
            timeout = timeout.min(self.member.longest_reply_time());
        }
        let mut requester = Requester::new(self.member.group_id())
            .with_read_committed(self.settings.tuning.isolation == Isolation::ReadCommitted)
            .with_wall_clock(self.settings.wall_clock(now))
            .with_timeout(timeout);
        let identity = self.member.identity();
        let generation = identity.generation;
        if generation >= 0 {
            requester = match identity.protocol {
                Protocol::Classic => requester.with_generation(identity.member_id, generation),
                _ => requester.with_member_epoch(identity.member_id, generation),
            }
            .with_instance_id(identity.instance_id);
        }
        Ok(self.cluster.send(now, route, |client, config| {
            if destination == Destination::Coordinator {
                let with_ids = client.version::<OffsetCommitRequest>(10..=10);
                self.tracker.set_commits_have_topic_ids(with_ids.is_ok());
            }
            let Some(request) = self.tracker.poll_request(now, destination) else {
                return Ok(None);
            };
            let ticket = request.ticket();
            let purpose = Purpose::Offsets { ticket, generation };
            match request.send(now, &requester, client, config, purpose, buffer) {
                Ok(len) => {
                    if ticket.kind() == RequestKind::Commit {
                        self.counters.commit_sent = now;
                    }
                    Ok(Some(len))
                }
                Err(error) => {
                    self.tracker.handle_unsent(now, ticket, &error);
                    // The tracker reports a missing version itself, and the connection is still good.
                    let is_unsupported = matches!(error, connection::Error::NoCommonVersion { .. });
                    if is_unsupported { Ok(None) } else { Err(error) }
                }
            }
        })?)
    }

    pub(super) fn handle_offsets(
        &mut self,
        now: Duration,
        ticket: Ticket,
        generation: i32,
        reply: &Reply<'_, Purpose>,
    ) -> Result<(), connection::Error> {
        if ticket.kind() == RequestKind::Commit {
            self.counters.count_commit(now);
            trace!(
                DEBUG,
                "a commit is answered after {:?}",
                now.saturating_sub(self.counters.commit_sent)
            );
        }
        match self.tracker.handle_response(now, ticket, reply)? {
            Some(code) if ErrorCode::new(code) == ErrorCode::REQUEST_TIMED_OUT => {
                self.member.forget_coordinator(now);
            }
            Some(code) => self.member.handle_commit_error(now, generation, code),
            None => {}
        }
        Ok(())
    }

    /// A member's commits wait while its generation is in doubt. Others' are always welcome.
    fn has_offsets_for_coordinator(&self) -> bool {
        (!self.membership.subscribed || matches!(self.member.commit_gate(), CommitGate::Open(_)))
            && self.tracker.due_request(Destination::Coordinator).is_some()
    }
}
