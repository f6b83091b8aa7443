//! Building a broker's next fetch, within the budget for buffers and as a change to its fetch
//! session (KIP-227) where there is one.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_offsets::tracker::{PartitionView, Partitions};
use kafka_wire::{
    List, Sink,
    messages::{
        FetchRequest,
        fetch_request::{FetchPartition, FetchTopic, ForgottenTopic},
    },
};

use super::{
    Fetcher,
    feed::{Asked, Feed, Mention},
    frames::Frames,
    response::FIRST_BATCH_WHOLE,
};
use crate::{
    Consumer, Isolation, Storage,
    config::Tuning,
    machine::routing::{Purpose, Sent},
};

pub(super) const FIRST_WITH_SESSIONS: i16 = 7;
pub(super) const LAST_BY_NAME: i16 = 12;
const NEWEST: i16 = 17;
/// Room for the fields of a reply that are not records: in all, and for each partition.
const REPLY_OVERHEAD: (usize, usize) = (64, 64);
/// The longest that a fetch may wait while it keeps a frame from a broker that has records.
const BRIEF_WAIT: Duration = Duration::from_millis(5);

/// What a look at a broker's partitions found.
#[derive(Debug, Default)]
struct Survey {
    fetchable: usize,
    /// Of those, how many have nothing buffered.
    empty: usize,
    /// How many of the session's partitions we can still name.
    remembered: usize,
    lacks_ids: bool,
    name_bytes: usize,
}

impl Survey {
    /// How many bytes of records the host's buffer holds in a reply.
    fn room(&self, tuning: &Tuning) -> usize {
        let overhead = REPLY_OVERHEAD.0 + self.fetchable * REPLY_OVERHEAD.1 + self.name_bytes;
        (tuning.receive_capacity as usize).saturating_sub(overhead)
    }
}

impl<S: Storage> Consumer<S> {
    pub(in crate::machine) fn send_fetch(
        &mut self,
        now: Duration,
        route: Route,
        buffer: &mut [u8],
    ) -> Sent {
        let Some(survey) = self.survey(route) else { return Ok(None) };
        if !self.cluster.poll_ready(now, route) {
            return Ok(None);
        }
        let Some(max_bytes) = self.fetch_size(route, &survey) else {
            self.fetcher.session(route).nothing_to_fetch_at = Some(self.revision());
            if survey.empty > 0 {
                self.evict_blocked(route);
            }
            return Ok(None);
        };
        let newest = if survey.lacks_ids { LAST_BY_NAME } else { NEWEST };
        let version =
            match self.cluster.client(route).map(|it| it.version::<FetchRequest>(2..=newest)) {
                Some(Ok(version)) => version,
                unusable => {
                    unusable
                        .and_then(Result::err)
                        .inspect(|&error| self.cluster.reject(now, route, error));
                    return Ok(None);
                }
            };
        let session = self.fetcher.session(route);
        if survey.remembered != session.members {
            session.epoch = 0;
        }
        (session.members, session.version) = (survey.fetchable, version);
        let session = *session;
        self.mention_partitions(route);
        let longest = if self.holds_others_up(now, route) { BRIEF_WAIT } else { Duration::MAX };

        let tuning = &self.settings.tuning;
        // Before a reply had a limit of its own, a message above its partition's was cut. So that
        // limit must not shrink with the buffers that happen to be free, and is shared out only
        // after a reply that did not fit.
        let partition_bytes = match version {
            FIRST_BATCH_WHOLE.. => max_bytes,
            _ if session.one_batch => (survey.room(tuning) / survey.fetchable).max(1) as u32,
            _ => survey.room(tuning).max(1) as u32,
        };
        let mentions = Mentions::<S> {
            partitions: self.tracker.partitions(),
            feeds: &self.fetcher.feeds,
            first_feed: session.first_feed,
            partition_bytes: tuning.partition_fetch_bytes.min(partition_bytes).cast_signed(),
        };
        let (topics, forgotten) = (
            |out: &mut Sink<FetchTopic>| mentions.fetched(out),
            |out: &mut Sink<ForgottenTopic>| mentions.forgotten(out),
        );
        let mut request = FetchRequest::new()
            .with_max_wait_ms(tuning.fetch_max_wait.min(longest).as_millis() as i32)
            .with_min_bytes(tuning.fetch_min_bytes.min(max_bytes).cast_signed())
            .with_max_bytes(max_bytes.cast_signed())
            .with_isolation_level(i8::from(tuning.isolation == Isolation::ReadCommitted))
            .with_rack_id(&self.settings.rack)
            .with_topics(List::from_fn(&topics));
        if version >= FIRST_WITH_SESSIONS {
            request = request
                .with_session_id(session.id)
                .with_session_epoch(session.epoch)
                .with_forgotten_topics_data(List::from_fn(&forgotten));
        }
        let timeout = self.settings.request_timeout.saturating_add(tuning.fetch_max_wait);
        let sent = self.cluster.send(now, route, |client, config| {
            client.send(now, config, &request, version, timeout, Purpose::Fetch, buffer).map(Some)
        });
        if matches!(sent, Ok(Some(_))) {
            self.fetcher.frames.reserve(route, max_bytes as usize);
            self.fetcher.next_route = route.index() + 1;
        } else {
            // The feeds now hold what the broker has not been told.
            self.fetcher.session(route).epoch = 0;
        }
        Ok(sent?)
    }

    /// Looks at a broker's partitions, if any of them should be fetched.
    fn survey(&mut self, route: Route) -> Option<Survey> {
        let revision = self.revision();
        if self.fetcher.session(route).nothing_to_fetch_at == Some(revision) {
            return None;
        }
        let mut survey = Survey::default();
        for view in self.tracker.partitions().iter() {
            let feed = self.fetcher.feed_for(&view);
            let is_empty = feed.front().is_none();
            survey.remembered += usize::from(feed.is_asked_on(route));
            if self.should_fetch(route, &view) {
                survey.fetchable += 1;
                survey.empty += usize::from(is_empty);
                survey.lacks_ids |= view.topic_id().is_none();
                survey.name_bytes += view.topic().len();
            }
        }
        if survey.fetchable == 0 {
            self.fetcher.session(route).nothing_to_fetch_at = Some(revision);
            return None;
        }
        Some(survey)
    }

    fn should_fetch(&self, route: Route, view: &PartitionView<'_>) -> bool {
        self.fetcher.source_of(view) == self.cluster.node(route)
            && view.fetchable().is_some()
            && self.tracker.deliverable(view.reading()).is_some()
            && self.fetcher.feeds[view.reading().index()].is_hungry()
    }

    /// Whether a fetch on `route` takes the last frame, while another broker is known to have
    /// records.
    fn holds_others_up(&self, now: Duration, route: Route) -> bool {
        let is_waiting = |(other, _)| {
            let is_behind = |view: PartitionView<'_>| {
                view.log_end() > view.fetched().map(|at| at.offset())
                    && self.should_fetch(other, &view)
            };
            (other != route && self.cluster.client(other).is_some_and(|it| it.is_ready(now)))
                && self.tracker.partitions().iter().any(is_behind)
        };
        // Knowing that there is one broker keeps the rest out of a firmware.
        <S::Links<()> as crate::storage::List<()>>::CAPACITY > 3
            && self.fetcher.frames.is_at_last()
            && self.cluster.brokers().any(is_waiting)
    }

    /// How many bytes of records to ask for, if there is a buffer for them.
    fn fetch_size(&mut self, route: Route, survey: &Survey) -> Option<u32> {
        let tuning = &self.settings.tuning;
        let budget = tuning.max_buffered_bytes as usize;
        let left = self.fetcher.frames.allowance(route, budget)?;
        let brokers = self.cluster.brokers().filter(|&(route, _)| self.cluster.is_connected(route));
        let session = *self.fetcher.session(route);
        let share = budget / (brokers.count().max(1) * Frames::<S>::PER_ROUTE);
        let limits = [
            left,
            if session.one_batch { 1 } else { share },
            session.size_limit.bytes().max(tuning.fetch_min_bytes) as usize,
            tuning.fetch_max_bytes as usize,
            (tuning.partition_fetch_bytes as usize).saturating_mul(survey.fetchable),
            survey.room(tuning),
        ];
        limits.into_iter().min().map(|bytes| bytes.max(1) as u32)
    }

    /// Partitions that are paused or wait for acks keep their batches, until they are all that
    /// stands between a hungry partition and a buffer.
    fn evict_blocked(&mut self, route: Route) {
        // Once a route has all the frames that it may, those of other routes are no help to it.
        let is_full = self.fetcher.frames.is_full(route);
        let in_the_way = |fetcher: &Fetcher<S>, index: usize| {
            let mut spans = fetcher.feeds[index].spans().iter();
            spans.any(|span| !is_full || fetcher.frames.route_of(span.frame) == route)
        };
        let mut stocked = self.fetcher.stocked.iter().map(|&index| index as usize);
        if stocked.any(|index| in_the_way(&self.fetcher, index) && self.can_deliver(index)) {
            return;
        }
        for at in 0..self.fetcher.stocked.len() {
            let index = self.fetcher.stocked[at] as usize;
            if in_the_way(&self.fetcher, index) {
                self.fetcher.drop_batches(index);
                self.tracker.rewind(self.fetcher.feeds[index].reading);
            }
        }
    }

    /// Decides what the request says of each partition: only what the session does not know.
    fn mention_partitions(&mut self, route: Route) {
        let incremental = self.fetcher.session(route).epoch != 0;
        for view in self.tracker.partitions().iter() {
            let wanted = view.fetchable().filter(|_| self.should_fetch(route, &view)).map(|from| {
                Asked { route, offset: from.offset(), leader_epoch: view.leader_epoch() }
            });
            let feed = &mut self.fetcher.feeds[view.reading().index()];
            let here = feed.is_asked_on(route);
            feed.mention = match wanted {
                Some(_) if !incremental || feed.asked != wanted => Mention::Fetch,
                None if incremental && here => Mention::Forget,
                _ => Mention::Nothing,
            };
            if here || wanted.is_some() {
                feed.asked = wanted;
            }
        }
    }
}

impl<S: Storage> Feed<S> {
    pub(super) fn is_asked_on(&self, route: Route) -> bool {
        self.asked.is_some_and(|asked| asked.route == route)
    }
}

/// The lists of a request, read from the feeds' mentions.
struct Mentions<'a, S: Storage> {
    partitions: Partitions<'a>,
    feeds: &'a [Feed<S>],
    first_feed: usize,
    partition_bytes: i32,
}

impl<'a, S: Storage> Mentions<'a, S> {
    fn fetched(&self, out: &mut Sink<FetchTopic>) {
        for wrapped in [false, true] {
            for topic in self.partitions.by_topic() {
                let views = self
                    .marked(topic, Mention::Fetch)
                    .filter(|view| (view.reading().index() < self.first_feed) == wrapped);
                let Some(first) = views.clone().next() else { continue };
                let partitions = views.filter_map(|view| {
                    let partition = FetchPartition::new()
                        .with_partition(view.partition())
                        .with_current_leader_epoch(view.leader_epoch())
                        .with_partition_max_bytes(self.partition_bytes);
                    Some(partition.with_fetch_offset(view.fetchable()?.offset()))
                });
                out.push(
                    FetchTopic::new()
                        .with_topic(first.topic())
                        .with_topic_id(first.topic_id().unwrap_or_default())
                        .with_partitions(List::from_fn(&|out| out.extend(partitions.clone()))),
                );
            }
        }
    }

    fn forgotten(&self, out: &mut Sink<ForgottenTopic>) {
        for topic in self.partitions.by_topic() {
            let views = self.marked(topic, Mention::Forget);
            let Some(first) = views.clone().next() else { continue };
            let partitions = views.map(|view| view.partition());
            out.push(
                ForgottenTopic::new()
                    .with_topic(first.topic())
                    .with_topic_id(first.topic_id().unwrap_or_default())
                    .with_partitions(List::from_fn(&|out| out.extend(partitions.clone()))),
            );
        }
    }

    fn marked(
        &self,
        topic: Partitions<'a>,
        mention: Mention,
    ) -> impl Iterator<Item = PartitionView<'a>> + Clone + use<'a, S> {
        let feeds = self.feeds;
        topic.iter().filter(move |view| feeds[view.reading().index()].mention == mention)
    }
}
