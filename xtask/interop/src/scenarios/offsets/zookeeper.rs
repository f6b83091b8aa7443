//! Offsets on brokers that run on ZooKeeper, and the log that those brokers write.

use anyhow::{Context as _, Result, anyhow, ensure};
use interop::{Client, Connection, Context, Topic};
use kafka_offsets::log::Format;
use kafka_offsets::wire::zookeeper::{commit_request, fetch_request, read_fetch, read_refusals};
use kafka_offsets::zookeeper::{Location, Path, Value};
use kafka_wire::messages::offset_commit_request::*;
use kafka_wire::messages::{DeleteGroupsRequest, OffsetCommitRequest};
use kafka_wire::{ApiKey, List};
use xtask::kafka::{Cluster, Jvm, Spec, Version};
use xtask::process;

use super::examples;
use super::log::{self, Log};

const TOPIC: &str = "orders";
const GROUP: &str = "billing";

pub fn run(cx: &Context<'_>, version: Version) -> Result<()> {
    let spec =
        Spec::default().with_version(version).with_property("offsets.topic.num.partitions", "1");
    let kafka = Cluster::start(spec)?;
    kafka.create_topic(TOPIC, 4)?;
    let broker = &mut Connection::open(&kafka.bootstrap())?;
    log::await_coordinator(broker, GROUP, TOPIC)?;
    migrate(&kafka, broker)?;
    read_the_log(cx, &kafka, broker)
}

fn migrate(kafka: &Cluster, broker: &mut Connection) -> Result<()> {
    commit(broker, Location::ZooKeeper, &[(TOPIC, 0, 100), (TOPIC, 1, 101), (TOPIC, 2, 102)])?;
    let path = Path::new(GROUP, TOPIC, 1)?.to_string();
    let mut shell = Jvm::new(Version::V3_9)?.command("org.apache.zookeeper.ZooKeeperMain")?;
    let node = process::output(shell.args(["-server", &kafka.zookeeper()?, "get", &path]))?;
    let data = node.lines().last().context("ZooKeeper printed nothing")?;
    ensure!(Value::parse(data.as_bytes()) == Ok(Value::new(101)), "{path} holds {node}");
    println!("{path} holds {data}");

    let old = [Some(100), Some(101), Some(102), None];
    ensure!(fetch(broker, Location::ZooKeeper)? == old, "version 0 does not read ZooKeeper");
    ensure!(fetch(broker, Location::Broker)? == [None; 4], "version 0 wrote to the broker");

    commit(broker, Location::Broker, &[(TOPIC, 1, 50), (TOPIC, 2, 500)])?;
    for moves in [2, 0] {
        let said = process::output(examples::example("migrate", kafka)?.args([GROUP, TOPIC]))?;
        ensure!(said.matches("moved to").count() == moves, "the migration said {said}");
        let new = fetch(broker, Location::Broker)?;
        ensure!(new == [Some(100), Some(101), Some(500), None], "migrated to {new:?}");
    }
    ensure!(fetch(broker, Location::ZooKeeper)? == old, "the migration changed ZooKeeper");
    println!("a missing and an older offset were migrated, and a newer one was kept");
    Ok(())
}

fn commit(broker: &mut Connection, location: Location, offsets: &[(&str, i32, i64)]) -> Result<()> {
    commit_request(location, GROUP, offsets, |request, version| send(broker, request, version))
}

fn send(broker: &mut Connection, request: &OffsetCommitRequest<'_>, version: i16) -> Result<()> {
    let refused: Vec<_> = read_refusals(&broker.call(request, version)?).collect();
    ensure!(refused.is_empty(), "version {version} was refused: {refused:?}");
    Ok(())
}

fn fetch(broker: &mut Connection, location: Location) -> Result<Vec<Option<i64>>> {
    fetch_request(location, GROUP, &[0, 1, 2, 3].map(|p| (TOPIC, p)), |request, version| {
        let mut rows: Vec<_> = read_fetch(location, &broker.call(request, version)?).collect();
        rows.sort_unstable();
        rows.into_iter().map(|row| row.2.map_err(|code| anyhow!("error {code}"))).collect()
    })
}

/// Adds a group with a member, a commit in each version and tombstones, and reads them all back.
fn read_the_log(cx: &Context<'_>, kafka: &Cluster, broker: &mut Connection) -> Result<()> {
    let topic = Topic { bootstrap: kafka.bootstrap(), name: TOPIC.into(), partitions: 4 };
    let member =
        cx.consumer(Client::Java39, &topic, "members").property("session.timeout.ms", 9000);
    let member = member.start()?;
    member.wait_until("an assignment", |history| !history.assignment.is_empty())?;
    member.stop()?;

    for version in 1..=broker.version::<OffsetCommitRequest>(1..=9)? {
        let rows = [OffsetCommitRequestPartition::new()
            .with_committed_offset(version.into())
            .with_committed_leader_epoch(5)
            .with_committed_metadata(Some(if version % 2 == 0 { "a,\"b\"\u{1b}" } else { "" }))];
        let topics =
            [OffsetCommitRequestTopic::new().with_name(TOPIC).with_partitions(List::of(&rows))];
        let request =
            OffsetCommitRequest::new().with_group_id(GROUP).with_retention_time_ms(600_000);
        send(broker, &request.with_topics(List::of(&topics)), version)?;
    }
    if broker.versions().get(ApiKey::DELETE_GROUPS).is_some() {
        let request = DeleteGroupsRequest::new().with_groups_names(List::of(&[GROUP]));
        let deleted = broker.call(&request, 0)?.results().first();
        ensure!(deleted.is_some_and(|result| result.error_code() == 0), "{deleted:?}");
    }

    let log = Log::read(broker)?;
    println!("these (type, value version) re-encode to the same bytes: {:?}", log.reencode()?);
    let (format, flag) = match kafka.jvm().version() {
        Version::V0_10 => (Format::LegacyText, "--legacy-text"),
        _ => (Format::Text, ""),
    };
    let printed = log.print(cx, kafka, format)?;
    println!("{} offset records print as Kafka's text formatter prints them", printed.len());
    examples::offsets_log(kafka, flag, &printed)
}
