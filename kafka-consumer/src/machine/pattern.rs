//! Pattern subscriptions. Under the classic protocol the client does the matching, and under
//! KIP-848 the broker.

use core::time::Duration;
use std::{collections::BTreeMap, string::String, vec::Vec};

use kafka_group::{member::Protocol, pattern::TopicPattern};
use kafka_offsets::tracker::ResetPolicy;
use kafka_wire::{ErrorCode, messages::MetadataResponse};

use super::Consumer;
use crate::{Error, Storage};

#[derive(Debug)]
pub(super) struct Pattern {
    /// If the matching is ours, each refresh of metadata starts by listing all topics.
    regex: Option<TopicPattern>,
    /// The refresh under way has no more need of that list.
    matched: bool,
    has_had_list: bool,
    first_list: FirstList,
    /// The application has asked for a rebalance before the first match let the member join.
    pub wants_rebalance: bool,
}

/// The topics that existed at the subscription. Any other has appeared since, and is read from its
/// start whatever the reset policy.
#[derive(Debug)]
enum FirstList {
    /// The reset policy makes no difference between old and new.
    NotNeeded,
    Wanted,
    /// The id of each, and its number of partitions.
    Known(BTreeMap<String, ([u8; 16], u32)>),
}

impl Pattern {
    pub fn outdate(&mut self) {
        self.matched = self.regex.is_none() && !matches!(self.first_list, FirstList::Wanted);
    }

    /// The first of a topic's partitions that did not exist at the subscription, as far as known.
    pub fn first_new_partition(&self, name: &str, id: [u8; 16]) -> u32 {
        let FirstList::Known(topics) = &self.first_list else { return u32::MAX };
        topics.get(name).filter(|(first_id, _)| *first_id == id).map_or(0, |&(_, count)| count)
    }
}

impl<S: Storage> Consumer<S> {
    pub(super) fn start_pattern(&mut self, now: Duration, pattern: &str) -> Result<(), Error> {
        let regex = if self.member.protocol() == Protocol::Classic {
            Some(TopicPattern::new(pattern).map_err(Error::BadPattern)?)
        } else {
            self.member.subscribe_pattern(now, pattern)?;
            None
        };
        let first_list = match self.settings.reset_policy {
            ResetPolicy::Earliest | ResetPolicy::None => FirstList::NotNeeded,
            _ => FirstList::Wanted,
        };
        let pattern = Pattern {
            regex,
            matched: false,
            has_had_list: false,
            first_list,
            wants_rebalance: false,
        };
        self.pattern.insert(pattern).outdate();
        Ok(())
    }

    /// Whether the consumer itself matches a pattern.
    pub(super) fn matches_pattern(&self) -> bool {
        self.pattern.as_ref().is_some_and(|it| it.regex.is_some())
    }

    /// Whether the member cannot join before a broker has listed the topics.
    pub(super) fn awaits_first_match(&self) -> bool {
        self.pattern.as_ref().is_some_and(|it| it.regex.is_some() && !it.has_had_list)
    }

    /// The list can be long, so it is left out of a refresh that only the tracker wants.
    pub(super) fn wants_all_topics(&self) -> bool {
        self.pattern.as_ref().is_some_and(|it| !it.matched) && self.cluster.is_metadata_outdated()
    }

    pub(super) fn handle_all_topics(&mut self, now: Duration, response: &MetadataResponse<'_>) {
        let Some(pattern) = &mut self.pattern else { return };
        pattern.matched = true;
        // A broker that knows no others is starting up, and its list of topics means nothing yet.
        if ErrorCode::new(response.error_code()) != ErrorCode::NONE || response.brokers().is_empty()
        {
            return;
        }
        pattern.has_had_list = true;
        if matches!(pattern.first_list, FirstList::Wanted) {
            let topics = response.topics().into_iter().filter_map(|topic| {
                Some((topic.name()?.into(), (topic.topic_id(), topic.partitions().len() as u32)))
            });
            pattern.first_list = FirstList::Known(topics.collect());
        }
        let Some(regex) = &mut pattern.regex else { return };
        let names = response.topics().into_iter().filter(|topic| !topic.is_internal());
        let names = names.filter_map(|topic| topic.name());
        if self.membership.life != super::group::Life::Running {
            return;
        }
        let names = Vec::from_iter(names.filter(|name| regex.matches(name)));
        match self.member.subscribe(now, names.iter().copied()) {
            Ok(()) if core::mem::take(&mut pattern.wants_rebalance) => self.member.rejoin(now),
            Ok(()) => {}
            Err(error) => self.fail(now, error.into()),
        }
    }
}
