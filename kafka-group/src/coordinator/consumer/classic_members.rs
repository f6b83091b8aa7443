//! Classic members of a KIP-848 group. Their member epoch serves as their generation, nobody
//! leads, and each is told to rejoin whenever it has a step to take.

use alloc::string::String;
use alloc::vec::Vec;

use super::{ConsumerGroup, Member};
use crate::assignor::Subscription;
use crate::code;
use crate::coordinator::step::Step;
use crate::coordinator::table::after;
use crate::coordinator::{
    CONSUMER, ClassicMetadata, HeartbeatRequest, Identity, JoinReply, JoinRequest, MemberMetadata,
    MemberState, SyncReply, SyncRequest, blobs,
};

impl ConsumerGroup {
    pub fn classic_join(
        &mut self,
        step: &mut Step<'_>,
        request: JoinRequest,
    ) -> Result<JoinReply, i16> {
        let mut identity = request.member;
        let is_unknown = identity.member_id.is_empty();
        self.check_room(step, &identity)?;
        let everyone = self.index.classic_members;
        let shares_protocol = (request.protocols.iter())
            .any(|protocol| self.index.classic_protocols.count(&protocol.name) == everyone);
        let preferred = (request.protocols.first())
            .filter(|_| shares_protocol && request.protocol_type == CONSUMER)
            .ok_or(code::INCONSISTENT_GROUP_PROTOCOL)?;
        if is_unknown {
            identity.member_id = step.unique_id();
            if identity.instance_id.is_none() && request.can_retry_with_id {
                return Ok(JoinReply::refusal(code::MEMBER_ID_REQUIRED, identity.member_id));
            }
        }
        let subscription = Subscription::parse(&preferred.metadata)
            .map_err(|_| code::INCONSISTENT_GROUP_PROTOCOL)?;
        let id = &identity.member_id;
        let replaces = if is_unknown { self.find_replaced_member(&identity, true)? } else { None };
        if !is_unknown && identity.instance_id.is_some() {
            self.identify(&identity)?;
        }

        let known = self.members.get(replaces.as_ref().unwrap_or(id));
        let known = known.map(|member| member.metadata.clone()).unwrap_or_default();
        let metadata = MemberMetadata {
            instance_id: identity.instance_id.or(known.instance_id),
            rack: subscription.rack().map(String::from).or(known.rack),
            client: request.client,
            topics: subscription.topics().map(String::from).collect(),
            regex: None,
            rebalance_timeout_ms: request.rebalance_timeout_ms,
            assignor: known.assignor,
            classic: Some(ClassicMetadata {
                session_timeout_ms: request.session_timeout_ms,
                protocols: request.protocols.clone(),
            }),
        };
        let resubscribed = self.update(step, replaces, id, metadata)?;
        self.renew_session(step, id);
        self.update_target(step)?;
        let mut owned: Vec<_> = blobs::by_id(&step.shared.topics, subscription.owned()).collect();
        owned.sort_unstable();
        self.reconcile(step, id, Some(&owned), resubscribed);
        self.rebalances.cancel(id);
        self.syncs.set(id, after(step.now, request.rebalance_timeout_ms));

        Ok(JoinReply {
            generation: self.members.get(id).map_or(-1, |member| member.current.epoch),
            protocol_type: Some(request.protocol_type),
            protocol: Some(preferred.name.clone()),
            member_id: identity.member_id,
            ..JoinReply::default()
        })
    }

    pub fn classic_sync(
        &mut self,
        step: &Step<'_>,
        request: SyncRequest,
    ) -> Result<SyncReply, i16> {
        let (member, classic) = self.validate_member(&request.member, request.generation)?;
        let preferred = classic.protocols.first();
        if request.protocol_type.as_ref().is_some_and(|named| named != CONSUMER)
            || request
                .protocol
                .as_ref()
                .is_some_and(|named| Some(named) != preferred.map(|p| &p.name))
        {
            return Err(code::INCONSISTENT_GROUP_PROTOCOL);
        }
        let id = &request.member.member_id;
        let current = &member.current;
        if current.epoch < self.target_epoch.epoch && current.state != MemberState::Unrevoked {
            return Err(self.require_rejoin(step, id));
        }
        let assignment =
            blobs::write_assignment(&step.shared.topics, preferred, current.assigned.keys());
        self.syncs.cancel(id);
        self.renew_session(step, id);
        let SyncRequest { protocol_type, protocol, .. } = request;
        Ok(SyncReply { error: 0, protocol_type, protocol, assignment })
    }

    pub fn classic_heartbeat(
        &mut self,
        step: &Step<'_>,
        request: &HeartbeatRequest,
    ) -> Result<(), i16> {
        let id = &request.member.member_id;
        let current = &self.validate_member(&request.member, request.generation)?.0.current;
        let mut missing = self
            .targets
            .get(id)
            .into_iter()
            .flatten()
            .filter(|p| !current.assigned.contains_key(*p));
        // Any KIP-848 heartbeat computes the next target. Without such members, a join must.
        let all_classic = self.index.classic_members == self.members.len();
        let newest = if all_classic { self.epoch.epoch } else { self.target_epoch.epoch };
        let must_rejoin = current.epoch < newest
            || match current.state {
                MemberState::Stable => false,
                MemberState::Unrevoked => true,
                MemberState::Unreleased => !missing.any(|partition| self.is_held(partition)),
            };
        self.renew_session(step, id);
        if must_rejoin { Err(self.require_rejoin(step, id)) } else { Ok(()) }
    }

    /// The id of the member that a `LeaveGroup` names.
    pub fn find_leaving_member(&self, identity: &Identity) -> Result<String, i16> {
        match &identity.instance_id {
            Some(instance_id) if identity.member_id.is_empty() => {
                self.static_member_id(instance_id).cloned().ok_or(code::UNKNOWN_MEMBER_ID)
            }
            _ => self.identify(identity).map(|_| identity.member_id.clone()),
        }
    }

    fn validate_member(
        &self,
        identity: &Identity,
        generation: i32,
    ) -> Result<(&Member, &ClassicMetadata), i16> {
        let member = self.identify(identity)?;
        let classic = member.metadata.classic.as_ref().ok_or(code::UNKNOWN_MEMBER_ID)?;
        if member.current.epoch == generation {
            Ok((member, classic))
        } else {
            Err(code::ILLEGAL_GENERATION)
        }
    }

    /// Returns the error code that says so. The rebalance timeout runs from the first call.
    fn require_rejoin(&mut self, step: &Step<'_>, id: &str) -> i16 {
        if let Some(member) = self.members.get(id).filter(|_| !self.rebalances.contains(id)) {
            self.rebalances.set(id, after(step.now, member.metadata.rebalance_timeout_ms));
        }
        code::REBALANCE_IN_PROGRESS
    }
}
