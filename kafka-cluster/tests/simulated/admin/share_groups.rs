//! Share groups, and the settings of groups.

use kafka_cluster::admin::{GroupProtocol, Reset};
use kafka_consumer::blocking::Consumer;
use kafka_consumer::member::{self, Protocol};
use kafka_wire::{ApiKey, ErrorCode};

use crate::{cluster, code, of_t, serve};

const RESET: &str = "share.auto.offset.reset";

#[test]
fn a_group_has_settings_before_it_exists() {
    let (_broker, admin) = cluster();
    let reset = || {
        let setting = &admin.group_settings(["g"]).wait().unwrap()["g"][RESET];
        (setting.value.clone().unwrap(), setting.is_set_on_group)
    };
    admin.change_group_settings("g", [(RESET, Some("earliest"))]).wait().unwrap();
    let refusal = admin.change_group_settings("g", [(RESET, Some("never"))]).wait();
    assert_eq!(code(refusal), ErrorCode::INVALID_CONFIG);
    assert_eq!(reset(), ("earliest".into(), true));
    admin.change_group_settings("g", [(RESET, None)]).wait().unwrap();
    assert_eq!(reset(), ("latest".into(), false));
}

#[test]
fn a_share_group_shows_its_members_and_lag_and_is_changed_only_once_it_is_empty() {
    let (broker, admin) = cluster();
    admin.set_share_offsets("g", of_t([1, 2, 0])).wait().unwrap();
    let (servers, group) = (broker.bootstrap(), member::Config::new("g"));
    let config = kafka_consumer::Config::new(&servers);
    let mut consumer =
        Consumer::new(&config.with_group(group.with_protocol(Protocol::Share))).unwrap();
    consumer.subscribe(["t"]).unwrap();
    // Of the three records of partition 2, only the middle one is finished.
    let records = [(); 3].map(|()| consumer.recv_owned().unwrap());
    consumer.ack(records[1].receipt());
    consumer.commit().unwrap();

    let group = admin.describe_group("g").wait().unwrap();
    let [member] = &group.members[..] else { panic!("{group:?}") };
    assert_eq!(group.protocol, GroupProtocol::Share);
    assert_eq!(member.partitions, Vec::from_iter(of_t([(); 3]).into_keys()));
    assert_eq!(admin.list_groups().wait().unwrap()[0].group_type.as_deref(), Some("share"));
    let lag = admin.lag("g").wait().unwrap();
    let rows = lag.values().map(|it| (it.committed.unwrap(), it.offsets().unwrap()));
    assert_eq!(Vec::from_iter(rows), [(1, 0), (2, 0), (0, 2)]);
    for row in lag.into_values() {
        assert_eq!((row.owner, row.share.unwrap().members), (None, vec![member.id.clone()]));
    }

    let reset = || admin.reset_share_offsets("g", ["t"], Reset::End).wait();
    assert_eq!(code(reset()), ErrorCode::NON_EMPTY_GROUP);
    assert_eq!(code(admin.delete_groups(["g"]).wait()), ErrorCode::NON_EMPTY_GROUP);
    consumer.close().unwrap();
    assert_eq!(reset().unwrap(), of_t([1, 2, 3]));
    let refusal = admin.reset_offsets("g", ["t"], Reset::End).wait().unwrap_err();
    assert!(refusal.to_string().contains("reset_share_offsets"), "{refusal}");
    admin.delete_groups(["g"]).wait().unwrap();
    assert!(admin.share_offsets("g").wait().unwrap().is_empty());
    assert_eq!(code(admin.lag("g").wait()), ErrorCode::GROUP_ID_NOT_FOUND);
}

#[test]
fn where_the_broker_gives_no_lag_it_runs_from_the_start_offset_to_the_end() {
    let versions = [(ApiKey::DESCRIBE_SHARE_GROUP_OFFSETS, 0)];
    let (_broker, admin) = serve(kafka_sim::Config::new().with_max_versions(&versions));
    let key = ("t".to_string(), 2);
    admin.set_share_offsets("g", [(key.clone(), 1)]).wait().unwrap();
    let offset = admin.share_offsets("g").wait().unwrap()[&key];
    assert_eq!((offset.start, offset.lag), (1, None));
    assert_eq!(admin.lag("g").wait().unwrap()[&key].offsets(), Some(2));
}

#[test]
fn a_broker_without_share_groups_is_said_to_need_them() {
    let missing = [
        (ApiKey::SHARE_GROUP_DESCRIBE, -1),
        (ApiKey::DESCRIBE_SHARE_GROUP_OFFSETS, -1),
        (ApiKey::ALTER_SHARE_GROUP_OFFSETS, -1),
    ];
    let config = kafka_sim::Config::new;
    for config in [config().with_max_versions(&missing), config().with_share_version(0)] {
        let (_broker, admin) = serve(config);
        let read = admin.share_offsets("g").wait().unwrap_err();
        let change = admin.set_share_offsets("g", of_t([0])).wait().unwrap_err();
        for error in [read, change] {
            assert!(error.to_string().contains("share.version"), "{error}");
        }
        assert_eq!(code(admin.describe_group("g").wait()), ErrorCode::GROUP_ID_NOT_FOUND);
    }
}
