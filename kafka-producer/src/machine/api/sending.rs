//! Putting a record into a batch. It is copied once, and a record that is refused changes no batch.

use core::{borrow::Borrow, time::Duration};

use kafka_wire::records::{BatchError, BatchHeader, Header};

use crate::{
    error::SendError,
    event::RecordId,
    machine::{
        Lifecycle, Producer,
        batch::{Place, State},
        topics::Sticky,
    },
    record::Record,
    storage::{Buffer, List, Storage},
};

/// For so long after metadata, a partition that it lacked is taken not to exist.
const COUNT_HOLDS_FOR: Duration = Duration::from_millis(100);

impl<S: Storage> Producer<S> {
    /// Accepts a record, which then ends with exactly one [`Event::Ended`](crate::Event).
    ///
    /// Accepted or not, it can bring [`poll_timeout`](crate::Machine::poll_timeout) forward.
    #[inline]
    pub fn send<'h, H>(
        &mut self,
        now: Duration,
        record: &Record<'_, H>,
    ) -> Result<RecordId, SendError>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        if !self.transaction.takes_records() && self.lifecycle == Lifecycle::Running {
            return Err(SendError::Transaction(self.refuse_call(now)));
        }
        let size = record.size_bound();
        self.check_size(size)?;
        let timestamp = match record.timestamp {
            Some(millis @ ..-1) => return Err(SendError::NegativeTimestamp(millis)),
            Some(millis) => millis,
            None => self.wall_origin.map_or(-1, |origin| millis(origin.saturating_add(now))),
        };
        let (topic, count) = self.known_topic(now, record.topic)?;
        let limit = self.batch_size(topic);
        let named = record.partition.map(i64::from).or_else(|| {
            let Record { topic, key, value, .. } = *record;
            self.tuning.partitioner.partition(topic, key, value, count).map(i64::from)
        });
        let partition = match named {
            Some(partition) if (0..count.into()).contains(&partition) => partition as u32,
            Some(partition) => return Err(self.refuse_partition(now, topic, partition, count)),
            None => self.spread(topic, count, size, limit),
        };
        let place = Place { topic, partition };

        let mut open =
            self.topics[place].queue.last.filter(|&it| self.batches[it].state == State::Open);
        let mut needed = None;
        loop {
            let slot = match (open, needed) {
                (Some(slot), None) => slot,
                _ => self.make_room(now, place, open.zip(needed), size, limit)?,
            };
            let batch = &mut self.batches[slot];
            let (index, before) = (batch.records.record_count(), batch.records.size());
            let bytes = batch.buffer.bytes_mut();
            // A batch's first record may have any size.
            let room = if index == 0 { bytes.len() } else { bytes.len().min(limit) };
            match batch.records.push(&mut bytes[..room], record.stamped(timestamp)) {
                Ok(()) => {
                    let (serial, after) = (batch.serial, batch.records.size());
                    if let (None, Some(sticky)) = (named, &mut self.topics[topic].sticky) {
                        sticky.bytes += after - before;
                    }
                    return Ok(RecordId { serial, slot, index });
                }
                Err(BatchError::BufferTooSmall { needed: size, .. }) => needed = Some(size),
                Err(_) => needed = Some(usize::MAX),
            }
            open = Some(slot);
        }
    }

    #[inline]
    fn check_size(&self, size: usize) -> Result<(), SendError> {
        let size = size.saturating_add(BatchHeader::SIZE);
        let memory = match S::Buffer::FIXED_LEN {
            Some(len) => ("BATCH_BYTES", len),
            None => ("buffer.memory", self.tuning.buffer_memory),
        };
        let limits = [("max.request.size", self.tuning.max_request_size as usize), memory];
        match limits.into_iter().find(|&(_, limit)| size > limit) {
            Some((setting, limit)) => Err(SendError::TooLarge { size, setting, limit }),
            None => Ok(()),
        }
    }

    /// The size up to which a topic's batches are filled.
    #[inline]
    fn batch_size(&self, topic: u32) -> usize {
        let size = self.batch_limit(topic).min(self.tuning.batch_size as usize);
        size.min(S::Buffer::FIXED_LEN.unwrap_or(size))
    }

    /// The partition may have been added since the last metadata.
    #[cold]
    fn refuse_partition(
        &mut self,
        now: Duration,
        topic: u32,
        partition: i64,
        count: u32,
    ) -> SendError {
        if partition < 0 || now.saturating_sub(self.topics[topic].described_at) <= COUNT_HOLDS_FOR {
            return SendError::NoSuchPartition { partition, count };
        }
        self.cluster.refresh_metadata();
        self.wake_at(now);
        SendError::NoMetadata { last_answer: self.topics[topic].last_answer }
    }

    /// The partition for a record that is spread. Each gets a batch's worth of bytes at a time, so a
    /// slow broker gets no more than a fast one (KIP-794).
    #[inline]
    fn spread(&mut self, topic: u32, count: u32, size: usize, limit: usize) -> u32 {
        let stays = |sticky: &Sticky| {
            let row = &self.topics[Place { topic, partition: sticky.partition }];
            BatchHeader::SIZE + sticky.bytes + size <= limit
                && (row.leader().is_some() || !sticky.had_leader)
        };
        match self.topics[topic].sticky.filter(stays) {
            Some(sticky) => sticky.partition,
            None => self.move_on(topic, count, size, limit),
        }
    }

    #[cold]
    fn move_on(&mut self, topic: u32, count: u32, size: usize, limit: usize) -> u32 {
        let (last, other) = (self.topics[topic].sticky, self.random.u32(..count));
        if let Some(Sticky { partition, .. }) = last
            && let Some(slot) = self.topics[Place { topic, partition }].queue.last
            && self.batches[slot].state == State::Open
            && self.batches[slot].records.size() + size > limit
        {
            self.batches[slot].state = State::READY;
            self.schedule(slot);
        }
        let row = |partition| &self.topics[Place { topic, partition }];
        let first = last.map_or(other, |last| (last.turn + 1) % count);
        let mut turns = (first..count).chain(0..first);
        let turn = turns.find(|&it| row(it).leader().is_some()).unwrap_or(first);
        let is_better = row(other).leader().is_some() && row(other).queue.len < row(turn).queue.len;
        let partition = if is_better { other } else { turn };
        let had_leader = row(partition).leader().is_some();
        if turn != first {
            self.cluster.refresh_metadata();
        }
        self.topics[topic].sticky = Some(Sticky { partition, bytes: 0, turn, had_leader });
        partition
    }

    /// Lets the partition's open batch grow to the size that it needs, or else begins another.
    #[cold]
    fn make_room(
        &mut self,
        now: Duration,
        place: Place,
        open: Option<(u32, usize)>,
        size: usize,
        limit: usize,
    ) -> Result<u32, SendError> {
        if let Some((slot, needed)) = open {
            if needed <= limit && self.batches.grow(slot, needed, limit) {
                return Ok(slot);
            }
            self.batches[slot].state = State::READY;
            self.schedule(slot);
        }
        let needed = BatchHeader::SIZE + size;
        let Some(slot) = self.batches.begin(now, place, needed, limit.max(needed)) else {
            return Err(self.refuse_as_full());
        };
        self.topics[place.topic].batches += 1;
        let partition = &mut self.topics[place];
        match partition.queue.last.replace(slot) {
            Some(last) => self.batches[last].next = Some(slot),
            None => partition.queue.first = Some(slot),
        }
        partition.queue.len += 1;
        if needed >= limit {
            self.batches[slot].state = State::READY;
        }
        if !core::mem::replace(&mut partition.is_active, true) {
            self.activate(place);
        }
        self.wake_at(now.saturating_add(self.tuning.delivery_timeout));
        self.schedule(slot);
        Ok(slot)
    }

    fn activate(&mut self, place: Place) {
        if self.active.len() == S::Batches::<Place>::CAPACITY {
            self.drop_idle_partitions();
        }
        // There are as many places as batches, and each other active partition has one.
        _ = self.active.append(place);
    }

    /// Has the host come back when a batch is due. That costs it a wake-up, which is spared if the
    /// batch must wait for a reply anyway.
    fn schedule(&mut self, slot: u32) {
        let partition = &self.topics[self.batches[slot].place];
        let is_behind = partition.queue.len as usize > self.tuning.max_in_flight as usize + 1;
        // A partition's first batch needs no poll of its own if others have connected to its leader.
        let shared = || self.cluster.find_node(partition.leader()?);
        match partition.route.or_else(|| shared().filter(|&it| self.cluster.client(it).is_some())) {
            Some(route) if is_behind || self.is_saturated(route) => {}
            Some(route) if self.cluster.client(route).is_some() => self.wake_at(self.due_at(slot)),
            // The connection can be made while the batch lingers. In an outage, a wake-up for each
            // new batch would go through all the others each time.
            Some(_) => {
                self.is_settled = false;
                let soon = self.batches[slot].begun.saturating_add(Duration::from_millis(1));
                self.wake_at(self.due_at(slot).min(soon));
            }
            None => self.wake_at(Duration::ZERO),
        }
    }
}

#[inline]
fn millis(time: Duration) -> i64 {
    time.as_secs()
        .saturating_mul(1000)
        .saturating_add(time.subsec_millis().into())
        .try_into()
        .unwrap_or(i64::MAX)
}
