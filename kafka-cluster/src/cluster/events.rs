//! What the owner has yet to hear. It is kept with each route, so no queue can overflow.

use core::mem::take;

use super::{Cluster, Route};
use crate::{Problem, ProblemKind, Storage};

/// Something that the owner must know.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<T> {
    /// The request with this tag will get no reply. The broker may or may not have acted on it. A
    /// connection's requests are lost in the order in which they were sent.
    Lost(T),
    /// A route's connection has ended, and all its requests have been told as lost.
    #[non_exhaustive]
    Closed {
        /// Which.
        route: Route,
        /// It broke or could not be made. Otherwise it was merely no longer needed.
        has_failed: bool,
    },
    /// A route has been answered, after lasting trouble with it or with the whole cluster had been
    /// reported.
    Recovered(Route),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Unreported {
    pub is_closed: bool,
    pub has_failed: bool,
    pub has_recovered: bool,
    /// The last failure is to be reported by itself.
    pub is_attempt_due: bool,
    pub lasting: Option<ProblemKind>,
}

impl Unreported {
    pub const NONE: Self = Self {
        is_closed: false,
        has_failed: false,
        has_recovered: false,
        is_attempt_due: false,
        lasting: None,
    };
}

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// The next event. Take them all after any call that may have closed a connection: a route does
    /// not connect again before its owner has heard.
    pub fn poll_event(&mut self) -> Option<Event<T>> {
        if !self.may_have_events {
            return None;
        }
        let event = self.routes().find_map(|route| {
            let connection = &mut self.connections[route.index()];
            let unreported = &mut connection.unreported;
            if !unreported.is_closed {
                return take(&mut unreported.has_recovered).then_some(Event::Recovered(route));
            }
            Some(connection.client.poll_abandoned().map(Event::Lost).unwrap_or_else(|| {
                unreported.is_closed = false;
                Event::Closed { route, has_failed: take(&mut unreported.has_failed) }
            }))
        });
        self.may_have_events = event.is_some();
        event
    }

    /// The next problem, for the application. An owner with no room for one can leave it here, where
    /// the route's next failure brings it up to date, and an answer on the route ends it.
    pub fn poll_problem(&mut self) -> Option<Problem<'_>> {
        if !self.may_have_problems {
            return None;
        }
        let problem = self.connections.iter_mut().find_map(|connection| {
            // An attempt that is under way may go to another address than the one that failed.
            let cause = connection.last_failure().filter(|_| !connection.has_socket())?;
            let unreported = &mut connection.unreported;
            let kind = take(&mut unreported.is_attempt_due).then_some(ProblemKind::Disconnected);
            let kind = kind.or_else(|| unreported.lasting.take())?;
            let (host, port) = connection.address();
            Some(Problem { host, port, kind, cause })
        });
        self.may_have_problems = problem.is_some();
        problem
    }
}
