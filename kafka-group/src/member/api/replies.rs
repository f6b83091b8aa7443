//! The coordinator's replies. Each goes to its protocol, unless its ticket is no longer awaited.

use core::time::Duration;

use crate::code;
use crate::member::common::{Common, is_routine};
use crate::member::coordinator::{Purpose, SentRequest};
use crate::member::error::Error;
use crate::member::exit;
use crate::member::machine::{AnyProtocol, Member};
use crate::member::protocol::GroupProtocol;
use crate::member::reply::{ConsumerHeartbeatReply, JoinReply, Peer};
use crate::member::ticket::{Api, Ticket};
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// Gives a JoinGroup response, with the members that it lists.
    pub fn handle_join<'a>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: JoinReply<'_>,
        members: impl IntoIterator<Item = Peer<'a>>,
    ) {
        let Some(request) = self.take_request(now, ticket, Api::JoinGroup) else { return };
        let AnyProtocol::Classic(classic) = &mut self.protocol else { return };
        let result = match reply.error_code {
            code::NONE | code::MEMBER_ID_REQUIRED => {
                classic.handle_join(&mut self.common, reply, &mut members.into_iter())
            }
            code => handle_error_code(&mut self.common, classic, request, code, ""),
        };
        self.finish_reply(result);
    }

    /// Gives the assignment of a SyncGroup response that has no error.
    pub fn handle_sync(&mut self, now: Duration, ticket: Ticket, assignment: &[u8]) {
        let Some(request) = self.take_request(now, ticket, Api::SyncGroup) else { return };
        let AnyProtocol::Classic(classic) = &mut self.protocol else { return };
        let result = classic.handle_sync(&mut self.common, request, assignment);
        self.finish_reply(result);
    }

    /// Gives a Heartbeat response that has no error.
    pub fn handle_heartbeat(&mut self, now: Duration, ticket: Ticket) {
        let Some(request) = self.take_request(now, ticket, Api::Heartbeat) else { return };
        let AnyProtocol::Classic(classic) = &mut self.protocol else { return };
        classic.confirm_session(&mut self.common, request.sent_at);
        self.advance();
    }

    /// Gives the members of a DescribeGroups response that has no error: each one's subscription
    /// and assignment.
    ///
    /// A leader has the group rebalance if they do not hold exactly the partitions that metadata
    /// then shows. A follower does if one of its topics exists, and nobody holds any of it.
    pub fn handle_describe<'a>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        members: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
    ) {
        let Some(_) = self.take_request(now, ticket, Api::DescribeGroups) else { return };
        let AnyProtocol::Classic(classic) = &mut self.protocol else { return };
        let result = classic.handle_description(&mut self.common, &mut members.into_iter());
        self.finish_reply(result);
    }

    /// Gives a LeaveGroup response that has no error.
    pub fn handle_leave(&mut self, now: Duration, ticket: Ticket) {
        if self.take_request(now, ticket, Api::LeaveGroup).is_some() {
            exit::handle_leave_reply(&mut self.common, self.protocol.get_mut());
            self.advance();
        }
    }

    /// Gives a ConsumerGroupHeartbeat response that has no error, with the topic id and number of
    /// each partition of its assignment. A null assignment is `None`.
    pub fn handle_consumer_heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: ConsumerHeartbeatReply<'_>,
        assignment: Option<impl IntoIterator<Item = ([u8; 16], i32)>>,
    ) {
        let api = Api::ConsumerGroupHeartbeat;
        let Some(request) = self.take_request(now, ticket, api) else { return };
        let AnyProtocol::Consumer(protocol) = &mut self.protocol else { return };
        let result = if request.purpose == Purpose::Leave {
            exit::handle_leave_reply(&mut self.common, protocol);
            Ok(())
        } else {
            let mut assignment = assignment.map(IntoIterator::into_iter);
            let assignment = assignment.as_mut().map(|partitions| partitions as _);
            protocol.handle_heartbeat(&mut self.common, request, reply, assignment)
        };
        self.finish_reply(result);
    }

    /// As [`handle_consumer_heartbeat`](Self::handle_consumer_heartbeat), for a ShareGroupHeartbeat
    /// response. The member keeps its own id, under which its records are locked.
    #[cfg(feature = "share")]
    pub fn handle_share_heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: ConsumerHeartbeatReply<'_>,
        assignment: Option<impl IntoIterator<Item = ([u8; 16], i32)>>,
    ) {
        let Some(request) = self.take_request(now, ticket, Api::ShareGroupHeartbeat) else {
            return;
        };
        let AnyProtocol::Share(protocol) = &mut self.protocol else { return };
        let result = if request.purpose == Purpose::Leave {
            exit::handle_leave_reply(&mut self.common, protocol);
            Ok(())
        } else {
            let mut assignment = assignment.map(IntoIterator::into_iter);
            let assignment = assignment.as_mut().map(|partitions| partitions as _);
            protocol.handle_heartbeat(&mut self.common, request, reply, assignment)
        };
        self.finish_reply(result);
    }

    /// The reply has an error code other than 0, and perhaps a message.
    ///
    /// For LeaveGroup v3 and later, pass the member's own code if the top-level one is 0.
    pub fn handle_error(
        &mut self,
        now: Duration,
        ticket: Ticket,
        code: i16,
        message: Option<&str>,
    ) {
        let Some(request) = self.take_request(now, ticket, ticket.api()) else { return };
        let (protocol, message) = (self.protocol.get_mut(), message.unwrap_or_default());
        let result = handle_error_code(&mut self.common, protocol, request, code, message);
        self.finish_reply(result);
    }

    /// Lets time pass, and gives the request that a reply of this API answers, if it is still awaited.
    fn take_request(&mut self, now: Duration, ticket: Ticket, api: Api) -> Option<SentRequest> {
        self.handle_timeout(now);
        if ticket.api() == api { self.common.coordinator.take_request(ticket) } else { None }
    }

    fn finish_reply(&mut self, result: Result<(), Error>) {
        self.fail_on_error(result);
        self.advance();
    }
}

fn handle_error_code<S: Storage>(
    common: &mut Common<S>,
    protocol: &mut dyn GroupProtocol<S>,
    request: SentRequest,
    code: i16,
    message: &str,
) -> Result<(), Error> {
    common.coordinator.note_error(code);
    if request.ticket.api().may_be_parked() {
        common.session.extend(common.now - request.sent_at);
    }
    if is_routine(code) {
        protocol.handle_refusal(common, request, code, message)
    } else if request.purpose == Purpose::Leave {
        // Whatever else the coordinator says to a leave, there is nothing more to be done.
        exit::handle_leave_reply(common, protocol);
        Ok(())
    } else {
        protocol.handle_error(common, request, code, message)
    }
}
