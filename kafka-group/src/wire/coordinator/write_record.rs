//! Records, as the keys and values of `__consumer_offsets`.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use kafka_wire::messages::coordinator::{
    self as layout, consumer_group_current_member_assignment_value as current_value,
    consumer_group_member_metadata_value as member_value,
    consumer_group_target_assignment_member_value as target_value, group_metadata_value,
};
use kafka_wire::offsets_log::Record as Stored;
use kafka_wire::{EncodeError, List};

use super::by_topic;
use super::stored::{Out, pair};
use crate::coordinator::{
    ClassicState, CurrentAssignment, Entry, MemberMetadata, MemberState, Partition, Record,
    RegexMatches,
};

/// The version of a classic group's value that every Kafka since 2.3 writes.
const CLASSIC_VERSION: i16 = 3;

type Written = Result<bool, EncodeError>;

/// Appends a record's key to `key` and its value to `value`. Returns `false` for a tombstone,
/// whose value is null.
///
/// It fails, and leaves both as they were, if a name is longer than 32,767 bytes. Report that as a
/// failed write.
pub fn write_record(
    record: &Record,
    key: &mut Vec<u8>,
    value: &mut Vec<u8>,
) -> Result<bool, EncodeError> {
    let group = record.group.as_str();
    let mut out = Out { key, value };
    match &record.entry {
        Entry::Classic(state) => out.classic(group, state.as_ref()),
        Entry::Epoch(epoch) => {
            let key = layout::ConsumerGroupMetadataKey::new().with_group_id(group);
            let value = epoch.map(|epoch| {
                let value = layout::ConsumerGroupMetadataValue::new();
                value.with_epoch(epoch.epoch).with_metadata_hash(epoch.topics_hash)
            });
            out.write(Stored::ConsumerGroupMetadata(pair(key, 0, value)))
        }
        Entry::LegacyTopicsTombstone => {
            let key = layout::ConsumerGroupPartitionMetadataKey::new().with_group_id(group);
            out.write(Stored::ConsumerGroupPartitionMetadata(pair(key, 0, None)))
        }
        Entry::Member(id, metadata) => out.member(group, id, metadata.as_ref()),
        Entry::TargetEpoch(epoch) => {
            let key = layout::ConsumerGroupTargetAssignmentMetadataKey::new().with_group_id(group);
            let value = epoch.map(|epoch| {
                layout::ConsumerGroupTargetAssignmentMetadataValue::new()
                    .with_assignment_epoch(epoch.epoch)
                    .with_assignment_timestamp(epoch.computed_at)
            });
            out.write(Stored::ConsumerGroupTargetAssignmentMetadata(pair(key, 0, value)))
        }
        Entry::Target(id, target) => out.target(group, id, target.as_ref()),
        Entry::Current(id, current) => out.current(group, id, current.as_ref()),
        Entry::Regex(pattern, matches) => out.regex(group, pattern, matches.as_ref()),
        #[cfg(feature = "share")]
        Entry::Share(entry) => super::share::write_record(&mut out, group, entry),
    }
}

impl Out<'_> {
    fn classic(&mut self, group: &str, state: Option<&ClassicState>) -> Written {
        let members = state.into_iter().flat_map(|state| &state.members).map(|member| {
            group_metadata_value::MemberMetadata::new()
                .with_member_id(&member.identity.member_id)
                .with_group_instance_id(member.identity.instance_id.as_deref())
                .with_client_id(&member.client.id)
                .with_client_host(&member.client.host)
                .with_rebalance_timeout(member.rebalance_timeout_ms)
                .with_session_timeout(member.session_timeout_ms)
                .with_subscription(&member.metadata)
                .with_assignment(&member.assignment)
        });
        let value = state.map(|state| {
            layout::GroupMetadataValue::new()
                .with_protocol_type(&state.protocol_type)
                .with_generation(state.generation)
                .with_protocol(state.protocol.as_deref())
                .with_leader(state.leader.as_deref())
                .with_current_state_timestamp(state.changed_at.unwrap_or(-1))
                .with_members(List::from_iterator(&members))
        });
        let key = layout::GroupMetadataKey::new().with_group(group);
        self.write(Stored::GroupMetadata(pair(key, CLASSIC_VERSION, value)))
    }

    fn member(&mut self, group: &str, id: &str, metadata: Option<&MemberMetadata>) -> Written {
        let topics = metadata.into_iter().flat_map(|known| &known.topics).map(String::as_str);
        let classic = metadata.and_then(|metadata| metadata.classic.as_ref());
        let protocols =
            classic.into_iter().flat_map(|classic| &classic.protocols).map(|protocol| {
                let stored = member_value::ClassicProtocol::new();
                stored.with_name(&protocol.name).with_metadata(&protocol.metadata)
            });
        let classic = classic.map(|classic| {
            member_value::ClassicMemberMetadata::new()
                .with_session_timeout_ms(classic.session_timeout_ms)
                .with_supported_protocols(List::from_iterator(&protocols))
        });
        let value = metadata.map(|metadata| {
            layout::ConsumerGroupMemberMetadataValue::new()
                .with_instance_id(metadata.instance_id.as_deref())
                .with_rack_id(metadata.rack.as_deref())
                .with_client_id(&metadata.client.id)
                .with_client_host(&metadata.client.host)
                .with_subscribed_topic_names(List::from_iterator(&topics))
                .with_subscribed_topic_regex(Some(metadata.regex.as_deref().unwrap_or_default()))
                .with_rebalance_timeout_ms(metadata.rebalance_timeout_ms)
                .with_server_assignor(metadata.assignor.as_deref())
                .with_classic_member_metadata(classic)
        });
        let key = layout::ConsumerGroupMemberMetadataKey::new();
        let key = key.with_group_id(group).with_member_id(id);
        self.write(Stored::ConsumerGroupMemberMetadata(pair(key, 0, value)))
    }

    fn target(&mut self, group: &str, id: &str, target: Option<&BTreeSet<Partition>>) -> Written {
        let topics = by_topic(target.into_iter().flatten());
        let topics = topics.iter().map(|(id, indexes)| {
            target_value::TopicPartition::new()
                .with_topic_id(*id)
                .with_partitions(List::of(indexes))
        });
        let value = target.map(|_| {
            let value = layout::ConsumerGroupTargetAssignmentMemberValue::new();
            value.with_topic_partitions(List::from_iterator(&topics))
        });
        let key = layout::ConsumerGroupTargetAssignmentMemberKey::new();
        let key = key.with_group_id(group).with_member_id(id);
        self.write(Stored::ConsumerGroupTargetAssignmentMember(pair(key, 0, value)))
    }

    fn current(&mut self, group: &str, id: &str, current: Option<&CurrentAssignment>) -> Written {
        let assigned = current.map(|current| with_epochs(&current.assigned)).unwrap_or_default();
        let revoking = current.map(|current| with_epochs(&current.revoking)).unwrap_or_default();
        let [assigned, revoking] = [&assigned, &revoking].map(|topics| {
            topics.iter().map(|(id, indexes, epochs)| {
                current_value::TopicPartitions::new()
                    .with_topic_id(*id)
                    .with_partitions(List::of(indexes))
                    .with_assignment_epochs(Some(List::of(epochs)))
            })
        });
        let value = current.map(|current| {
            layout::ConsumerGroupCurrentMemberAssignmentValue::new()
                .with_member_epoch(current.epoch)
                .with_previous_member_epoch(current.previous_epoch)
                .with_state(match current.state {
                    MemberState::Stable => 0,
                    MemberState::Unrevoked => 1,
                    MemberState::Unreleased => 2,
                })
                .with_assigned_partitions(List::from_iterator(&assigned))
                .with_partitions_pending_revocation(List::from_iterator(&revoking))
        });
        let key = layout::ConsumerGroupCurrentMemberAssignmentKey::new();
        let key = key.with_group_id(group).with_member_id(id);
        self.write(Stored::ConsumerGroupCurrentMemberAssignment(pair(key, 0, value)))
    }

    fn regex(&mut self, group: &str, pattern: &str, matches: Option<&RegexMatches>) -> Written {
        let topics = matches.into_iter().flat_map(|matches| &matches.topics).map(String::as_str);
        // The version stays 0, older than any of Kafka's metadata, so that it matches anew.
        let value = matches.map(|matches| {
            layout::ConsumerGroupRegularExpressionValue::new()
                .with_topics(List::from_iterator(&topics))
                .with_timestamp(matches.matched_at)
        });
        let key = layout::ConsumerGroupRegularExpressionKey::new();
        let key = key.with_group_id(group).with_regular_expression(pattern);
        self.write(Stored::ConsumerGroupRegularExpression(pair(key, 0, value)))
    }
}

/// Each topic with its partitions, and beside them their epochs.
fn with_epochs(partitions: &BTreeMap<Partition, i32>) -> Vec<([u8; 16], Vec<i32>, Vec<i32>)> {
    let mut epochs = partitions.values().copied();
    let topics = by_topic(partitions.keys()).into_iter().map(|(id, indexes)| {
        let epochs = epochs.by_ref().take(indexes.len()).collect();
        (id, indexes, epochs)
    });
    topics.collect()
}
