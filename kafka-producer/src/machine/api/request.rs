//! Writing one Produce request: the next batch of each partition that its broker leads.

use core::{ops::RangeInclusive, time::Duration};

use kafka_cluster::{Action, Error, Route};
use kafka_wire::{
    List as WireList, Sink,
    messages::{
        MetadataRequest, ProduceRequest,
        produce_request::{PartitionProduceData, TopicProduceData},
    },
};

use super::schedule::Candidate;
use crate::{
    config::Acks,
    machine::{
        Producer, Ticket,
        batch::{Part, State},
        staging::choose_part,
        transaction::Protocol,
    },
    outcome::Cause,
    storage::{Buffer, List, Storage},
};

/// The most bytes that a request takes besides its ids and its partitions, and that a partition
/// takes besides its topic's name and its records.
const REQUEST_OVERHEAD: usize = 40;
const PARTITION_OVERHEAD: usize = 24;

impl<S: Storage> Producer<S> {
    pub(super) fn poll_produce(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        while let Some((first, route)) = self.find_due(now) {
            let ours = self.produce_versions();
            let version =
                self.cluster.client(route).map(|it| it.version::<ProduceRequest<'_>>(ours));
            let Some(Ok(version)) = version else {
                version
                    .and_then(Result::err)
                    .into_iter()
                    .for_each(|it| self.cluster.reject(now, route, it));
                self.wake_at(now);
                return Ok(None);
            };
            // A host without a heap cannot make its buffer larger.
            let room = S::Buffer::FIXED_LEN.map_or(usize::MAX, |_| buffer.len());
            self.select(now, (first, route), version, room);
            if self.selected.is_empty() {
                continue;
            }
            match self.write(now, route, version, buffer) {
                Err(Error::BufferTooSmall { needed }) if S::Buffer::FIXED_LEN.is_some() => {
                    self.handle_too_large(
                        self.selected[0],
                        Cause::SendBuffer { needed: needed as u32 },
                    );
                }
                sent => {
                    // Other batches may be due too.
                    self.wake_at(now);
                    return sent;
                }
            }
        }
        Ok(None)
    }

    /// Version 2 is that of Kafka 0.10, and version 13 names topics by their ids. In a transaction,
    /// version 12 asks the leader to add its partition (KIP-890).
    fn produce_versions(&self) -> RangeInclusive<i16> {
        match self.transaction.protocol {
            _ if !self.transaction.is_on() => 2..=12,
            Protocol::BeforeKip890 => 3..=11,
            Protocol::Kip890 => 12..=12,
        }
    }

    /// Chooses the batches, from the active partition `first` on. One that still lingers goes along,
    /// since that saves a request.
    fn select(&mut self, now: Duration, (first, route): (usize, Route), version: i16, room: usize) {
        self.selected.shorten(0);
        self.staging.clear();
        // With no acks, a second request follows in the same buffer.
        let requests = if self.tuning.acks == Acks::None { 2 } else { 1 };
        let room = room.min(self.tuning.max_request_size as usize);
        let mut room = room.saturating_sub(requests * self.request_overhead());
        for at in (first..self.active.len()).chain(0..first) {
            let place = self.active[at];
            let Some(Candidate { slot, .. }) =
                self.candidate(now, place).filter(|it| it.route == route)
            else {
                continue;
            };
            let (limit, batch) = (self.batch_limit(place.topic), &mut self.batches[slot]);
            if matches!(batch.state, State::Queued { not_before } if not_before > now) {
                continue;
            }
            let part = batch.part.unwrap_or_else(|| choose_part(batch, limit, version));
            let size = PARTITION_OVERHEAD
                + self.topics[place.topic].name.len()
                + self.staging.worst_size(&part);
            if !self.selected.is_empty() && (size > room || !self.staging.has_room_for(&part)) {
                break;
            }
            let part = self.batches[slot].part.unwrap_or_else(|| self.number(now, slot, part));
            (self.batches[slot].part, self.batches[slot].state) = (Some(part), State::READY);
            match self.staging.stage(&mut self.batches[slot], &part, version) {
                // The list has a place for every batch.
                Ok(()) => _ = self.selected.append(slot),
                Err(cause) => self.fail(slot, cause),
            }
            room = room.saturating_sub(size);
        }
        self.selected.sort_unstable_by_key(|&slot| self.batches[slot].place);
    }

    fn request_overhead(&self) -> usize {
        REQUEST_OVERHEAD + self.cluster.config().client_id().len() + self.transaction.id.len()
    }

    fn number(&mut self, now: Duration, slot: u32, part: Part) -> Part {
        self.transaction.started_at.get_or_insert(now);
        let partition = &mut self.topics[self.batches[slot].place];
        // With nothing before it, no other batch of the partition has numbers.
        if let Some(identity) =
            self.producer_id.get().filter(|_| partition.queue.first == Some(slot))
        {
            partition.sequences.adopt(identity);
        }
        Part { numbers: partition.sequences.take(part.records), ..part }
    }

    fn write(
        &mut self,
        now: Duration,
        route: Route,
        version: i16,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        let request = self.last_request.wrapping_add(1);
        let ticket = Ticket::Produce { request, batches: self.selected.len() as u32 };
        let action = self.encode(now, route, version, ticket, buffer)?;
        if action.is_some() {
            self.last_request = request;
            for &slot in self.selected.iter() {
                self.batches[slot].state = State::InFlight { request };
                self.topics[self.batches[slot].place].sent_to =
                    self.cluster.node(route).unwrap_or(-1);
            }
        }
        Ok(action)
    }

    fn encode(
        &mut self,
        now: Duration,
        route: Route,
        version: i16,
        ticket: Ticket,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        #[cfg(feature = "bytes")]
        let owners = self.share_buffers();
        let (overhead, timeout) =
            (self.request_overhead(), self.cluster.config().request_timeout());
        let Self { cluster, topics, batches, staging, selected, tuning, transaction, .. } = self;
        let (topics, batches, staging, selected) =
            (&*topics, &*batches, staging.bytes(), &selected[..]);
        let data = |out: &mut Sink<'_, TopicProduceData<'_>>| {
            for slots in
                selected.chunk_by(|&a, &b| batches[a].place.topic == batches[b].place.topic)
            {
                let partitions = slots.iter().map(|&slot| {
                    let partition = PartitionProduceData::new()
                        .with_index(batches[slot].place.partition as i32);
                    partition.with_records(Some(batches[slot].wire_bytes(staging)))
                });
                let topic =
                    TopicProduceData::new().with_name(&topics[batches[slots[0]].place.topic].name);
                out.push(topic.with_partition_data(WireList::from_iterator(&partitions)));
            }
        };
        let request = ProduceRequest::new()
            .with_transactional_id(transaction.is_on().then_some(&transaction.id))
            .with_acks(tuning.acks as i16)
            .with_timeout_ms(timeout.as_millis().try_into().unwrap_or(i32::MAX))
            .with_topic_data(WireList::from_fn(&data));
        // The broker's own answer to a timeout says more than a closed connection does.
        let timeout = timeout.saturating_add(timeout / 8);

        if tuning.acks == Acks::None {
            // A broker takes a connection's requests in order, and closes it if such a Produce fails.
            // So the reply to any later request shows that the records were written. Waiting for it
            // also keeps them from piling up in the host.
            let sent = cluster.send(now, route, |client, config| {
                let check_version = client.version::<MetadataRequest<'_>>(1..=13)?;
                let room = buffer.len().saturating_sub(overhead);
                let len = client.send_without_reply(
                    now,
                    config,
                    &request,
                    version,
                    &mut buffer[..room],
                )?;
                let (check, rest) = (MetadataRequest::new(), &mut buffer[len..]);
                Ok(Some(
                    len + client.send(now, config, &check, check_version, timeout, ticket, rest)?,
                ))
            });
            return sent.map_err(|error| match error {
                Error::BufferTooSmall { needed } => {
                    Error::BufferTooSmall { needed: needed + overhead }
                }
                other => other,
            });
        }
        #[cfg(feature = "bytes")]
        if S::Buffer::FIXED_LEN.is_none() {
            return Ok(cluster.send_shared(now, route, |client, config| {
                client.send_shared(now, config, &request, version, timeout, ticket, &owners)
            }));
        }
        cluster.send(now, route, |client, config| {
            client.send(now, config, &request, version, timeout, ticket, buffer).map(Some)
        })
    }

    /// The buffers of the selected batches that go into the request as they are.
    #[cfg(feature = "bytes")]
    fn share_buffers(&mut self) -> alloc::vec::Vec<bytes::Bytes> {
        /// The codec would copy a smaller one anyway.
        const SMALLEST_SHARED: usize = 1024;
        let share = |&slot: &u32| {
            let batch = &mut self.batches[slot];
            let is_shared = batch.staged.is_none() && batch.records.size() >= SMALLEST_SHARED;
            is_shared.then(|| batch.buffer.share())?
        };
        self.selected.iter().filter_map(share).collect()
    }
}
