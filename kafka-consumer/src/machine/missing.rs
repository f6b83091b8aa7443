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
        let names = reply.topics().into_iter().filter_map(|topic| topic.name());
        #[cfg(feature = "alloc")]
        let names = alloc::collections::BTreeSet::from_iter(names);
        #[cfg(feature = "alloc")]
        let is_listed = |name: &str| names.contains(name);
        // The reply fits a fixed buffer, so it is short.
        #[cfg(not(feature = "alloc"))]
        let is_listed = |name: &str| names.clone().any(|other| other == name);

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
}
