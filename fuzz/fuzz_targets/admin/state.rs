//! What the broker holds at one moment, and the names that calls use.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use arbitrary::Unstructured;
use kafka_cluster::admin::TopicPartition;
use kafka_fuzz::{one_in, pick};
use kafka_sim::GroupSummary;
use kafka_wire::messages::describe_configs_request::DescribeConfigsResource;
use kafka_wire::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use kafka_wire::{List, Message};

use crate::server::Server;

/// The broker refuses to create the last one.
pub const TOPICS: [&str; 3] = ["a", "b", "bad\x1b"];
pub const GROUPS: [&str; 2] = ["g", "h\n"];
pub const SHARE_GROUP: &str = "s";

/// No request can carry it.
static TOO_LONG: LazyLock<String> = LazyLock::new(|| "x".repeat(32_768));

pub fn topic(input: &mut Unstructured<'_>) -> &'static str {
    if one_in(input, 64) { &TOO_LONG } else { TOPICS[pick(input, &[0, 0, 0, 0, 1, 1, 1, 2])] }
}

pub fn group(input: &mut Unstructured<'_>) -> &'static str {
    if one_in(input, 64) { &TOO_LONG } else { GROUPS[pick(input, &[0, 0, 1])] }
}

pub fn partition(input: &mut Unstructured<'_>) -> TopicPartition {
    (topic(input).into(), pick(input, &[1, 0, 2, 1, 0, 2, 3, -1]))
}

/// One to three of something.
pub fn several<'a, T, C: FromIterator<T>>(
    input: &mut Unstructured<'a>,
    mut item: impl FnMut(&mut Unstructured<'a>) -> T,
) -> C {
    (0..pick(input, &[1, 1, 2, 3])).map(|_| item(input)).collect()
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// What only a call that makes a change may change.
    pub data: Data,
    pub groups: BTreeMap<&'static str, GroupSummary>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Data {
    pub topics: BTreeMap<&'static str, Topic>,
    pub commits: BTreeMap<&'static str, BTreeMap<TopicPartition, i64>>,
    pub share_starts: BTreeMap<TopicPartition, i64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Topic {
    pub id: [u8; 16],
    pub logs: Vec<Log>,
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Log {
    pub start: i64,
    pub end: i64,
    /// The offset and the timestamp of each record.
    pub records: Vec<(i64, i64)>,
}

impl State {
    pub fn of(server: &mut Server) -> Self {
        let mut state = Self::default();
        for name in TOPICS {
            let Some(id) = server.cluster.topic_id(name) else { continue };
            let logs = (0..).map_while(|number| server.cluster.log(name, number).ok());
            let logs = logs.map(Log::of).collect();
            state.data.topics.insert(name, Topic { id, logs, settings: settings(server, name) });
        }
        for group in GROUPS {
            state.groups.extend(server.cluster.group(group).map(|summary| (group, summary)));
            let commit = |key: TopicPartition| {
                server.cluster.committed(group, &key.0, key.1).map(|offset| (key, offset))
            };
            let commits = TOPICS.iter().flat_map(|topic| state.partitions(topic));
            state.data.commits.insert(group, commits.filter_map(commit).collect());
        }
        state.groups.extend(server.cluster.group(SHARE_GROUP).map(|it| (SHARE_GROUP, it)));
        let start = |key: TopicPartition| {
            let start = server.cluster.share_partition(SHARE_GROUP, &key.0, key.1)?.start();
            Some((key, start))
        };
        let partitions = TOPICS.iter().flat_map(|topic| state.partitions(topic));
        state.data.share_starts = partitions.filter_map(start).collect();
        state
    }

    pub fn topic(&self, name: &str) -> Option<&Topic> {
        self.data.topics.get(name)
    }

    pub fn partitions(&self, topic: &str) -> Vec<TopicPartition> {
        let count = self.topic(topic).map_or(0, |topic| topic.logs.len() as i32);
        (0..count).map(|number| (topic.into(), number)).collect()
    }

    pub fn log(&self, (topic, number): &TopicPartition) -> Option<&Log> {
        self.topic(topic)?.logs.get(usize::try_from(*number).ok()?)
    }

    pub fn commit(&self, group: &str, partition: &TopicPartition) -> Option<i64> {
        self.data.commits.get(group)?.get(partition).copied()
    }

    pub fn has_members(&self, group: &str) -> bool {
        self.groups.get(group).is_some_and(|group| group.members > 0)
    }
}

impl Log {
    fn of(log: &kafka_sim::Log) -> Self {
        let records = log.batches().flat_map(|batch| batch.records().unwrap().flatten());
        let records = records.map(|record| (record.offset(), record.timestamp()));
        let records = records.filter(|&(offset, _)| offset >= log.start()).collect();
        Self { start: log.start(), end: log.end(), records }
    }

    pub fn first_at(&self, time: i64) -> Option<(i64, i64)> {
        self.records.iter().copied().find(|&(_, timestamp)| timestamp >= time)
    }
}

fn settings(server: &mut Server, topic: &str) -> BTreeMap<String, String> {
    let resources =
        [DescribeConfigsResource::new().with_resource_type(2).with_resource_name(topic)];
    let request = DescribeConfigsRequest::new().with_resources(List::of(&resources));
    let reply = server.ask(0, &request, 4);
    let topic = DescribeConfigsResponse::decode(&reply, 4).unwrap().results().first().unwrap();
    let own = topic.configs().iter().filter(|it| it.config_source() == 1);
    own.map(|it| (it.name().into(), it.value().unwrap().into())).collect()
}
