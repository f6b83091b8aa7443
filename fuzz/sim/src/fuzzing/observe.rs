//! What the broker learns from the client's requests, and from its own replies to them.

use kafka_consumer::assignor::{self, Range};
use kafka_consumer::member::Protocol;
use kafka_group::coordinator::GroupState;
use kafka_wire::connection::Incoming;
use kafka_wire::messages::{
    ConsumerGroupHeartbeatResponse, FetchRequest, JoinGroupRequest, OffsetCommitRequest,
    OffsetCommitResponse, SyncGroupResponse,
};
use kafka_wire::{ApiKey, Message, ResponseHeader};

use super::settings::{GROUP, TOPIC};
use super::{Milestone, ScriptedBroker};
use crate::GroupSummary;
use crate::api::READ_COMMITTED;

/// What is kept of a request until its reply.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub api: ApiKey,
    version: i16,
    pub correlation_id: i32,
    /// It is a commit that would raise a stored offset.
    raises_offset: bool,
}

impl ScriptedBroker<'_> {
    pub(super) fn observe_request(&mut self, incoming: &Incoming<'_>) -> Request {
        let (api, version) = (incoming.api_key(), incoming.version());
        let raises_offset = api == ApiKey::OFFSET_COMMIT && self.observe_commit(incoming);
        self.observe_settings(incoming);
        Request { api, version, correlation_id: incoming.correlation_id(), raises_offset }
    }

    /// Learns the client's isolation level and assignor from the first requests that show them.
    fn observe_settings(&mut self, incoming: &Incoming<'_>) -> Option<()> {
        match incoming.api_key() {
            ApiKey::FETCH if self.ledger.reads_committed.is_none() => {
                let fetch: FetchRequest<'_> = incoming.decode().ok()?;
                self.ledger.reads_committed = Some(fetch.isolation_level() == READ_COMMITTED);
            }
            ApiKey::JOIN_GROUP if self.members.assignor.is_none() => {
                let join: JoinGroupRequest<'_> = incoming.decode().ok()?;
                let mut offered = join.protocols().into_iter();
                self.members.assignor = offered.find_map(|it| assignor::by_name(it.name()));
            }
            ApiKey::CONSUMER_GROUP_HEARTBEAT => _ = self.members.assignor.get_or_insert(&Range),
            _ => {}
        }
        Some(())
    }

    /// Judges a commit, and says whether it would raise a stored offset.
    fn observe_commit(&mut self, incoming: &Incoming<'_>) -> bool {
        let commit = incoming.decode::<OffsetCommitRequest<'_>>().ok();
        let Some(commit) = commit.filter(|commit| commit.group_id() == GROUP) else { return false };
        let topic_id = self.cluster.topic_id(TOPIC);
        let topics = commit.topics().into_iter();
        let topics = topics.filter(|it| it.name() == TOPIC || Some(it.topic_id()) == topic_id);
        let mut raises_offset = false;
        for entry in topics.flat_map(|topic| topic.partitions()) {
            let (partition, offset) = (entry.partition_index(), entry.committed_offset());
            self.trace(format_args!("it commits offset {offset} of partition {partition}"));
            raises_offset |= offset > self.cluster.committed(GROUP, TOPIC, partition).unwrap_or(0);
            let verdict = self.ledger.commit(&self.cluster, partition, offset);
            self.judge(verdict);
        }
        raises_offset
    }

    pub(super) fn observe_reply(&mut self, request: Request, frame: &[u8]) -> Option<()> {
        let Request { api, version, .. } = request;
        let body = || Some(ResponseHeader::decode(&frame[4..], api, version).ok()?.1);
        match api {
            ApiKey::OFFSET_FETCH => self.ledger.allow_going_back(),
            ApiKey::OFFSET_COMMIT if request.raises_offset => {
                let reply = OffsetCommitResponse::decode(body()?, version).ok()?;
                let mut results = reply.topics().into_iter().flat_map(|topic| topic.partitions());
                if results.next()?.error_code() == 0 && results.all(|it| it.error_code() == 0) {
                    self.reached.add(Milestone::Commit);
                }
            }
            ApiKey::SYNC_GROUP => {
                let reply = SyncGroupResponse::decode(body()?, version).ok()?;
                if reply.error_code() == 0 {
                    self.observe_group(Protocol::Classic, self.cluster.group(GROUP)?);
                }
            }
            ApiKey::CONSUMER_GROUP_HEARTBEAT => {
                let reply = ConsumerGroupHeartbeatResponse::decode(body()?, version).ok()?;
                let epoch = reply.member_epoch();
                let is_new = self.stable_group.is_none_or(|it| it.generation != epoch);
                if reply.error_code() == 0 && epoch > 0 && is_new {
                    let group = self.cluster.group(GROUP).filter(|it| it.generation == epoch)?;
                    self.observe_group(Protocol::Consumer, group);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// The broker has just confirmed that the client is a member.
    fn observe_group(&mut self, protocol: Protocol, group: GroupSummary) {
        self.reached.set_protocol(protocol);
        if group.state != GroupState::Stable || self.stable_group == Some(group) {
            return;
        }
        self.trace(format_args!("the client is in {group:?}"));
        self.reached.add(Milestone::StableGroup);
        if self.stable_group.replace(group).is_some_and(|it| it.members != group.members) {
            self.reached.add(Milestone::Rebalance);
        }
    }
}
