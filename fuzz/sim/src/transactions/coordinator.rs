//! The transactional ids of one partition of the transaction log, with their timers.
//!
//! It does no I/O and reads no clock. Every change counts as stored at once, so the same machine
//! carries on under whichever node leads the partition.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::entry::{Entry, ProducerIds, State};
use super::{Config, Marker, Partition, Producer};
use crate::topics::MAX_NAME_LEN;

/// How soon a marker is tried again that no partition could take.
const MARKER_RETRY: Duration = Duration::from_millis(100);
/// The most memory that an id takes beside its text.
pub(super) const ID_OVERHEAD: usize = 600;
/// The most memory that a partition of a transaction takes.
pub(super) const PARTITION_LEN: usize = MAX_NAME_LEN + 100;

/// A marker for the host to write.
#[derive(Clone, Copy, Debug)]
pub(super) struct MarkerWrite<'a> {
    pub(super) partition: &'a Partition,
    pub(super) producer: Producer,
    pub(super) marker: Marker,
}

#[derive(Debug, Default)]
pub(super) struct Coordinator {
    ids: BTreeMap<Arc<str>, Slot>,
    /// When each open transaction times out, and when each that is ending takes its next step.
    timers: BTreeSet<(Duration, Arc<str>)>,
    /// When each of the other ids expires. These ask for no timeout, so an idle cluster has none.
    expiries: BTreeSet<(Duration, Arc<str>)>,
    memory: usize,
}

#[derive(Debug)]
struct Slot {
    entry: Entry,
    /// Its time in `timers` or in `expiries`.
    due: Duration,
}

impl Coordinator {
    pub(super) fn get(&self, id: &str) -> Option<&Entry> {
        self.ids.get(id).map(|slot| &slot.entry)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.ids.iter().map(|(id, slot)| (&**id, &slot.entry))
    }

    /// When a transaction that is ending takes its next step.
    pub(super) fn next_marker_time(&self, id: &str) -> Option<Duration> {
        self.ids.get(id).filter(|slot| is_preparing(&slot.entry)).map(|slot| slot.due)
    }

    /// What counts against `sim.max.transactions.bytes`.
    pub(super) fn memory(&self) -> usize {
        self.memory
    }

    /// Adds an id that is not there.
    pub(super) fn insert(&mut self, now: Duration, config: &Config, id: &str, entry: Entry) {
        self.put(id.into(), Slot { due: due(&entry, now, config), entry });
    }

    /// Lets a request change an id, if it is known. A request that neither succeeds nor starts an
    /// abort leaves its timer alone.
    pub(super) fn change<T, E>(
        &mut self,
        now: Duration,
        config: &Config,
        id: &str,
        change: impl FnOnce(&mut Entry) -> Result<T, E>,
    ) -> Option<Result<T, E>> {
        let (id, mut slot) = self.take(id)?;
        let was_preparing = is_preparing(&slot.entry);
        let result = change(&mut slot.entry);
        if result.is_ok() || is_preparing(&slot.entry) != was_preparing {
            slot.due = due(&slot.entry, now, config);
        }
        self.put(id, slot);
        Some(result)
    }

    /// Forgets what a new leader would not find in the log.
    pub(super) fn reload(&mut self) {
        for Slot { entry, .. } in self.ids.values_mut() {
            // The log does not say which markers were written, so some partitions get a second.
            if let State::Preparing(ending) = &mut entry.state {
                ending.unmarked.append(&mut ending.marked);
            }
            entry.previous_epoch = None;
        }
    }

    pub(super) fn poll_timeout(&self) -> Option<Duration> {
        self.timers.first().map(|&(time, _)| time)
    }

    /// Aborts the transactions that have timed out, writes the markers that are due, and forgets
    /// the ids that have expired. `write` returns whether the partition could take the marker.
    pub(super) fn handle_timeout(
        &mut self,
        now: Duration,
        config: &Config,
        ids: &mut ProducerIds,
        mut write: impl FnMut(MarkerWrite<'_>) -> bool,
    ) {
        while let Some((id, mut slot)) = self.take_due(now, |it| &it.timers) {
            let entry = &mut slot.entry;
            let has_advanced = match &mut entry.state {
                State::Preparing(ending) if !ending.unmarked.is_empty() => {
                    let (producer, marker) = (entry.producer, ending.marker);
                    let mut unmarked = ending.unmarked.iter();
                    let written = unmarked
                        .find(|&partition| write(MarkerWrite { partition, producer, marker }))
                        .cloned();
                    written
                        .is_some_and(|it| ending.unmarked.remove(&it) && ending.marked.insert(it))
                }
                State::Preparing(_) => {
                    entry.complete();
                    true
                }
                _ => {
                    entry.fence(config.protocol(), ids);
                    true
                }
            };
            // Each step counts from the one before, so a late call catches up on all of them.
            slot.due = match has_advanced {
                true => due(entry, slot.due, config),
                false => now.saturating_add(MARKER_RETRY),
            };
            self.put(id, slot);
            if !has_advanced && now == Duration::MAX {
                break;
            }
        }
        while self.take_due(now, |it| &it.expiries).is_some() {}
    }

    fn take_due(
        &mut self,
        now: Duration,
        queue: impl Fn(&Self) -> &BTreeSet<(Duration, Arc<str>)>,
    ) -> Option<(Arc<str>, Slot)> {
        let (_, id) = queue(self).first().filter(|&&(time, _)| time <= now)?.clone();
        self.take(&id)
    }

    fn take(&mut self, id: &str) -> Option<(Arc<str>, Slot)> {
        let (id, slot) = self.ids.remove_entry(id)?;
        self.queue_of(&slot.entry).remove(&(slot.due, id.clone()));
        self.memory -= memory(&id, &slot.entry);
        Some((id, slot))
    }

    fn put(&mut self, id: Arc<str>, slot: Slot) {
        self.memory += memory(&id, &slot.entry);
        self.queue_of(&slot.entry).insert((slot.due, id.clone()));
        self.ids.insert(id, slot);
    }

    fn queue_of(&mut self, entry: &Entry) -> &mut BTreeSet<(Duration, Arc<str>)> {
        match entry.state {
            State::Ongoing(_) | State::Preparing(_) => &mut self.timers,
            State::Empty | State::Complete(_) => &mut self.expiries,
        }
    }
}

/// When time next changes an entry that has changed `now`.
fn due(entry: &Entry, now: Duration, config: &Config) -> Duration {
    match entry.state {
        State::Ongoing(_) => {
            // Kafka looks for such transactions only now and then.
            let deadline = entry.started.unwrap_or(now).saturating_add(entry.timeout);
            let interval = config.timeout_check_interval;
            let since_check = deadline.as_nanos() % interval.as_nanos();
            deadline.saturating_add(interval - Duration::from_nanos(since_check as u64))
        }
        State::Preparing(_) => now.saturating_add(config.marker_delay),
        State::Empty | State::Complete(_) => now.saturating_add(config.id_expiration),
    }
}

fn is_preparing(entry: &Entry) -> bool {
    matches!(entry.state, State::Preparing(_))
}

fn memory(id: &str, entry: &Entry) -> usize {
    let partitions = match &entry.state {
        State::Ongoing(added) => added.len(),
        State::Preparing(ending) => ending.unmarked.len() + ending.marked.len(),
        State::Empty | State::Complete(_) => 0,
    };
    id.len() + ID_OVERHEAD + partitions * PARTITION_LEN
}
