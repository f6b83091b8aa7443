//! The coordinator refuses for a while, and reading resumes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use interop::Scenario;
use kafka_wire::messages::{
    AnyResponse, ConsumerGroupHeartbeatResponse, JoinGroupResponse, SyncGroupResponse,
};
use kafka_wire::{ApiKey, ErrorCode};

use super::application::{await_report, expect, expect_at_least_once, run_for};
use super::proxy::Proxy;
use super::{CLASSIC, KIP_848, PROTOCOLS, each};
use crate::scenarios::stage::Variant::{Classic, Cooperative, Kip848, Old};
use crate::scenarios::stage::brokers::Resource;
use crate::scenarios::stage::{Driver, Stage};

pub fn scenarios() -> Vec<Scenario> {
    let mut all = each("group/acl", PROTOCOLS, &[KIP_848], acl_is_gone);
    let code = ErrorCode::UNKNOWN_SERVER_ERROR.code();
    let mut add = |name, variants, short, api, refusal| {
        let body = move |stage: &Stage<'_>, driver| refused_once(stage, driver, api, refusal);
        all.extend(each(&format!("group/unknown-error/{name}"), variants, short, body));
    };
    let classic = &[Classic, Cooperative, Old][..];
    let join = AnyResponse::JoinGroup(JoinGroupResponse::new().with_error_code(code));
    add("join", classic, &[CLASSIC][..], ApiKey::JOIN_GROUP, join);
    let sync = AnyResponse::SyncGroup(SyncGroupResponse::new().with_error_code(code));
    add("sync", classic, &[CLASSIC], ApiKey::SYNC_GROUP, sync);
    let heartbeat = ConsumerGroupHeartbeatResponse::new().with_error_code(code);
    let heartbeat = AnyResponse::ConsumerGroupHeartbeat(heartbeat);
    add("heartbeat", &[Kip848], &[], ApiKey::CONSUMER_GROUP_HEARTBEAT, heartbeat);
    all
}

fn acl_is_gone(stage: &Stage<'_>, driver: Driver) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let child = stage.consumer().spawn(driver, &topic, &["poll"])?;
    expect(&child, &topic, 0..100)?;

    stage.brokers.forbid_reading(Resource::Group, &stage.group)?;
    await_report(&child, &["not authorized to use the group"])?;
    run_for(&child, Duration::from_secs(3))?;
    stage.brokers.allow_reading(Resource::Group, &stage.group)?;

    expect_at_least_once(&child, &topic, stage.brokers.append(&topic, 0, 100)?)?;
    stage.await_commit(&topic, 200)
}

/// The README's loop, which ends on any error, reads on.
fn refused_once(
    stage: &Stage<'_>,
    driver: Driver,
    api: ApiKey,
    refusal: AnyResponse<'static>,
) -> Result<()> {
    let topic = stage.brokers.topic_with(100)?;
    let proxy = Proxy::start(&topic.bootstrap)?;
    let is_first = AtomicBool::new(true);
    proxy.intercept(move |call| {
        let refuses = call.request.api == api && is_first.swap(false, Ordering::SeqCst);
        if refuses { call.answer(refusal) } else { call.forward() }
    });
    let child = stage.consumer().at(proxy.address()).spawn(driver, &topic, &["recv"])?;
    expect(&child, &topic, 0..100)?;
    ensure!(proxy.count(api) > 1, "{api} was not refused and sent again");
    stage.await_commit(&topic, 100)
}
