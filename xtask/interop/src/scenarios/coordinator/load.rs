//! Our coordinator loads the `__consumer_offsets` that real Kafka wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Client, Connection, Context, Protocol, checks};
use kafka_group::coordinator::{
    Coordinator, GroupType, GroupsRequest, ListReply, ListRequest, Reply, Request,
};
use kafka_group::wire::coordinator::read_record;
use kafka_wire::List;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::{FetchRequest, ListGroupsRequest};
use kafka_wire::records::Batches;

use super::differential::{create_log, play_all};
use super::frames::Call;
use super::pair::{Broker, Counts, summarize_reply};
use super::socket::Socket;
use super::summary::{Ids, summarize};

/// A key and a value.
type Stored = (Vec<u8>, Option<Vec<u8>>);

pub fn run(cx: &Context<'_>) -> Result<()> {
    let broker = Broker::start(cx)?;
    create_log(&broker)?;
    // The stories leave groups of both kinds in every state, many of them converted or deleted.
    play_all(&broker, 0..200)?;
    let topic = &broker.topics[0].0;
    let mut groups = Vec::new();
    for protocol in [Protocol::CooperativeSticky, Protocol::Consumer] {
        let emptied =
            cx.consumer(Client::Librdkafka, topic, &cx.unique_name()).protocol(protocol).start()?;
        checks::settled([&emptied], topic)?;
        emptied.stop()?;
        let group = cx.unique_name();
        let consumer = |client| cx.consumer(client, topic, &group).protocol(protocol);
        groups.push([
            consumer(Client::Java).instance_id("static").start()?,
            consumer(Client::Librdkafka).start()?,
        ]);
    }
    groups.iter().try_for_each(|members| checks::settled(members, topic).map(drop))?;

    let log = read_log(&broker)?;
    let last: BTreeMap<&[u8], usize> = log.iter().map(|(key, _)| &key[..]).zip(0..).collect();
    let kept: BTreeSet<usize> = last.into_values().collect();
    let compacted = kept.into_iter().map(|index| log[index].clone()).filter(|r| r.1.is_some());
    for (name, log) in [("whole", &log), ("compacted", &compacted.collect())] {
        let counts = compare(&broker, &mut load(&broker, log)?).context(name)?;
        println!("the {name} log, {} records, is described alike: {counts:?}", log.len());
        for state in ["classic Stable", "classic Empty", "consumer Stable", "consumer Empty"] {
            ensure!(counts.contains_key(state), "no group was {state}");
        }
    }
    groups.iter().flatten().try_for_each(|member| member.stop())
}

fn read_log(broker: &Broker) -> Result<Vec<Stored>> {
    let mut connection = Connection::open(&broker.cluster.address(0))?;
    let (mut log, mut position) = (Vec::new(), 0);
    loop {
        let wanted =
            [FetchPartition::new().with_fetch_offset(position).with_partition_max_bytes(1 << 20)];
        let topics =
            [FetchTopic::new().with_topic("__consumer_offsets").with_partitions(List::of(&wanted))];
        let response = connection.call(&FetchRequest::new().with_topics(List::of(&topics)), 12)?;
        let partition = response.responses().first().and_then(|topic| topic.partitions().first());
        let partition = partition.filter(|p| p.error_code() == 0).context("the fetch failed")?;
        for batch in Batches::new(partition.records().unwrap_or_default()) {
            let batch = batch?;
            for record in batch.records()? {
                let record = record?;
                log.push((
                    record.key().unwrap_or_default().to_vec(),
                    record.value().map(Vec::from),
                ));
            }
            position = batch.header().next_offset();
        }
        if position >= partition.high_watermark() {
            return Ok(log);
        }
    }
}

fn load(broker: &Broker, log: &[Stored]) -> Result<Coordinator> {
    let mut ours = broker.coordinator(0)?;
    let mut offsets = BTreeMap::new();
    ours.load(0);
    for (key, value) in log {
        if let Some(record) = read_record(key, value.as_deref())? {
            ensure!(ours.replay(0, record), "a record was refused");
        } else if let Some(offset) = kafka_offsets::wire::log::read_record(key, value.as_deref())? {
            offsets.insert(key, offset.value().map(|_| offset.group()));
        }
    }
    ensure!(offsets.into_values().flatten().all(|group| ours.replay_offsets(group)));
    ours.finish_load(Duration::ZERO, 0);
    Ok(ours)
}

/// Classic groups in the middle of a rebalance are only listed: the log does not hold that.
fn compare(broker: &Broker, ours: &mut Coordinator) -> Result<Counts> {
    let mut ask = |request| {
        ours.handle_request(Duration::ZERO, 0, request);
        ours.poll_reply().map(|(_, reply)| reply).context("no reply")
    };
    let Reply::List(ListReply { error: 0, groups: listed, .. }) =
        ask(Request::List(ListRequest::default()))?
    else {
        bail!("we list no groups");
    };
    let mut connection = Connection::open(&broker.cluster.address(0))?;
    let theirs = connection.call(&ListGroupsRequest::new(), 5)?.groups();
    let their_kinds: BTreeSet<_> = theirs.iter().map(|g| (g.group_id(), g.group_type())).collect();
    let our_kinds: BTreeSet<_> = listed.iter().map(|g| (&*g.group, g.group_type.name())).collect();
    let odd: Vec<_> = our_kinds.symmetric_difference(&their_kinds).collect();
    ensure!(odd.is_empty(), "only one of the two lists {odd:?}");

    let (mut socket, mut counts) = (Socket::open(&broker.cluster.address(0))?, Counts::new());
    for group in theirs.iter().filter(|group| !group.group_state().ends_with("Rebalance")) {
        let id = GroupsRequest::new([group.group_id()]);
        let (request, version) = if group.group_type() == GroupType::Classic.name() {
            (Request::Describe(id), 6)
        } else {
            (Request::ConsumerDescribe(id), 1)
        };
        let frame = Call::Group(request.clone()).frame(version, "probe", &str::to_owned)?;
        // One numbering for both, so the ids must be the very same.
        let ids = &mut Ids::default();
        let ours = summarize_reply(&ask(request)?, &frame, ids)?;
        let theirs = summarize(frame.key, version, &socket.call(&frame)?, ids)?;
        ensure!(
            ours == theirs,
            "{} differs\n  ours:  {ours:?}\n  Kafka: {theirs:?}",
            group.group_id()
        );
        *counts.entry(ours.state.unwrap_or_default()).or_default() += 1;
    }
    Ok(counts)
}
