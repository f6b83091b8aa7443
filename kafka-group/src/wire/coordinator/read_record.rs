//! Records, from the keys and values of `__consumer_offsets`.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;

use kafka_wire::List;
use kafka_wire::messages::coordinator::{
    self as layout, consumer_group_current_member_assignment_value as current_value,
};
use kafka_wire::offsets_log::Record as Stored;

use super::ReadError;
use crate::coordinator::{
    ClassicMember, ClassicMetadata, ClassicState, Client, CurrentAssignment, Entry, GroupEpoch,
    Identity, MemberMetadata, MemberState, Partition, Protocol, Record, RegexMatches, TargetEpoch,
};

/// Reads a record of `__consumer_offsets`; a `value` of `None` is a tombstone.
///
/// Returns `None` for what is not the group coordinator's: offsets, streams groups, share groups
/// without the `share` feature, and record types that a later Kafka may add.
pub fn read_record(key: &[u8], value: Option<&[u8]>) -> Result<Option<Record>, ReadError> {
    let Some(stored) = Stored::decode(key, value)? else { return Ok(None) };
    let (group, entry) = match stored {
        Stored::GroupMetadata(pair) => {
            (pair.key().group(), Entry::Classic(pair.value().map(classic)))
        }
        Stored::ConsumerGroupMetadata(pair) => {
            let epoch = (pair.value()).map(|value| GroupEpoch {
                epoch: value.epoch(),
                topics_hash: value.metadata_hash(),
            });
            (pair.key().group_id(), Entry::Epoch(epoch))
        }
        Stored::ConsumerGroupPartitionMetadata(pair) if pair.value().is_none() => {
            (pair.key().group_id(), Entry::LegacyTopicsTombstone)
        }
        Stored::ConsumerGroupMemberMetadata(pair) => {
            let key = pair.key();
            (key.group_id(), Entry::Member(key.member_id().into(), pair.value().map(member)))
        }
        Stored::ConsumerGroupTargetAssignmentMetadata(pair) => {
            let epoch = pair.value().map(|value| TargetEpoch {
                epoch: value.assignment_epoch(),
                computed_at: value.assignment_timestamp(),
            });
            (pair.key().group_id(), Entry::TargetEpoch(epoch))
        }
        Stored::ConsumerGroupTargetAssignmentMember(pair) => {
            let key = pair.key();
            (key.group_id(), Entry::Target(key.member_id().into(), pair.value().map(target)))
        }
        Stored::ConsumerGroupCurrentMemberAssignment(pair) => {
            let key = pair.key();
            (key.group_id(), Entry::Current(key.member_id().into(), pair.value().map(current)))
        }
        Stored::ConsumerGroupRegularExpression(pair) => {
            let matches = pair.value().map(|value| RegexMatches {
                topics: value.topics().iter().map(String::from).collect(),
                matched_at: value.timestamp(),
            });
            (pair.key().group_id(), Entry::Regex(pair.key().regular_expression().into(), matches))
        }
        #[cfg(feature = "share")]
        other => return Ok(super::share::read_record(other)),
        #[cfg(not(feature = "share"))]
        _ => return Ok(None),
    };
    Ok(Some(Record::new(group, entry)))
}

fn classic(value: layout::GroupMetadataValue<'_>) -> ClassicState {
    let members = value.members().iter().map(|member| ClassicMember {
        identity: Identity::new(member.member_id(), member.group_instance_id()),
        client: Client::new(member.client_id(), member.client_host()),
        // Version 0 has none.
        rebalance_timeout_ms: match member.rebalance_timeout() {
            -1 => member.session_timeout(),
            timeout => timeout,
        },
        session_timeout_ms: member.session_timeout(),
        metadata: member.subscription().into(),
        assignment: member.assignment().into(),
    });
    ClassicState {
        protocol_type: value.protocol_type().into(),
        generation: value.generation(),
        protocol: value.protocol().map(String::from),
        leader: value.leader().map(String::from),
        changed_at: Some(value.current_state_timestamp()).filter(|time| *time != -1),
        members: members.collect(),
    }
}

fn member(value: layout::ConsumerGroupMemberMetadataValue<'_>) -> MemberMetadata {
    // An absent tag reads as an empty struct, and a classic member always has a protocol.
    let classic = value.classic_member_metadata().filter(|c| !c.supported_protocols().is_empty());
    MemberMetadata {
        instance_id: value.instance_id().map(String::from),
        rack: value.rack_id().map(String::from),
        client: Client::new(value.client_id(), value.client_host()),
        topics: value.subscribed_topic_names().iter().map(String::from).collect(),
        regex: value.subscribed_topic_regex().filter(|regex| !regex.is_empty()).map(String::from),
        rebalance_timeout_ms: value.rebalance_timeout_ms(),
        assignor: value.server_assignor().map(String::from),
        classic: classic.map(|classic| ClassicMetadata {
            session_timeout_ms: classic.session_timeout_ms(),
            protocols: (classic.supported_protocols().iter())
                .map(|protocol| Protocol::new(protocol.name(), protocol.metadata()))
                .collect(),
        }),
    }
}

fn target(value: layout::ConsumerGroupTargetAssignmentMemberValue<'_>) -> BTreeSet<Partition> {
    let topics = value.topic_partitions().iter();
    topics.flat_map(|t| t.partitions().iter().map(move |index| (t.topic_id(), index))).collect()
}

fn current(value: layout::ConsumerGroupCurrentMemberAssignmentValue<'_>) -> CurrentAssignment {
    let epoch = value.member_epoch();
    CurrentAssignment {
        epoch,
        previous_epoch: value.previous_member_epoch(),
        state: match value.state() {
            0 => MemberState::Stable,
            2 => MemberState::Unreleased,
            // From here a member is reconciled afresh, which suits a state that we do not know.
            _ => MemberState::Unrevoked,
        },
        assigned: with_epochs(value.assigned_partitions(), epoch),
        revoking: with_epochs(value.partitions_pending_revocation(), epoch),
    }
}

/// Before Kafka 4.3 partitions had no epochs of their own, and the member's stands in.
fn with_epochs<'a>(
    topics: List<'a, current_value::TopicPartitions<'a>>,
    member_epoch: i32,
) -> BTreeMap<Partition, i32> {
    let partitions = topics.iter().flat_map(|topic| {
        let epochs = topic.assignment_epochs().into_iter().flatten();
        let partitions = topic.partitions().iter().map(move |index| (topic.topic_id(), index));
        partitions.zip(epochs.chain(core::iter::repeat(member_epoch.max(0))))
    });
    partitions.collect()
}
