//! Building a broker's next fetch, within the budget for buffers and as a change to its fetch
//! session (KIP-227) where there is one.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_offsets::tracker::PartitionView;
use kafka_wire::{
    List, Sink,
    messages::{
        FetchRequest,
        fetch_request::{FetchTopic, ForgottenTopic},
    },
};

use super::{
    eviction::Shortage,
    frames::Frames,
    lists::Lists,
    partition::{Asked, Pace},
    session::{FIRST_BATCH_WHOLE, FIRST_WITH_SESSIONS, FetchSession, LAST_BY_NAME},
    table::FetchTable,
};
use crate::{
    Isolation, Storage,
    config::Tuning,
    machine::context::{Context, Purpose, Sent},
};

const NEWEST: i16 = 17;
/// Room for the fields of a reply that are not records: in all, and for each partition.
const REPLY_OVERHEAD: (usize, usize) = (64, 64);
/// The longest that a fetch may wait while it holds up a partition that has records.
const BRIEF_WAIT: Duration = Duration::from_millis(5);

/// The partitions that there are to fetch from a broker.
#[derive(Debug, Default)]
struct Wanted {
    count: usize,
    /// Some could deliver, and have nothing buffered.
    has_empty: bool,
    /// Some of those may have more in their logs.
    has_starving: bool,
    /// How many partitions of all brokers have records, here or in their logs.
    busy: usize,
    /// Of those that have more in their logs and are left out, the fewest times that one has been.
    least_left_out: Option<u8>,
    /// How many of the session's partitions we can still name.
    remembered: usize,
    lacks_ids: bool,
    name_bytes: usize,
}

impl Wanted {
    /// How many bytes of records the host's buffer holds in a reply.
    fn room(&self, tuning: &Tuning) -> usize {
        let overhead = REPLY_OVERHEAD.0 + self.count * REPLY_OVERHEAD.1 + self.name_bytes;
        (tuning.receive_capacity as usize).saturating_sub(overhead)
    }
}

/// Builds one fetch for the broker at `route`.
pub(super) struct RequestBuilder<'a, S: Storage> {
    pub now: Duration,
    pub route: Route,
    pub cx: &'a mut Context<S>,
    pub table: &'a mut FetchTable<S>,
    pub session: &'a mut FetchSession,
}

impl<S: Storage> RequestBuilder<'_, S> {
    /// Sends the fetch, if there is something to ask for and a frame for the reply.
    pub fn send(mut self, buffer: &mut [u8]) -> Sent {
        let Some(wanted) = self.find_wanted() else { return Ok(None) };
        if !self.cx.cluster.poll_ready(self.now, self.route) {
            return Ok(None);
        }
        let Some(max_bytes) = self.find_room(&wanted) else { return Ok(None) };
        let Some(version) = self.choose_version(&wanted) else { return Ok(None) };
        self.session.start_request(version, wanted.remembered, wanted.count);
        self.list_partitions();

        let sent = self.write(&wanted, max_bytes, buffer);
        if matches!(sent, Ok(Some(_))) {
            self.table.frames_mut().reserve(self.route, self.session.expect_reply(max_bytes));
        } else {
            // The rows now hold what the broker has not been told.
            self.session.restart();
        }
        sent
    }

    fn find_wanted(&mut self) -> Option<Wanted> {
        let revision = self.table.revision(&self.cx.tracker);
        if self.session.is_idle_at(revision) {
            return None;
        }
        if self.table.frames().is_full(self.route) && !self.table.is_gathering() {
            self.wait_for_room();
            return None;
        }
        let mut wanted = Wanted::default();
        for view in self.cx.tracker.partitions().iter() {
            let row = self.table.row_for(&view);
            let (is_empty, times_left_out) = (row.queue.is_empty(), row.times_left_out);
            wanted.busy += usize::from(!is_empty || is_behind(&view));
            wanted.remembered += usize::from(row.is_asked_on(self.route));
            if self.should_fetch(self.route, &view) {
                wanted.count += 1;
                if is_empty && self.cx.tracker.deliverable(view.reading()).is_some() {
                    wanted.has_empty = true;
                    wanted.has_starving |= is_behind(&view) || view.log_end().is_none();
                }
                wanted.lacks_ids |= view.topic_id().is_none();
                wanted.name_bytes += view.topic().len();
            } else if self.is_left_out(&view) {
                let least = wanted.least_left_out.get_or_insert(times_left_out);
                *least = times_left_out.min(*least);
            }
        }
        if wanted.count == 0 {
            self.session.set_idle_at(revision);
            return None;
        }
        Some(wanted)
    }

    /// A partition that waits for acks is fetched too, so that its next records are there in time.
    fn should_fetch(&self, route: Route, view: &PartitionView<'_>) -> bool {
        let row = self.table.row(view);
        let has_enough = match row.pace {
            Pace::Active => row.queue.has_read_ahead() && !self.table.is_gathering(),
            _ if self.table.eviction.is_crowded() => !row.queue.is_empty(),
            _ => row.queue.has_read_ahead(),
        };
        self.table.source_of(view) == self.cx.cluster.node(route)
            && view.fetchable().is_some()
            && !view.is_committing_start()
            && row.can_fetch()
            && !has_enough
    }

    /// Whether a partition that is not to be fetched now would bring records from this broker.
    fn is_left_out(&self, view: &PartitionView<'_>) -> bool {
        view.is_reading()
            && is_behind(view)
            && self.table.source_of(view) == self.cx.cluster.node(self.route)
    }

    fn wait_for_room(&mut self) {
        self.session.set_idle_at(self.table.revision(&self.cx.tracker));
        self.table.note_waiting_fetch();
    }

    /// How many bytes of records to ask for, if there is room for them. If not, it may make some.
    fn find_room(&mut self, wanted: &Wanted) -> Option<u32> {
        let budget = self.cx.settings.tuning.max_buffered_bytes as usize;
        let (left, frames) = (self.table.allowance(budget), self.table.frames());
        let parked: usize = frames.parked().map(|(_, bytes)| bytes).sum();
        let shortage = Shortage {
            has_empty: wanted.has_empty,
            has_starving: wanted.has_starving,
            is_stuck: left.is_none() && !frames.has_active(),
            is_cramped: parked > budget - budget / 8,
        };
        let revision = self.table.revision(&self.cx.tracker);
        if left.is_none() {
            self.wait_for_room();
            self.table.note_fetch_over_budget();
        }
        if self.table.eviction.decide(self.now, shortage) {
            self.table.evict(&mut self.cx.tracker);
        }
        // After an eviction, the host first hears of the frame, and the partitions are counted again.
        let left = left.filter(|_| self.table.revision(&self.cx.tracker) == revision)?;
        Some(self.max_bytes(wanted, left))
    }

    /// The most to ask for one partition, if all that have records must fit the buffers together.
    /// Half of those is left for the parts of frames that have been read.
    fn fair_share(&self, wanted: &Wanted) -> u32 {
        let budget = self.cx.settings.tuning.max_buffered_bytes as usize;
        let share = (budget / 2 / wanted.busy.max(2)).max(1);
        if self.table.eviction.is_crowded() { share as u32 } else { u32::MAX }
    }

    fn max_bytes(&self, wanted: &Wanted, left: usize) -> u32 {
        let (cluster, tuning) = (&self.cx.cluster, &self.cx.settings.tuning);
        let budget = tuning.max_buffered_bytes as usize;
        let brokers = cluster.brokers().filter(|&(route, _)| cluster.is_connected(route));
        let share = budget / (brokers.count().max(1) * Frames::<S>::PER_ROUTE);
        let limits = [
            if self.session.is_limited_to_one_batch() { 1 } else { share },
            self.session.size_limit().max(tuning.fetch_min_bytes) as usize,
            tuning.fetch_max_bytes as usize,
            (tuning.partition_fetch_bytes as usize).saturating_mul(wanted.count),
            wanted.room(tuning),
        ];
        limits.into_iter().fold(left, usize::min).max(1) as u32
    }

    /// A broker that has no version in common with us has its connection closed, with that cause.
    fn choose_version(&mut self, wanted: &Wanted) -> Option<i16> {
        let newest = if wanted.lacks_ids { LAST_BY_NAME } else { NEWEST };
        let version = self.cx.cluster.client(self.route)?.version::<FetchRequest>(2..=newest);
        version.map_err(|error| self.cx.cluster.reject(self.now, self.route, error)).ok()
    }

    fn list_partitions(&mut self) {
        let (route, is_incremental) = (self.route, !self.session.is_full());
        for view in self.cx.tracker.partitions().iter() {
            let wanted = view.fetchable().filter(|_| self.should_fetch(route, &view)).map(|from| {
                Asked { route, offset: from.offset(), leader_epoch: view.leader_epoch() }
            });
            let is_left_out = wanted.is_none() && self.is_left_out(&view);
            let row = &mut self.table[view.reading().index()];
            row.ask(route, wanted, is_incremental);
            if wanted.is_some() || is_left_out {
                row.times_left_out =
                    if is_left_out { row.times_left_out.saturating_add(1) } else { 0 };
            }
        }
    }

    /// Whether this fetch takes the last frame, while another broker is known to have records.
    fn holds_others_up(&self) -> bool {
        let Context { cluster, tracker, .. } = &*self.cx;
        let is_waiting = |(other, _)| {
            let has_more = |view| is_behind(&view) && self.should_fetch(other, &view);
            other != self.route
                && cluster.client(other).is_some_and(|it| it.is_ready(self.now))
                && tracker.partitions().iter().any(has_more)
        };
        // Knowing that there is one broker keeps the rest out of a firmware.
        <S::Links<()> as crate::storage::List<()>>::CAPACITY > 3
            && self.table.frames().is_at_last()
            && cluster.brokers().any(is_waiting)
    }

    fn write(&mut self, wanted: &Wanted, max_bytes: u32, buffer: &mut [u8]) -> Sent {
        let longest_wait = match wanted.least_left_out {
            _ if self.holds_others_up() => BRIEF_WAIT,
            // It may soon want more, and must not wait for the idle ones then. The wait doubles, so
            // it is never longer than the partition has been left out.
            Some(times) => BRIEF_WAIT.saturating_mul(1 << times.min(24)),
            None => Duration::MAX,
        };
        let fair_share = self.fair_share(wanted);
        let Context { cluster, tracker, settings, .. } = &mut *self.cx;
        let (tuning, session, version) = (&settings.tuning, &*self.session, self.session.version());
        // Before a reply had a limit of its own, a message above its partition's was cut. So that
        // limit must not shrink with the buffers that happen to be free, and is shared out only
        // after a reply that did not fit.
        let partition_bytes = match version {
            FIRST_BATCH_WHOLE.. => max_bytes.min(fair_share),
            _ if session.is_limited_to_one_batch() => {
                (wanted.room(tuning) / wanted.count).max(1) as u32
            }
            _ => wanted.room(tuning).max(1) as u32,
        };
        let lists = Lists {
            partitions: tracker.partitions(),
            table: self.table,
            first_row: session.first_row(),
            partition_bytes: tuning.partition_fetch_bytes.min(partition_bytes).cast_signed(),
        };
        let topics = |out: &mut Sink<FetchTopic>| lists.fetched(out);
        let forgotten = |out: &mut Sink<ForgottenTopic>| lists.forgotten(out);
        let mut request = FetchRequest::new()
            .with_max_wait_ms(tuning.fetch_max_wait.min(longest_wait).as_millis() as i32)
            .with_min_bytes(tuning.fetch_min_bytes.min(max_bytes).cast_signed())
            .with_max_bytes(max_bytes.cast_signed())
            .with_isolation_level(i8::from(tuning.isolation == Isolation::ReadCommitted))
            .with_rack_id(&settings.rack)
            .with_topics(List::from_fn(&topics));
        if version >= FIRST_WITH_SESSIONS {
            request = request
                .with_session_id(session.id())
                .with_session_epoch(session.epoch())
                .with_forgotten_topics_data(List::from_fn(&forgotten));
        }
        let (now, timeout) =
            (self.now, settings.request_timeout.saturating_add(tuning.fetch_max_wait));
        Ok(cluster.send(now, self.route, |client, config| {
            client.send(now, config, &request, version, timeout, Purpose::Fetch, buffer).map(Some)
        })?)
    }
}

/// Whether its log is known to go on beyond what has been fetched.
fn is_behind(view: &PartitionView<'_>) -> bool {
    view.log_end() > view.fetched().map(|at| at.offset())
}
