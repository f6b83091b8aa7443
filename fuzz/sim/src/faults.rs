//! Brokers that are not quite Kafka, or not quite well.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use kafka_wire::{ApiKey, ErrorCode};

use crate::topics::Topic;
use crate::{Cluster, Error};

/// What every node says to one kind of request, in place of the right answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BadAnswer {
    /// This error. It suits the requests that a consumer sends, but for ApiVersions and Metadata,
    /// and those that a producer sends to its coordinators.
    Error(ErrorCode),
    /// No error, and none of what was asked for. It suits Metadata, Fetch, ListOffsets,
    /// OffsetForLeaderEpoch and OffsetCommit. To OffsetFetch it is given only if no partition that
    /// is asked for has a commit, as some hosted brokers do.
    LeftOut,
    /// The connection is closed if the request's version is above this.
    ResetAbove(i16),
}

#[derive(Debug, Default)]
pub(crate) struct Faults {
    /// By API key.
    pub(crate) bad_answers: BTreeMap<i16, BadAnswer>,
    pub(crate) unlisted_node: Option<i32>,
    /// What Metadata adds to every leader epoch.
    pub(crate) epoch_excess: i32,
    /// The node that is cut off from the controller, and the topics as it last knew them.
    isolated: Option<(i32, BTreeMap<String, Topic>)>,
}

impl Cluster {
    /// Answers every request of an API in this way, or with `None` rightly again. A request that
    /// the answer does not suit closes its connection.
    pub fn set_bad_answer(&mut self, api: ApiKey, answer: Option<BadAnswer>) {
        match answer {
            Some(answer) => self.faults.bad_answers.insert(api.code(), answer),
            None => self.faults.bad_answers.remove(&api.code()),
        };
    }

    /// Leaves a node out of Metadata's list of brokers, though it runs and is named as a leader.
    pub fn set_unlisted_node(&mut self, node: Option<i32>) {
        self.faults.unlisted_node = node;
    }

    /// Has Metadata give leader epochs that are higher by `excess` than the leaders' own.
    pub fn set_epoch_excess(&mut self, excess: i32) {
        self.faults.epoch_excess = excess;
    }

    /// Cuts a node off from the controller but not from its clients, or with `None` lets it catch
    /// up. Meanwhile it answers readers from the logs and leaders that it knew. One node at a time
    /// can be cut off, and what it led stays with it until [moved](Self::move_leader).
    pub fn set_isolated_node(&mut self, now: Duration, node: Option<i32>) -> Result<(), Error> {
        self.change(now, |cluster| {
            node.map(|node| cluster.running_node(node)).transpose()?;
            cluster.faults.isolated = node.map(|node| (node, cluster.topics.clone()));
            cluster.logs_changed = true;
            Ok(())
        })
    }

    /// Runs `read` on the topics as `node` knows them.
    pub(crate) fn as_known_to<T>(&mut self, node: i32, read: impl FnOnce(&mut Self) -> T) -> T {
        let Some((_, known)) = self.faults.isolated.take_if(|(isolated, _)| *isolated == node)
        else {
            return read(self);
        };
        let present = mem::replace(&mut self.topics, known);
        let may_create = mem::take(&mut self.auto_create_topics);
        let result = read(self);
        self.auto_create_topics = may_create;
        self.faults.isolated = Some((node, mem::replace(&mut self.topics, present)));
        result
    }
}
