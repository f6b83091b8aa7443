//! Share groups and group settings, beside `kafka-share-groups` and `kafka-configs`.

use std::fmt::Debug;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use interop::admin::{self, append};
use interop::{Connection, Context, Topic, WAIT_LIMIT};
use kafka_consumer::kafka_cluster::admin::{Error, GroupProtocol, Reset};
use kafka_wire::messages::share_acknowledge_request::{
    AcknowledgePartition, AcknowledgeTopic, AcknowledgementBatch,
};
use kafka_wire::messages::share_fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::{
    ShareAcknowledgeRequest, ShareFetchRequest, ShareGroupHeartbeatRequest,
};
use kafka_wire::{ErrorCode, List};
use xtask::kafka::{Cluster, Spec, Tool, Version};
use xtask::process::{self, Signal};

use super::{Driver, Stage, agree, call};
use crate::scenarios::offsets::examples::example;

const RESET: &str = "share.auto.offset.reset";
const ISOLATION: &str = "share.isolation.level";
const ACCEPT: i8 = 1;

pub fn run(cx: &Context<'_>, stage: &Stage) -> Result<()> {
    let (topic, group) = (cx.topic(&stage.kafka, 2)?, &cx.unique_name());
    let name = topic.name.as_str();
    (0..2).try_for_each(|partition| append(&topic, partition, &["value"; 10]).map(drop))?;
    compare_settings(stage, group)?;

    ensure!(call!(stage.share_offsets(group))?.is_empty(), "a missing group has offsets");
    call!(stage.reset_share_offsets(group, [name], Reset::First))?;
    call!(stage.set_share_offsets(group, [((name, 1), 4)]))?;
    // Of partition 0 only 0, 1 and 4 are left, so its lag is less than its end less its start.
    let _session = accept(stage, &topic, group, &[(2, 3), (5, 9)])?;
    let offsets = call!(stage.share_offsets(group))?;
    let expected = [(0, Some(3)), (4, Some(6))];
    ensure!(offsets.values().map(|it| (it.start, it.lag)).eq(expected), "{offsets:?}");
    let lag = call!(stage.lag(group))?;
    ensure!(
        lag.values()
            .map(|it| (it.committed, it.offsets()))
            .eq(expected.map(|(start, lag)| (Some(start), lag))),
        "{lag:?}"
    );

    let members = ["a", "b", "c"];
    members.iter().try_for_each(|member| heartbeat(&topic, group, member, 0))?;
    let found = process::wait_for("an assignment for every member", WAIT_LIMIT, || {
        members.iter().try_for_each(|member| heartbeat(&topic, group, member, 0))?;
        let found = call!(stage.describe_group(group))?;
        Ok(found.members.iter().all(|it| !it.partitions.is_empty()).then_some(found))
    })?;
    ensure!(
        (found.protocol, &*found.state, found.members.len()) == (GroupProtocol::Share, "Stable", 3),
        "{found:?}"
    );
    let lag = call!(stage.lag(group))?;
    let sharers = lag.values().map(|it| it.share.as_ref().map(|it| it.members.len()));
    ensure!(sharers.eq([Some(2); 2]) && lag.values().all(|it| it.owner.is_none()), "{lag:?}");
    let ours = found.members.iter().map(|it| {
        let partitions = Vec::from_iter(it.partitions.iter().map(|(_, it)| it.to_string()));
        let (count, partitions) = (partitions.len(), partitions.join(","));
        format!("{group} {} {} {} {count} {name}:{partitions}", it.id, it.host, it.client_id)
    });
    let theirs = describe(stage, group, "--members")?;
    agree("members", ours, theirs.iter().map(|line| line.join(" ")))?;
    refused(call!(stage.reset_share_offsets(group, [name], Reset::End)), "NON_EMPTY_GROUP")?;
    refused(call!(stage.delete_groups([group])), "NON_EMPTY_GROUP")?;
    refused(call!(stage.set_offsets(group, [((name, 0), 1)])), "set_share_offsets")?;
    members.iter().try_for_each(|member| heartbeat(&topic, group, member, -1))?;
    ensure!(call!(stage.committed_offsets(group))?.is_empty(), "a share group has commits");
    refused(call!(stage.delete_offsets(group, [name])), "GROUP_ID_NOT_FOUND")?;
    compare_lag(stage, group)?;

    let listed = call!(stage.list_groups())?.into_iter().find(|it| it.id == *group);
    let listed = listed.context("the group is not listed")?;
    ensure!(listed.group_type.as_deref() == Some("share"), "{listed:?}");
    let consumer_group = cx.unique_name();
    call!(stage.set_offsets(&consumer_group, [((name, 0), 1)]))?;
    refused(
        call!(stage.set_share_offsets(&consumer_group, [((name, 0), 1)])),
        "not a share group",
    )?;
    refused(call!(stage.set_share_offsets(group, [((name, 9), 1)])), "UNKNOWN_TOPIC_OR_PARTITION")?;
    call!(stage.delete_groups([group, &consumer_group]))?;
    refused(call!(stage.describe_group(group)), "GROUP_ID_NOT_FOUND")?;
    refused(call!(stage.lag(group)), "GROUP_ID_NOT_FOUND")
}

/// Kafka 3.9 has neither share groups nor group settings.
pub fn too_old(cx: &Context<'_>) -> Result<()> {
    let stage = Stage::new(cx, Version::V3_9, Driver::Blocking)?;
    refused(call!(stage.group_settings(["g"])), "group settings need Kafka 4.0")?;
    let change = [(RESET, Some("earliest"))];
    refused(call!(stage.change_group_settings("g", change)), "group settings need Kafka 4.0")?;
    refuses_share_groups(cx, &stage)
}

pub fn turned_off(cx: &Context<'_>) -> Result<()> {
    let stage = Stage::on(Cluster::start(Spec::default())?.into(), Driver::Blocking)?;
    stage.tool(Tool::FEATURES, &["disable", "--feature", "share.version"])?;
    refuses_share_groups(cx, &stage)
}

/// The coordinator asks each leader for the lag, so a partition that has none fails alone.
pub fn leader_stops(cx: &Context<'_>) -> Result<()> {
    let stage =
        Stage::on(Cluster::start(Spec::default().with_brokers(3))?.into(), Driver::Blocking)?;
    let name = &cx.unique_name();
    stage.tool(Tool::TOPICS, &["--create", "--topic", name, "--replica-assignment", "0,1"])?;
    call!(stage.reset_share_offsets(name, [name], Reset::First))?;
    stage.kafka.signal_broker(1, Signal::Terminate)?;
    let admin = stage.admin.with_timeout(Duration::from_secs(10));
    let mut seen = None;
    process::wait_for("the lag of the other partition", WAIT_LIMIT, || {
        let lag = seen.insert(admin.lag(name).wait()).iter().flat_map(|it| it.values());
        let rows = lag.map(|it| (it.offsets(), it.end.is_ok()));
        Ok(rows.eq([(Some(0), true), (None, false)]).then_some(()))
    })
    .with_context(|| format!("{seen:?}"))
}

fn refuses_share_groups(cx: &Context<'_>, stage: &Stage) -> Result<()> {
    let (topic, group) = (cx.topic(&stage.kafka, 1)?.name, &cx.unique_name());
    refused(call!(stage.share_offsets(group)), "share.version")?;
    refused(call!(stage.set_share_offsets(group, [((&topic, 0), 0)])), "share.version")?;
    refused(call!(stage.describe_group(group)), "GROUP_ID_NOT_FOUND")
}

fn refused(result: Result<impl Debug, Error>, words: &str) -> Result<()> {
    match result {
        Err(error) if error.to_string().contains(words) => println!("{error}"),
        other => bail!("a refusal with {words:?} was expected, and not {other:?}"),
    }
    Ok(())
}

/// The group does not exist yet.
fn compare_settings(stage: &Stage, group: &str) -> Result<()> {
    let changes = [(RESET, Some("earliest")), (ISOLATION, Some("read_committed"))];
    call!(stage.change_group_settings(group, changes))?;
    call!(stage.change_group_settings(group, [(ISOLATION, None)]))?;
    refused(call!(stage.change_group_settings(group, [(RESET, Some("never"))])), "INVALID_CONFIG")?;
    let settings = &call!(stage.group_settings([group]))?[group];
    let own = settings.iter().filter(|(_, it)| it.is_set_on_group);
    let own = own.map(|(key, it)| (&**key, it.value.as_deref()));
    ensure!(own.eq([(RESET, Some("earliest"))]), "{settings:?}");
    let ours =
        settings.iter().map(|(key, it)| format!("{key}={}", it.value.as_deref().unwrap_or("null")));
    let lines = stage.tool(Tool::CONFIGS, &["--describe", "--all", "--group", group])?;
    let theirs = lines.into_iter().filter_map(|line| line.into_iter().next());
    agree("settings", ours, theirs.filter(|word| word.contains('=')))
}

/// Compares the `lag` example, which prints what `Admin::lag` gives.
fn compare_lag(stage: &Stage, group: &str) -> Result<()> {
    let table = process::output(example("lag", &stage.kafka)?.arg(group))?;
    print!("{table}");
    let lines = Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace())));
    ensure!(lines[0] == ["TOPIC", "PARTITION", "START", "END", "LAG", "MEMBERS"], "{table}");
    let ours = lines[1..].iter().map(|row| [row[0], row[1], row[2], row[4]].join(" "));
    let theirs = describe(stage, group, "--offsets")?;
    agree("start offsets and lag", ours, theirs.iter().map(|line| line[1..].join(" ")))
}

fn describe(stage: &Stage, group: &str, what: &str) -> Result<Vec<Vec<String>>> {
    let lines = stage.tool(Tool::SHARE_GROUPS, &["--describe", what, "--group", group])?;
    Ok(lines.into_iter().filter(|line| line.first().is_some_and(|it| it == group)).collect())
}

/// Epoch 0 joins, also for a member that has joined before, and -1 leaves.
fn heartbeat(topic: &Topic, group: &str, member: &str, epoch: i32) -> Result<()> {
    let topics = [topic.name.as_str()];
    let request = ShareGroupHeartbeatRequest::new()
        .with_group_id(group)
        .with_member_id(member)
        .with_member_epoch(epoch)
        .with_subscribed_topic_names(Some(List::of(&topics)));
    admin::retry_until_ok("a heartbeat", || {
        Ok(admin::coordinator(&topic.bootstrap, group)?.call(&request, 1)?.error_code())
    })
}

/// Acquires all of partition 0, and accepts these inclusive ranges of it. The other records stay
/// acquired while the connection is open. A leader does not check that we are a member.
fn accept(stage: &Stage, topic: &Topic, group: &str, ranges: &[(i64, i64)]) -> Result<Connection> {
    let described = call!(stage.describe_topics([&topic.name]))?;
    let id = described[&topic.name].id.context("the topic has no id")?;
    let mut leader = admin::leader(topic, 0)?.context("the partition has no leader")?;
    let partitions = [FetchPartition::new()];
    let topics = [FetchTopic::new().with_topic_id(id).with_partitions(List::of(&partitions))];
    let fetch = ShareFetchRequest::new()
        .with_group_id(Some(group))
        .with_member_id(Some("reader"))
        .with_max_wait_ms(1000)
        .with_max_records(500)
        .with_batch_size(500)
        .with_topics(List::of(&topics));
    process::wait_for("the records", WAIT_LIMIT, || {
        let mut rows = leader.call(&fetch, 1)?.responses().iter().flat_map(|it| it.partitions());
        Ok(rows.any(|it| !it.acquired_records().is_empty()).then_some(()))
    })?;

    let batches = ranges.iter().map(|&(first, last)| {
        AcknowledgementBatch::new()
            .with_first_offset(first)
            .with_last_offset(last)
            .with_acknowledge_types(List::of(&[ACCEPT]))
    });
    let partitions =
        [AcknowledgePartition::new().with_acknowledgement_batches(List::from_iterator(&batches))];
    let topics = [AcknowledgeTopic::new().with_topic_id(id).with_partitions(List::of(&partitions))];
    let request = ShareAcknowledgeRequest::new()
        .with_group_id(Some(group))
        .with_member_id(Some("reader"))
        .with_share_session_epoch(1)
        .with_topics(List::of(&topics));
    let response = leader.call(&request, 1)?;
    let rows = response.responses().iter().flat_map(|it| it.partitions());
    let codes = rows.map(|it| ErrorCode::new(it.error_code()));
    ensure!(codes.eq([ErrorCode::NONE]), "the acknowledgement failed: {response:?}");
    Ok(leader)
}
