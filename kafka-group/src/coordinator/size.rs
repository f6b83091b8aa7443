//! How many bytes each thing counts for, towards the [limits](super::Config::with_max_bytes).
//!
//! Text and blobs count once for each copy that is kept. The constants stand for the structs, map
//! entries and timers around them, as on a 64-bit machine.

use alloc::string::String;

use super::{
    ClassicMember, Client, ConsumerDescription, ConsumerHeartbeatReply, Entry, Identity,
    MemberMetadata, Protocol, Reply,
};

/// A group with nothing in it, and the first nodes of its maps.
const GROUP: usize = 3072;
/// A classic member, apart from its row in the group's record.
pub const CLASSIC_MEMBER: usize = 512;
/// A member of a KIP-848 group, with the first nodes of its assignments.
const CONSUMER_MEMBER: usize = 1024;
/// A member id that was handed out and not used yet.
pub const PENDING_ID: usize = 256;
/// A topic name in the index of a KIP-848 group.
pub const INDEXED_NAME: usize = 40;
/// A topic that a member has through its pattern, which only the assignor spells out.
pub const MATCH: usize = 16;
/// A partition in a target, in a member's assignment and in the index of holders.
pub const PARTITION: usize = 160;
/// A pattern with its place in the index.
pub const PATTERN: usize = 1024;
/// A string in a set or a list, or a partition in one.
const ITEM: usize = 64;
/// A record or a reply, a protocol, or a member in one of them.
const STRUCT: usize = 192;

pub fn group(id_len: usize) -> usize {
    GROUP + 3 * id_len
}

/// A member's names, with so many copies of its id.
///
/// A static member returns with another id, and often from another address. The floors make that
/// count the same, so that it can return to a full group.
pub fn names(id_len: usize, copies: usize, instance_id: Option<&str>, client: &Client) -> usize {
    let instance_len = instance_id.map_or(0, str::len);
    copies * id_len.max(instance_len + 64)
        + 2 * instance_len
        + (client.id.len() + client.host.len()).max(128)
}

pub fn protocols(protocols: &[Protocol]) -> usize {
    protocols.iter().map(|it| STRUCT + 4 * it.name.len() + it.metadata.len()).sum()
}

/// A member's row in the record of a classic group, without its two blobs.
pub fn row(id_len: usize, instance_id: Option<&str>, client: &Client) -> usize {
    STRUCT + names(id_len, 1, instance_id, client)
}

pub fn stored_member(member: &ClassicMember) -> usize {
    let Identity { member_id, instance_id } = &member.identity;
    row(member_id.len(), instance_id.as_deref(), &member.client)
        + member.metadata.len()
        + member.assignment.len()
}

/// A member of a KIP-848 group, without its topics and partitions.
pub fn consumer(id_len: usize, metadata: &MemberMetadata) -> usize {
    let texts = [&metadata.rack, &metadata.regex, &metadata.assignor];
    CONSUMER_MEMBER
        + names(id_len, 7, metadata.instance_id.as_deref(), &metadata.client)
        + texts.into_iter().flatten().map(String::len).sum::<usize>()
        + metadata.classic.as_ref().map_or(0, |classic| protocols(&classic.protocols))
}

/// A member with its topics spelled out, as in a record or a description.
pub fn member_with_topics(id: &str, metadata: &MemberMetadata) -> usize {
    consumer(id.len(), metadata) + strings(&metadata.topics)
}

#[cfg(feature = "share")]
pub fn share_entry(entry: &super::ShareEntry) -> usize {
    use super::ShareEntry::{Current, Epoch, Member, Target, TargetEpoch};
    let content = match entry {
        Epoch(_) | TargetEpoch(_) => 0,
        Member(id, None) | Target(id, None) | Current(id, None) => id.len(),
        Member(id, Some(it)) => member_with_topics(id, it),
        Target(id, Some(it)) => id.len() + ITEM * it.len(),
        Current(id, Some(it)) => id.len() + ITEM * it.assigned.len(),
    };
    2 * STRUCT + content
}

pub fn entry(entry: &Entry) -> usize {
    let content = match entry {
        Entry::Classic(state) => {
            state.iter().flat_map(|state| &state.members).map(stored_member).sum()
        }
        Entry::Epoch(_) | Entry::LegacyTopicsTombstone | Entry::TargetEpoch(_) => 0,
        Entry::Member(id, None) | Entry::Target(id, None) => id.len(),
        Entry::Current(id, None) | Entry::Regex(id, None) => id.len(),
        Entry::Member(id, Some(it)) => member_with_topics(id, it),
        Entry::Target(id, Some(it)) => id.len() + ITEM * it.len(),
        Entry::Current(id, Some(it)) => id.len() + ITEM * (it.assigned.len() + it.revoking.len()),
        Entry::Regex(pattern, Some(it)) => pattern.len() + strings(&it.topics),
        #[cfg(feature = "share")]
        Entry::Share(entry) => return share_entry(entry),
    };
    2 * STRUCT + content
}

pub fn reply(reply: &Reply) -> usize {
    let text = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let identity = |it: &Identity| ITEM + it.member_id.len() + text(&it.instance_id);
    let content = match reply {
        Reply::Join(it) => {
            let members = it.members.iter().map(|(member, blob)| identity(member) + blob.len());
            let names = it.leader.len() + it.member_id.len();
            names + text(&it.protocol_type) + text(&it.protocol) + members.sum::<usize>()
        }
        Reply::Sync(it) => text(&it.protocol_type) + text(&it.protocol) + it.assignment.len(),
        Reply::Heartbeat(_) => 0,
        Reply::Leave(it) => it.members.iter().map(|(member, _)| identity(member)).sum(),
        Reply::ConsumerHeartbeat(it) => heartbeat(it),
        #[cfg(feature = "share")]
        Reply::ShareHeartbeat(it) => heartbeat(it),
        Reply::Describe(it) => {
            described(&it.groups, |group| group.members.iter().map(stored_member).sum())
        }
        Reply::ConsumerDescribe(it) => described(&it.groups, description),
        #[cfg(feature = "share")]
        Reply::ShareDescribe(it) => described(&it.groups, description),
        Reply::List(it) => strings(it.groups.iter().flat_map(|it| [&it.group, &it.protocol_type])),
        Reply::Delete(it) => strings(it.groups.iter().map(|(id, _)| id)),
    };
    STRUCT + content
}

fn heartbeat(reply: &ConsumerHeartbeatReply) -> usize {
    reply.member_id.as_ref().map_or(0, String::len)
        + reply.assignment.as_deref().map_or(0, size_of_val)
}

fn description(group: &ConsumerDescription) -> usize {
    let members = group.members.iter().map(|it| {
        member_with_topics(&it.id, &it.metadata)
            + ITEM * (it.current.held().count() + it.target.len())
    });
    members.sum::<usize>() + strings(group.topic_names.values())
}

fn described<T>(groups: &[(String, Result<T, i16>)], size: impl Fn(&T) -> usize) -> usize {
    groups.iter().map(|(id, group)| STRUCT + id.len() + group.as_ref().map_or(0, &size)).sum()
}

fn strings<'a>(strings: impl IntoIterator<Item = &'a String>) -> usize {
    strings.into_iter().map(|text| ITEM + text.len()).sum()
}
