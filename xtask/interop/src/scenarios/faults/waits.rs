//! Replies leave out what was asked for. The wait is reported, and so is its end.

use std::time::Duration;

use anyhow::{Result, ensure};
use interop::{Scenario, now_ms};
use kafka_wire::messages::offset_fetch_response::OffsetFetchResponseGroup;
use kafka_wire::messages::{
    AnyResponse, FetchResponse, FindCoordinatorResponse, ListOffsetsResponse, OffsetFetchResponse,
};
use kafka_wire::{ApiKey, List};

use super::application::{await_report, expect};
use super::proxy::{Call, Proxy, Reply};
use super::{CLASSIC, KIP_848, PROTOCOLS, each};
use crate::scenarios::stage::{Driver, REQUEST_TIMEOUT, Stage};

/// A request whose replies lack something, and what a report of the wait must say.
#[derive(Clone, Copy)]
struct Omission {
    api: ApiKey,
    answer: fn(&Call<'_>) -> Result<Reply>,
    waits_for: &'static str,
}

const TOPIC: Omission = Omission {
    api: ApiKey::METADATA,
    answer: |call| {
        call.edit(|response| {
            let AnyResponse::Metadata(metadata) = response else { return None };
            Some(call.answer(AnyResponse::Metadata(metadata.with_topics(List::of(&[])))))
        })
    },
    waits_for: "an answer to Metadata",
};

const COORDINATOR: Omission = Omission {
    api: ApiKey::FIND_COORDINATOR,
    answer: |call| call.answer(AnyResponse::FindCoordinator(FindCoordinatorResponse::new())),
    waits_for: "an answer to FindCoordinator",
};

const FIRST_OFFSET: Omission = Omission {
    api: ApiKey::LIST_OFFSETS,
    answer: |call| call.answer(AnyResponse::ListOffsets(ListOffsetsResponse::new())),
    waits_for: "an answer to ListOffsets from broker 0",
};

const RECORDS: Omission = Omission {
    api: ApiKey::FETCH,
    answer: |call| call.answer(AnyResponse::Fetch(FetchResponse::new())),
    waits_for: "an answer to Fetch from broker 0",
};

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for (name, omission, short) in [
        ("topic", TOPIC, &[KIP_848][..]),
        ("coordinator", COORDINATOR, &[]),
        ("first-offset", FIRST_OFFSET, &[CLASSIC]),
        ("records", RECORDS, &[KIP_848]),
    ] {
        let body = move |stage: &Stage<'_>, driver| is_reported(stage, driver, omission);
        all.extend(each(&format!("left-out/{name}"), PROTOCOLS, short, body));
    }
    all.extend(each("left-out/commit", PROTOCOLS, &[CLASSIC], no_commit_is_listed));
    all
}

fn is_reported(stage: &Stage<'_>, driver: Driver, omission: Omission) -> Result<()> {
    let Omission { api, answer, waits_for } = omission;
    let (settings, timeout) = stage.cx.pick(
        (stage.consumer().short_request_timeout(), REQUEST_TIMEOUT),
        (stage.consumer(), Duration::from_secs(30)),
    );
    let topic = stage.brokers.topic_with(10)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    proxy
        .intercept(move |call| if call.request.api == api { answer(call) } else { call.forward() });
    let start = now_ms();
    let child = settings.at(proxy.address()).spawn(driver, &topic, &["poll"])?;

    let report = await_report(&child, &["has waited", waits_for])?;
    let elapsed = Duration::from_millis((report.time - start).try_into()?);
    ensure!(elapsed >= timeout, "after only {elapsed:?} it said {}", report.json);
    let requests = proxy.count(api);
    ensure!(
        requests as u64 <= 10 * elapsed.as_secs(),
        "it sent {api} {requests} times in {elapsed:?}"
    );

    proxy.stop_intercepting();
    expect(&child, &topic, 0..10)?;
    await_report(&child, &["no longer waits"]).map(drop)
}

/// Some hosted brokers list only the partitions that have a commit. Java's client reads on.
fn no_commit_is_listed(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(10)?;
    let (proxy, group) = (Proxy::start(&topic.bootstrap)?, stage.group.clone());
    proxy.intercept(move |call| {
        if call.request.api != ApiKey::OFFSET_FETCH {
            return call.forward();
        }
        let groups = [OffsetFetchResponseGroup::new().with_group_id(&group)];
        call.answer(AnyResponse::OffsetFetch(
            OffsetFetchResponse::new().with_groups(List::of(&groups)),
        ))
    });
    let child = stage.consumer().at(proxy.address()).spawn(driver, &topic, &["recv"])?;
    expect(&child, &topic, 0..10)?;
    ensure!(proxy.count(ApiKey::OFFSET_FETCH) > 0, "it never asked for the group's offsets");
    stage.await_commit(&topic, 10)
}
