//! The expected values, sources and error codes are those that Kafka 4.4 gives.

use kafka_sim::{Cluster, Config};
use kafka_wire::messages::create_topics_request::CreatableTopicConfig;
use kafka_wire::messages::describe_configs_request::DescribeConfigsResource;
use kafka_wire::messages::describe_configs_response::DescribeConfigsResult;
use kafka_wire::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::*;
use kafka_wire::records::TimestampType;
use kafka_wire::{ErrorCode, List};

use crate::client::{START, batch_of, call, cluster, cluster_with, create, new_topic, produce};

pub type Resource<'a> = (i8, &'a str);

pub const T: Resource<'_> = (2, "t");
const NODE: Resource<'_> = (4, "0");
const ALL_NODES: Resource<'_> = (4, "");
const GROUP: Resource<'_> = (32, "g");
pub const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

fn describe(
    cluster: &mut Cluster,
    (kind, name): Resource<'_>,
    keys: &[&str],
) -> DescribeConfigsResult<'static> {
    let resource = DescribeConfigsResource::new().with_resource_type(kind).with_resource_name(name);
    let resources = [resource.with_configuration_keys(Some(List::of(keys)))];
    let request = DescribeConfigsRequest::new().with_resources(List::of(&resources));
    call(cluster, 0, &request.with_include_synonyms(true), 4).results().first().unwrap()
}

/// A setting's value and source.
fn value(cluster: &mut Cluster, resource: Resource<'_>, name: &str) -> (&'static str, i8) {
    let setting = describe(cluster, resource, &[name]).configs().first().unwrap();
    (setting.value().unwrap(), setting.config_source())
}

pub fn change(
    cluster: &mut Cluster,
    (kind, name): Resource<'_>,
    changes: &[(&str, i8, &str)],
) -> ErrorCode {
    let changes = changes.iter().map(|&(name, operation, value)| {
        AlterableConfig::new()
            .with_name(name)
            .with_config_operation(operation)
            .with_value(Some(value))
    });
    let resource = AlterConfigsResource::new().with_resource_type(kind).with_resource_name(name);
    let resources = [resource.with_configs(List::from_iterator(&changes))];
    let request = IncrementalAlterConfigsRequest::new().with_resources(List::of(&resources));
    ErrorCode::new(call(cluster, 0, &request, 1).responses().first().unwrap().error_code())
}

#[test]
fn a_topic_has_kafkas_defaults_and_what_it_was_created_with() {
    let mut cluster = cluster(Config::new());
    let given = [CreatableTopicConfig::new()
        .with_name("cleanup.policy")
        .with_value(Some("delete, compact"))];
    let topics = [new_topic("u", 1).with_configs(List::of(&given))];
    let request = CreateTopicsRequest::new().with_topics(List::of(&topics));
    let told = call(&mut cluster, 0, &request, 7).topics().first().unwrap().configs().unwrap();
    let described = describe(&mut cluster, (2, "u"), &[]).configs();
    let told = told.iter().map(|it| (it.name(), it.value(), it.config_source()));
    assert!(told.eq(described.iter().map(|it| (it.name(), it.value(), it.config_source()))));
    assert_eq!(described.len(), 37);
    assert_eq!(value(&mut cluster, (2, "u"), "cleanup.policy"), ("delete,compact", 1));
    let bytes = described.iter().find(|it| it.name() == "retention.bytes").unwrap();
    assert_eq!((bytes.value(), bytes.config_source(), bytes.config_type()), (Some("-1"), 5, 5));
    assert_eq!((bytes.read_only(), bytes.documentation()), (false, None));

    cluster.delete_topic(START, "u").unwrap();
    let missing = describe(&mut cluster, (2, "u"), &[]).error_code();
    assert_eq!(missing, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.code());
    cluster.create_topic(START, "u", 1).unwrap();
    assert_eq!(value(&mut cluster, (2, "u"), "cleanup.policy"), ("delete", 5));
}

#[test]
fn a_bad_setting_is_refused_with_those_beside_it() {
    let mut cluster = cluster(Config::new());
    for (name, text) in [
        ("no.such.setting", "1"),
        ("retention.ms", "soon"),
        ("retention.ms", "-2"),
        ("max.message.bytes", "2147483648"),
        ("cleanup.policy", "delete,shred"),
        ("compression.gzip.level", "0"),
        ("min.cleanable.dirty.ratio", "NaN"),
        ("leader.replication.throttled.replicas", "0:1,*"),
        ("max.compaction.lag.ms", "4"),
        ("remote.storage.enable", "TRUE"),
    ] {
        let changes = [("min.compaction.lag.ms", SET, "5"), (name, SET, text)];
        assert_eq!(change(&mut cluster, T, &changes), ErrorCode::INVALID_CONFIG, "{name}");
        let given =
            changes.map(|it| CreatableTopicConfig::new().with_name(it.0).with_value(Some(it.2)));
        let topic = new_topic("u", 1).with_configs(List::of(&given));
        assert_eq!(create(&mut cluster, &[topic]), [ErrorCode::INVALID_CONFIG], "{name}");
    }
    assert_eq!(value(&mut cluster, T, "min.compaction.lag.ms"), ("0", 5));
    assert_eq!(cluster.topic_id("u"), None);

    let invalid = ErrorCode::INVALID_REQUEST;
    assert_eq!(change(&mut cluster, T, &[("flush.ms", SET, "1"); 2]), invalid);
    assert_eq!(change(&mut cluster, T, &[("flush.ms", APPEND, "1")]), ErrorCode::INVALID_CONFIG);
    assert_eq!(change(&mut cluster, NODE, &[("num.partitions", SET, "2")]), invalid);
    assert_eq!(change(&mut cluster, (4, "1"), &[("message.max.bytes", SET, "2")]), invalid);
}

#[test]
fn settings_are_changed_one_by_one_or_all_replaced() {
    let mut cluster = cluster(Config::new());
    for (operation, item, expected) in [
        (APPEND, "compact,delete", ("delete,compact", 1)),
        (SUBTRACT, "delete", ("compact", 1)),
        (DELETE, "", ("delete", 5)),
        (SET, "compact", ("compact", 1)),
    ] {
        assert_eq!(
            change(&mut cluster, T, &[("cleanup.policy", operation, item)]),
            ErrorCode::NONE
        );
        assert_eq!(value(&mut cluster, T, "cleanup.policy"), expected);
    }

    let only =
        [alter_configs_request::AlterableConfig::new().with_name("flush.ms").with_value(Some("9"))];
    let resource = alter_configs_request::AlterConfigsResource::new().with_resource_type(2);
    let resources = [resource.with_resource_name("t").with_configs(List::of(&only))];
    let request = AlterConfigsRequest::new().with_resources(List::of(&resources));
    for (validate_only, policy, source) in [(true, "compact", 5), (false, "delete", 1)] {
        let reply = call(&mut cluster, 0, &request.with_validate_only(validate_only), 2);
        assert_eq!(reply.responses().first().unwrap().error_message(), None);
        assert_eq!(value(&mut cluster, T, "cleanup.policy").0, policy);
        assert_eq!(value(&mut cluster, T, "flush.ms").1, source);
    }
}

#[test]
fn the_nearest_limit_on_a_batch_counts() {
    let mut cluster = cluster_with(&[("message.max.bytes", "2000068")]);
    let check = |cluster: &mut Cluster, limit: usize, source| {
        assert_eq!(value(cluster, T, "max.message.bytes"), (&*limit.to_string(), source));
        let fits =
            (limit - 80..).map(|len| batch_of(len, -1)).find(|it| it.len() == limit).unwrap();
        assert_eq!(produce(cluster, &fits).error_code(), 0);
        let too_large = produce(cluster, &[fits, vec![0]].concat()).error_code();
        assert_eq!(too_large, ErrorCode::MESSAGE_TOO_LARGE.code());
    };
    check(&mut cluster, 2_000_068, 4);
    for (resource, name, limit, source) in [
        (ALL_NODES, "message.max.bytes", 500, 3),
        (NODE, "message.max.bytes", 700, 2),
        (T, "max.message.bytes", 300, 1),
    ] {
        change(&mut cluster, resource, &[(name, SET, &limit.to_string())]);
        check(&mut cluster, limit, source);
    }
    let synonyms =
        describe(&mut cluster, T, &["max.message.bytes"]).configs().first().unwrap().synonyms();
    let synonyms = Vec::from_iter(synonyms.iter().map(|it| (it.value().unwrap(), it.source())));
    assert_eq!(synonyms, [("300", 1), ("700", 2), ("500", 3), ("2000068", 4), ("1048588", 5)]);
    let shared = describe(&mut cluster, ALL_NODES, &[]).configs();
    assert!(shared.iter().map(|it| it.value()).eq([Some("500")]));
}

#[test]
fn a_topic_can_stamp_its_records_and_demand_replicas() {
    let mut cluster = cluster(Config::new().with_wall_clock(777));
    let changes =
        [("message.timestamp.type", SET, "LogAppendTime"), ("min.insync.replicas", SET, "3")];
    change(&mut cluster, T, &changes);
    let mut batch = batch_of(9, -1);
    assert_eq!(produce(&mut cluster, &batch).log_append_time_ms(), 777);
    let stored = cluster.log("t", 0).unwrap().batches().next().unwrap();
    assert_eq!(stored.header().timestamp_type(), TimestampType::LogAppendTime);
    assert_eq!(stored.records().unwrap().next().unwrap().unwrap().timestamp(), 777);

    batch[70] ^= 1;
    assert_eq!(produce(&mut cluster, &batch).error_code(), ErrorCode::CORRUPT_MESSAGE.code());
    cluster.stop_node(START, 2).unwrap();
    let refusal = produce(&mut cluster, &batch_of(9, -1)).error_code();
    assert_eq!(refusal, ErrorCode::NOT_ENOUGH_REPLICAS.code());
}

#[test]
fn properties_shape_the_cluster_and_are_described() {
    let mut cluster = cluster_with(&[
        ("auto.create.topics.enable", "true"),
        ("num.partitions", "4"),
        ("group.consumer.heartbeat.interval.ms", "200"),
    ]);
    let topics = [MetadataRequestTopic::new().with_name(Some("new"))];
    let _ = call(&mut cluster, 0, &MetadataRequest::new().with_topics(Some(List::of(&topics))), 12);
    create(&mut cluster, &[new_topic("made", -1)]);
    for topic in ["new", "made"] {
        assert!(cluster.log(topic, 3).is_ok() && cluster.log(topic, 4).is_err());
    }
    assert_eq!(crate::groups::join(&mut cluster, "t").heartbeat_interval_ms(), 200);

    assert_eq!(value(&mut cluster, NODE, "num.partitions"), ("4", 4));
    assert_eq!(value(&mut cluster, NODE, "advertised.listeners"), ("PLAINTEXT://node-0:9092", 4));
    assert_eq!(value(&mut cluster, NODE, "group.initial.rebalance.delay.ms"), ("0", 4));
    assert_eq!(value(&mut cluster, NODE, "group.min.session.timeout.ms"), ("6000", 5));
    assert_eq!(value(&mut cluster, GROUP, "consumer.heartbeat.interval.ms"), ("200", 4));
    change(&mut cluster, GROUP, &[("consumer.session.timeout.ms", SET, "50000")]);
    assert_eq!(value(&mut cluster, GROUP, "consumer.session.timeout.ms"), ("50000", 8));

    let listed = call(&mut cluster, 0, &ListConfigResourcesRequest::new(), 1).config_resources();
    let listed = Vec::from_iter(listed.iter().map(|it| (it.resource_type(), it.resource_name())));
    assert!([T, NODE, GROUP].iter().all(|resource| listed.contains(resource)));
}

/// Each setting must come back as it was given, so none can be tied to another's field.
#[test]
fn every_broker_setting_is_in_the_manual_and_can_be_given_alone() {
    let manual = include_str!("../../../../docs/embedded-broker-settings.md");
    let all = |cluster: &mut Cluster| describe(cluster, NODE, &[]).configs();
    let mut plain = cluster(Config::new());
    for resource in [T, GROUP] {
        for setting in describe(&mut plain, resource, &[]).configs() {
            assert!(manual.contains(&format!("`{}`", setting.name())), "{}", setting.name());
        }
    }
    let (defaults, mut tried) = (all(&mut plain), 0);
    for setting in defaults {
        let name = setting.name();
        assert!(manual.contains(&format!("`{name}`")), "{name}");
        let Some(Ok(number @ 1..)) = setting.value().map(str::parse::<i64>) else { continue };
        // Some defaults are the least that is allowed.
        let is_least =
            number == 1 && name != "share.version" || name.starts_with("group.share.min.");
        let other = if is_least { number + 1 } else { number - 1 }.to_string();
        let changed = all(&mut cluster_with(&[(name, &other)])).iter().zip(defaults);
        let changed = changed.filter(|(now, before)| now.value() != before.value());
        assert!(
            changed.map(|(it, _)| (it.name(), it.value())).eq([(name, Some(&*other))]),
            "{name}"
        );
        tried += 1;
    }
    assert!(tried > 30);
}
