//! Groups of both protocols.

use std::time::{Duration, Instant};

use kafka_cluster::admin::{GroupProtocol, Reset};
use kafka_consumer::blocking::Consumer;
use kafka_consumer::member::{self, Protocol};
use kafka_wire::{ApiKey, ErrorCode};

use crate::{cluster, code, of_t, serve};

/// A member of `g` that has read and committed all of `t`.
fn member(servers: &str, protocol: Protocol) -> Consumer {
    let group = member::Config::new("g").with_protocol(protocol);
    let config = kafka_consumer::Config::new(servers).with_client_id("reader").with_group(group);
    let mut consumer = Consumer::new(&config).unwrap();
    consumer.subscribe(["t"]).unwrap();
    (0..6).for_each(|_| _ = consumer.recv().unwrap());
    consumer.commit().unwrap();
    consumer
}

#[test]
fn a_group_shows_its_members_and_lag_and_is_changed_only_once_it_is_empty() {
    let old = [(ApiKey::CONSUMER_GROUP_DESCRIBE, -1), (ApiKey::DESCRIBE_GROUPS, 4)];
    for (protocol, expected, versions) in [
        (Protocol::Classic, GroupProtocol::Classic, &old[..]),
        (Protocol::Classic, GroupProtocol::Classic, &[]),
        (Protocol::Consumer, GroupProtocol::Consumer, &[]),
    ] {
        let (broker, _) = serve(kafka_sim::Config::new().with_nodes(3).with_max_versions(versions));
        let consumer = member(&broker.bootstrap(), protocol);
        let (admin, id) = (consumer.admin().unwrap(), consumer.group_metadata().unwrap().member_id);
        broker.with(|cluster, now| cluster.append(now, "t", 2, ["a", "b"])).unwrap();

        let group = admin.describe_group("g").wait().unwrap();
        let [member] = &group.members[..] else { panic!("{group:?}") };
        assert_eq!((group.protocol, &*group.state), (expected, "Stable"));
        assert_eq!((&member.id, &*member.client_id), (&id, "reader"));
        assert_eq!(member.partitions, Vec::from_iter(of_t([(); 3]).into_keys()));
        let lag = admin.lag("g").wait().unwrap();
        assert_eq!(Vec::from_iter(lag.values().map(|it| it.offsets())), [0, 0, 2].map(Some));
        assert!(lag.values().all(|it| it.owner.as_ref() == Some(&id)));

        let refusal = admin.reset_offsets("g", ["t"], Reset::First).wait().unwrap_err();
        assert!(refusal.to_string().contains("the group has members"), "{refusal}");
        assert_eq!(
            code(admin.delete_offsets("g", ["t"]).wait()),
            ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC
        );
        assert_eq!(code(admin.delete_groups(["g"]).wait()), ErrorCode::NON_EMPTY_GROUP);

        consumer.close().unwrap();
        admin.delete_groups(["g"]).wait().unwrap();
        assert_eq!(code(admin.describe_group("g").wait()), ErrorCode::GROUP_ID_NOT_FOUND);
        assert_eq!(code(admin.lag("g").wait()), ErrorCode::GROUP_ID_NOT_FOUND);
        assert_eq!(admin.list_groups().wait().unwrap(), []);
    }
}

#[test]
fn offsets_are_reset_and_deleted() {
    let (broker, admin) = cluster();
    let stored = || [0, 1, 2].map(|it| broker.with(|cluster, _| cluster.committed("g", "t", it)));
    admin.delete_records([(("t", 2), 1)]).wait().unwrap();
    for (to, offsets) in [
        (Reset::End, [1, 2, 3]),
        (Reset::First, [0, 0, 1]),
        (Reset::Time(i64::MAX), [1, 2, 3]),
        (Reset::Time(0), [0, 0, 1]),
    ] {
        assert_eq!(admin.reset_offsets("g", ["t"], to).wait().unwrap(), of_t(offsets));
        assert_eq!(stored(), offsets.map(Some));
    }
    // One partition that cannot be looked up leaves all as they are.
    admin.reset_offsets("g", [("t", 0), ("t", 9)], Reset::End).wait().unwrap_err();
    admin.delete_offsets("g", [("t", 2)]).wait().unwrap();
    assert_eq!(stored(), [Some(0), Some(0), None]);
    let commits = admin.committed_offsets("g").wait().unwrap();
    assert_eq!(
        Vec::from_iter(commits.values().map(|it| (it.offset, it.leader_epoch))),
        [(0, None); 2]
    );
    assert_eq!(code(admin.delete_offsets("other", ["t"]).wait()), ErrorCode::GROUP_ID_NOT_FOUND);
}

#[test]
fn the_admin_of_a_handle_does_not_wait_behind_a_parked_fetch() {
    let (broker, _) = cluster();
    let (servers, hour) = (broker.bootstrap(), Duration::from_secs(3600));
    let config = kafka_consumer::Config::new(&servers).with_fetch_max_wait(hour);
    let mut consumer = Consumer::new(&config.with_fetch_min_bytes(1 << 20)).unwrap();
    consumer.assign("t", 0).unwrap();
    let start = Instant::now();
    while broker.with(|cluster, _| cluster.request_count(ApiKey::FETCH)) == 0 {
        assert!(start.elapsed() < Duration::from_secs(60), "the consumer sends no fetch");
        consumer.poll(Duration::from_millis(5)).unwrap();
    }
    assert_eq!(consumer.admin().unwrap().end_offsets([("t", 0)]).wait().unwrap(), of_t([1]));
}
