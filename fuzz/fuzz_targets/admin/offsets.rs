//! The calls that go to the leaders of partitions, or to a chosen node.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use arbitrary::Unstructured;
use kafka_cluster::admin::{Destination, Error, ErrorKind, Partitions, TopicPartition};
use kafka_fuzz::{check_debug, one_in, pick};
use kafka_wire::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use kafka_wire::messages::{
    DescribeClusterRequest, DescribeClusterResponse, ListOffsetsRequest, ListOffsetsResponse,
};
use kafka_wire::{ErrorCode, List};

use crate::server::CLUSTER_ID;
use crate::state::{State, partition, several};
use crate::trial::Trial;

/// The broker's wall clock when it starts.
const START_MS: i64 = 1_700_000_000_000;

/// Some partitions, and some whole topics.
pub struct Selection(Vec<(TopicPartition, bool)>);

impl Selection {
    pub fn choose(input: &mut Unstructured<'_>) -> Self {
        Self(several(input, |input| (partition(input), one_in(input, 2))))
    }

    pub fn argument(&self) -> impl Iterator<Item = Partitions> {
        self.0
            .iter()
            .map(|(key, is_whole)| if *is_whole { (&key.0).into() } else { key.clone().into() })
    }

    /// The results must be for the partitions that were meant. `may_fail` excuses their absence, as
    /// does a whole topic that does not exist.
    pub fn results<V>(
        &self,
        trial: &Trial,
        results: Option<BTreeMap<TopicPartition, Result<V, Error>>>,
        may_fail: bool,
    ) -> BTreeMap<TopicPartition, Result<V, Error>> {
        let Some(results) = results else {
            let is_missing = |(key, _): &(_, bool)| trial.before.log(key).is_none();
            assert!(may_fail || trial.has_had_trouble || self.0.iter().any(is_missing));
            return BTreeMap::new();
        };
        let meant = self.0.iter().flat_map(|(key, is_whole)| match is_whole {
            true => trial.before.partitions(&key.0),
            false => vec![key.clone()],
        });
        assert!(results.keys().eq(&BTreeSet::from_iter(meant)));
        results
    }
}

pub fn time(input: &mut Unstructured<'_>) -> i64 {
    pick(input, &[0, START_MS, START_MS + 1, START_MS + 2, i64::MAX, -1])
}

/// Not a call: a producer writes.
pub fn append(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let (server, (topic, number)) = (&mut trial.server, partition(input));
    server.now += Duration::from_millis(1);
    // The partition need not exist.
    _ = server.cluster.append(server.now, &topic, number, ["x", "y"]);
}

pub fn list(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let (selection, kind) = (Selection::choose(input), pick(input, &["first", "end", "stable"]));
    let results = trial.each(|admin| match kind {
        "first" => admin.first_offsets(selection.argument()),
        "end" => admin.end_offsets(selection.argument()),
        _ => admin.stable_offsets(selection.argument()),
    });
    for (key, result) in selection.results(trial, results, false) {
        let truth = |state: &State| {
            state.log(&key).map(|it| if kind == "first" { it.start } else { it.end })
        };
        trial.check_read(result, truth);
    }
}

pub fn at_time(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let (selection, time) = (Selection::choose(input), time(input));
    let results = trial.each(|admin| admin.offsets_at(selection.argument(), time));
    assert!(time >= 0 || results.is_none());
    for (key, result) in selection.results(trial, results, time < 0) {
        let result = result.map(|found| found.map(|it| (it.offset, it.timestamp)));
        trial.check_read(result, |state| Some(state.log(&key)?.first_at(time)));
    }
}

pub fn delete_records(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let before: BTreeMap<_, _> = several(input, |it| (partition(it), pick(it, &[1, 0, 2, 9, -1])));
    let results = trial.each(|admin| admin.delete_records(before.clone()));
    assert_eq!(results.is_none(), before.values().any(|&offset| offset < 0));
    for (key, result) in results.unwrap_or_default() {
        let log = trial.before.log(&key).filter(|log| before[&key] <= log.end);
        let wanted = log.map(|log| log.start.max(before[&key]));
        trial.check_change(&result, log.is_some(), |state| Some(state.log(&key)?.start), wanted);
        assert!(trial.was_lied_to() || result.is_err() || result.ok() == wanted);
    }
}

/// A request of `kafka-wire` follows its leader.
pub fn send_to_leader(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let key @ (topic, number) = &partition(input);
    let rows = [ListOffsetsPartition::new().with_partition_index(*number).with_timestamp(-1)];
    let topics = [ListOffsetsTopic::new().with_name(topic).with_partitions(List::of(&rows))];
    let request = ListOffsetsRequest::new().with_topics(List::of(&topics));
    let result =
        trial.call(|admin| admin.send(Destination::Leader(topic, *number), &request, 1..=7));
    let result = result.map(|reply| {
        let wrong_type = reply.decode::<DescribeClusterResponse<'_>>().unwrap_err();
        assert_eq!(wrong_type.kind(), ErrorKind::InvalidArgument);
        check_debug(&reply);
        let topic = reply.decode::<ListOffsetsResponse<'_>>().unwrap().topics().first();
        topic.and_then(|it| it.partitions().first()).map(|row| (row.error_code(), row.offset()))
    });
    // Any code but that of a wrong leader is the caller's to read.
    let is_passed_on = |code| {
        code != ErrorCode::NOT_LEADER_OR_FOLLOWER.code()
            && trial.fault.as_ref().is_some_and(|it| it.gives(code))
    };
    if !matches!(result, Ok(Some((code, _))) if is_passed_on(code)) {
        trial.check_read(result, |state| Some(Some((0, state.log(key)?.end))));
    }
}

pub fn send_to_node(trial: &mut Trial, input: &mut Unstructured<'_>) {
    let node = pick(input, &[0, 1, 2]);
    let to =
        pick(input, &[Destination::AnyBroker, Destination::Controller, Destination::Node(node)]);
    let exists = to != Destination::Node(node) || node < trial.server.nodes;
    let send = |admin: &kafka_cluster::Admin| admin.send(to, &DescribeClusterRequest::new(), 0..=1);
    let result = if exists { trial.call(send) } else { trial.call_briefly(send) };
    let result = result.map(|reply| {
        assert_eq!(reply.version(), 1);
        reply.decode::<DescribeClusterResponse<'_>>().unwrap().cluster_id() == CLUSTER_ID
    });
    trial.check_read(result, |_| exists.then_some(true));
}
