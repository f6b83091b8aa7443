//! A member's session, as the network shows it.

use std::time::Duration;

use kafka_consumer::Link;
use kafka_wire::ApiKey;

use super::Check;
use super::context::{Context, Part, verify};
use super::rule::Rule;

/// Its times are on the process's clock.
#[derive(Debug, Default)]
pub(super) struct Session {
    awaited: Option<Request>,
    /// From when the member may count its session.
    renewed: Duration,
    /// The partitions that it had when a SyncGroup reply came too late to be trusted, until a
    /// heartbeat is answered.
    held_before_late_sync: Option<Vec<Part>>,
}

/// The last group request on a link.
#[derive(Clone, Copy, Debug)]
struct Request {
    link: Link,
    api: ApiKey,
    sent: Duration,
    is_answered: bool,
}

impl Request {
    /// The coordinator stops the session's clock while it holds such a request.
    fn may_park(self) -> bool {
        matches!(self.api, ApiKey::JOIN_GROUP | ApiKey::SYNC_GROUP)
    }
}

impl Session {
    pub fn send(&mut self, now: Duration, link: Link, api: ApiKey) {
        self.awaited.take_if(|request| request.link == link);
        let request = Request { link, api, sent: now, is_answered: false };
        if request.may_park() || matches!(api, ApiKey::HEARTBEAT | ApiKey::CONSUMER_GROUP_HEARTBEAT)
        {
            self.awaited = Some(request);
        }
    }

    /// Bytes are about to be read from a link, by a consumer that has the partitions `held`.
    pub fn receive(
        &mut self,
        now: Duration,
        link: Link,
        timeout: Duration,
        held: impl Iterator<Item = Part>,
    ) {
        let Some(request) = self.awaited.as_mut().filter(|it| it.link == link) else { return };
        request.is_answered = true;
        // A heartbeat's reply may have been left unread during a freeze.
        self.renewed = if request.may_park() { now } else { request.sent };
        let is_late = request.api == ApiKey::SYNC_GROUP && now - request.sent > timeout / 2;
        self.held_before_late_sync = is_late.then(|| held.collect());
    }

    /// A session may be counted from the end of a parked request, answered or not.
    pub fn close(&mut self, now: Duration, link: Link) {
        if self
            .awaited
            .take_if(|it| it.link == link)
            .is_some_and(|it| it.may_park() && !it.is_answered)
        {
            self.renewed = now;
        }
    }

    pub fn check_delivery(&self, cx: &mut Context, member: usize, now: Duration) -> Check {
        let is_in_time = now <= self.renewed + cx.setup.timings().session;
        if !is_in_time && self.awaited.is_some_and(|it| it.may_park()) {
            cx.tally.excuse(Rule::InSession, "a cooperative member's join was parked");
            return Ok(());
        }
        verify!(cx, InSession, is_in_time, "m{member} was given records after its session");
        Ok(())
    }

    pub fn check_partitions(
        &self,
        cx: &mut Context,
        member: usize,
        mut held: impl Iterator<Item = Part>,
    ) -> Check {
        if let Some(before) = &self.held_before_late_sync {
            let new = held.find(|part| !before.contains(part));
            verify!(cx, LateSync, new.is_none(), "m{member} took {new:?} from a late SyncGroup");
        }
        Ok(())
    }
}
