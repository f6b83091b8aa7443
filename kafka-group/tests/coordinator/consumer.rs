//! Groups that speak KIP-848.

use std::time::Duration;

use kafka_group::assignor::RoundRobin;
use kafka_group::coordinator::*;

use crate::host::*;
use crate::model::Prefixes;

/// `a` at epoch 2 has been told to give up partition 1, which `b` at epoch 3 waits for.
fn handing_over(host: &mut Host) -> [Identity; 2] {
    let [a, b] = ["a", "b"].map(dynamic);
    assert_eq!(host.told(enter(&a)), (2, of_t(&[0, 1])));
    assert_eq!(host.told(enter(&b)), (3, of_t(&[])));
    assert_eq!(host.told(plain(&a, 2)), (2, of_t(&[0])));
    [a, b]
}

#[test]
fn a_partition_is_revoked_before_it_is_assigned() {
    let mut host = Host::new();
    let [a, b] = handing_over(&mut host);
    assert_eq!(host.told(holding(&a, 2, &[1, 0])), (2, None));
    assert_eq!(host.told(plain(&a, 2)), (2, None));
    assert_eq!(host.told(plain(&b, 3)), (3, None));
    assert_eq!(host.told(holding(&a, 2, &[0])), (3, None));
    assert_eq!(host.consumers().state, GroupState::Reconciling);
    assert_eq!(host.told(plain(&b, 3)), (3, of_t(&[1])));
    assert_eq!(host.consumers().state, GroupState::Stable);

    let written = host.log.len();
    assert_eq!(host.beat(plain(&a, 3)).heartbeat_interval_ms, 5000);
    assert_eq!(host.told(changed(enter(&a), |r| r.epoch = 3)), (3, of_t(&[0])));
    assert_eq!(host.log.len(), written, "heartbeats that change nothing write nothing");
}

#[test]
fn a_revocation_that_is_taken_back_and_made_again_still_waits_for_the_owner() {
    let mut host = Host::new();
    let [a, b] = handing_over(&mut host);
    host.beat(plain(&b, -1));
    assert_eq!(host.told(holding(&a, 2, &[0, 1])), (2, None));
    assert_eq!(host.consumers().members[0].target.len(), 2);
    assert_eq!(host.told(enter(&b)), (5, of_t(&[])));
    assert_eq!(host.told(holding(&a, 2, &[0, 1])), (2, None));
    assert_eq!(host.told(plain(&b, 5)), (5, None));
    assert_eq!(host.told(holding(&a, 2, &[0])), (5, None));
    assert_eq!(host.told(plain(&b, 5)), (5, of_t(&[1])));
}

#[test]
fn a_released_partition_returns_at_once_if_the_target_gave_it_back() {
    let mut host = Host::new();
    let [a, b] = handing_over(&mut host);
    host.beat(plain(&b, -1));
    assert_eq!(host.told(holding(&a, 2, &[0])), (4, of_t(&[0, 1])));
}

#[test]
fn a_member_that_does_not_revoke_in_time_is_removed_even_across_a_restart() {
    for restart in [false, true] {
        let mut host = Host::new();
        let [a, b] = handing_over(&mut host);
        if restart {
            host.restart();
        }
        host.wait(29_999);
        assert_eq!(host.told(plain(&a, 2)), (2, None));
        host.wait(1);
        assert_eq!(host.beat(plain(&a, 2)).error, UNKNOWN_MEMBER);
        assert_eq!(host.told(plain(&b, 3)), (4, of_t(&[0, 1])));
    }
}

#[test]
fn a_group_whose_members_expire_ends_up_empty_with_no_timer() {
    let mut host = Host::new();
    let [a, _] = handing_over(&mut host);
    host.wait(1000);
    host.told(holding(&a, 2, &[0]));
    host.wait(44_999);
    assert_eq!(
        (host.consumers().state, host.consumers().members.len()),
        (GroupState::Assigning, 1)
    );
    host.wait(1);
    let group = host.consumers();
    assert_eq!((group.state, group.epoch, group.target_epoch), (GroupState::Empty, 5, 5));
    assert_eq!(host.coordinator.poll_timeout(), None);
}

#[test]
fn the_previous_epoch_passes_only_as_the_retry_of_a_lost_reply() {
    let mut host = Host::new();
    let [a, _] = handing_over(&mut host);
    host.told(holding(&a, 2, &[0]));
    assert_eq!(host.told(holding(&a, 2, &[0])).0, 3);
    for stale in [holding(&a, 2, &[0, 1]), plain(&a, 2), holding(&a, 1, &[0]), holding(&a, 4, &[0])]
    {
        assert_eq!(host.beat(stale).error, FENCED_EPOCH);
    }
    assert_eq!(host.told(enter(&a)), (3, of_t(&[0])));
}

#[test]
fn the_assignor_runs_at_most_once_in_an_interval() {
    let mut host = Host::with(PROMPT.with_assignment_interval(Duration::from_secs(1)));
    let [a, b] = ["a", "b"].map(dynamic);
    host.told(enter(&a));
    assert_eq!(host.told(enter(&b)), (2, of_t(&[])));
    host.wait(999);
    assert_eq!(host.told(plain(&b, 2)), (2, None));
    assert_eq!(host.consumers().state, GroupState::Assigning);

    // What a member unsubscribes from is revoked without a new target.
    assert_eq!(host.told(changed(plain(&a, 2), |r| r.topics = Some(vec![]))), (2, of_t(&[])));
    host.wait(1);
    assert_eq!(host.told(plain(&b, 2)), (4, None));
    host.told(holding(&a, 2, &[]));
    assert_eq!(host.told(plain(&b, 4)), (4, of_t(&[0, 1])));
}

#[test]
fn topics_that_grow_or_are_made_again_are_assigned_anew() {
    let mut host = Host::new();
    let a = dynamic("a");
    host.told(enter(&a));
    host.coordinator.set_topic("u", U, 9);
    assert_eq!(host.told(plain(&a, 2)), (2, None));
    host.coordinator.set_topic("t", T, 3);
    assert_eq!(host.told(plain(&a, 2)), (3, of_t(&[0, 1, 2])));
    host.coordinator.set_topic("t", [9; 16], 1);
    assert_eq!(host.told(holding(&a, 3, &[])), (4, Some(vec![([9; 16], 0)])));
    host.coordinator.delete_topic("t");
    assert_eq!(host.told(holding(&a, 4, &[])), (5, Some(vec![])));
}

#[test]
fn a_pattern_follows_the_topics() {
    let mut host = Host::new();
    let a = dynamic("a");
    let by = |pattern: &str, epoch| {
        changed(enter(&a), |r| (r.topics, r.regex, r.epoch) = (None, Some(pattern.into()), epoch))
    };
    assert_eq!(host.beat(by("u*", 0)).error, 128, "there is no matcher yet");
    host.coordinator.set_matcher(Box::new(Prefixes));
    assert_eq!(host.beat(by("(", 0)).error, 128);
    assert_eq!(host.log, []);

    assert_eq!(host.told(by("u*", 0)), (2, Some(vec![(U, 0)])));
    assert_eq!(host.beat(by("(", 2)).error, 128);
    host.coordinator.set_topic("u2", [3; 16], 1);
    assert_eq!(host.told(plain(&a, 2)), (3, Some(vec![(U, 0), ([3; 16], 0)])));
    assert!(host.coordinator.is_subscribed(GROUP, "u2"));
    assert_eq!(host.told(by("", 3)), (4, Some(vec![])));
    assert!(!host.coordinator.is_subscribed(GROUP, "u2"));
}

#[test]
fn members_elect_the_assignor_among_those_that_the_host_offers() {
    let mut host = Host::new();
    let voting = |id, name: Option<&str>| {
        changed(enter(&dynamic(id)), |r| r.assignor = name.map(Into::into))
    };
    assert_eq!(host.beat(voting("a", Some("roundrobin"))).error, 112);
    host.coordinator.add_assignor(&RoundRobin);
    for (id, vote, elected) in [
        ("a", None, "uniform"),
        ("b", Some("range"), "range"),
        ("c", Some("roundrobin"), "range"),
        ("a", Some("roundrobin"), "roundrobin"),
    ] {
        host.told(voting(id, vote));
        assert_eq!(host.consumers().assignor, elected);
    }
    assert_eq!(host.consumers().target_epoch, 5);
}

#[test]
fn a_static_member_that_steps_away_gets_its_partitions_back() {
    let mut host = Host::with(PROMPT.with_max_group_size(1));
    let [old, new] = ["old", "new"].map(|id| Identity::new(id, Some("s")));
    host.told(enter(&old));
    assert_eq!(host.beat(enter(&new)).error, 111);
    assert_eq!(host.beat(plain(&new, 2)).error, FENCED_INSTANCE);
    assert_eq!(host.told(plain(&old, -2)), (-2, None));
    assert_eq!(host.beat(enter(&dynamic("other"))).error, FULL);
    host.restart();
    assert_eq!(host.told(enter(&new)), (2, of_t(&[0, 1])));
    assert_eq!(host.beat(plain(&old, 2)).error, FENCED_INSTANCE);
    host.told(plain(&new, -2));
    host.wait(45_000);
    assert_eq!(host.consumers().state, GroupState::Empty);
}

#[test]
fn a_static_member_that_steps_away_frees_what_it_was_revoking() {
    let mut host = Host::new();
    let [a, b] = [Identity::new("a", Some("s")), dynamic("b")];
    host.told(enter(&a));
    host.told(enter(&b));
    host.told(plain(&a, 2));
    host.told(plain(&a, -2));
    assert_eq!(host.told(plain(&b, 3)), (3, of_t(&[1])));
    assert_eq!(host.beat(enter(&Identity::new("b", Some("s")))).error, FENCED_INSTANCE);
    host.wait(40_000);
    assert_eq!(host.consumers().members.len(), 2);
}

#[test]
fn malformed_heartbeats_are_refused_with_a_reason() {
    let mut host = Host::new();
    let flaws: [fn(&mut ConsumerHeartbeatRequest); 10] = [
        |r| r.member.member_id.clear(),
        |r| r.group = " ".into(),
        |r| r.member.instance_id = Some(String::new()),
        |r| r.rack = Some(String::new()),
        |r| r.epoch = -3,
        |r| r.epoch = -2,
        |r| r.rebalance_timeout_ms = None,
        |r| r.owned = None,
        |r| r.owned = of_t(&[0]),
        |r| r.topics = None,
    ];
    for flaw in flaws {
        let reply = host.beat(changed(enter(&dynamic("a")), flaw));
        assert!(reply.error == 42 && reply.error_message.is_some(), "{reply:?}");
    }
    assert_eq!(host.beat(plain(&dynamic("a"), 1)).error, NOT_FOUND);
    let nameless = host.beat(changed(enter(&dynamic("")), |r| r.can_receive_id = true));
    assert_eq!(nameless.member_id, Some(host.consumers().members[0].id.clone()));
    assert_ne!(nameless.member_id.unwrap(), "");
}
