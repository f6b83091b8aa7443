//! The consumer knows a higher leader epoch than the broker that says it leads.

use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::admin::{self, retry_until_ok};
use interop::{Connection, Context, Scenario, Topic, WAIT_LIMIT};
use kafka_wire::messages::create_topics_request::{CreatableReplicaAssignment, CreatableTopic};
use kafka_wire::messages::{AnyResponse, CreateTopicsRequest, MetadataRequest};
use kafka_wire::{ApiKey, List};
use xtask::kafka::{Port, Spec};
use xtask::process::wait_for;

use super::application::{await_report, expect, offsets, run_for};
use super::proxy::Proxy;
use super::{CLASSIC, KIP_848, each};
use crate::scenarios::stage::Variant::{self, Assign, Classic, Kip848};
use crate::scenarios::stage::brokers::Brokers;
use crate::scenarios::stage::{Driver, Stage};

const VARIANTS: &[Variant] = &[Classic, Kip848, Assign];

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        vec![Scenario::new("faults/epoch/cut-off-leader", cut_off_leader).concurrent()],
        each("epoch/falls-back", VARIANTS, &[KIP_848], epoch_falls_back),
        each("epoch/foreign-commit", VARIANTS, &[CLASSIC], foreign_commit),
    ];
    all.into_iter().flatten().collect()
}

/// Broker 0 cannot reach the controller, and thinks that it still leads, with 100 records. Broker 1
/// leads, and the groups have committed 200 at its epoch. Each consumer starts at broker 0.
fn cut_off_leader(cx: &Context<'_>) -> Result<()> {
    let controller = Port::reserve()?;
    let mut relay = Proxy::start(&controller.to_string())?;
    let spec = Spec::default().with_brokers(2).with_property("offsets.topic.num.partitions", "1");
    let spec = spec.with_relayed_controller(&controller.to_string(), &relay.address());
    let brokers = Brokers::start(cx, spec)?;
    let [stale, current] = [0, 1].map(|id| brokers.cluster.address(id));

    let topic = Topic { bootstrap: current.clone(), ..brokers.name_topic() };
    create_on(&current, "__consumer_offsets", &[1])?;
    create_on(&current, &topic.name, &[0, 1])?;
    brokers.append(&topic, 0, 100)?;
    relay.stop();
    wait_for("broker 1 to lead", WAIT_LIMIT, || {
        Ok((leader(&current, &topic)? == (1, 1)).then_some(()))
    })?;
    brokers.append(&topic, 0, 110)?;

    let mut readers = Vec::new();
    for &variant in VARIANTS {
        for driver in [Driver::Blocking, Driver::Tokio] {
            let stage = Stage { cx, brokers: brokers.clone(), variant, group: cx.unique_name() };
            admin::commit(&topic, &stage.group, 200, Some(1))?;
            let child = stage.consumer().at(&stale).spawn(driver, &topic, &["poll"])?;
            readers.push((format!("{variant}/{driver}"), stage, child));
        }
    }
    wait_for("every group to commit 210", WAIT_LIMIT, || {
        let mut lowest = i64::MAX;
        for (name, stage, child) in &readers {
            child.ensure_running()?;
            let committed = stage.committed(&topic)?.context("the commit is gone")?;
            ensure!(committed >= 200, "{name} moved the commit back to {committed}");
            let first = offsets(&child.history(), &topic).first().copied();
            ensure!(first.is_none_or(|first| first == 200), "{name} began at {first:?}");
            lowest = lowest.min(committed);
        }
        Ok((lowest == 210).then_some(()))
    })?;
    readers.iter().try_for_each(|(_, _, child)| expect(child, &topic, 200..210))?;
    ensure!(leader(&stale, &topic)? == (0, 0), "broker 0 was not cut off");
    Ok(())
}

/// Creates a topic of one partition, which the first of its replicas leads.
fn create_on(broker: &str, name: &str, replicas: &[i32]) -> Result<()> {
    let assignments = [CreatableReplicaAssignment::new().with_broker_ids(List::of(replicas))];
    let wanted = CreatableTopic::new().with_name(name).with_assignments(List::of(&assignments));
    let wanted = [wanted.with_num_partitions(-1).with_replication_factor(-1)];
    let request = CreateTopicsRequest::new().with_topics(List::of(&wanted));
    retry_until_ok("the topic to be created", || {
        let mut broker = Connection::open(broker)?;
        Ok(broker.call(&request, 7)?.topics().first().context("an empty reply")?.error_code())
    })
}

/// The leader of partition 0 and its epoch, as one broker has them.
fn leader(broker: &str, topic: &Topic) -> Result<(i32, i32)> {
    let mut broker = Connection::open(broker)?;
    let all = broker.call(&MetadataRequest::new().with_topics(None), 9)?.topics();
    let found = all.iter().find(|each| each.name() == Some(&topic.name));
    let row = found.and_then(|each| each.partitions().first()).context("no such topic")?;
    Ok((row.leader_id(), row.leader_epoch()))
}

/// Metadata gives epoch 5 for a few seconds, and then the true one, 0.
fn epoch_falls_back(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(10)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    proxy.intercept(|call| {
        call.edit(|response| {
            let AnyResponse::Metadata(metadata) = response else { return None };
            let topic = metadata.topics().first()?;
            let partitions = [topic.partitions().first()?.with_leader_epoch(5)];
            let topics = [topic.with_partitions(List::of(&partitions))];
            Some(call.answer(AnyResponse::Metadata(metadata.with_topics(List::of(&topics)))))
        })
    });
    let child = stage.consumer().at(proxy.address()).spawn(driver, &topic, &["poll"])?;
    child.wait_until("a request with that epoch", |_| proxy.count(ApiKey::LIST_OFFSETS) > 0)?;
    run_for(&child, Duration::from_secs(3))?;
    proxy.stop_intercepting();

    expect(&child, &topic, 0..10)?;
    await_report(&child, &[&topic.name, "epoch 5"])?;
    stage.await_commit(&topic, 10)
}

/// Another program has committed offset 4 of 10, with an epoch that the partition never had.
fn foreign_commit(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(10)?;
    admin::commit(&topic, &stage.group, 4, Some(50))?;
    let child = stage.consumer().spawn(driver, &topic, &["poll"])?;
    expect(&child, &topic, 4..10)?;
    await_report(&child, &[&topic.name, "epoch 50"])?;
    stage.await_commit(&topic, 10)
}
