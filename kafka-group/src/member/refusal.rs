//! What the member does when the coordinator says no. Only fencing, and settings that can never
//! work, are final. Anything else, such as a missing ACL, may be mended while the member waits.

use core::time::Duration;

use super::error::{Error, ErrorKind};
use super::exchange::Flight;
use super::request::Api;
use super::text::Field;
use super::{Member, Presence, Stage};
use crate::code;
use crate::storage::Storage;

#[derive(Clone, Copy)]
pub(super) struct Refusal {
    api: Api,
    code: i16,
    at: Duration,
}

/// Whether the code only says that the coordinator is moving or loading, as it does every day.
pub(super) fn is_routine(code: i16) -> bool {
    matches!(
        code,
        code::REQUEST_TIMED_OUT
            | code::COORDINATOR_LOAD_IN_PROGRESS
            | code::COORDINATOR_NOT_AVAILABLE
            | code::NOT_COORDINATOR
    )
}

/// Whether the code says that the member's settings do not suit the broker or the group.
fn is_final(code: i16) -> bool {
    matches!(
        code,
        code::INCONSISTENT_GROUP_PROTOCOL
            | code::INVALID_GROUP_ID
            | code::INVALID_SESSION_TIMEOUT
            | code::UNSUPPORTED_VERSION
            | code::INVALID_REQUEST
            | code::GROUP_ID_NOT_FOUND
            | code::UNSUPPORTED_ASSIGNOR
            | code::INVALID_REGULAR_EXPRESSION
    )
}

impl<S: Storage> Member<S> {
    /// The latest refusal and its time, until the coordinator next accepts the member. If refusals
    /// go on, they need a person. The first is an [`Event::Problem`](super::Event), unless it only
    /// says that the coordinator is moving or loading.
    pub fn refusal(&self) -> Option<(Error, Duration)> {
        let is_trying = !matches!(self.state.stage, Stage::Out | Stage::Ended);
        let Refusal { api, code, at } = self.state.refusal.filter(|_| is_trying)?;
        Some((Error::new(ErrorKind::Refused { api, code }, ""), at))
    }

    /// FindCoordinator gave an error code. Unless the error is final, the host asks again.
    pub fn handle_lookup_error(&mut self, now: Duration, code: i16) {
        self.handle_timeout(now);
        let api = Api::FindCoordinator;
        match code {
            code::NONE => {}
            // A lookup can outlast the member, whose last event may have been taken.
            _ if self.state.stage == Stage::Ended => {}
            _ if is_final(code) => {
                self.fail_unadmitted(Error::new(ErrorKind::Refused { api, code }, ""))
            }
            _ => self.note_refusal(api, code, ""),
        }
        self.settle();
    }

    pub(super) fn handle_refusal(&mut self, flight: Flight, code: i16, message: &str) {
        let api = flight.ticket.api;
        if is_final(code) {
            self.fail_unadmitted(Error::new(ErrorKind::Refused { api, code }, message));
        } else {
            self.note_refusal(api, code, message);
            self.retry(flight.step);
        }
    }

    /// The coordinator is moving or loading.
    pub(super) fn wait_for_coordinator(&mut self, flight: Flight, code: i16) {
        self.note_refusal(flight.ticket.api, code, "");
        self.restart_wait_for_instance_id();
        if code != code::COORDINATOR_LOAD_IN_PROGRESS {
            self.state.link.coordinator = None;
        }
        self.retry(flight.step);
    }

    /// Warns once for each code, whichever requests get it.
    pub(super) fn note_refusal(&mut self, api: Api, code: i16, message: &str) {
        self.state.last_error = Some(code);
        let earlier = self.state.refusal.replace(Refusal { api, code, at: self.state.clocks.now });
        if earlier.is_none_or(|earlier| earlier.code != code) && !is_routine(code) {
            self.warn(Error::new(ErrorKind::Refused { api, code }, message));
        }
    }

    pub(super) fn fence(&mut self, kind: ErrorKind) {
        // The instance id is another's now, so a leave could only harm that process.
        self.state.presence = Presence::Absent;
        self.fail(Error::new(kind, self.fields.get(Field::InstanceId)));
    }

    /// Fails, with no leave if the coordinator has not let the member in.
    pub(super) fn fail_unadmitted(&mut self, error: Error) {
        if self.state.generation < 0 {
            self.state.presence = Presence::Absent;
        }
        self.fail(error);
    }
}
