//! One transactional id: its producer, its transaction, and what each request does to them.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use kafka_wire::ErrorCode;

use super::{Marker, Partition, Producer, Protocol};

/// The last epoch that a producer is given. The one after it is kept for the markers that fence it.
pub(super) const LAST_EPOCH: i16 = i16::MAX - 1;

/// Gives out producer ids, each once.
#[derive(Debug, Default)]
pub(crate) struct ProducerIds(i64);

impl ProducerIds {
    pub(crate) fn allocate(&mut self) -> Producer {
        self.0 += 1;
        Producer::new(self.0, 0)
    }
}

#[derive(Debug)]
pub(super) struct Entry {
    pub(super) producer: Producer,
    /// The epoch before this one, if its producer may ask for this one again, having missed the
    /// reply (KIP-360). Kafka does not store it, so a coordinator that moves forgets it.
    pub(super) previous_epoch: Option<i16>,
    /// The producer id whose epochs ran out.
    previous_id: Option<i64>,
    pub(super) timeout: Duration,
    /// When the latest transaction began. `InitProducerId` clears it.
    pub(super) started: Option<Duration>,
    pub(super) state: State,
}

#[derive(Debug)]
pub(super) enum State {
    /// The producer has had no transaction since `InitProducerId`.
    Empty,
    Ongoing(BTreeSet<Partition>),
    /// PrepareCommit or PrepareAbort: the outcome is decided, and the markers are on their way.
    Preparing(Ending),
    /// CompleteCommit or CompleteAbort.
    Complete(Marker),
}

#[derive(Debug)]
pub(super) struct Ending {
    pub(super) marker: Marker,
    pub(super) unmarked: BTreeSet<Partition>,
    pub(super) marked: BTreeSet<Partition>,
    /// Who the producer becomes afterwards, if the markers bear its id's last epoch.
    successor: Option<Producer>,
}

impl Entry {
    pub(super) fn new(producer: Producer, timeout: Duration) -> Self {
        Self {
            producer,
            previous_epoch: None,
            previous_id: None,
            timeout,
            started: None,
            state: State::Empty,
        }
    }

    /// `InitProducerId`, from a new producer or from one that `claims` an id and an epoch.
    pub(super) fn init(
        &mut self,
        claims: Option<Producer>,
        timeout: Duration,
        protocol: Protocol,
        ids: &mut ProducerIds,
    ) -> Result<Producer, ErrorCode> {
        let is_stranger = |it: Producer| it.id() != self.producer.id() && !self.was_exhausted(it);
        match self.state {
            State::Preparing(_) => return Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            _ if claims.is_some_and(is_stranger) => {
                return Err(ErrorCode::PRODUCER_FENCED);
            }
            // Kafka does not look at the epoch here, so even a fenced producer aborts its
            // successor's transaction.
            State::Ongoing(_) => {
                self.fence(protocol, ids);
                return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
            }
            State::Empty | State::Complete(_) => {}
        }
        let epoch = claims.map(|it| it.epoch());
        if epoch.is_none_or(|it| it == self.producer.epoch()) {
            let next = if self.is_exhausted() { ids.allocate() } else { self.raised() };
            self.become_producer(next);
            self.previous_epoch = epoch;
        } else if epoch != self.previous_epoch {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        (self.timeout, self.started, self.state) = (timeout, None, State::Empty);
        Ok(self.producer)
    }

    /// Adds partitions to the open transaction, or opens one with them.
    pub(super) fn add(
        &mut self,
        now: Duration,
        producer: Producer,
        partitions: impl IntoIterator<Item = Partition>,
    ) -> Result<(), ErrorCode> {
        self.check_not_preparing()?;
        self.check_producer(producer)?;
        if let State::Ongoing(added) = &mut self.state {
            added.extend(partitions);
        } else {
            self.started = Some(now);
            self.state = State::Ongoing(partitions.into_iter().collect());
        }
        Ok(())
    }

    /// Checks for a partition's leader that the partition is in the producer's open transaction.
    pub(super) fn verify(
        &self,
        producer: Producer,
        partition: &Partition,
    ) -> Result<(), ErrorCode> {
        self.check_producer(producer)?;
        self.check_not_preparing()?;
        if self.has_added(partition) { Ok(()) } else { Err(ErrorCode::TRANSACTION_ABORTABLE) }
    }

    /// `EndTxn` up to version 4. A late copy cannot be told from the end of the next transaction.
    pub(super) fn end_in_same_epoch(
        &mut self,
        producer: Producer,
        marker: Marker,
    ) -> Result<Producer, ErrorCode> {
        self.check_producer(producer)?;
        self.check_not_preparing()?;
        match self.state {
            State::Ongoing(_) => self.prepare(marker, None),
            State::Complete(outcome) if outcome == marker => {}
            _ => return Err(ErrorCode::INVALID_TXN_STATE),
        }
        Ok(self.producer)
    }

    /// `EndTxn` from version 5. Returns the producer of the next transaction.
    pub(super) fn end_and_raise_epoch(
        &mut self,
        now: Duration,
        producer: Producer,
        marker: Marker,
        ids: &mut ProducerIds,
    ) -> Result<Producer, ErrorCode> {
        self.check_not_preparing()?;
        let has_new_id = self.was_exhausted(producer) && self.producer.epoch() == 0;
        let is_one_behind = producer.id() == self.producer.id()
            && producer.epoch().checked_add(1) == Some(self.producer.epoch());
        if let State::Complete(outcome) = self.state
            && (is_one_behind || has_new_id)
        {
            let is_repeat = outcome == marker;
            return if is_repeat { Ok(self.producer) } else { Err(ErrorCode::INVALID_TXN_STATE) };
        }
        if has_new_id {
            return Err(ErrorCode::PRODUCER_FENCED);
        }
        self.check_producer(producer)?;
        if !matches!(self.state, State::Ongoing(_)) {
            // A producer cannot know whether a failed write added its partition, so it may always
            // abort. The new epoch then shuts that write out.
            if marker == Marker::Commit {
                return Err(ErrorCode::INVALID_TXN_STATE);
            }
            self.started = Some(now);
        }
        Ok(self.prepare_in_next_epoch(marker, ids))
    }

    /// Aborts the open transaction without its producer's consent, in an epoch that shuts it out.
    pub(super) fn fence(&mut self, protocol: Protocol, ids: &mut ProducerIds) {
        match protocol {
            Protocol::New => _ = self.prepare_in_next_epoch(Marker::Abort, ids),
            Protocol::Old => {
                (self.producer, self.previous_epoch) = (self.raised(), None);
                self.prepare(Marker::Abort, None);
            }
        }
    }

    /// Ends the preparation, if every partition has its marker.
    pub(super) fn complete(&mut self) {
        if let State::Preparing(ending) = &self.state
            && ending.unmarked.is_empty()
        {
            let next = ending.successor.unwrap_or(self.producer);
            self.state = State::Complete(ending.marker);
            self.become_producer(next);
        }
    }

    pub(super) fn has_added(&self, partition: &Partition) -> bool {
        matches!(&self.state, State::Ongoing(added) if added.contains(partition))
    }

    /// The partitions that still wait for the transaction to end.
    pub(super) fn partitions(&self) -> impl Iterator<Item = &Partition> {
        let partitions = match &self.state {
            State::Ongoing(added) => Some(added),
            State::Preparing(ending) => Some(&ending.unmarked),
            State::Empty | State::Complete(_) => None,
        };
        partitions.into_iter().flatten()
    }

    fn prepare_in_next_epoch(&mut self, marker: Marker, ids: &mut ProducerIds) -> Producer {
        let successor = self.is_exhausted().then(|| ids.allocate());
        (self.previous_epoch, self.producer) = (Some(self.producer.epoch()), self.raised());
        self.prepare(marker, successor);
        successor.unwrap_or(self.producer)
    }

    fn prepare(&mut self, marker: Marker, successor: Option<Producer>) {
        let unmarked = match mem::replace(&mut self.state, State::Empty) {
            State::Ongoing(added) => added,
            _ => BTreeSet::new(),
        };
        self.state =
            State::Preparing(Ending { marker, unmarked, marked: BTreeSet::new(), successor });
    }

    fn check_producer(&self, producer: Producer) -> Result<(), ErrorCode> {
        if producer.id() != self.producer.id() {
            Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING)
        } else if producer.epoch() != self.producer.epoch() || producer.epoch() > LAST_EPOCH {
            Err(ErrorCode::PRODUCER_FENCED)
        } else {
            Ok(())
        }
    }

    fn check_not_preparing(&self) -> Result<(), ErrorCode> {
        match self.state {
            State::Preparing(_) => Err(ErrorCode::CONCURRENT_TRANSACTIONS),
            _ => Ok(()),
        }
    }

    fn become_producer(&mut self, next: Producer) {
        if next.id() != self.producer.id() {
            self.previous_id = Some(self.producer.id());
        }
        self.producer = next;
    }

    /// Whether this producer had the last epoch of the id before the present one.
    fn was_exhausted(&self, producer: Producer) -> bool {
        self.previous_id == Some(producer.id()) && producer.epoch() >= LAST_EPOCH
    }

    fn is_exhausted(&self) -> bool {
        self.producer.epoch() >= LAST_EPOCH
    }

    /// No epoch above `LAST_EPOCH` passes `check_producer` or opens a transaction, so this fits.
    fn raised(&self) -> Producer {
        Producer::new(self.producer.id(), self.producer.epoch() + 1)
    }
}
