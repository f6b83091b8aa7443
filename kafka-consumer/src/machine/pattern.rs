//! Pattern subscriptions under the classic protocol, where the client does the matching.

use core::time::Duration;
use std::format;

use kafka_group::member::Protocol;
use kafka_wire::{
    ErrorCode, List,
    messages::{MetadataRequest, MetadataResponse},
};
use regex_lite::Regex;

use super::{
    Consumer,
    io::Sent,
    link::{CONTROL, Purpose},
};
use crate::{Error, Storage};

/// A pattern. Each refresh of metadata starts by listing all topics and matching them anew.
#[derive(Debug)]
pub(super) struct Pattern {
    regex: Regex,
    /// The refresh under way has listed the topics.
    matched: bool,
    /// The application has asked for a rebalance before the first match let the member join.
    pub wants_rebalance: bool,
}

impl Pattern {
    pub fn outdate(&mut self) {
        self.matched = false;
    }
}

impl<S: Storage> Consumer<S> {
    /// Says whether the matching is ours to do.
    pub(super) fn match_pattern(&mut self, pattern: &str) -> Result<bool, Error> {
        if self.member.protocol() != Protocol::Classic {
            return Ok(false);
        }
        // Alone first: wrapped, `a)(b` would pass.
        let regex = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
        self.pattern = Some(Pattern {
            regex: regex.map_err(|_| Error::BadPattern)?,
            matched: false,
            wants_rebalance: false,
        });
        Ok(true)
    }

    pub(super) fn send_all_topics(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        if self.pattern.as_ref().is_none_or(|pattern| pattern.matched) {
            return Ok(None);
        }
        let row = &mut self.links.rows[CONTROL];
        let version = row.client.version::<MetadataRequest>(1..=13)?;
        let request = MetadataRequest::new().with_topics(None::<List<_>>);
        let (config, timeout) = (self.settings.connection(), self.settings.tuning.request_timeout);
        let len = row.client.send(now, &config, &request, version, timeout, (), buffer)?;
        row.pending = Some(Purpose::AllTopics);
        Ok(Some(len))
    }

    pub(super) fn handle_all_topics(&mut self, now: Duration, response: &MetadataResponse<'_>) {
        let Some(pattern) = &mut self.pattern else { return };
        pattern.matched = true;
        // A broker that knows no others is starting up, and its list of topics means nothing yet.
        if ErrorCode::new(response.error_code()) != ErrorCode::NONE || response.brokers().is_empty()
        {
            return;
        }
        let names = response.topics().into_iter().filter(|topic| !topic.is_internal());
        let names = names.filter_map(|topic| topic.name());
        if self.membership.life != super::group::Life::Running {
            return;
        }
        match self.member.subscribe(now, names.filter(|name| pattern.regex.is_match(name))) {
            Ok(()) if core::mem::take(&mut pattern.wants_rebalance) => self.member.rejoin(now),
            Ok(()) => {}
            Err(error) => self.fail(now, error.into()),
        }
    }
}
