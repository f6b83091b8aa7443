//! OffsetFetch, which has one layout for a single group and another, from version 8, for many.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;

use kafka_wire::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_wire::messages::{OffsetFetchRequest, OffsetFetchResponse};
use kafka_wire::{EncodeError, List, Message, Sink};

use crate::code;
use crate::log::record::{NO_TOPIC_ID, Offset};
use crate::store::{GroupOffsets, Stability, Store, Topic};

/// Answers an OffsetFetch request from `store`.
///
/// `verdict` is the group coordinator's on each group id, member id and member epoch. A group or
/// partition that is named again is answered once, so a small request cannot ask for a huge reply.
pub fn write_fetch_reply(
    store: &Store,
    request: &OffsetFetchRequest<'_>,
    version: i16,
    mut verdict: impl FnMut(&str, Option<&str>, i32) -> Result<(), i16>,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let stability = if request.require_stable() { Stability::Required } else { Stability::Any };
    let mut fetch = |group, member, epoch| {
        let offsets = store.fetch(group, stability)?;
        verdict(group, member, epoch).map(|()| offsets)
    };
    if version < 8 {
        let offsets = fetch(request.group_id(), None, -1);
        let asked = request.topics().map(|topics| {
            topics.iter().map(|topic| (topic.name(), NO_TOPIC_ID, topic.partition_indexes()))
        });
        return write_one(&Answer::new(request.group_id(), &offsets, asked, version), version, out);
    }
    let mut seen = BTreeSet::new();
    let groups = Vec::from_iter(request.groups().iter().filter(|g| seen.insert(g.group_id())));
    let fetched =
        Vec::from_iter(groups.iter().map(|g| fetch(g.group_id(), g.member_id(), g.member_epoch())));
    let answers = groups.iter().zip(&fetched).map(|(group, offsets)| {
        let asked = group.topics().map(|topics| {
            topics.iter().map(|topic| (topic.name(), topic.topic_id(), topic.partition_indexes()))
        });
        Answer::new(group.group_id(), offsets, asked, version)
    });
    write_many(&answers.collect::<Vec<_>>(), version, out)
}

/// What to say about one group, in either layout.
struct Answer<'a> {
    group: &'a str,
    error: i16,
    topics: Vec<TopicAnswer<'a>>,
}

struct TopicAnswer<'a> {
    name: &'a str,
    id: [u8; 16],
    /// Each partition with its offset and error code.
    partitions: Vec<(i32, Offset<'a>, i16)>,
}

impl<'a> Answer<'a> {
    fn new(
        group: &'a str,
        offsets: &Result<GroupOffsets<'a>, i16>,
        asked: Option<impl Iterator<Item = (&'a str, [u8; 16], List<'a, i32>)>>,
        version: i16,
    ) -> Self {
        let by_id = version >= 10;
        let row = |partition, found: Result<Option<Offset<'a>>, i16>| {
            let offset = found.ok().flatten().unwrap_or(Offset::new(-1));
            (partition, offset, found.err().unwrap_or(code::NONE))
        };
        let mut seen = BTreeSet::new();
        let topics = match (offsets, asked) {
            // Before version 2, only partitions can carry the group's error.
            (Err(_), Some(_)) if version >= 2 => Vec::new(),
            (Err(_), None) => Vec::new(),
            (_, Some(asked)) => asked
                .map(|(name, id, partitions)| {
                    let get =
                        |p| offsets.as_ref().map_err(|e| *e)?.get(Topic::new(name, id, by_id), p);
                    let partitions = partitions.iter().filter(|&p| seen.insert((p, id, name)));
                    let partitions = partitions.map(|p| row(p, get(p))).collect();
                    TopicAnswer { name, id, partitions }
                })
                .collect(),
            (Ok(offsets), None) => offsets
                .topics()
                .filter(|&(_, id)| !by_id || id != NO_TOPIC_ID)
                .map(|(name, id)| {
                    let all = offsets.partitions(name).map(|(p, found)| row(p, found.map(Some)));
                    TopicAnswer { name, id, partitions: all.collect() }
                })
                .collect(),
        };
        Self { group, error: offsets.as_ref().err().copied().unwrap_or(code::NONE), topics }
    }
}

/// The two layouts have a struct each for a partition, with the same fields.
macro_rules! partitions {
    ($topic:expr, $partition:ident) => {
        $topic.partitions.iter().map(|&(partition, offset, error)| {
            $partition::new()
                .with_partition_index(partition)
                .with_committed_offset(offset.offset())
                .with_committed_leader_epoch(offset.leader_epoch())
                .with_metadata(Some(offset.metadata()))
                .with_error_code(error)
        })
    };
}

fn write_one(answer: &Answer<'_>, version: i16, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    let topics = |out: &mut Sink<OffsetFetchResponseTopic>| {
        for topic in &answer.topics {
            let partitions = partitions!(topic, OffsetFetchResponsePartition);
            let head = OffsetFetchResponseTopic::new().with_name(topic.name);
            out.push(head.with_partitions(List::from_iterator(&partitions)));
        }
    };
    let response = OffsetFetchResponse::new().with_error_code(answer.error);
    response.with_topics(List::from_fn(&topics)).encode_to_vec(version, out).map(drop)
}

fn write_many(answers: &[Answer<'_>], version: i16, out: &mut Vec<u8>) -> Result<(), EncodeError> {
    let groups = |out: &mut Sink<OffsetFetchResponseGroup>| {
        for answer in answers {
            let topics = |out: &mut Sink<OffsetFetchResponseTopics>| {
                for topic in &answer.topics {
                    let partitions = partitions!(topic, OffsetFetchResponsePartitions);
                    let head = OffsetFetchResponseTopics::new().with_name(topic.name);
                    let head = head.with_topic_id(topic.id);
                    out.push(head.with_partitions(List::from_iterator(&partitions)));
                }
            };
            let head = OffsetFetchResponseGroup::new().with_group_id(answer.group);
            out.push(head.with_error_code(answer.error).with_topics(List::from_fn(&topics)));
        }
    };
    let response = OffsetFetchResponse::new().with_groups(List::from_fn(&groups));
    response.encode_to_vec(version, out).map(drop)
}
