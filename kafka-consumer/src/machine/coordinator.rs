//! Finding the group's coordinator, and routing the member's and the tracker's requests.

use core::time::Duration;

use kafka_group::member::{Api, CommitGate, Protocol};
use kafka_offsets::{
    tracker::{Destination, RequestKind, Ticket},
    wire::client::Requester,
};
use kafka_wire::{
    ApiKey, ErrorCode, List,
    connection::{self, Reply},
    messages::{FindCoordinatorRequest, FindCoordinatorResponse, OffsetCommitRequest},
};

use super::{
    Consumer,
    io::Sent,
    link::{CONTROL, COORDINATOR, Purpose, State},
};
use crate::{Error, Isolation, Problem, ProblemKind, Storage, problem::Subject, storage::Text};

impl<S: Storage> Consumer<S> {
    pub(super) fn is_coordinator_lookup_due(&self) -> bool {
        self.settings.has_group
            && self.member.coordinator().is_none()
            && self.coordinator_lookup.is_over()
            && (self.member.wants_coordinator() || self.has_offsets_for_coordinator())
    }

    pub(super) fn send_coordinator_lookup(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        let row = &mut self.links.rows[CONTROL];
        let version = row.client.version::<FindCoordinatorRequest>(0..=6)?;
        let keys = [self.member.group_id()];
        let request = match version {
            ..4 => FindCoordinatorRequest::new().with_key(keys[0]),
            _ => FindCoordinatorRequest::new().with_coordinator_keys(List::of(&keys)),
        };
        let (config, tuning) = (self.settings.connection(), &self.settings.tuning);
        let len =
            row.client.send(now, &config, &request, version, tuning.request_timeout, (), buffer)?;
        row.pending = Some(Purpose::FindCoordinator);
        // The wait starts now, as a lookup may succeed and name a broker that then says no.
        self.coordinator_lookup.start(
            now,
            tuning.retry_backoff,
            tuning.retry_backoff_max,
            &mut self.random,
        );
        Ok(Some(len))
    }

    pub(super) fn handle_coordinator(
        &mut self,
        now: Duration,
        response: &FindCoordinatorResponse<'_>,
    ) {
        let (code, node, host, port) = match response.coordinators().first() {
            Some(found) => (found.error_code(), found.node_id(), found.host(), found.port()),
            None => (response.error_code(), response.node_id(), response.host(), response.port()),
        };
        let error = ErrorCode::new(code);
        if error == ErrorCode::NONE {
            let Ok(port) = u16::try_from(port) else { return };
            if !self.membership.subscribed {
                self.time_group_refusal(now, None);
            }
            if self.aim_link(now, COORDINATOR, node, (host, port)) {
                self.member.set_coordinator(now, node);
            } else {
                self.fail(now, Error::Full { table: "NAME_BYTES", capacity: S::Name::CAPACITY });
            }
        } else if self.membership.subscribed {
            self.member.handle_lookup_error(now, code);
            self.time_member_refusal(now);
        } else {
            let kind = ProblemKind::Refused { api: ApiKey::FIND_COORDINATOR, code: error };
            if !self.troubles.group.is_running() && !error.is_retriable() {
                self.reports.add(Problem::new(Subject::Group, kind));
            }
            self.time_group_refusal(now, Some(kind));
        }
    }

    pub(super) fn is_coordinator_request_due(&self, now: Duration) -> bool {
        self.member.coordinator().is_some()
            && (self.member.request_due(now) || self.has_offsets_for_coordinator())
    }

    pub(super) fn send_to_coordinator(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        if self.member.coordinator().is_none() {
            return Ok(None);
        }
        let has_commit =
            self.tracker.due_request(Destination::Coordinator) == Some(RequestKind::Commit);
        if has_commit
            && self.member.let_commit_go_first()
            && let sent @ Some(_) =
                self.send_offsets(now, COORDINATOR, Destination::Coordinator, buffer)?
        {
            return Ok(sent);
        }
        let row = &mut self.links.rows[COORDINATOR];
        let config = self.settings.connection();
        if let Some((ticket, len)) =
            self.member.poll_transmit(now, &mut row.client, &config, |_| (), buffer)?
        {
            row.pending = Some(Purpose::Member(ticket));
            return Ok(Some(len));
        }
        if !self.has_offsets_for_coordinator() {
            return Ok(None);
        }
        self.send_offsets(now, COORDINATOR, Destination::Coordinator, buffer)
    }

    /// Whether a commit should go to the coordinator, `node`, over the link that fetches from it.
    ///
    /// A cooperative member reads on while its join is parked, and its generation still holds. The
    /// join blocks its own link, and an application that waits for its commits would stand still.
    pub(super) fn commits_beside_join(&self, node: i32) -> bool {
        let pending = self.links.rows[COORDINATOR].pending;
        matches!(pending, Some(Purpose::Member(ticket)) if ticket.api() == Api::JoinGroup)
            && self.member.coordinator() == Some(node)
            && self.member.commit_gate() == CommitGate::Wait
            && self.tracker.due_request(Destination::Coordinator) == Some(RequestKind::Commit)
    }

    /// Closes the coordinator's link when what it waits for no longer matters.
    pub(super) fn tidy_coordinator_link(&mut self, now: Duration) {
        let row = &self.links.rows[COORDINATOR];
        let abandoned = matches!(row.pending, Some(Purpose::Member(ticket)) if self.member.is_abandoned(ticket));
        let in_use = matches!(row.state, State::Connecting { .. } | State::Open);
        if in_use && (abandoned || self.member.coordinator().is_none()) {
            self.drop_link(now, COORDINATOR);
        }
    }

    pub(super) fn send_offsets(
        &mut self,
        now: Duration,
        index: usize,
        destination: Destination,
        buffer: &mut [u8],
    ) -> Sent {
        if destination == Destination::Coordinator {
            let with_ids = self.links.rows[index].client.version::<OffsetCommitRequest>(10..=10);
            self.tracker.set_commits_have_topic_ids(with_ids.is_ok());
        }
        let Some(request) = self.tracker.poll_request(now, destination) else { return Ok(None) };
        let tuning = &self.settings.tuning;
        let mut requester = Requester::new(self.member.group_id())
            .with_read_committed(tuning.isolation == Isolation::ReadCommitted)
            .with_wall_clock(self.settings.wall_clock(now))
            .with_timeout(self.links.rows[index].patience(tuning.request_timeout));
        let identity = self.member.identity();
        let generation = identity.generation;
        if generation >= 0 {
            requester = match identity.protocol {
                Protocol::Classic => requester.with_generation(identity.member_id, generation),
                _ => requester.with_member_epoch(identity.member_id, generation),
            }
            .with_instance_id(identity.instance_id);
        }
        let (row, ticket) = (&mut self.links.rows[index], request.ticket());
        match request.send(
            now,
            &requester,
            &mut row.client,
            &self.settings.connection(),
            (),
            buffer,
        ) {
            Ok(len) => {
                row.pending = Some(Purpose::Offsets { ticket, generation });
                if ticket.kind() == RequestKind::Commit {
                    self.counters.commit_sent = now;
                }
                Ok(Some(len))
            }
            Err(error) => {
                self.tracker.handle_unsent(now, ticket, &error);
                // The tracker reports a missing version itself, and the link is still good.
                if matches!(error, connection::Error::NoCommonVersion { .. }) {
                    Ok(None)
                } else {
                    Err(error)
                }
            }
        }
    }

    pub(super) fn handle_offsets(
        &mut self,
        now: Duration,
        ticket: Ticket,
        generation: i32,
        reply: &Reply<'_, ()>,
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
