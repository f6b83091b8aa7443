//! A response as text that is the same for both coordinators if they agree.
//!
//! Left out are error messages and the order of lists. Generated member ids become numbers, in
//! order of arrival.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use kafka_group::assignor::Assignment;
use kafka_wire::messages::consumer_group_describe_response as consumer_describe;
use kafka_wire::{ApiKey, Message, messages};

/// Ids that a story makes up are shorter than this, and generated ones are not.
const GENERATED: usize = 22;

/// The member ids that one coordinator has generated, in order of arrival.
#[derive(Default)]
pub struct Ids(Vec<String>);

impl Ids {
    fn label(&mut self, id: &str) -> String {
        if id.len() < GENERATED {
            return id.into();
        }
        let known = self.0.iter().position(|known| known == id);
        let number = known.unwrap_or_else(|| {
            self.0.push(id.into());
            self.0.len() - 1
        });
        format!("#{number}")
    }

    /// What `other` calls the member that we call `id`.
    pub fn translate(&self, id: &str, other: &Self) -> String {
        let number = self.0.iter().position(|known| known == id);
        number.and_then(|number| other.0.get(number)).map_or(id, String::as_str).into()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Summary {
    pub errors: Vec<i16>,
    pub state: Option<String>,
    pub text: String,
    /// From a join: who leads, and the members that only the leader is shown.
    pub leadership: Option<(String, BTreeSet<Peer>)>,
}

/// A member's id, instance id and metadata.
type Peer = (String, Option<String>, Vec<u8>);

pub fn summarize(key: ApiKey, version: i16, body: &[u8], ids: &mut Ids) -> Result<Summary> {
    let plain = |errors, text| Summary { errors, text, ..Summary::default() };
    Ok(match key {
        ApiKey::JOIN_GROUP => join(Message::decode(body, version)?, ids),
        ApiKey::SYNC_GROUP => {
            let sync = messages::SyncGroupResponse::decode(body, version)?;
            let facts = (sync.protocol_type(), sync.protocol_name(), assignment(sync.assignment()));
            plain(vec![sync.error_code()], format!("{facts:?}"))
        }
        ApiKey::HEARTBEAT => plain(
            vec![messages::HeartbeatResponse::decode(body, version)?.error_code()],
            String::new(),
        ),
        ApiKey::LEAVE_GROUP => {
            let leave = messages::LeaveGroupResponse::decode(body, version)?;
            let errors = leave.members().iter().map(|member| member.error_code());
            plain(errors.chain([leave.error_code()]).collect(), String::new())
        }
        ApiKey::CONSUMER_GROUP_HEARTBEAT => {
            let beat = messages::ConsumerGroupHeartbeatResponse::decode(body, version)?;
            let assigned = beat.assignment().map(|assignment| {
                let topics = assignment.topic_partitions().iter();
                sorted(topics.map(|topic| (topic.topic_id()[0], sorted(topic.partitions()))))
            });
            let member = beat.member_id().map(|id| ids.label(id));
            let facts = (member, beat.member_epoch(), beat.heartbeat_interval_ms(), assigned);
            plain(vec![beat.error_code()], format!("{facts:?}"))
        }
        ApiKey::DESCRIBE_GROUPS => describe(Message::decode(body, version)?, ids),
        ApiKey::CONSUMER_GROUP_DESCRIBE => describe_consumer(Message::decode(body, version)?, ids),
        ApiKey::DELETE_GROUPS => {
            let results = messages::DeleteGroupsResponse::decode(body, version)?.results();
            plain(results.iter().map(|result| result.error_code()).collect(), String::new())
        }
        ApiKey::OFFSET_COMMIT => {
            let topics = messages::OffsetCommitResponse::decode(body, version)?.topics();
            let partitions = topics.iter().flat_map(|topic| topic.partitions());
            plain(partitions.map(|partition| partition.error_code()).collect(), String::new())
        }
        ApiKey::OFFSET_FETCH => {
            let groups = messages::OffsetFetchResponse::decode(body, version)?.groups();
            plain(groups.iter().map(|group| group.error_code()).collect(), String::new())
        }
        other => bail!("no story sends {other:?}"),
    })
}

fn join(join: messages::JoinGroupResponse<'_>, ids: &mut Ids) -> Summary {
    let error = join.error_code();
    let member = ids.label(join.member_id());
    let members = sorted(join.members().iter().map(|member| {
        let instance_id = member.group_instance_id().map(String::from);
        (ids.label(member.member_id()), instance_id, member.metadata().to_vec())
    }));
    // Which placeholders come with an error depends on where in Kafka it was raised.
    let text = match error {
        0 => {
            let protocol = (join.protocol_type(), join.protocol_name());
            format!("{:?}", (member, join.generation_id(), protocol, join.skip_assignment()))
        }
        79 => member,
        _ => String::new(),
    };
    let leadership = Some((ids.label(join.leader()), members));
    Summary { errors: vec![error], state: None, text, leadership }
}

fn describe(response: messages::DescribeGroupsResponse<'_>, ids: &mut Ids) -> Summary {
    let group = response.groups().first().unwrap_or_default();
    let members = sorted(group.members().iter().map(|member| {
        let identity = (ids.label(member.member_id()), member.group_instance_id());
        let client = (member.client_id(), member.client_host());
        (identity, client, member.member_metadata(), assignment(member.member_assignment()))
    }));
    Summary {
        errors: vec![group.error_code()],
        state: Some(format!("classic {}", group.group_state())),
        text: format!("{:?}", (group.protocol_type(), group.protocol_data(), members)),
        leadership: None,
    }
}

fn describe_consumer(
    response: messages::ConsumerGroupDescribeResponse<'_>,
    ids: &mut Ids,
) -> Summary {
    let group = response.groups().first().unwrap_or_default();
    let partitions = |assignment: consumer_describe::Assignment<'_>| {
        let topics = assignment.topic_partitions().iter();
        sorted(topics.map(|topic| (topic.topic_name().to_owned(), sorted(topic.partitions()))))
    };
    let members = sorted(group.members().iter().map(|member| {
        let identity = (ids.label(member.member_id()), member.instance_id(), member.member_type());
        let client = (member.client_id(), member.client_host(), member.rack_id());
        let topics = (sorted(member.subscribed_topic_names()), member.subscribed_topic_regex());
        let shares = [member.assignment(), member.target_assignment()].map(partitions);
        (identity, member.member_epoch(), client, topics, shares)
    }));
    let epochs = (group.group_epoch(), group.assignment_epoch());
    Summary {
        errors: vec![group.error_code()],
        state: (group.error_code() == 0).then(|| format!("consumer {}", group.group_state())),
        text: format!("{:?}", (epochs, group.assignor_name(), members)),
        leadership: None,
    }
}

fn assignment(bytes: &[u8]) -> String {
    match Assignment::parse(bytes) {
        Ok(parsed) => format!("{:?} {:?}", bytes.get(..2), sorted(parsed.partitions())),
        Err(_) => format!("{bytes:?}"),
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeSet<T> {
    items.into_iter().collect()
}
