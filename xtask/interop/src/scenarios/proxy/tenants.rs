//! Two tenants of one cluster, each behind a proxy with its prefix. Both have a topic `orders`.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Compression, Connection, Context, Protocol, Topic, WAIT_LIMIT};
use interop::{admin, checks};
use kafka_wire::messages::alter_partition_reassignments_request::*;
use kafka_wire::messages::describe_topic_partitions_request::Cursor;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::*;
use kafka_wire::{ErrorCode, List};
use xtask::kafka::{Cluster, Spec, Tool};
use xtask::process;

use super::Proxy;
use crate::scenarios::wire_examples::{LEADER_ELECTION, leaders};

const CONFIGS: &str = "org.apache.kafka.tools.ConfigCommand";
const PARTITIONS: u32 = 4;

/// The groups that read `orders`, with the protocols of their Java and their librdkafka member. The
/// broker can serve the last only if it understands the names in a classic member's subscription.
const GROUPS: [(&str, [Protocol; 2]); 3] = [
    ("classic", [Protocol::CooperativeSticky; 2]),
    ("kip-848", [Protocol::Consumer; 2]),
    ("mixed", [Protocol::Consumer, Protocol::Range]),
];

pub fn never_see_each_other(cx: &Context<'_>) -> Result<()> {
    let spec =
        Spec::default().with_brokers(2).with_property("auto.leader.rebalance.enable", "false");
    let cluster = Cluster::start(spec)?;
    let proxy = Proxy::start(cx, &cluster, Some("acme."))?;
    let other = Proxy::start(cx, &cluster, Some("zeta."))?;
    let topic =
        |bootstrap, name: &str| Topic { bootstrap, name: name.into(), partitions: PARTITIONS };
    // One topic sorts before the tenant's, and two after.
    for foreign in [
        topic(cluster.bootstrap(), "aaa"),
        topic(other.address(), "orders"),
        topic(other.address(), "secret"),
    ] {
        admin::create_topic(&foreign)?;
        admin::append(&foreign, 0, &["not for acme"])?;
        admin::commit(&foreign, "spies", 1, None)?;
    }
    let tool = |class, args: &str| {
        let mut tool = cluster.jvm().command(class)?;
        process::output(tool.args(["--bootstrap-server", &proxy.address()]).args(args.split(' ')))
    };
    tool(Tool::TOPICS, "--create --topic orders --replica-assignment 0:1,0:1,0:1,0:1")?;
    let orders = topic(proxy.address(), "orders");

    // librdkafka subscribes to every topic that it can see. A foreign record fails `nothing_lost`.
    let everything = topic(proxy.address(), "^.*");
    let mut groups = Vec::new();
    for (group, [java, librdkafka]) in GROUPS {
        let java = cx.consumer(Client::Java, &orders, group).protocol(java).start()?;
        let librdkafka = cx.consumer(Client::Librdkafka, &everything, group).protocol(librdkafka);
        groups.push([java, librdkafka.start()?]);
    }
    groups.iter().try_for_each(|members| checks::settled(members, &orders).map(drop))?;

    let start = |client| cx.producer(client, &orders, Compression::Lz4);
    let mut producers = [start(Client::Java)?, start(Client::Librdkafka)?];
    let count = cx.pick(200, 5000);
    producers.iter_mut().try_for_each(|producer| producer.send_numbered(count))?;
    for member in groups.iter().flatten() {
        member.wait_until("its half", |history| history.records.len() >= count)?;
    }
    prefer_broker_1(&proxy)?;
    process::wait_for("broker 1 to lead", WAIT_LIMIT, || {
        // The election fails until the controller has applied the new order.
        let elected = tool(LEADER_ELECTION, "--election-type preferred --all-topic-partitions");
        Ok((elected.is_ok() && leaders(&proxy.address(), &orders)? == [1; 4]).then_some(()))
    })?;
    the_old_leader_names_the_proxy(&proxy)?;
    let mut produced = interop::Produced::new();
    for mut producer in producers {
        producer.send_numbered(count)?;
        produced.extend(producer.finish()?);
    }
    for (members, (group, _)) in groups.iter().zip(GROUPS) {
        let repeats = checks::nothing_lost(members, &produced)?;
        ensure!(repeats == 0, "group {group} repeated {repeats} records");
        members.iter().try_for_each(|member| member.stop())?;
        checks::no_lag(&orders, group)?;
    }

    let words = |text: String| text.split_whitespace().map(String::from).collect::<BTreeSet<_>>();
    ensure!(words(tool(Tool::TOPICS, "--list")?).iter().eq(["orders"]));
    let listed = words(tool(Tool::CONSUMER_GROUPS, "--list")?);
    ensure!(listed.iter().eq(GROUPS.map(|(name, _)| name)), "{listed:?}");
    tool(CONFIGS, "--alter --topic orders --add-config retention.ms=86400123")?;
    for (class, args, expected) in [
        (Tool::TOPICS, "--describe", "retention.ms=86400123"),
        (CONFIGS, "--describe --entity-type topics", "retention.ms=86400123"),
        (Tool::CONSUMER_GROUPS, "--describe --all-groups", "orders"),
    ] {
        let shown = tool(class, args)?;
        let leak =
            ["acme", "zeta", "aaa", "secret", "spies"].iter().find(|it| shown.contains(**it));
        ensure!(leak.is_none() && shown.contains(expected), "{args}:\n{shown}");
    }
    // A client that went round the proxy would have made a group without the prefix.
    let real = words(cluster.run_tool(Tool::CONSUMER_GROUPS, &["--list"])?);
    let expected = ["acme.classic", "acme.kip-848", "acme.mixed", "spies", "zeta.spies"];
    ensure!(real.iter().eq(expected), "{real:?}");

    pages_hold_only_the_tenants_topics(&proxy)?;
    a_pattern_cannot_leave_the_prefix(&proxy)?;
    println!("  3 groups each read {} records once, through a change of leader", produced.len());
    proxy.ensure_it_read_every_frame().and(other.ensure_it_read_every_frame())
}

fn prefer_broker_1(proxy: &Proxy) -> Result<()> {
    let partition = ReassignablePartition::new().with_replicas(Some(List::of(&[1, 0])));
    let partitions = (0..PARTITIONS as i32).map(|index| partition.with_partition_index(index));
    let topic = ReassignableTopic::new().with_name("orders");
    let topics = [topic.with_partitions(List::from_iterator(&partitions))];
    let request = AlterPartitionReassignmentsRequest::new().with_topics(List::of(&topics));
    admin::retry_until_ok("the replicas' new order", || {
        Ok(proxy.connect()?.call(&request, 0)?.error_code())
    })
}

/// The refusal of a Produce carries the new leader's address (KIP-951).
fn the_old_leader_names_the_proxy(proxy: &Proxy) -> Result<()> {
    let batch = admin::batch(&["refused"], &|builder| builder)?;
    let partitions = [PartitionProduceData::new().with_records(Some(&batch))];
    let topic = TopicProduceData::new().with_name("orders");
    let topics = [topic.with_partition_data(List::of(&partitions))];
    let request = ProduceRequest::new().with_acks(1).with_topic_data(List::of(&topics));
    let mut old_leader = proxy.connect()?;
    let hint = old_leader.call(&request, 10)?.node_endpoints().first().context("no new leader")?;
    proxy.ensure_own(hint.port())
}

fn pages_hold_only_the_tenants_topics(proxy: &Proxy) -> Result<()> {
    let (mut connection, mut seen) = (proxy.connect()?, Vec::new());
    let mut next = None::<(String, i32)>;
    loop {
        let cursor = next.as_ref().map(|(topic, partition)| {
            Cursor::new().with_topic_name(topic).with_partition_index(*partition)
        });
        let request = DescribeTopicPartitionsRequest::new().with_response_partition_limit(3);
        let page = connection.call(&request.with_cursor(cursor), 0)?;
        seen.extend(
            page.topics().iter().map(|it| format!("{:?} {}", it.name(), it.partitions().len())),
        );
        next = page.next_cursor().map(|it| (it.topic_name().into(), it.partition_index()));
        if next.is_none() || seen.len() > 2 {
            ensure!(seen == [r#"Some("orders") 3"#, r#"Some("orders") 1"#], "{seen:?}");
            return Ok(());
        }
    }
}

fn a_pattern_cannot_leave_the_prefix(proxy: &Proxy) -> Result<()> {
    let mut coordinator: Connection = admin::coordinator(&proxy.address(), "curious")?;
    let join = ConsumerGroupHeartbeatRequest::new()
        .with_group_id("curious")
        .with_member_id("member")
        .with_rebalance_timeout_ms(1000)
        .with_topic_partitions(Some(List::new()))
        .with_subscribed_topic_regex(Some("orders)|(.*"));
    let code = ErrorCode::new(coordinator.call(&join, 1)?.error_code());
    ensure!(code == ErrorCode::INVALID_REGULAR_EXPRESSION, "{code}");
    Ok(())
}
