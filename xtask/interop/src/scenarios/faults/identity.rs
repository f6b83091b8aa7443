//! The bootstrap address leads to another cluster, which has a topic of the same name.

use std::time::Duration;

use anyhow::{Result, ensure};
use interop::{Consumer, Scenario, Topic, admin};
use kafka_wire::ApiKey;

use super::application::{expect, expect_at_least_once, report, run_for};
use super::proxy::Proxy;
use super::{CLASSIC, KIP_848, PROTOCOLS, each};
use crate::scenarios::stage::Variant::{Assign, Classic, Kip848};
use crate::scenarios::stage::brokers::{Brokers, STRANGER_ID, VALUE};
use crate::scenarios::stage::{Driver, Stage};

pub fn scenarios() -> Vec<Scenario> {
    let all = [
        each("cluster-id/pinned", &[Classic, Kip848, Assign], &[CLASSIC, KIP_848], pinned),
        each("cluster-id/expected", PROTOCOLS, &[CLASSIC], expected),
    ];
    all.into_iter().flatten().collect()
}

fn pinned(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let stranger = Stranger::with_namesake_of(stage, &topic)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    let child = stage.consumer().at(proxy.address()).spawn(driver, &topic, &["poll"])?;
    expect(&child, &topic, 0..100)?;

    proxy.switch_to(&stranger.topic.bootstrap);
    stage.brokers.append(&topic, 0, 100)?;
    stranger.await_report(&child)?;

    proxy.switch_to(&topic.bootstrap);
    expect_at_least_once(&child, &topic, 0..200)?;
    stage.await_commit(&topic, 200)?;
    stranger.ensure_unused(&child, &proxy)
}

/// The stranger is the first cluster that the consumer meets.
fn expected(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let stranger = Stranger::with_namesake_of(stage, &topic)?;
    let proxy = Proxy::start(&stranger.topic.bootstrap)?;
    let settings = stage.consumer().set("cluster.id", stage.brokers.cluster.spec().cluster_id());
    let child = settings.at(proxy.address()).spawn(driver, &topic, &["poll"])?;
    stranger.await_report(&child)?;

    proxy.switch_to(&topic.bootstrap);
    expect(&child, &topic, 0..100)?;
    stranger.ensure_unused(&child, &proxy)
}

struct Stranger<'a> {
    _brokers: Brokers<'a>,
    topic: Topic,
}

impl<'a> Stranger<'a> {
    fn with_namesake_of(stage: &Stage<'a>, ours: &Topic) -> Result<Self> {
        let brokers = Brokers::stranger(stage.cx)?;
        let topic = Topic { bootstrap: brokers.cluster.bootstrap(), ..ours.clone() };
        brokers.create(&topic)?;
        admin::append(&topic, 0, &["the stranger's"; 150])?;
        Ok(Self { _brokers: brokers, topic })
    }

    /// Waits for the report, and then for several more attempts to connect.
    fn await_report(&self, child: &Consumer) -> Result<()> {
        child.wait_until("the stranger to be reported", |it| {
            report(it, &["another cluster", STRANGER_ID]).is_some()
                || it.records.iter().any(|record| record.value.as_deref() != Some(VALUE))
        })?;
        run_for(child, Duration::from_secs(3))?;
        ensure_own_records(child)
    }

    /// It has been asked nothing but who it is.
    fn ensure_unused(&self, child: &Consumer, proxy: &Proxy) -> Result<()> {
        let mut requests = proxy.requests();
        requests.retain(|request| request.target == self.topic.bootstrap);
        ensure!(!requests.is_empty(), "the consumer never met the stranger");
        for request in requests {
            let api = request.api;
            ensure!(
                matches!(api, ApiKey::API_VERSIONS | ApiKey::METADATA),
                "the stranger was sent {api}"
            );
        }
        ensure_own_records(child)
    }
}

fn ensure_own_records(child: &Consumer) -> Result<()> {
    let history = child.history();
    let foreign = history.records.iter().filter(|it| it.value.as_deref() != Some(VALUE)).count();
    ensure!(foreign == 0, "it was given {foreign} of the stranger's records");
    Ok(())
}
