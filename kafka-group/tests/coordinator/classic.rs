//! Dynamic members of a classic group.

use std::time::Duration;

use kafka_group::coordinator::*;

use crate::host::*;

/// Two members that have joined generation 2 and not synced; the first leads.
fn completing(host: &mut Host) -> [Identity; 2] {
    let a = dynamic(&host.join_now(join(&dynamic(""))).member_id);
    let second = host.join(join(&dynamic("")));
    let led = host.join_now(join(&a));
    let followed = host.joined(second);
    assert_eq!((led.generation, &led.leader, led.members.len()), (2, &a.member_id, 2));
    assert_eq!(
        (followed.generation, &followed.leader, followed.members.len()),
        (2, &led.leader, 0)
    );
    [a, dynamic(&followed.member_id)]
}

fn half_join(host: &mut Host) -> Identity {
    let reply = host.join_now(changed(join(&dynamic("")), |r| r.can_retry_with_id = true));
    assert_eq!(reply.error, ID_REQUIRED);
    dynamic(&reply.member_id)
}

fn offering(member: &Identity, names: &[&str]) -> JoinRequest {
    let protocols = names.iter().map(|name| Protocol::new(name, name.as_bytes())).collect();
    changed(join(member), |request| request.protocols = protocols)
}

#[test]
fn a_followers_sync_waits_for_the_leaders() {
    let mut host = Host::new();
    let [a, b] = completing(&mut host);
    let waiting = host.sync(&b, 2, &[]);
    host.wait(1000);
    assert!(host.is_parked(waiting));
    let leading = host.sync(&a, 2, &[(&b, b"yours"), (&dynamic("stranger"), b"nobody's")]);
    assert_eq!(host.synced(waiting), Ok(b"yours".to_vec()));
    assert_eq!(host.synced(leading), Ok(vec![]));
    assert_eq!(host.classic().state, GroupState::Stable);
}

#[test]
fn a_leader_that_heartbeats_but_never_syncs_is_removed() {
    let mut host = Host::new();
    let [a, b] = completing(&mut host);
    let waiting = host.sync(&b, 2, &[]);
    for _ in 0..6 {
        assert!(host.is_parked(waiting));
        assert_eq!(host.heartbeat(&a, 2), 0);
        host.wait(5000);
    }
    assert_eq!(host.synced(waiting), Err(REBALANCING));
    assert_eq!(host.heartbeat(&a, 2), UNKNOWN_MEMBER);
    host.wait(9999);
    assert_eq!(host.join_now(join(&b)).leader, b.member_id);
}

#[test]
fn a_follower_that_never_syncs_is_removed_from_a_stable_group() {
    let mut host = Host::new();
    let [a, b] = completing(&mut host);
    host.sync_now(&a, 2).unwrap();
    for _ in 0..6 {
        assert_eq!([host.heartbeat(&a, 2), host.heartbeat(&b, 2)], [0, 0]);
        host.wait(5000);
    }
    assert_eq!([host.heartbeat(&a, 2), host.heartbeat(&b, 2)], [REBALANCING, UNKNOWN_MEMBER]);
}

#[test]
fn a_half_joined_member_holds_up_a_rebalance_only_until_it_expires() {
    let mut host = Host::new();
    let a = dynamic(&host.join_now(join(&dynamic(""))).member_id);
    host.sync_now(&a, 1).unwrap();
    let b = half_join(&mut host);
    assert_eq!(host.heartbeat(&a, 1), 0);
    let rejoin = host.join(join(&a));
    host.wait(9999);
    assert!(host.is_parked(rejoin));
    host.wait(1);
    assert_eq!(host.joined(rejoin).members.len(), 1);
    assert_eq!(host.join_now(join(&b)).error, UNKNOWN_MEMBER);
}

#[test]
fn a_half_joined_member_does_not_keep_a_deserted_group_alive() {
    let mut host = Host::new();
    let a = dynamic(&host.join_now(join(&dynamic(""))).member_id);
    host.sync_now(&a, 1).unwrap();
    host.wait(5000);
    half_join(&mut host);
    host.wait(10_000);
    assert_eq!((host.classic().state, host.classic().generation), (GroupState::Empty, 2));
    assert_eq!(host.coordinator.poll_timeout(), None);
}

#[test]
fn a_handed_out_id_can_join_or_leave_once() {
    let mut host = Host::new();
    let [a, b] = [half_join(&mut host), half_join(&mut host)];
    assert_ne!(a, b);
    assert_eq!([host.leave(&b), host.leave(&b)], [0, UNKNOWN_MEMBER]);
    assert_eq!((host.classic().state, host.classic().generation), (GroupState::Empty, 0));
    assert_eq!(host.join_now(join(&a)).member_id, a.member_id);
}

#[test]
fn an_empty_group_waits_while_members_keep_arriving_up_to_the_rebalance_timeout() {
    let config = PROMPT.with_initial_rebalance_delay(Duration::from_secs(3));
    for (arrivals, completes_at) in [(0, 3000), (1, 6000), (2, 9000), (4, 10_000)] {
        let mut host = Host::with(config);
        let newcomer = || changed(join(&dynamic("")), |r| r.rebalance_timeout_ms = 10_000);
        let first = host.join(newcomer());
        for arrival in 0..arrivals {
            host.wait(if arrival == 0 { 500 } else { 3000 });
            host.join(newcomer());
        }
        host.wait(completes_at - 1 - host.now.as_millis() as u64);
        assert!(host.is_parked(first), "{arrivals} arrivals");
        host.wait(1);
        assert_eq!(host.joined(first).members.len(), arrivals + 1);
    }
}

#[test]
fn a_member_that_does_not_rejoin_is_dropped_at_the_largest_rebalance_timeout() {
    let mut host = Host::new();
    let [a, b] = host.form_pair([None, None]);
    let rejoin = host.join(changed(offering(&b, &["range"]), |r| r.rebalance_timeout_ms = 40_000));
    for _ in 0..8 {
        assert!(host.is_parked(rejoin));
        assert_eq!(host.heartbeat(&a, 2), REBALANCING);
        host.wait(5000);
    }
    let reply = host.joined(rejoin);
    assert_eq!((reply.generation, reply.leader, reply.members.len()), (3, b.member_id, 1));
}

#[test]
fn the_session_timeout_stands_in_for_a_missing_rebalance_timeout() {
    let mut host = Host::new();
    let old = |member: &Identity| changed(join(member), |r| r.rebalance_timeout_ms = -1);
    let a = dynamic(&host.join_now(old(&dynamic(""))).member_id);
    let second = host.join(old(&dynamic("")));
    host.wait(9999);
    assert_eq!(host.join_now(old(&a)).members.len(), 2);
    assert_eq!(host.joined(second).generation, 2);
}

#[test]
fn a_new_member_waits_five_minutes_at_most() {
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, None]);
    let newcomer = host.join(changed(join(&dynamic("")), |r| r.rebalance_timeout_ms = 900_000));
    for _ in 0..60 {
        assert!(host.is_parked(newcomer));
        host.heartbeat(&a, 2);
        host.wait(5000);
    }
    assert_eq!(host.joined(newcomer).error, UNKNOWN_MEMBER);
}

#[test]
fn a_silent_member_expires_exactly_one_session_after_its_last_heartbeat() {
    let mut host = Host::new();
    let [a, b] = host.form_pair([None, None]);
    host.wait(4000);
    host.heartbeat(&b, 2);
    host.wait(5000);
    host.heartbeat(&a, 2);
    host.wait(4999);
    assert_eq!(host.heartbeat(&a, 2), 0);
    host.wait(1);
    assert_eq!([host.heartbeat(&a, 2), host.heartbeat(&b, 2)], [REBALANCING, UNKNOWN_MEMBER]);
}

#[test]
fn a_repeated_join_rebalances_only_if_it_changed_or_comes_from_a_stable_leader() {
    let mut host = Host::new();
    let [a, b] = completing(&mut host);
    assert_eq!(host.join_now(join(&a)).members.len(), 2);
    assert_eq!(host.join_now(join(&b)).generation, 2);
    host.sync_now(&a, 2).unwrap();
    assert_eq!(host.join_now(join(&b)).generation, 2);
    let first = host.join(join(&a));
    assert_eq!(host.sync_now(&b, 2), Err(REBALANCING));
    let second = host.join(join(&a));
    assert_eq!(host.joined(first).error, REBALANCING);
    host.join(join(&b));
    assert_eq!(host.joined(second).generation, 3);
    assert_eq!(host.heartbeat(&a, 2), ILLEGAL_GENERATION);
}

#[test]
fn the_common_protocol_with_most_votes_wins() {
    let mut host = Host::with(PROMPT.with_initial_rebalance_delay(Duration::from_secs(1)));
    let first = host.join(offering(&dynamic(""), &["a", "a", "b"]));
    host.join(offering(&dynamic(""), &["c", "b", "a"]));
    host.join(offering(&dynamic(""), &["b", "a", "c"]));
    assert_eq!(host.join_now(offering(&dynamic(""), &["c"])).error, INCONSISTENT_PROTOCOL);
    host.wait(2000);
    let reply = host.joined(first);
    assert_eq!(reply.protocol.as_deref(), Some("b"));
    assert!(reply.members.iter().all(|(_, metadata)| metadata == b"b"));
}

#[test]
fn unfit_joins_are_refused() {
    let mut host = Host::new();
    let mut error =
        |change: fn(&mut JoinRequest)| host.join_now(changed(join(&dynamic("")), change)).error;
    assert_eq!(error(|r| r.group.clear()), INVALID_GROUP_ID);
    assert_eq!(error(|r| r.member.member_id = "nobody".into()), UNKNOWN_MEMBER);
    assert_eq!(error(|r| r.session_timeout_ms = 5999), 26);
    assert_eq!(error(|r| r.session_timeout_ms = 1_800_001), 26);
    assert_eq!(error(|r| r.protocols.clear()), INCONSISTENT_PROTOCOL);
    assert_eq!(error(|r| r.protocol_type.clear()), INCONSISTENT_PROTOCOL);
    assert_eq!(error(|r| r.session_timeout_ms = 6000), 0);
    assert_eq!(error(|r| r.protocol_type = "connect".into()), INCONSISTENT_PROTOCOL);
}

#[test]
fn a_sync_must_name_the_groups_protocol_if_it_names_one() {
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, None]);
    for (kind, name, expected) in [
        ("consumer", "range", Ok(share(&[0]))),
        ("connect", "range", Err(INCONSISTENT_PROTOCOL)),
        ("consumer", "sticky", Err(INCONSISTENT_PROTOCOL)),
    ] {
        let mut request = SyncRequest::new(GROUP, a.clone(), 2);
        (request.protocol_type, request.protocol) = (Some(kind.into()), Some(name.into()));
        let token = host.send(Request::Sync(request));
        assert_eq!(host.synced(token), expected);
    }
}

#[test]
fn members_handed_out_ids_and_groups_are_limited() {
    let mut host = Host::with(PROMPT.with_max_group_size(2).with_max_groups(1));
    let careful = || changed(join(&dynamic("")), |r| r.can_retry_with_id = true);
    let errors = [(); 3].map(|()| host.join_now(careful()).error);
    assert_eq!(errors, [ID_REQUIRED, ID_REQUIRED, FULL]);
    host.wait(10_000);
    let [a, _] = host.form_pair([None, None]);
    assert_eq!(host.join_now(join(&dynamic(""))).error, FULL);
    host.join(join(&a));
    assert_eq!(host.join_now(join(&dynamic(""))).error, FULL);
    assert_eq!(host.join_now(changed(join(&dynamic("")), |r| r.group = "h".into())).error, 44);
}

#[test]
fn a_group_shrinks_to_a_limit_that_was_lowered() {
    let mut host = Host::new();
    let [a, b] = host.form_pair([None, None]);
    let mut host = Host::load(PROMPT.with_max_group_size(1), host.log, host.now);
    assert_eq!(host.heartbeat(&a, 2), REBALANCING);
    let rejoin = host.join(join(&a));
    assert_eq!(host.join_now(join(&b)).error, FULL);
    host.wait(10_000);
    assert_eq!(host.joined(rejoin).members.len(), 1);
}

#[test]
fn a_cancelled_request_gets_no_reply_even_if_its_token_is_used_again() {
    let mut host = Host::new();
    let [a, b] = completing(&mut host);
    let waiting = host.sync(&b, 2, &[]);
    host.coordinator.cancel(waiting);
    let heartbeat = Request::Heartbeat(HeartbeatRequest::new(GROUP, b, 2));
    host.coordinator.handle_request(host.now, waiting, heartbeat);
    host.sync_now(&a, 2).unwrap();
    let Reply::Heartbeat(reply) = host.reply(waiting) else { panic!() };
    assert_eq!(reply.error, 0);
}
