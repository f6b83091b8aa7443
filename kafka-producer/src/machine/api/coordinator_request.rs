//! The requests to the transaction's coordinator and to the group's. Which is due follows from the
//! state of the transaction, so none is queued.

use core::{ops::RangeInclusive, time::Duration};

use kafka_cluster::{Action, Error, Route};
use kafka_wire::{
    ApiKey, List as WireList, Request, Sink,
    messages::{
        AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, EndTxnRequest, InitProducerIdRequest,
        TxnOffsetCommitRequest,
        add_partitions_to_txn_request::AddPartitionsToTxnTopic,
        txn_offset_commit_request::{TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic},
    },
};

use crate::{
    machine::{
        Lifecycle, Producer, ProducerCluster, Ticket,
        batch::Place,
        offsets::Turn,
        producer_id::Identity,
        transaction::{Api, Phase, Protocol},
    },
    outcome::Cause,
    storage::Storage,
    transaction::{Reason, Remedy},
};

/// Kafka 2.5 brought version 3 of InitProducerId, which raises an epoch without fencing a successor
/// (KIP-360), and of TxnOffsetCommit, which names the member (KIP-447). A request's version tells the
/// broker which protocol it follows.
fn versions(api: Api, protocol: Protocol) -> RangeInclusive<i16> {
    match (api, protocol) {
        (Api::InitProducerId, _) => 3..=5,
        (Api::AddPartitions, _) => 0..=3,
        (Api::AddOffsets, _) | (Api::End, Protocol::BeforeKip890) => 0..=4,
        (Api::CommitOffsets, Protocol::BeforeKip890) => 3..=4,
        (Api::CommitOffsets | Api::End, Protocol::Kip890) => 5..=5,
    }
}

/// One request on its way to a connection.
struct Outgoing<'a, S: Storage> {
    cluster: &'a mut ProducerCluster<S>,
    now: Duration,
    route: Route,
    api: Api,
    version: i16,
    buffer: &'a mut [u8],
}

impl<S: Storage> Outgoing<'_, S> {
    fn send<'r>(self, request: &impl Request<'r>) -> Result<Option<Action>, Error> {
        let Self { cluster, now, route, api, version, buffer } = self;
        let (timeout, ticket) = (cluster.config().request_timeout(), Ticket::Transaction(api));
        cluster.send(now, route, |client, config| {
            client.send(now, config, request, version, timeout, ticket, buffer).map(Some)
        })
    }
}

impl<S: Storage> Producer<S> {
    pub(super) fn poll_transaction(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        self.advance_transaction(now);
        let Some(api) = self.due_request() else { return Ok(None) };
        let (route, not_before) = (self.route_for(api), self.transaction.attempts.not_before);
        if now < not_before {
            self.wake_at(not_before);
            return Ok(None);
        }
        // Before Kafka 0.11, no broker can even be asked for a transaction's coordinator.
        if api == Api::InitProducerId && self.cluster.node(route).is_none() {
            let can_ask = self.cluster.poll_ready(now, Route::ANY_BROKER)
                && self.version(now, Route::ANY_BROKER, ApiKey::FIND_COORDINATOR, 1..=6).is_some();
            if !can_ask {
                return Ok(None);
            }
        }
        if !self.takes_request(now, route) {
            return Ok(None);
        }
        let ours = versions(api, self.transaction.protocol);
        let Some(version) = self.version(now, route, api.key(), ours) else { return Ok(None) };
        let action = self.write_to_coordinator(now, api, version, buffer)?;
        if action.is_some() {
            let transaction = &mut self.transaction;
            transaction.attempts.in_flight = Some(api);
            match (api, transaction.phase) {
                (Api::InitProducerId, _) => {}
                (Api::End, Phase::Committing) => {
                    transaction.phase = Phase::CommitSent { is_in_doubt: false };
                }
                _ => _ = transaction.started_at.get_or_insert(now),
            }
        }
        Ok(action)
    }

    /// The version to send on a route that is ready. If its broker has none, the producer stops.
    fn version(
        &mut self,
        now: Duration,
        route: Route,
        api: ApiKey,
        ours: RangeInclusive<i16>,
    ) -> Option<i16> {
        let version = self.cluster.client(route).and_then(|it| it.versions().pick(api, ours).ok());
        if version.is_none() {
            self.transaction.die(Remedy::Stop, Reason::OldBroker);
            self.revision += 1;
            self.wake_at(now);
        }
        version
    }

    /// The next request, if none is in flight.
    pub(super) fn due_request(&self) -> Option<Api> {
        let transaction = &self.transaction;
        let is_drained = self.active.is_empty();
        Some(match transaction.phase {
            _ if transaction.attempts.in_flight.is_some() => return None,
            Phase::Idle if self.producer_id.get().is_some() => return None,
            Phase::Idle if self.lifecycle == Lifecycle::Running => Api::InitProducerId,
            Phase::CommitSent { .. } => Api::End,
            Phase::Aborting { .. } if is_drained => Api::End,
            _ if !transaction.is_sound() => return None,
            _ if self.partitions_to_add().next().is_some() => Api::AddPartitions,
            _ if self.offsets.is_pending() && transaction.lacks(self.offsets.added_to) => {
                Api::AddOffsets
            }
            _ if self.offsets.is_pending() => match self.offsets.turn {
                Turn::After(records) if !self.is_flushed(records) => return None,
                _ => Api::CommitOffsets,
            },
            Phase::Committing if is_drained => Api::End,
            _ => return None,
        })
    }

    pub(super) fn route_for(&self, api: Api) -> Route {
        let group = self.offsets.coordinator.filter(|_| api == Api::CommitOffsets);
        group.unwrap_or(self.transaction.coordinator)
    }

    /// Does what needs no request.
    fn advance_transaction(&mut self, now: Duration) {
        if self.offsets.is_pending() && self.transaction.is_sound() {
            if now < self.offsets.deadline {
                self.wake_at(self.offsets.deadline);
            } else {
                let obstacle = self.coordinator_obstacle(Api::CommitOffsets);
                self.transaction.fail(Reason::OffsetsTimedOut(obstacle));
                self.revision += 1;
            }
        }
        self.abort_if_closing();
        if !self.transaction.is_sound() {
            // Those in flight are waited for: one that landed after the marker would open a
            // transaction that nothing ends.
            self.fail_waiting(Cause::Aborted, |_| true);
            self.drop_idle_partitions();
            self.offsets.clear();
        }
        // No broker has heard of it, so none need hear of its end.
        if self.transaction.started_at.is_none() && self.due_request() == Some(Api::End) {
            self.finish_transaction();
        }
    }

    /// The transaction has ended as it was meant to.
    pub(super) fn finish_transaction(&mut self) {
        let transaction = &mut self.transaction;
        match transaction.phase {
            Phase::Aborting { is_for_close: true } => transaction.die(Remedy::Stop, Reason::Closed),
            Phase::Aborting { is_for_close: false } => transaction.phase = Phase::Idle,
            _ => transaction.phase = Phase::Committed,
        }
        // Only the reply to EndTxn shows that there is no successor, whose transaction a request for an
        // epoch would abort.
        let has_reply = transaction.started_at.take().is_some();
        if has_reply && core::mem::take(&mut transaction.needs_new_epoch) {
            transaction.previous = self.producer_id.take();
            self.wake_at(Duration::ZERO);
        }
        self.revision += 1;
    }

    fn partitions_to_add(&self) -> impl Iterator<Item = Place> {
        let is_lacking = |&place: &Place| self.transaction.lacks(self.topics[place].added_to);
        self.active.iter().copied().filter(is_lacking)
    }

    fn write_to_coordinator(
        &mut self,
        now: Duration,
        api: Api,
        version: i16,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        if api == Api::AddPartitions {
            self.active.sort_unstable();
        }
        let route = self.route_for(api);
        let identity = self.producer_id.get().or(self.transaction.previous);
        let Identity { id, epoch } = identity.unwrap_or(Identity { id: -1, epoch: -1 });
        let Self { cluster, transaction, offsets, topics, active, tuning, .. } = self;
        let (transaction, offsets, topics, active) =
            (&*transaction, &*offsets, &*topics, &active[..]);
        let out = Outgoing::<S> { cluster, now, route, api, version, buffer };
        match api {
            Api::InitProducerId => out.send(
                &InitProducerIdRequest::new()
                    .with_transactional_id(Some(&transaction.id))
                    .with_transaction_timeout_ms(tuning.transaction_timeout.as_millis() as i32)
                    .with_producer_id(id)
                    .with_producer_epoch(epoch),
            ),
            Api::AddPartitions => {
                let list = |out: &mut Sink<'_, AddPartitionsToTxnTopic<'_>>| {
                    for places in active.chunk_by(|a, b| a.topic == b.topic) {
                        let lacking =
                            places.iter().filter(|&&it| transaction.lacks(topics[it].added_to));
                        let partitions = lacking.map(|place| place.partition as i32);
                        if partitions.clone().next().is_some() {
                            let topic = AddPartitionsToTxnTopic::new()
                                .with_name(&topics[places[0].topic].name);
                            out.push(topic.with_partitions(WireList::from_iterator(&partitions)));
                        }
                    }
                };
                out.send(
                    &AddPartitionsToTxnRequest::new()
                        .with_v3_and_below_transactional_id(&transaction.id)
                        .with_v3_and_below_producer_id(id)
                        .with_v3_and_below_producer_epoch(epoch)
                        .with_v3_and_below_topics(WireList::from_fn(&list)),
                )
            }
            Api::AddOffsets => out.send(
                &AddOffsetsToTxnRequest::new()
                    .with_transactional_id(&transaction.id)
                    .with_producer_id(id)
                    .with_producer_epoch(epoch)
                    .with_group_id(&offsets.group_id),
            ),
            Api::CommitOffsets => {
                let list = |out: &mut Sink<'_, TxnOffsetCommitRequestTopic<'_>>| {
                    for entries in offsets.entries.chunk_by(|a, b| *a.topic == *b.topic) {
                        let partitions = entries.iter().map(|entry| {
                            TxnOffsetCommitRequestPartition::new()
                                .with_partition_index(entry.partition)
                                .with_committed_offset(entry.next)
                                .with_committed_leader_epoch(entry.leader_epoch)
                        });
                        let topic = TxnOffsetCommitRequestTopic::new().with_name(&entries[0].topic);
                        out.push(topic.with_partitions(WireList::from_iterator(&partitions)));
                    }
                };
                let member = offsets.member();
                out.send(
                    &TxnOffsetCommitRequest::new()
                        .with_transactional_id(&transaction.id)
                        .with_producer_id(id)
                        .with_producer_epoch(epoch)
                        .with_group_id(member.group_id)
                        .with_member_id(member.member_id)
                        .with_generation_id_or_member_epoch(member.generation)
                        .with_group_instance_id(member.instance_id)
                        .with_topics(WireList::from_fn(&list)),
                )
            }
            Api::End => out.send(
                &EndTxnRequest::new()
                    .with_transactional_id(&transaction.id)
                    .with_producer_id(id)
                    .with_producer_epoch(epoch)
                    .with_committed(!matches!(transaction.phase, Phase::Aborting { .. })),
            ),
        }
    }
}
