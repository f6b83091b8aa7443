//! A pattern subscription. Under the classic protocol the client does the matching, and under
//! KIP-848 the broker.

use core::{mem, time::Duration};
use std::{collections::BTreeMap, string::String};

use kafka_group::{
    member::{ErrorKind, Phase, Protocol},
    pattern::TopicPattern,
};
use kafka_offsets::tracker::ResetPolicy;
use kafka_wire::{ErrorCode, messages::MetadataResponse};

use crate::{Error, Storage, machine::context::Context};

#[derive(Debug)]
pub(in crate::machine) struct Pattern {
    /// If the matching is ours, each refresh of metadata starts by listing all topics.
    regex: Option<TopicPattern>,
    /// The refresh under way has yet to get that list.
    needs_list: bool,
    has_had_list: bool,
    first_list: FirstList,
    /// The application has asked for a rebalance before the first match let the member join.
    wants_rebalance: bool,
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
    /// Subscribes the member at once if the broker does the matching, and else at the first match.
    pub fn subscribe<S: Storage>(
        now: Duration,
        cx: &mut Context<S>,
        pattern: &str,
    ) -> Result<Self, Error> {
        let regex = if cx.member.protocol() == Protocol::Classic {
            Some(TopicPattern::new(pattern).map_err(Error::BadPattern)?)
        } else {
            cx.member.subscribe_pattern(now, pattern)?;
            None
        };
        let first_list = match cx.settings.reset_policy {
            ResetPolicy::Earliest | ResetPolicy::None => FirstList::NotNeeded,
            _ => FirstList::Wanted,
        };
        let mut pattern = Self {
            regex,
            needs_list: false,
            has_had_list: false,
            first_list,
            wants_rebalance: false,
        };
        pattern.prepare_next_refresh();
        Ok(pattern)
    }

    /// The application has asked for a rebalance while the member is in this phase.
    pub fn note_rejoin(&mut self, phase: Phase) {
        self.wants_rebalance = phase == Phase::Unsubscribed;
    }

    pub(super) fn prepare_next_refresh(&mut self) {
        self.needs_list = self.regex.is_some() || matches!(self.first_list, FirstList::Wanted);
    }

    pub(super) fn needs_list(&self) -> bool {
        self.needs_list
    }

    pub(super) fn is_matched_here(&self) -> bool {
        self.regex.is_some()
    }

    pub(super) fn awaits_first_match(&self) -> bool {
        self.is_matched_here() && !self.has_had_list
    }

    /// The first of a topic's partitions that did not exist at the subscription, as far as known.
    pub(super) fn first_new_partition(&self, name: &str, id: [u8; 16]) -> u32 {
        let FirstList::Known(topics) = &self.first_list else { return u32::MAX };
        topics.get(name).filter(|(first_id, _)| *first_id == id).map_or(0, |&(_, count)| count)
    }

    /// Takes a reply that lists all topics.
    pub(super) fn handle_list<S: Storage>(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        response: &MetadataResponse<'_>,
    ) {
        self.needs_list = false;
        // A broker that knows no others is starting up, and its list of topics means nothing yet.
        if ErrorCode::new(response.error_code()) != ErrorCode::NONE || response.brokers().is_empty()
        {
            return;
        }
        self.has_had_list = true;
        if matches!(self.first_list, FirstList::Wanted) {
            let topics = response.topics().into_iter().filter_map(|topic| {
                Some((topic.name()?.into(), (topic.topic_id(), topic.partitions().len() as u32)))
            });
            self.first_list = FirstList::Known(topics.collect());
        }
        let Some(regex) = self.regex.as_mut().filter(|_| cx.lifecycle.is_running()) else { return };
        let excludes = cx.settings.tuning.exclude_internal_topics;
        let names = response.topics().into_iter().filter(|it| !(excludes && it.is_internal()));
        let names = names.filter_map(|topic| topic.name());
        let names = match regex.select(names) {
            Ok(names) => names,
            Err(error) => return cx.fail(now, Error::BadPattern(error)),
        };
        match cx.member.subscribe(now, names.iter().copied()) {
            Ok(()) if mem::take(&mut self.wants_rebalance) => cx.member.rejoin(now),
            Ok(()) => {}
            // The member has failed and is still leaving. Its own error is the one to end with.
            Err(error) if error.kind() == ErrorKind::Misuse => {}
            Err(error) => cx.fail(now, error.into()),
        }
    }
}
