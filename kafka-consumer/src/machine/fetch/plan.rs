//! Building a broker's next fetch, within the budget for buffers and as a change to its fetch
//! session (KIP-227) where there is one.

use core::time::Duration;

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
    machine::{
        io::Sent,
        link::{FIRST_BROKER, Purpose, State},
    },
};

const FIRST_WITH_SESSIONS: i16 = 7;
pub(super) const LAST_BY_NAME: i16 = 12;
const NEWEST: i16 = 17;
/// Room for the fields of a reply that are not records: in all, and for each partition.
const REPLY_OVERHEAD: (usize, usize) = (64, 64);
/// The longest that a fetch may wait while it keeps a frame from a broker that has records.
const BRIEF_WAIT: Duration = Duration::from_millis(5);

#[derive(Debug, Clone, Copy)]
pub(in crate::machine) struct FetchSession {
    pub(super) id: i32,
    /// That of the next request. At 0 it names every partition and starts a session.
    pub(super) epoch: i32,
    /// How many partitions the broker remembers.
    members: usize,
    /// The feed after the last that got records. A full fetch starts there, so that each partition
    /// gets its turn at the front, where a batch is sent whatever its size.
    pub(super) first_feed: usize,
    nothing_to_fetch_at: Option<u64>,
    /// The last reply did not fit the host's buffer, so the next may bring one batch and no more.
    pub(super) one_batch: bool,
}

impl FetchSession {
    pub const NONE: Self = Self {
        id: 0,
        epoch: 0,
        members: 0,
        first_feed: 0,
        nothing_to_fetch_at: None,
        one_batch: false,
    };
}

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
    pub(in crate::machine) fn wants_to_fetch(&mut self, link: usize) -> bool {
        self.survey(link).is_some()
    }

    /// The link has closed, and its session and its fetch in flight with it.
    pub(in crate::machine) fn end_fetch_session(&mut self, link: usize) {
        if link >= FIRST_BROKER {
            self.links.rows[link].session.epoch = 0;
            self.fetcher.frames.settle(link, 0);
            self.fetcher.stir();
        }
    }

    pub(in crate::machine) fn send_fetch(
        &mut self,
        now: Duration,
        link: usize,
        buffer: &mut [u8],
    ) -> Sent {
        let Some(survey) = self.survey(link) else { return Ok(None) };
        let Some(max_bytes) = self.fetch_size(link, &survey) else {
            self.links.rows[link].session.nothing_to_fetch_at = Some(self.revision());
            if survey.empty > 0 {
                self.evict_blocked(link);
            }
            return Ok(None);
        };
        let newest = if survey.lacks_ids { LAST_BY_NAME } else { NEWEST };
        let version = self.links.rows[link].client.version::<FetchRequest>(2..=newest)?;
        let session = &mut self.links.rows[link].session;
        if survey.remembered != session.members {
            session.epoch = 0;
        }
        session.members = survey.fetchable;
        self.mention_partitions(link);
        let longest = if self.holds_others_up(link) { BRIEF_WAIT } else { Duration::MAX };

        let (tuning, row) = (&self.settings.tuning, &mut self.links.rows[link]);
        // Before a reply had a limit of its own, a message above its partition's was cut. So that
        // limit must not shrink with the buffers that happen to be free, and is shared out only
        // after a reply that did not fit.
        let partition_bytes = match version {
            FIRST_BATCH_WHOLE.. => max_bytes,
            _ if row.session.one_batch => (survey.room(tuning) / survey.fetchable).max(1) as u32,
            _ => survey.room(tuning).max(1) as u32,
        };
        let mentions = Mentions::<S> {
            partitions: self.tracker.partitions(),
            feeds: &self.fetcher.feeds,
            first_feed: row.session.first_feed,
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
                .with_session_id(row.session.id)
                .with_session_epoch(row.session.epoch)
                .with_forgotten_topics_data(List::from_fn(&forgotten));
        }
        let timeout = row.patience(tuning.request_timeout.saturating_add(tuning.fetch_max_wait));
        let sent = row.client.send(
            now,
            &self.settings.connection(),
            &request,
            version,
            timeout,
            (),
            buffer,
        );
        let len = sent.inspect_err(|_| row.session.epoch = 0)?;
        row.pending = Some(Purpose::Fetch);
        self.fetcher.frames.reserve(link, max_bytes as usize);
        self.links.turn = link + 1;
        Ok(Some(len))
    }

    /// Looks at a broker's partitions, if any of them should be fetched.
    fn survey(&mut self, link: usize) -> Option<Survey> {
        let revision = self.revision();
        if self.links.rows[link].session.nothing_to_fetch_at == Some(revision) {
            return None;
        }
        let mut survey = Survey::default();
        for view in self.tracker.partitions().iter() {
            let feed = self.fetcher.feed_for(&view);
            let is_empty = feed.front().is_none();
            survey.remembered += usize::from(feed.is_asked_on(link));
            if self.should_fetch(link, &view) {
                survey.fetchable += 1;
                survey.empty += usize::from(is_empty);
                survey.lacks_ids |= view.topic_id().is_none();
                survey.name_bytes += view.topic().len();
            }
        }
        if survey.fetchable == 0 {
            self.links.rows[link].session.nothing_to_fetch_at = Some(revision);
            return None;
        }
        Some(survey)
    }

    fn should_fetch(&self, link: usize, view: &PartitionView<'_>) -> bool {
        self.source_of(view) == self.links.rows[link].node
            && view.fetchable().is_some()
            && self.tracker.deliverable(view.reading()).is_some()
            && self.fetcher.feeds[view.reading().index()].is_hungry()
    }

    /// Whether a fetch on `link` takes the last frame, while another broker is known to have
    /// records.
    fn holds_others_up(&self, link: usize) -> bool {
        let is_waiting = |other: usize| {
            let row = &self.links.rows[other];
            let is_behind = |view: PartitionView<'_>| {
                view.log_end() > view.fetched().map(|at| at.offset())
                    && self.should_fetch(other, &view)
            };
            (other != link && row.state == State::Open && row.pending.is_none())
                && self.tracker.partitions().iter().any(is_behind)
        };
        // Knowing that there is one broker keeps the rest out of a firmware.
        <S::Links<()> as crate::storage::List<()>>::CAPACITY > FIRST_BROKER + 1
            && self.fetcher.frames.is_at_last()
            && (FIRST_BROKER..self.links.rows.len()).any(is_waiting)
    }

    /// How many bytes of records to ask for, if there is a buffer for them.
    fn fetch_size(&self, link: usize, survey: &Survey) -> Option<u32> {
        let tuning = &self.settings.tuning;
        let budget = tuning.max_buffered_bytes as usize;
        let left = self.fetcher.frames.allowance(link, budget)?;
        let brokers = self.links.rows[FIRST_BROKER..].iter().filter(|row| row.state != State::Down);
        let share = budget / (brokers.count().max(1) * Frames::<S>::PER_LINK);
        let limits = [
            left,
            if self.links.rows[link].session.one_batch { 1 } else { share },
            tuning.fetch_max_bytes as usize,
            (tuning.partition_fetch_bytes as usize).saturating_mul(survey.fetchable),
            survey.room(tuning),
        ];
        limits.into_iter().min().map(|bytes| bytes.max(1) as u32)
    }

    /// Partitions that are paused or wait for acks keep their batches, until they are all that
    /// stands between a hungry partition and a buffer.
    fn evict_blocked(&mut self, link: usize) {
        // Once a link has all the frames that it may, those of other links are no help to it.
        let is_full = self.fetcher.frames.is_full(link);
        let in_the_way = |fetcher: &Fetcher<S>, index: usize| {
            let mut spans = fetcher.feeds[index].spans().iter();
            spans.any(|span| !is_full || fetcher.frames.link_of(span.frame) == link)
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
    fn mention_partitions(&mut self, link: usize) {
        let incremental = self.links.rows[link].session.epoch != 0;
        for view in self.tracker.partitions().iter() {
            let wanted =
                view.fetchable().filter(|_| self.should_fetch(link, &view)).map(|from| Asked {
                    link: link as u16,
                    offset: from.offset(),
                    leader_epoch: view.leader_epoch(),
                });
            let feed = &mut self.fetcher.feeds[view.reading().index()];
            let here = feed.is_asked_on(link);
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
    pub(super) fn is_asked_on(&self, link: usize) -> bool {
        self.asked.is_some_and(|asked| usize::from(asked.link) == link)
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
