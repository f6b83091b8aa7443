//! Topics, settings and offsets, beside `kafka-topics`, `kafka-configs` and `kafka-get-offsets`.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64ct::{Base64UrlUnpadded, Encoding};
use interop::{Context, Topic, admin::append, now_ms};
use kafka_consumer::kafka_cluster::admin::{NewTopic, TopicPartition};
use kafka_wire::ErrorCode;
use xtask::kafka::Tool;

use super::{Stage, agree, call};

const GET_OFFSETS: &str = "org.apache.kafka.tools.GetOffsetShell";

pub fn run(cx: &Context<'_>, stage: &Stage) -> Result<()> {
    let topic = Topic { bootstrap: stage.kafka.bootstrap(), name: cx.unique_name(), partitions: 5 };
    let name = topic.name.as_str();
    let new = NewTopic::new(name).with_partitions(3).with_replication_factor(3);
    let new = new.with_setting("retention.ms", "86400000").with_setting("segment.ms", "7200000");
    call!(stage.create_topics([new.clone()]))?;
    let again = call!(stage.create_topics([new])).err().and_then(|error| error.code());
    ensure!(again == Some(ErrorCode::TOPIC_ALREADY_EXISTS), "a second creation gave {again:?}");
    call!(stage.grow_topics([(name, 5)]))?;

    compare_settings(stage, name)?;
    compare_offsets(stage, &topic)?;
    compare_partitions(stage, name)?;

    call!(stage.delete_topics([name]))?;
    let kept = cx.unique_name();
    call!(stage.create_topics([NewTopic::new(&kept)]))?;
    let ours = Vec::from_iter(call!(stage.list_topics())?.into_iter().map(|topic| topic.name));
    ensure!(ours.contains(&kept) && !ours.contains(&topic.name), "the topics are {ours:?}");
    agree("topics", ours, stage.tool(Tool::TOPICS, &["--list"])?.concat())
}

fn compare_partitions(stage: &Stage, name: &str) -> Result<()> {
    let topic = &call!(stage.describe_topics([name]))?[name];
    let list = |nodes: &[i32]| Vec::from_iter(nodes.iter().map(i32::to_string)).join(",");
    let ours = topic.partitions.iter().map(|it| {
        let (leader, replicas, in_sync) =
            (it.leader.unwrap_or(-1), list(&it.replicas), list(&it.in_sync_replicas));
        format!("Partition: {} Leader: {leader} Replicas: {replicas} Isr: {in_sync}", it.partition)
    });
    let id = Base64UrlUnpadded::encode_string(&topic.id.unwrap_or_default());
    let lines = stage.tool(Tool::TOPICS, &["--describe", "--topic", name])?;
    ensure!(lines.concat().contains(&id), "the id is not {id}: {lines:?}");
    let theirs = lines.iter().filter(|line| line.len() >= 10 && line[2] == "Partition:");
    ensure!(ours.len() == 5, "the topic has not grown: {topic:?}");
    agree("partitions", ours, theirs.map(|line| line[2..10].join(" ")))
}

fn compare_settings(stage: &Stage, name: &str) -> Result<()> {
    let changes = [("segment.ms", None), ("max.message.bytes", Some("500000"))];
    call!(stage.change_topic_settings(name, changes))?;
    let wrong = call!(stage.change_topic_settings(name, [("retention.ms", Some("soon"))]));
    ensure!(
        wrong.as_ref().is_err_and(|it| it.code().is_some() && it.to_string().contains("soon")),
        "{wrong:?}"
    );

    let settings = &call!(stage.topic_settings([name]))?[name];
    let own =
        Vec::from_iter(settings.iter().filter(|(_, it)| it.is_set_on_topic).map(|(name, _)| name));
    ensure!(own == ["max.message.bytes", "retention.ms"], "the topic's own settings are {own:?}");
    let ours = settings
        .iter()
        .map(|(name, it)| format!("{name}={}", it.value.as_deref().unwrap_or("null")));
    let tool = match stage.is_on_zookeeper() {
        true => "kafka.admin.ConfigCommand",
        false => "org.apache.kafka.tools.ConfigCommand",
    };
    let lines = stage.tool(tool, &["--describe", "--all", "--topic", name])?;
    let theirs =
        lines.iter().filter(|line| line.get(1).is_some_and(|it| it.starts_with("sensitive=")));
    agree("settings", ours, theirs.map(|line| line[0].clone()))
}

fn compare_offsets(stage: &Stage, topic: &Topic) -> Result<()> {
    let name = topic.name.as_str();
    for partition in 0..5 {
        append(topic, partition, &vec!["early"; partition as usize + 2])?;
    }
    // Timestamps are in milliseconds.
    let time = now_ms() + 1;
    thread::sleep(Duration::from_millis(5));
    for partition in 0..3 {
        append(topic, partition, &["late"])?;
    }
    let first = call!(stage.delete_records([((name, 1), 2), ((name, 4), 6)]))?;
    ensure!(first.values().eq(&[2, 6]), "after the deletion the logs start at {first:?}");

    let found = call!(stage.offsets_at([name], time))?.into_iter();
    let found = found.filter_map(|(key, found)| Some((key, found?.offset))).collect();
    let ours: [(_, BTreeMap<TopicPartition, i64>); 3] = [
        ("earliest".into(), call!(stage.first_offsets([name]))?),
        ("latest".into(), call!(stage.end_offsets([name]))?),
        (time.to_string(), found),
    ];
    for (time, offsets) in ours {
        let ours = offsets
            .iter()
            .map(|((topic, partition), offset)| format!("{topic}:{partition}:{offset}"));
        let theirs = stage.tool(GET_OFFSETS, &["--topic", name, "--time", &time])?.concat();
        agree(&format!("offsets at {time}"), ours, theirs)?;
    }
    Ok(())
}
