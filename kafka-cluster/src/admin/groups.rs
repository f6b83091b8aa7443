//! Groups and their members, under each protocol.

use std::{collections::BTreeMap, format, string::String, vec::Vec};

use kafka_group::assignor::Assignment;
use kafka_wire::{
    ErrorCode, List,
    messages::{
        ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, DeleteGroupsRequest,
        DeleteGroupsResponse, DescribeGroupsRequest, DescribeGroupsResponse, ListGroupsRequest,
        ListGroupsResponse, ShareGroupDescribeRequest, ShareGroupDescribeResponse,
    },
};

use super::{
    Admin, BatchCall, Call, Destination, Error, Reply, TopicPartition,
    call::all,
    exchange::Writer,
    failure::{Cause, Effect},
    metadata::owned,
    reply::Answer,
    retry::{Context, Operation, To},
};

/// A group in the list of all.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupListing {
    /// The group id.
    pub id: String,
    /// What its members are, such as `consumer`, `share` or `connect`. It is empty for a group that
    /// only stores offsets.
    pub protocol_type: String,
    /// Its state in Kafka's words, such as `Stable` or `Empty`, from Kafka 2.6.
    pub state: Option<String>,
    /// Its type in Kafka's words, such as `classic`, `consumer` or `share`, from Kafka 3.8.
    pub group_type: Option<String>,
}

/// A group and its members.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// The protocol that it runs.
    pub protocol: GroupProtocol,
    /// What its members are, as in [`GroupListing::protocol_type`].
    pub protocol_type: String,
    /// Its state in Kafka's words, such as `Stable` or `Empty`.
    pub state: String,
    /// The assignor in use. A classic group has one only while it is stable.
    pub assignor: String,
    /// The members, by id.
    pub members: Vec<Member>,
}

/// How a group shares out partitions (`group.protocol`).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum GroupProtocol {
    /// By JoinGroup and SyncGroup.
    Classic,
    /// By ConsumerGroupHeartbeat (KIP-848).
    Consumer,
    /// By ShareGroupHeartbeat (KIP-932). Several members may have the same partition.
    Share,
}

/// A member of a group.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// The member id.
    pub id: String,
    /// `group.instance.id`.
    pub instance_id: Option<String>,
    /// `client.id`.
    pub client_id: String,
    /// The address from which it connects, as the coordinator writes it.
    pub host: String,
    /// The partitions that it is assigned, in order. There are none if it is no consumer, or if its
    /// assignment cannot be read.
    pub partitions: Vec<TopicPartition>,
}

impl Admin {
    /// Every group that we may see, by id. Each broker knows only its own, so all must answer.
    pub fn list_groups(&self) -> Call<'static, Vec<GroupListing>> {
        self.call(|cx| async move {
            let nodes =
                cx.describe_cluster().await?.brokers.iter().map(|broker| broker.node).collect();
            let operation = Operation {
                action: &|_| "list the groups".into(),
                effect: Effect::Read,
                to: To::Each(|&node| Destination::Node(node)),
                write: &|_, out| out.send(&ListGroupsRequest::new(), 0..=5),
                read: &|nodes, reply| {
                    let answer = read_listing(reply)?;
                    Ok(nodes.iter().map(|&node| (node, answer.clone())).collect())
                },
            };
            let listed = all(cx.run(nodes, operation).await)?.into_values().flatten();
            // A group that is moving may be listed twice.
            Ok(BTreeMap::from_iter(listed.map(|it| (it.id.clone(), it))).into_values().collect())
        })
    }

    /// A group's state and members. One that does not exist is refused with `GROUP_ID_NOT_FOUND`.
    pub fn describe_group(&self, group: &str) -> Call<'static, Group> {
        let group = String::from(group);
        self.call(|cx| async move { cx.describe_group(&group).await })
    }

    /// Deletes groups, with their offsets. One with members is refused with `NON_EMPTY_GROUP`.
    pub fn delete_groups(
        &self,
        groups: impl IntoIterator<Item: AsRef<str>>,
    ) -> BatchCall<String, ()> {
        let groups = owned(groups);
        BatchCall(self.call(|cx| async move {
            let operation = Operation {
                action: &|group| format!("delete group {group:?}"),
                effect: Effect::Once,
                to: To::Each(|group: &String| Destination::group(group)),
                write: &|groups, out| {
                    let groups = groups.iter().map(String::as_str);
                    out.send(
                        &DeleteGroupsRequest::new().with_groups_names(List::from_iterator(&groups)),
                        0..=3,
                    )
                },
                read: &|_, reply| {
                    let groups = reply.read::<DeleteGroupsResponse<'_>>()?.results().iter();
                    Ok(groups
                        .map(|it| {
                            (
                                it.group_id().into(),
                                Cause::check(it.error_code(), it.error_message()),
                            )
                        })
                        .collect())
                },
            };
            Ok(cx.run(groups, operation).await)
        }))
    }
}

impl Context {
    /// Each API finds only the groups of its own protocol.
    pub async fn describe_group(&self, id: &str) -> Result<Group, Error> {
        let (action, ids) = (format!("describe group {id:?}"), [id]);
        let (action, to) = ((&*action, Effect::Read), Destination::group(id));
        let write = |out: &mut Writer<'_>| {
            out.send(&ConsumerGroupDescribeRequest::new().with_group_ids(List::of(&ids)), 0..=1)
        };
        let mut found = self.run_one(action, to, &write, &read_consumer_group).await;
        // Kafka 3.9 on ZooKeeper offers ConsumerGroupDescribe, and then answers that it has none.
        if found.as_ref().is_err_and(|error| is_not_found(error) || error.is_unsupported()) {
            let write = |out: &mut Writer<'_>| {
                out.send(&DescribeGroupsRequest::new().with_groups(List::of(&ids)), 0..=6)
            };
            found = self.run_one(action, to, &write, &read_classic_group).await;
        }
        if found.as_ref().is_err_and(is_not_found) {
            let write = |out: &mut Writer<'_>| {
                out.send(&ShareGroupDescribeRequest::new().with_group_ids(List::of(&ids)), 1..=1)
            };
            match self.run_one(action, to, &write, &read_share_group).await {
                // A broker without share groups has already given the whole answer.
                Err(error) if error.is_unsupported() => {}
                share_group => found = share_group,
            }
        }
        let mut group = found?;
        group.members.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        group.members.iter_mut().for_each(|member| member.partitions.sort_unstable());
        Ok(group)
    }
}

pub(super) fn is_not_found(error: &Error) -> bool {
    error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND)
}

fn read_listing(reply: &Reply) -> Answer<Vec<GroupListing>> {
    let response: ListGroupsResponse<'_> = reply.read()?;
    let known = |text: &str| (!text.is_empty()).then(|| text.into());
    let groups = response.groups().iter().map(|group| GroupListing {
        id: group.group_id().into(),
        protocol_type: group.protocol_type().into(),
        state: known(group.group_state()),
        group_type: known(group.group_type()),
    });
    Ok(Cause::check(response.error_code(), None).map(|()| groups.collect()))
}

fn read_consumer_group(reply: &Reply) -> Answer<Group> {
    let Some(group) = reply.read::<ConsumerGroupDescribeResponse<'_>>()?.groups().first() else {
        return Ok(Err(Cause::LeftOut));
    };
    let members = group.members().iter().map(|member| {
        let topics = member.assignment().topic_partitions().iter();
        let partitions = topics.flat_map(|topic| {
            topic.partitions().iter().map(move |it| (topic.topic_name().into(), it))
        });
        Member {
            id: member.member_id().into(),
            instance_id: member.instance_id().map(String::from),
            client_id: member.client_id().into(),
            host: member.client_host().into(),
            partitions: partitions.collect(),
        }
    });
    Ok(Cause::check(group.error_code(), group.error_message()).map(|()| Group {
        protocol: GroupProtocol::Consumer,
        protocol_type: "consumer".into(),
        state: group.group_state().into(),
        assignor: group.assignor_name().into(),
        members: members.collect(),
    }))
}

fn read_share_group(reply: &Reply) -> Answer<Group> {
    let Some(group) = reply.read::<ShareGroupDescribeResponse<'_>>()?.groups().first() else {
        return Ok(Err(Cause::LeftOut));
    };
    let members = group.members().iter().map(|member| {
        let topics = member.assignment().topic_partitions().iter();
        let partitions = topics.flat_map(|topic| {
            topic.partitions().iter().map(move |it| (topic.topic_name().into(), it))
        });
        Member {
            id: member.member_id().into(),
            instance_id: None,
            client_id: member.client_id().into(),
            host: member.client_host().into(),
            partitions: partitions.collect(),
        }
    });
    Ok(Cause::check(group.error_code(), group.error_message()).map(|()| Group {
        protocol: GroupProtocol::Share,
        protocol_type: "share".into(),
        state: group.group_state().into(),
        assignor: group.assignor_name().into(),
        members: members.collect(),
    }))
}

fn read_classic_group(reply: &Reply) -> Answer<Group> {
    let Some(group) = reply.read::<DescribeGroupsResponse<'_>>()?.groups().first() else {
        return Ok(Err(Cause::LeftOut));
    };
    let members = group.members().iter().map(|member| {
        let assignment = Assignment::parse(member.member_assignment()).ok();
        let assignment = assignment.filter(|_| group.protocol_type() == "consumer");
        let partitions = assignment.iter().flat_map(Assignment::partitions);
        Member {
            id: member.member_id().into(),
            instance_id: member.group_instance_id().map(String::from),
            client_id: member.client_id().into(),
            host: member.client_host().into(),
            partitions: partitions.map(|(topic, partition)| (topic.into(), partition)).collect(),
        }
    });
    // Before version 6 there is no error code for it.
    let code = match (group.error_code(), group.group_state()) {
        (0, "Dead") => ErrorCode::GROUP_ID_NOT_FOUND.code(),
        (code, _) => code,
    };
    Ok(Cause::check(code, group.error_message()).map(|()| Group {
        protocol: GroupProtocol::Classic,
        protocol_type: group.protocol_type().into(),
        state: group.group_state().into(),
        assignor: group.protocol_data().into(),
        members: members.collect(),
    }))
}
