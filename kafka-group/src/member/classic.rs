//! The classic protocol: JoinGroup, SyncGroup, Heartbeat and LeaveGroup.

use core::time::Duration;

use super::error::{Error, ErrorKind};
use super::event::{Partitions, Reason};
use super::exchange::{Flight, Step, millis};
use super::ownership::{OPAQUE, Slot};
use super::reply::{JoinReply, Peer};
use super::request::{Api, Offers, Request, Ticket};
use super::text::{Chunks, Field};
use super::topics::NO_ID;
use super::{Member, Stage};
use crate::assignor::{Assignment, SubscriptionWriter, WriteError};
use crate::code;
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
        self.handle_reply(now, ticket, Api::JoinGroup, |member, flight| match reply.error_code {
            code::NONE => member.enter_generation(reply, &mut members.into_iter()),
            code::MEMBER_ID_REQUIRED => member.adopt_member_id(reply.member_id),
            code => {
                member.react(flight, code, "");
                Ok(())
            }
        });
    }

    /// Gives the assignment of a SyncGroup response that has no error.
    pub fn handle_sync(&mut self, now: Duration, ticket: Ticket, assignment: &[u8]) {
        self.handle_reply(now, ticket, Api::SyncGroup, |member, flight| {
            member.state.stage = Stage::Stable;
            member.state.membership = Some(member.state.generation);
            // A late reply was either parked, or lay unread while this process was frozen and the
            // group passed its partitions on. Only a heartbeat can tell which.
            let now = member.state.clocks.now;
            let is_late = now - flight.sent > member.session_timeout() / 2;
            member.renew_session(if is_late { now } else { flight.sent });
            if is_late {
                (member.state.session_in_doubt, member.state.clocks.heartbeat_at) = (true, now);
            }
            member.take_assignment(assignment)?;
            member.narrow_inspection();
            Ok(())
        });
    }

    /// Gives a Heartbeat response that has no error.
    pub fn handle_heartbeat(&mut self, now: Duration, ticket: Ticket) {
        self.handle_reply(now, ticket, Api::Heartbeat, |member, flight| {
            member.renew_session(flight.sent);
            Ok(())
        });
    }

    /// Gives a LeaveGroup response that has no error.
    pub fn handle_leave(&mut self, now: Duration, ticket: Ticket) {
        self.handle_reply(now, ticket, Api::LeaveGroup, |member, _| {
            member.finish_leave(true);
            Ok(())
        });
    }

    pub(super) fn react_classic(&mut self, flight: Flight, code: i16) {
        match (flight.step, code) {
            (Step::Heartbeat, code::REBALANCE_IN_PROGRESS) => {
                self.renew_session(flight.sent);
                // Before the sync, brokers up to 2.6 say this of the rebalance that we are in.
                if self.state.stage == Stage::Stable {
                    self.state.rejoin.get_or_insert(Reason::GroupRebalancing);
                }
            }
            (_, code::REBALANCE_IN_PROGRESS) => {
                (self.state.stage, self.state.owes_nothing) = (Stage::Joining, false);
            }
            // The settings were accepted with the join, so no answer to a heartbeat is final.
            (Step::Heartbeat, code) => {
                self.note_refusal(Api::Heartbeat, code, "");
                self.back_off();
            }
            _ => self.handle_refusal(flight, code, ""),
        }
    }

    /// A join closes the commit gate, so it waits until every revoked partition is released.
    pub(super) fn is_ready_to_rejoin(&self) -> bool {
        self.settings.is_classic()
            && self.state.rejoin.is_some()
            && self.state.exit.is_none()
            && self.owned.revocation.is_none()
    }

    fn adopt_member_id(&mut self, member_id: &str) -> Result<(), Error> {
        if member_id.is_empty() {
            return Err(bad_reply(Api::JoinGroup, "it has no member id"));
        }
        Ok(self.fields.set(Field::MemberId, member_id)?)
    }

    fn enter_generation(
        &mut self,
        reply: JoinReply<'_>,
        members: &mut dyn Iterator<Item = Peer<'_>>,
    ) -> Result<(), Error> {
        self.adopt_member_id(reply.member_id)?;
        self.fields.set(Field::Elected, reply.protocol_name)?;
        if reply.generation < 0 {
            return Err(bad_reply(Api::JoinGroup, "its generation is negative"));
        }
        if !self.settings.opaque && self.elected_assignor().is_none() {
            let detail = format_args!("\"{}\" was elected but not offered", reply.protocol_name);
            return Err(bad_reply(Api::JoinGroup, detail));
        }
        let is_new =
            core::mem::replace(&mut self.state.generation, reply.generation) != reply.generation;
        self.state.owes_nothing = reply.leader.is_empty() && (is_new || self.state.owes_nothing);
        self.state.clocks.has_rebalance_timeout = reply.has_rebalance_timeout;
        self.state.stage = Stage::Syncing;
        // Only a sync shows that the trouble is over.
        let trouble = (self.state.link.retry.failures, self.state.refusal, self.state.last_error);
        self.renew_session(self.state.clocks.now);
        (self.state.link.retry.failures, self.state.refusal, self.state.last_error) = trouble;
        if reply.leader == reply.member_id {
            self.take_office(members, reply.skip_assignment)?;
        }
        if !self.settings.opaque {
            self.start_watch(&reply);
        }
        Ok(())
    }

    fn take_assignment(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.state.owes_round = false;
        if self.settings.opaque {
            self.leader.keep_assignment(bytes)?;
            return Ok(self.owned.set_target(core::iter::once(Slot::new(NO_ID, OPAQUE, 0)))?);
        }
        let assignment = Assignment::parse(bytes).map_err(|error| {
            Error::caused_by(ErrorKind::BadReply { api: Api::SyncGroup }, error)
        })?;
        let names = self.topics.names();
        let mut foreign = false;
        let partitions = assignment.partitions().filter(|(_, index)| *index >= 0);
        self.owned.set_target(partitions.filter_map(|(name, index)| {
            let topic = names.find(name).ok().filter(|topic| names.rows[*topic].subscribed);
            foreign |= topic.is_none();
            Some(Slot::new(NO_ID, topic? as u32, index))
        }))?;
        if foreign && self.state.rejoin.is_none() {
            self.state.rejoin = Some(Reason::ForeignAssignment);
            self.back_off();
        }
        Ok(())
    }

    /// Writes each assignor's name and subscription to the outbox.
    pub(super) fn prepare_join(&mut self) -> Result<(), Error> {
        self.resign();
        self.outbox.clear();
        if self.settings.opaque {
            return Ok(());
        }
        let names = self.topics.names();
        let list = |slots| {
            Partitions { names, slots, filter: Slot::is_held }
                .map(|held| (held.topic, held.partition))
        };
        let (owned, previous) = (list(&self.owned.slots), list(&self.owned.target));
        // Claims date from the last sync, however many joins have been answered since.
        let writer = SubscriptionWriter::new()
            .with_generation(self.state.membership.unwrap_or(-1))
            .with_rack(self.fields.optional(Field::Rack));
        for assignor in self.settings.assignors() {
            let name = assignor.name().as_bytes();
            Chunks::frame(self.outbox.extend(Chunks::HEADER + name.len())?).copy_from_slice(name);
            let write = |out: &mut [u8]| {
                writer.write_for(assignor, names.subscribed(), owned.clone(), previous.clone(), out)
            };
            let failed = |error| Error::caused_by(ErrorKind::Assignor, error);
            let len = match write(&mut []) {
                Ok(len) | Err(WriteError::BufferTooSmall { needed: len, .. }) => len,
                Err(error) => return Err(failed(error)),
            };
            let room = self.outbox.extend(len.saturating_add(Chunks::HEADER))?;
            write(Chunks::frame(room)).map_err(failed)?;
        }
        Ok(())
    }

    pub(super) fn classic_request(&self, step: Step) -> Request<'_> {
        let identity = self.identity_in(self.state.generation);
        let protocol_type = self.fields.get(Field::ProtocolType);
        match step {
            Step::Join => Request::Join {
                identity,
                session_timeout_ms: millis(self.settings.session_timeout),
                rebalance_timeout_ms: millis(self.settings.max_poll_interval),
                protocol_type,
                protocols: Offers(Chunks(if self.settings.opaque {
                    self.fields.raw(Field::Offers)
                } else {
                    &self.outbox
                })),
                reason: self.state.history.reason(),
            },
            Step::Sync => Request::Sync {
                identity,
                protocol_type,
                protocol_name: self.fields.get(Field::Elected),
                assignments: self.assignments(),
            },
            Step::Heartbeat => Request::Heartbeat { identity },
            Step::Describe => Request::Describe { group_id: identity.group_id },
            Step::Leave | Step::Vacate => Request::Leave {
                identity,
                reason: self.state.exit.map_or(Reason::Closing, |exit| exit.reason),
            },
        }
    }
}

fn bad_reply(api: Api, detail: impl core::fmt::Display) -> Error {
    Error::new(ErrorKind::BadReply { api }, detail)
}
