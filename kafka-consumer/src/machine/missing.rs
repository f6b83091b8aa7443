//! Topics and partitions that we ask for, and that the cluster does not have or will not show.
//!
//! Each method says whether it found one, for which metadata must be asked again.

use core::time::Duration;

use kafka_wire::{ErrorCode, messages::MetadataResponse};

use super::Consumer;
use crate::{Storage, problem::Subject};

const UNKNOWN: ErrorCode = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;

impl<S: Storage> Consumer<S> {
    pub(super) fn handle_refused_topic(
        &mut self,
        now: Duration,
        name: &str,
        code: ErrorCode,
    ) -> bool {
        if code == UNKNOWN {
            self.tracker.handle_missing_partitions(name, 0);
        }
        // A leader also asks for the other members' topics, but those are theirs to report.
        let is_own = self.member.subscription().contains(name)
            || !self.tracker.partitions_of(name).is_empty();
        if is_own {
            self.troubles.see_refused_topic(&mut self.reports, now, Subject::Topic(name), code);
        }
        is_own || self.member.metadata_topics().contains(name)
    }

    /// Looks for partitions that were assigned by hand, beyond the `count` that the topic has.
    pub(super) fn check_for_missing_partitions(
        &mut self,
        now: Duration,
        name: &str,
        count: usize,
    ) -> bool {
        let last = self.tracker.partitions_of(name).iter().last().map(|view| view.partition());
        let Some(last) = last.filter(|&last| !self.membership.subscribed && last as usize >= count)
        else {
            return false;
        };
        self.tracker.handle_missing_partitions(name, count as i32);
        let subject = Subject::Partition(name, last);
        self.troubles.see_refused_topic(&mut self.reports, now, subject, UNKNOWN);
        true
    }

    /// Looks for our topics in a reply that lists all that there are.
    pub(super) fn check_for_unlisted_topics(
        &mut self,
        now: Duration,
        reply: &MetadataResponse<'_>,
    ) -> bool {
        let is_listed = lookup_in(reply.topics().into_iter().filter_map(|topic| topic.name()));
        self.member.handle_unlisted_topics(now, &is_listed);
        self.tracker.handle_unlisted_topics(&is_listed);
        let by_hand = self.tracker.topics().filter(|_| !self.membership.subscribed);
        let mut is_any_missing = self.member.metadata_topics().any(|name| !is_listed(name));
        for name in self.member.subscription().chain(by_hand).filter(|name| !is_listed(name)) {
            self.troubles.see_refused_topic(&mut self.reports, now, Subject::Topic(name), UNKNOWN);
            is_any_missing = true;
        }
        is_any_missing
    }

    /// Looks for the member's topics in a reply that should name each. Metadata is asked for again
    /// until it does.
    pub(super) fn check_for_left_out_topics(&mut self, reply: &MetadataResponse<'_>) {
        // That error comes with no partitions, and says nothing of whether the topic exists.
        let topics = reply.topics().into_iter();
        let answered =
            topics.filter(|it| it.error_code() != ErrorCode::LEADER_NOT_AVAILABLE.code());
        let is_answered = lookup_in(answered.filter_map(|topic| topic.name()));
        self.waits.see_left_out_topics(self.member.subscription().filter(|it| !is_answered(it)));
        if self.member.metadata_topics().any(|name| !is_answered(name)) {
            self.cluster.refresh_metadata();
        }
    }
}

/// Says whether a name is among `names`.
fn lookup_in<'a>(names: impl Iterator<Item = &'a str> + Clone) -> impl Fn(&str) -> bool {
    #[cfg(feature = "alloc")]
    {
        let names = alloc::collections::BTreeSet::from_iter(names);
        move |name| names.contains(name)
    }
    // The reply fits a fixed buffer, so it is short.
    #[cfg(not(feature = "alloc"))]
    move |name| names.clone().any(|other| other == name)
}
