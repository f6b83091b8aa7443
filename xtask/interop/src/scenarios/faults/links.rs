//! Connections that are slow or fall silent, and replies that are huge.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use interop::{Scenario, Topic, admin};
use kafka_wire::messages::AnyRequest;

use super::application::{ensure_no_loss, expect, run_for};
use super::proxy::Proxy;
use super::{CLASSIC, KIP_848, PROTOCOLS, each};
use crate::scenarios::stage::Variant::Assign;
use crate::scenarios::stage::{Driver, REQUEST_TIMEOUT, Settings, Stage};

const MIB: usize = 1 << 20;
const BYTES_PER_SECOND: u32 = 1_000_000;

pub fn scenarios() -> Vec<Scenario> {
    let silent_with_defaults = |stage: &Stage<'_>, driver| {
        silent_connections(stage, driver, stage.consumer(), Duration::from_secs(45))
    };
    // The session ends before a request times out.
    let silent_with_short_session = |stage: &Stage<'_>, driver| {
        let session = Duration::from_secs(20);
        silent_connections(stage, driver, stage.consumer_with_session(session)?, session)
    };
    let all = [
        each("slow-link", PROTOCOLS, &[CLASSIC], slow_link),
        each("silent/defaults", PROTOCOLS, &[], silent_with_defaults),
        each("silent/short-session", PROTOCOLS, &[CLASSIC, KIP_848], silent_with_short_session),
        each("huge-fetch", &[Assign], &[], huge_fetch),
    ];
    all.into_iter().flatten().collect()
}

/// A reply with the whole backlog would take twice `request.timeout.ms`.
fn slow_link(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    const PARTITIONS: u32 = 100;
    const VALUE_LEN: usize = 20_000;
    let (settings, timeout) = stage.cx.pick(
        (stage.consumer().short_request_timeout(), REQUEST_TIMEOUT),
        (stage.consumer(), Duration::from_secs(30)),
    );
    let in_time = timeout.as_secs() as usize * BYTES_PER_SECOND as usize;
    let per_partition = 2 * in_time / VALUE_LEN / PARTITIONS as usize;
    let topic = Topic { partitions: PARTITIONS, ..stage.brokers.name_topic() };
    stage.brokers.create(&topic)?;
    for partition in 0..PARTITIONS as i32 {
        admin::append(&topic, partition, &vec![[b'x'; VALUE_LEN]; per_partition])?;
    }
    let proxy = Proxy::start(&topic.bootstrap)?;
    proxy.slow_to(BYTES_PER_SECOND);

    let child = settings.at(proxy.address()).spawn(driver, &topic, &["poll"])?;
    child.wait_until("a record", |it| !it.records.is_empty())?;
    child
        .wait_until("the backlog", |it| it.records.len() >= per_partition * PARTITIONS as usize)?;
    for partition in 0..PARTITIONS as i32 {
        let history = child.history();
        let offsets =
            history.records.iter().filter(|it| it.partition == partition).map(|it| it.offset);
        ensure!(offsets.eq(0..per_partition as i64), "partition {partition} has gaps or repeats");
    }
    ensure_no_loss(&child)?;

    let mut sizes = Vec::new();
    for request in proxy.requests() {
        if let AnyRequest::Fetch(fetch) = request.decode()? {
            sizes.push(fetch.max_bytes() as usize);
        }
    }
    // The last record can arrive before the fetch that follows its reply.
    let has_shrunk = |size: &usize| *size <= in_time;
    ensure!(sizes.iter().any(has_shrunk), "no fetch suited the link: they asked for {sizes:?}");
    Ok(())
}

/// As when a firewall or a load balancer forgets its connections.
fn silent_connections(
    stage: &Stage<'_>,
    driver: Driver,
    settings: Settings<'_>,
    session: Duration,
) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    let child = settings.at(proxy.address()).spawn(driver, &topic, &["poll"])?;
    expect(&child, &topic, 0..100)?;

    proxy.silence_open_connections();
    let start = Instant::now();
    stage.brokers.append(&topic, 0, 100)?;
    run_for(&child, (session + Duration::from_secs(2)).saturating_sub(start.elapsed()))?;
    ensure_no_loss(&child)?;
    expect(&child, &topic, 0..200)?;
    stage.await_commit(&topic, 200)?;
    ensure_no_loss(&child)
}

/// The first reply has 270 MB.
fn huge_fetch(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    const RECORDS: i64 = 270;
    let topic = stage.brokers.topic_with(1)?;
    let value = vec![b'x'; 1_000_000];
    (1..=RECORDS).try_for_each(|_| admin::append(&topic, 0, &[&value]).map(drop))?;
    let settings = stage.consumer().set("fetch.max.bytes", 300 * MIB);
    let settings = settings.set("max.partition.fetch.bytes", 300 * MIB);
    let child = settings.set("max.buffered.bytes", 600 * MIB).spawn(driver, &topic, &["poll"])?;
    expect(&child, &topic, 0..RECORDS + 1)?;
    stage.brokers.delete(&topic)
}
