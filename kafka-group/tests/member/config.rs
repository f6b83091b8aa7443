//! Checks on settings, and set-up in place.

use std::time::Duration;

use kafka_group::Fixed;
use kafka_group::assignor::Range;
use kafka_group::member::{Config, Member, Phase, Request};

use crate::rig::{EAGER, KIP_848, Rig, secs};

#[test]
fn a_bad_setting_is_named_and_so_are_both_halves_of_a_conflict() {
    let (plain, long) = (Config::new("g"), "g".repeat(300));
    for (config, message) in [
        (Config::new(" "), "group.id must be 1 to 32767 bytes, and not blank"),
        (plain.with_instance_id(""), "group.instance.id must be"),
        (
            plain.with_session_timeout(Duration::ZERO),
            "session.timeout.ms must be 1 to 2147483647 ms",
        ),
        (plain.with_max_poll_interval(Duration::MAX), "max.poll.interval.ms must be 1 to"),
        (plain.with_assignors(&[]), "partition.assignment.strategy must be 1 to 8"),
        (plain.with_assignors(&[&Range, &Range]), "each with a name of its own"),
        (
            EAGER.with_heartbeat_interval(secs(10)),
            "heartbeat.interval.ms must be below session.timeout.ms",
        ),
        (
            plain.with_server_assignor("range"),
            "group.remote.assignor cannot be used with group.protocol=classic",
        ),
        (
            plain.with_broker_session_timeout(secs(9)),
            "group.consumer.session.timeout.ms cannot be used",
        ),
        (
            KIP_848.with_session_timeout(secs(9)),
            "session.timeout.ms cannot be used with group.protocol=consumer",
        ),
        (KIP_848.with_heartbeat_interval(secs(1)), "heartbeat.interval.ms cannot be used with"),
        (KIP_848.with_assignors(&[&Range]), "partition.assignment.strategy cannot be used with"),
        (
            KIP_848.with_protocol_type("connect"),
            "other than consumer cannot be used with group.protocol",
        ),
        (
            EAGER.with_protocol_type("connect"),
            "partition.assignment.strategy cannot be used with a protocol type",
        ),
        (Config::new(&long), "need 308 in its table TEXT, which holds 256"),
    ] {
        let error = Member::<Fixed>::new(config, 0).unwrap_err().to_string();
        assert!(error.contains(message), "{error:?} lacks {message:?}");
    }
}

#[test]
fn the_defaults_are_kafkas() {
    let mut rig = Rig::<Fixed>::new(Config::new("g"));
    let Some((_, Request::Join { session_timeout_ms, rebalance_timeout_ms, protocols, .. })) =
        rig.member.poll_request(rig.now)
    else {
        panic!()
    };
    assert_eq!((session_timeout_ms, rebalance_timeout_ms), (45_000, 300_000));
    assert_eq!(
        protocols.map(|(name, _)| name).collect::<Vec<_>>(),
        ["range", "cooperative-sticky"]
    );
    assert_eq!(Rig::<Fixed>::owning(Config::new("g"), "").beat_for(secs(31)), 10);
}

#[test]
fn a_member_is_set_up_in_place_and_forgets_its_former_life() {
    static MEMBER: std::sync::Mutex<Member<Fixed>> = std::sync::Mutex::new(Member::vacant());
    let mut vacant = MEMBER.lock().unwrap();
    assert!(vacant.subscribe(secs(0), ["t"]).is_err() && vacant.poll_event().is_none());
    vacant.configure(EAGER, 1).unwrap();
    assert_eq!(vacant.phase(), Phase::Unsubscribed);

    let mut rig = Rig::<Fixed>::owning(EAGER, "t0");
    assert!(rig.member.configure(Config::new(&"g".repeat(300)), 1).is_err());
    assert_eq!((rig.owned().as_str(), rig.member.group_id()), ("t0", "g"));
    rig.member.configure(EAGER, 1).unwrap();
    rig.reports(&[]);
    assert_eq!((rig.owned().as_str(), rig.member.coordinator()), ("", None));
}
