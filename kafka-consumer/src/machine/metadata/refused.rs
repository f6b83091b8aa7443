//! Topics that the cluster does not have or will not show, and since when.

use core::{mem, time::Duration};

use kafka_cluster::TroubleTimer;
use kafka_wire::{ApiKey, ErrorCode};

use crate::{
    Problem, ProblemKind, Storage,
    machine::reports::Reports,
    problem::Subject,
    storage::{List, Text},
};

/// A topic is not reported at its first refusals. It may have just been created, and another broker
/// is asked first.
const REFUSALS_BEFORE_REPORT: u8 = 4;

pub(super) struct RefusedTopics<S: Storage> {
    /// Topics beyond its capacity take their turn when one of these recovers.
    topics: S::Reports<RefusedTopic<S::Name>>,
}

struct RefusedTopic<Name> {
    name: Name,
    timer: TroubleTimer,
    refusals: u8,
    code: ErrorCode,
    /// The whole topic is unknown. Otherwise it is forbidden, or lacks a partition.
    is_missing: bool,
    is_reported: bool,
    is_in_latest_reply: bool,
}

impl<S: Storage> RefusedTopics<S> {
    pub const NONE: Self = Self { topics: List::EMPTY };

    /// The error with which the last Metadata reply refused a topic, or a partition of it.
    pub fn code_of(&self, name: &str) -> Option<ErrorCode> {
        self.topics.iter().find(|topic| *topic.name == *name).map(|topic| topic.code)
    }

    /// A Metadata reply says that a topic, or a partition of it, is missing or forbidden.
    pub fn add(
        &mut self,
        now: Duration,
        reports: &mut Reports<S>,
        subject: Subject<&str>,
        code: ErrorCode,
    ) {
        let problem = Problem::new(subject, ProblemKind::Refused { api: ApiKey::METADATA, code });
        let name = S::Name::clipped(problem.topic().unwrap_or_default());
        let index = self.topics.iter().position(|topic| *topic.name == *name);
        let index = index.unwrap_or(self.topics.len());
        if index == self.topics.len() && index < Reports::<S>::CAPACITY {
            _ = self.topics.append(RefusedTopic {
                name,
                timer: TroubleTimer::STOPPED,
                refusals: 0,
                code,
                is_missing: false,
                is_reported: false,
                is_in_latest_reply: false,
            });
        }
        let Some(topic) = self.topics.get_mut(index) else { return };
        (topic.refusals, topic.is_in_latest_reply) = (topic.refusals.saturating_add(1), true);
        topic.code = code;
        topic.is_missing =
            matches!(subject, Subject::Topic(_)) && code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
        if topic.refusals >= REFUSALS_BEFORE_REPORT && !topic.is_reported {
            topic.is_reported = reports.add(problem);
        }
        reports.raise(now, &mut topic.timer, problem);
    }

    /// The topics that more than one reply, and broker if there is another, has called unknown.
    pub fn deleted(&self) -> impl Iterator<Item = &str> {
        let is_deleted =
            |it: &&RefusedTopic<_>| it.is_missing && it.refusals >= REFUSALS_BEFORE_REPORT;
        self.topics.iter().filter(is_deleted).map(|topic| &*topic.name)
    }

    /// A whole Metadata reply has been seen, so the topics that it did not refuse have recovered.
    pub fn end_reply(&mut self, reports: &mut Reports<S>) {
        for index in (0..self.topics.len()).rev() {
            let topic = &mut self.topics[index];
            if mem::take(&mut topic.is_in_latest_reply) {
                continue;
            }
            if topic.timer.stop() {
                reports.mark_as_over(&|problem| {
                    matches!(problem.kind, ProblemKind::Refused { api: ApiKey::METADATA, .. })
                        && problem.topic() == Some(&topic.name)
                });
            }
            self.topics.remove_unordered(index);
        }
    }
}
