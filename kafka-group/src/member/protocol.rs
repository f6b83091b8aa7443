//! What a group protocol must provide, and the reactions that are the same under every one.
//!
//! A protocol gets the member into its group, keeps it there, and says which partitions it should
//! hold. Leaving is not its business. A method that returns an error makes the member leave and fail.

use core::time::Duration;

use super::common::{Common, Presence, is_routine};
use super::coordinator::{Purpose, SentRequest};
use super::error::{Error, ErrorKind};
use super::lifecycle::{CloseMode, LeaveKind};
use super::reason::Reason;
use super::request::Request;
use super::status::Phase;
use super::ticket::Api;
use crate::code;
use crate::storage::Storage;

/// The partition number and the broker's rack of each of a topic's replicas.
pub(super) type Replicas<'a, 'rack> = &'a mut dyn Iterator<Item = (i32, &'rack str)>;

pub(super) trait GroupProtocol<S: Storage> {
    /// `Joining`, `Assigning`, `Syncing` or `Stable`. Only a stable member may commit.
    fn phase(&self) -> Phase;

    /// The generation or member epoch in which the member's partitions are its own.
    fn generation(&self) -> Option<i32>;

    /// Whether the coordinator has accepted a join since the member was last out of the group.
    fn is_admitted(&self) -> bool;

    /// Whether it can go no further without metadata.
    fn wants_metadata(&self, common: &Common<S>) -> bool;

    /// What to send next, and the time from which it may go.
    fn next_request(&self, common: &Common<S>) -> (Purpose, Duration);

    fn api(&self, purpose: Purpose) -> Api;

    /// The request is about to be sent.
    fn prepare_request(&mut self, common: &mut Common<S>, purpose: Purpose) -> Result<(), Error>;

    fn write_request<'a>(&'a mut self, common: &'a Common<S>, purpose: Purpose) -> Request<'a>;

    /// The request has failed, and may or may not have taken effect.
    fn handle_failure(&mut self, purpose: Purpose);

    /// The reply has an error code. What the protocol has no rule for goes to
    /// [`handle_refusal`](Self::handle_refusal).
    fn handle_error(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        code: i16,
        message: &str,
    ) -> Result<(), Error>;

    /// An OffsetCommit or OffsetFetch of the present generation has an error code.
    fn handle_commit_error(&mut self, common: &mut Common<S>, code: i16) -> Result<(), Error>;

    /// Takes one topic of a Metadata response.
    fn handle_topic(
        &mut self,
        common: &mut Common<S>,
        name: &str,
        id: [u8; 16],
        partitions: u32,
        replicas: Replicas<'_, '_>,
    ) -> Result<(), Error>;

    fn handle_subscription_change(&mut self, common: &mut Common<S>);

    /// Moves a stable member towards its target: it revokes first, and then takes up what is new.
    fn reconcile(&mut self, common: &mut Common<S>) -> Result<(), Error>;

    /// What a static member tells the coordinator, if the application does not ask to leave for good.
    fn static_leave(&self, mode: CloseMode) -> LeaveKind;

    /// Goes back to where a new member starts.
    fn forget_generation(&mut self, common: &mut Common<S>);

    // A protocol needs the following only if it has something to do.

    /// When it next needs [`handle_timeout`](Self::handle_timeout).
    fn deadline(&self) -> Option<Duration> {
        None
    }

    fn handle_timeout(&mut self, _common: &mut Common<S>) {}

    /// Another broker may be the coordinator now.
    fn handle_coordinator_change(&mut self) {}

    /// The revoked partitions are released, or lost.
    fn handle_end_of_handover(&mut self, _common: &mut Common<S>) {}

    /// The member is about to leave. A protocol that can become stable again does, so that the host
    /// can still commit.
    fn handle_exit(&mut self, _common: &mut Common<S>) {}

    /// The coordinator no longer knows the member's id.
    fn forget_member_id(&mut self, _common: &mut Common<S>) {}

    // The rest is shared, and no protocol replaces it.

    /// Ends the membership: the partitions are lost, and no reply is awaited any more.
    fn drop_membership(&mut self, common: &mut Common<S>, reason: Reason) {
        common.owned.lose_all(reason);
        common.coordinator.ignore_reply();
        self.forget_generation(common);
    }

    /// The group has dropped this member, or must be taken to have. It joins again, unless it is on
    /// its way out.
    fn evict(&mut self, common: &mut Common<S>, reason: Reason) {
        self.drop_membership(common, reason);
        if common.lifecycle.is_inside() {
            common.rebalances.restart(common.now, reason);
        }
    }

    /// The coordinator has said with `code` that it no longer counts the member in.
    fn handle_eviction(&mut self, common: &mut Common<S>, code: i16) {
        if matches!(code, code::UNKNOWN_MEMBER_ID | code::GROUP_ID_NOT_FOUND) {
            common.presence = Presence::Absent;
            self.forget_member_id(common);
        }
        self.evict(common, Reason::Evicted { code });
        common.coordinator.back_off_after_eviction(common.now, &mut common.backoff_policy);
    }

    /// Only fencing, and settings that can never work, are final. Anything else, such as a missing
    /// ACL, may be fixed while the member keeps trying.
    fn handle_refusal(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        code: i16,
        message: &str,
    ) -> Result<(), Error> {
        let api = request.ticket.api();
        if code == code::FENCED_INSTANCE_ID {
            return Err(common.lose_instance_id(ErrorKind::Fenced));
        } else if is_eviction(code) {
            self.handle_eviction(common, code);
        } else if is_final(code) {
            self.skip_leave_unless_admitted(common);
            return Err(Error::refused(api, code, message));
        } else {
            common.note_refusal(api, code, message);
            if is_routine(code) {
                self.handle_coordinator_change();
                if code != code::COORDINATOR_LOAD_IN_PROGRESS {
                    common.coordinator.set_node_id(None);
                }
            }
            self.retry(common, request.purpose);
        }
        Ok(())
    }

    /// A member that fails before it was let in has no place to give up.
    fn skip_leave_unless_admitted(&self, common: &mut Common<S>) {
        if !self.is_admitted() {
            common.presence = Presence::Absent;
        }
    }

    fn retry(&mut self, common: &mut Common<S>, purpose: Purpose) {
        self.handle_failure(purpose);
        common.back_off();
    }

    /// The coordinator must be looked up again. The member keeps its partitions, as the session goes on.
    fn lose_coordinator(&mut self, common: &mut Common<S>) {
        self.handle_coordinator_change();
        common.coordinator.set_node_id(None);
        if let Some(request) = common.coordinator.abandon_request() {
            self.retry(common, request.purpose);
        }
        // Nobody knows how much of the session is left by the time that the coordinator is found.
        common.session.send_heartbeat_at_once();
    }
}

/// Whether the code says that the member has no part in the group's present generation.
pub(super) fn is_eviction(code: i16) -> bool {
    matches!(code, code::UNKNOWN_MEMBER_ID | code::ILLEGAL_GENERATION | code::FENCED_MEMBER_EPOCH)
}

/// Whether the code says that the member's settings do not suit the broker or the group.
pub(super) fn is_final(code: i16) -> bool {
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
