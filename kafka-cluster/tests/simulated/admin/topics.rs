//! Topics, their settings and their offsets.

use kafka_cluster::admin::{ErrorKind, NewTopic};
use kafka_cluster::{Admin, Config};
use kafka_wire::records::{BatchBuilder, NewRecord};
use kafka_wire::{ApiKey, ErrorCode};

use crate::{cluster, code, of_t, serve};

#[test]
fn a_topic_is_created_grown_changed_and_deleted() {
    let (broker, admin) = cluster();
    let topic = NewTopic::new("new").with_partitions(2).with_setting("cleanup.policy", "compact");
    admin.create_topics([topic]).wait().unwrap();
    admin.grow_topics([("new", 5)]).wait().unwrap();
    let topic = admin.describe_topics(["new"]).wait().unwrap().remove("new").unwrap();
    assert_eq!(topic.id, broker.with(|cluster, _| cluster.topic_id("new")));
    assert_eq!(Vec::from_iter(topic.partitions.iter().map(|it| it.partition)), [0, 1, 2, 3, 4]);

    let settings = || {
        let settings = admin.topic_settings(["new"]).wait().unwrap().remove("new").unwrap();
        assert_eq!(settings["retention.bytes"].value.as_deref(), Some("-1"));
        let own = settings.into_iter().filter(|(_, it)| it.is_set_on_topic);
        Vec::from_iter(own.map(|(name, it)| format!("{name}={}", it.value.unwrap())))
    };
    assert_eq!(settings(), ["cleanup.policy=compact"]);
    let changes = [("retention.ms", Some("5")), ("cleanup.policy", None)];
    admin.change_topic_settings("new", changes).wait().unwrap();
    assert_eq!(settings(), ["retention.ms=5"]);

    admin.delete_topics(["new"]).wait().unwrap();
    let left = admin.list_topics().wait().unwrap();
    let left = Vec::from_iter(left.iter().map(|it| (&*it.name, it.is_internal)));
    assert_eq!(left, [("__consumer_offsets", true), ("t", false)]);
}

#[test]
fn one_failure_fails_the_call_and_each_gives_every_result() {
    let (_broker, admin) = cluster();
    let error = admin.create_topics(["t", "u"].map(NewTopic::new)).wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused(ErrorCode::TOPIC_ALREADY_EXISTS));
    let message = error.to_string();
    assert!(message.starts_with("cannot create topic \"t\": broker "), "{message}");
    assert!(message.ends_with("already exists (in all, 1 failed and 1 succeeded)"), "{message}");

    let mut results = admin.delete_topics(["u", "v\x1b"]).each().wait().unwrap();
    assert_eq!(results.remove("u"), Some(Ok(())));
    let missing = results.remove("v\x1b").unwrap();
    assert!(!missing.as_ref().unwrap_err().to_string().contains('\x1b'));
    assert_eq!(code(missing), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}

#[test]
fn asking_about_a_topic_never_creates_it() {
    for newest in [13, 3] {
        let versions = [(ApiKey::METADATA, newest)];
        let config = kafka_sim::Config::new().with_auto_create_topics(true);
        let (broker, _) = serve(config.with_max_versions(&versions));
        let admin =
            Admin::new(&Config::new(&broker.bootstrap()).with_auto_create_topics(true)).unwrap();
        let unknown = ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
        assert_eq!(code(admin.describe_topics(["typo"]).wait()), unknown);
        assert_eq!(code(admin.end_offsets(["typo"]).wait()), unknown);
        assert_eq!(code(admin.end_offsets([("typo", 0)]).wait()), unknown);
        assert_eq!(code(admin.end_offsets([("t", 3)]).wait()), unknown);
        assert_eq!(broker.with(|cluster, _| cluster.topic_id("typo")), None);
    }
}

#[test]
fn each_leader_is_asked_once_for_all_its_partitions() {
    let (broker, admin) = cluster();
    admin.create_topics([NewTopic::new("wide").with_partitions(300)]).wait().unwrap();
    assert_eq!(admin.end_offsets(["t", "wide"]).wait().unwrap().len(), 303);
    assert_eq!(broker.with(|cluster, _| cluster.request_count(ApiKey::LIST_OFFSETS)), 3);
}

#[test]
fn offsets_follow_deleted_records_times_and_open_transactions() {
    let (broker, admin) = cluster();
    assert_eq!(admin.end_offsets(["t"]).wait().unwrap(), of_t([1, 2, 3]));
    let before = of_t([0, 2, 1]);
    assert_eq!(admin.delete_records(before.clone()).wait().unwrap(), before);
    assert_eq!(admin.first_offsets(["t"]).wait().unwrap(), before);
    assert_eq!(code(admin.delete_records([(("t", 0), 9)]).wait()), ErrorCode::OFFSET_OUT_OF_RANGE);

    let (later, mut buffer) = (i64::MAX / 2, [0; 256]);
    let mut batch =
        BatchBuilder::new(&mut buffer).unwrap().with_producer(7, 0, 0).with_transactional(true);
    batch.push(NewRecord::new(later)).unwrap();
    broker.with(|cluster, now| cluster.append_batch(now, "t", 1, batch.finish().bytes())).unwrap();
    assert_eq!(admin.end_offsets(["t"]).wait().unwrap(), of_t([1, 3, 3]));
    assert_eq!(admin.stable_offsets(["t"]).wait().unwrap(), of_t([1, 2, 3]));
    let found = admin.offsets_at(["t"], later - 1).wait().unwrap().into_values();
    let found = Vec::from_iter(found.map(|it| it.map(|it| (it.offset, it.timestamp))));
    assert_eq!(found, [None, Some((2, later)), None]);
}

#[test]
fn numbers_with_other_meanings_and_names_too_long_are_not_sent() {
    let (broker, admin) = cluster();
    let long = "x".repeat(40_000);
    for error in [
        admin.delete_records([(("t", 0), -1)]).wait().unwrap_err(),
        admin.set_offsets("g", [(("t", 0), -1)]).wait().unwrap_err(),
        admin.offsets_at(["t"], -2).wait().unwrap_err(),
        admin.describe_group(&long).wait().unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    }
    for error in [
        admin.describe_topics([&long]).wait().unwrap_err(),
        admin.delete_topics([&long]).wait().unwrap_err(),
    ] {
        assert!(matches!(error.kind(), ErrorKind::Protocol(_)));
    }
    assert_eq!(broker.with(|cluster, _| cluster.log("t", 0).unwrap().start()), 0);
}

#[tokio::test]
async fn many_spawned_tasks_share_one_client() {
    let (_broker, admin) = cluster();
    let tasks = Vec::from_iter((0..100).map(|index| {
        let admin = admin.clone();
        tokio::spawn(async move {
            let name = format!("name-{index}");
            admin.create_topics([NewTopic::new(&name)]).await?;
            admin.set_offsets(&name, [((&name, 0), index)]).await?;
            admin.lag(&name).await.map(|lag| lag[&(name, 0)].committed)
        })
    }));
    for (index, task) in (0..).zip(tasks) {
        assert_eq!(task.await.unwrap(), Ok(Some(index)));
    }
    assert_eq!(tokio::spawn(admin.list_groups()).await.unwrap().unwrap().len(), 100);
}
