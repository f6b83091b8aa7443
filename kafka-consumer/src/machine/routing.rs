//! Which request goes out next, and what the member, the tracker and the fetcher hear of
//! connections that end.

use core::time::Duration;

use kafka_cluster::{Action, Event, Route};
use kafka_group::member;
use kafka_offsets::tracker::{self, Destination};

use super::{Consumer, group::Life};
use crate::{Error, Storage};

/// What a request is for. It is the tag that comes back with the reply.
#[derive(Debug, Clone, Copy, Default)]
pub(super) enum Purpose {
    Member(member::Ticket),
    Offsets {
        ticket: tracker::Ticket,
        generation: i32,
    },
    #[default]
    Fetch,
    EndFetchSession,
}

/// What the host must do for a request, if one was written.
pub(super) type Sent = Result<Option<Action>, Error>;

impl<S: Storage> Consumer<S> {
    /// Heartbeats and commits go first, and fetches last.
    pub(super) fn send_next_request(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        match self.membership.life {
            Life::Running | Life::Closing { .. } => {}
            Life::EndingFetchSessions { .. } => return self.end_next_session(now, buffer),
            Life::Vacant | Life::Stopped | Life::Told => return Ok(None),
        }
        if let sent @ Some(_) = self.send_to_coordinator(now, buffer)? {
            return Ok(sent);
        }
        // The lookup of the coordinator shares its connection with metadata, and is more urgent.
        if let sent @ Some(_) = self.cluster.poll_action(now, buffer)? {
            return Ok(sent);
        }
        if let sent @ Some(_) = self.send_metadata(now, buffer)? {
            return Ok(sent);
        }
        let (count, first) = (self.cluster.route_count(), self.fetcher.next_route);
        for index in (0..count).map(|step| (first + step) % count) {
            if let Some((route, node)) = self.cluster.broker_at(index)
                && self.cluster.is_available(now, route)
                && let sent @ Some(_) = self.send_to_broker(now, route, node, buffer)?
            {
                return Ok(sent);
            }
        }
        Ok(None)
    }

    fn send_to_broker(
        &mut self,
        now: Duration,
        route: Route,
        node: i32,
        buffer: &mut [u8],
    ) -> Sent {
        if self.commits_beside_join(node) {
            return self.send_offsets(now, route, Destination::Coordinator, buffer);
        }
        match self.send_offsets(now, route, Destination::Broker(node), buffer)? {
            None => self.send_fetch(now, route, buffer),
            sent => Ok(sent),
        }
    }

    /// Passes on what the cluster has to say.
    pub(super) fn follow_cluster(&mut self, now: Duration) {
        self.agree_on_coordinator(now);
        while let Some(event) = self.cluster.poll_event() {
            match event {
                Event::Lost(Purpose::Member(ticket)) => {
                    self.member_request = None;
                    self.member.handle_failure(now, ticket);
                    self.agree_on_coordinator(now);
                }
                Event::Lost(Purpose::Offsets { ticket, .. }) => {
                    self.tracker.handle_failure(now, ticket, None);
                }
                Event::Closed { route, has_failed, .. } => {
                    self.lose_fetch_connection(route, has_failed)
                }
                Event::Recovered(route) => {
                    let (host, port) = self.cluster.address(route).unwrap_or_default();
                    self.reports.mark_broker_as_reached(host, port);
                }
                _ => {}
            }
        }
        while self.reports.has_room()
            && let Some(problem) = self.cluster.poll_problem()
        {
            self.reports.add(problem.into());
        }
    }
}
