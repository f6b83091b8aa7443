//! The table of connections, which is also the table of known brokers.
//!
//! A broker serves one request at a time on a connection, and parks both fetches and joins. So
//! metadata, the coordinator and each broker's fetches get a link of their own, and each link has
//! at most one request in flight.

use core::time::Duration;

use kafka_group::member;
use kafka_offsets::tracker;
use kafka_wire::connection::{self, Client};

use super::{Consumer, backoff::Backoff, fetch::FetchSession, reports::TroubleTimer};
use crate::{
    Disconnect, Problem, ProblemKind, Storage,
    problem::Subject,
    storage::{List, Text},
};

/// Carries Metadata and FindCoordinator, to any broker that answers.
pub(super) const CONTROL: usize = 0;
pub(super) const COORDINATOR: usize = 1;
pub(super) const FIRST_BROKER: usize = 2;

/// One connection, from its [`Transmit::Connect`](crate::Transmit) until it closes. News of one
/// that has closed is ignored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Link {
    index: u16,
    generation: u32,
}

impl Link {
    /// A small number that no other open link has, so that a host can keep its sockets in an array.
    /// On fixed storage it is below `LINKS`.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

/// What the request in flight is for.
#[derive(Debug, Clone, Copy)]
pub(super) enum Purpose {
    Metadata {
        by_id: bool,
    },
    #[cfg(feature = "patterns")]
    AllTopics,
    FindCoordinator,
    Member(member::Ticket),
    Offsets {
        ticket: tracker::Ticket,
        generation: i32,
    },
    Fetch,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Down,
    /// We have given it up, and the host is yet to hear.
    Closing,
    Connecting {
        deadline: Duration,
    },
    Open,
}

pub(super) struct Row<S: Storage> {
    pub node: Option<i32>,
    pub host: S::Name,
    pub port: u16,
    pub state: State,
    generation: u32,
    pub backoff: Backoff,
    /// How long it has been failing while other links were open.
    failing: TroubleTimer,
    pub client: Client<(), 1>,
    pub pending: Option<Purpose>,
    /// For how many milliseconds after its last reply the broker reads nothing from this
    /// connection, to enforce a quota (KIP-219).
    pub muted_ms: u32,
    pub session: FetchSession,
    /// While a metadata reply is handled: the reply lists this broker.
    pub listed: bool,
}

impl<S: Storage> Row<S> {
    pub const UNUSED: Self = Self {
        node: None,
        host: Text::EMPTY,
        port: 0,
        state: State::Down,
        generation: 0,
        backoff: Backoff::NONE,
        failing: TroubleTimer::STOPPED,
        client: Client::new(),
        pending: None,
        muted_ms: 0,
        session: FetchSession::NONE,
        listed: false,
    };

    pub fn link(&self, index: usize) -> Link {
        Link { index: index as u16, generation: self.generation }
    }

    pub fn start_connecting(&mut self, deadline: Duration) {
        self.generation = self.generation.wrapping_add(1);
        self.state = State::Connecting { deadline };
        self.muted_ms = 0;
    }

    /// How long the next request may go unanswered, if it gets `timeout` once the broker reads it.
    pub fn patience(&self, timeout: Duration) -> Duration {
        timeout.saturating_add(Duration::from_millis(self.muted_ms.into()))
    }
}

pub(super) struct Links<S: Storage> {
    pub rows: S::Links<Row<S>>,
    /// Whose turn it is to send, so that no broker starves the others of buffers.
    pub turn: usize,
    /// How long no link has been answered.
    outage: TroubleTimer,
}

impl<S: Storage> Links<S> {
    pub const EMPTY: Self = Self { rows: List::EMPTY, turn: 0, outage: TroubleTimer::STOPPED };

    pub fn configure(&mut self) {
        while self.rows.len() < FIRST_BROKER && self.rows.append(Row::UNUSED) {}
    }

    /// The row of a link that the host may still speak of.
    pub fn live(&self, link: Link) -> Option<usize> {
        let row = self.rows.get(link.index())?;
        let live = matches!(row.state, State::Connecting { .. } | State::Open);
        (live && row.generation == link.generation).then_some(link.index())
    }

    pub fn of_node(&self, node: i32) -> Option<usize> {
        (FIRST_BROKER..self.rows.len()).find(|&index| self.rows[index].node == Some(node))
    }

    pub fn timeout(&self) -> Option<Duration> {
        let timeout = |row: &Row<S>| match row.state {
            State::Down | State::Closing => row.backoff.timeout(),
            State::Connecting { deadline } => Some(deadline),
            State::Open => row.client.poll_timeout(),
        };
        self.rows.iter().filter_map(timeout).min()
    }
}

impl<S: Storage> Consumer<S> {
    pub(super) fn note_answer(&mut self, index: usize) {
        let row = &mut self.links.rows[index];
        // A reply may have had the link closed, and then it must rest.
        if row.state == State::Open {
            row.backoff = Backoff::NONE;
        }
        if self.links.outage.stop() | row.failing.stop() {
            self.reports.mark_broker_as_reached(&row.host, row.port);
        }
    }

    pub(super) fn handle_link_timeouts(&mut self, now: Duration) {
        for index in 0..self.links.rows.len() {
            let row = &mut self.links.rows[index];
            row.backoff.handle_timeout(now);
            let cause = match row.state {
                State::Connecting { deadline } if now >= deadline => Some(Disconnect::TimedOut),
                State::Open => row.client.handle_timeout(now).err().map(Disconnect::Protocol),
                _ => None,
            };
            if let Some(cause) = cause {
                self.fail_link(now, index, cause);
            }
        }
    }

    /// Points a link at a broker. One that leads elsewhere is closed. Says whether the address
    /// fits.
    pub(super) fn aim_link(
        &mut self,
        now: Duration,
        index: usize,
        node: i32,
        address: (&str, u16),
    ) -> bool {
        let row = &self.links.rows[index];
        if (row.node, &*row.host, row.port) == (Some(node), address.0, address.1) {
            return true;
        }
        self.drop_link(now, index);
        let row = &mut self.links.rows[index];
        let fits = row.host.set(address.0);
        (row.node, row.port, row.backoff) = (fits.then_some(node), address.1, Backoff::NONE);
        row.failing.stop();
        fits
    }

    /// Closes a link that has done nothing wrong. Its request in flight counts as failed.
    pub(super) fn drop_link(&mut self, now: Duration, index: usize) {
        let row = &mut self.links.rows[index];
        if row.state != State::Down {
            row.state = State::Closing;
        }
        row.client.close();
        match row.pending.take() {
            Some(Purpose::Member(ticket)) => self.member.handle_failure(now, ticket),
            Some(Purpose::Offsets { ticket, .. }) => {
                self.tracker.handle_failure(now, ticket, None);
            }
            Some(Purpose::Metadata { .. }) => self.metadata.outdate(),
            _ => {}
        }
        self.end_fetch_session(index);
    }

    /// Closes a link that has failed, says why, and backs off.
    pub(super) fn fail_link(&mut self, now: Duration, index: usize, cause: Disconnect) {
        self.drop_link(now, index);
        self.rest_link(now, index);
        self.counters.disconnects += 1;
        self.report_link(now, index, cause);
        match index {
            CONTROL => self.metadata.try_next_broker(),
            COORDINATOR => self.member.forget_coordinator(now),
            _ => {
                self.metadata.outdate();
                self.forget_replica(self.links.rows[index].node);
            }
        }
        if matches!(cause, Disconnect::Protocol(connection::Error::RebootstrapRequired)) {
            self.rebootstrap(now);
        }
    }

    /// Keeps a link from connecting again at once.
    pub(super) fn rest_link(&mut self, now: Duration, index: usize) {
        let tuning = &self.settings.tuning;
        let backoff = &mut self.links.rows[index].backoff;
        backoff.start(
            now,
            tuning.reconnect_backoff,
            tuning.reconnect_backoff_max,
            &mut self.random,
        );
    }

    /// A link that keeps failing is reported ever less often, and in the end as needing attention.
    fn report_link(&mut self, now: Duration, index: usize, cause: Disconnect) {
        let Links { rows, outage, .. } = &mut self.links;
        let is_outage = outage.is_running() || rows.iter().all(|row| row.state != State::Open);
        let row = &mut rows[index];
        let mut problem =
            Problem::new(Subject::Broker(&*row.host, row.port), ProblemKind::Disconnected(cause));
        if row.backoff.attempts.is_power_of_two() {
            self.reports.add(problem);
        }
        match (cause.is_refusal(), is_outage) {
            (true, _) => {}
            (false, true) => problem.kind = ProblemKind::ClusterUnreachable(cause),
            // The next address may do as well.
            (false, false) if index == CONTROL => return,
            (false, false) => problem.kind = ProblemKind::BrokerUnreachable(cause),
        }
        self.reports.raise(now, if is_outage { outage } else { &mut row.failing }, problem);
    }
}
