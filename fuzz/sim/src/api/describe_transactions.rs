//! What an administrator can ask about transactions and producers.

use std::collections::BTreeSet;

use kafka_wire::List;
use kafka_wire::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use kafka_wire::messages::describe_transactions_response::{self as described, TopicData};
use kafka_wire::messages::{
    DescribeProducersRequest, DescribeProducersResponse, DescribeTransactionsRequest,
    DescribeTransactionsResponse, ListTransactionsRequest, ListTransactionsResponse,
    list_transactions_response as listed,
};

use super::repeats::{distinct, per_distinct_partition};
use super::{Answer, Call, Failure, per_partition};
use crate::{Cluster, Log, TransactionState, TransactionSummary};

pub(super) fn describe(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeTransactionsRequest<'_> = call.request.decode()?;
    let ids = distinct(request.transactional_ids(), |&id| id).into_iter().map(|it| it.item);
    let found = Vec::from_iter(ids.map(|id| (id, cluster.transaction_on(call.node, id))));
    let indexes = per_partition(
        &found,
        |(_, it)| it.iter().flat_map(|it| it.partitions.chunk_by(|a, b| a.0 == b.0)),
        |_, run| (&run[0].0, Vec::from_iter(run.iter().map(|&(_, index)| index))),
    );
    let topics = per_partition(
        &indexes,
        |(_, topics)| topics,
        |_, (name, indexes)| TopicData::new().with_topic(name).with_partitions(List::of(indexes)),
    );
    let states = topics.iter().map(|(((id, found), _), topics)| {
        let state = described::TransactionState::new().with_transactional_id(id);
        match found {
            Err(code) => state.with_error_code(code.code()),
            Ok(found) => state
                .with_transaction_state(found.state.name())
                .with_transaction_timeout_ms(found.timeout.as_millis() as i32)
                .with_transaction_start_time_ms(found.started.map_or(-1, |it| cluster.wall_at(it)))
                .with_producer_id(found.producer_id)
                .with_producer_epoch(found.producer_epoch)
                .with_topics(List::of(topics)),
        }
    });
    let response = DescribeTransactionsResponse::new();
    call.reply(&response.with_transaction_states(List::from_iterator(&states)))
}

pub(super) fn list(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ListTransactionsRequest<'_> = call.request.decode()?;
    let response = ListTransactionsResponse::new();
    let all = match cluster.transactions_on(call.node) {
        Ok(all) => all,
        Err(code) => return call.reply(&response.with_error_code(code.code())),
    };
    let states = BTreeSet::from_iter(request.state_filters());
    let producers = BTreeSet::from_iter(request.producer_id_filters());
    let is_wanted = |it: &TransactionSummary| {
        let age = cluster.wall().saturating_sub(it.started.map_or(-1, |it| cluster.wall_at(it)));
        (states.is_empty() || states.contains(it.state.name()))
            && (producers.is_empty() || producers.contains(&it.producer_id))
            && (request.duration_filter() < 0 || age > request.duration_filter())
    };
    let found = all.iter().filter(|(_, it)| is_wanted(it)).map(|(id, it)| {
        listed::TransactionState::new()
            .with_transactional_id(id)
            .with_producer_id(it.producer_id)
            .with_transaction_state(it.state.name())
    });
    // Kafka has two more states, in which no id is ever seen.
    let is_known = |name: &&str| {
        TransactionState::NAMES.contains(name) || matches!(*name, "Dead" | "PrepareEpochFence")
    };
    let unknown = states.iter().copied().filter(|name| !is_known(name));
    let response = response.with_unknown_state_filters(List::from_iterator(&unknown));
    call.reply(&response.with_transaction_states(List::from_iterator(&found)))
}

pub(super) fn producers(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeProducersRequest<'_> = call.request.decode()?;
    let found = per_distinct_partition(
        request.topics(),
        |topic| topic.name(),
        |topic| topic.partition_indexes(),
        |&index| index,
        |topic, it| (it.item, cluster.led_log(call.node, topic.name(), it.item, -1).map(states)),
    );
    let partitions = per_partition(
        &found,
        |(_, partitions)| partitions,
        |_, (index, states)| {
            let answer = PartitionResponse::new().with_partition_index(*index);
            match states {
                Ok(states) => answer.with_active_producers(List::of(states)),
                Err(code) => answer.with_error_code(code.code()),
            }
        },
    );
    let topics = partitions.iter().map(|((topic, _), partitions)| {
        TopicResponse::new().with_name(topic.name()).with_partitions(List::of(partitions))
    });
    call.reply(&DescribeProducersResponse::new().with_topics(List::from_iterator(&topics)))
}

fn states(log: &Log) -> Vec<ProducerState<'static>> {
    let states = log.producers().map(|(id, state)| {
        ProducerState::new()
            .with_producer_id(id)
            .with_producer_epoch(state.epoch.into())
            .with_last_sequence(state.last_sequence().unwrap_or(-1))
            .with_last_timestamp(state.last_timestamp)
            .with_coordinator_epoch(state.coordinator_epoch)
            .with_current_txn_start_offset(state.transaction_start.unwrap_or(-1))
    });
    states.collect()
}
