//! Static members of a classic group.

use kafka_group::coordinator::*;

use crate::host::*;

fn restarted() -> JoinRequest {
    join(&Identity::new("", Some("s")))
}

fn s(reply: &JoinReply) -> Identity {
    Identity::new(&reply.member_id, Some("s"))
}

#[test]
fn a_restart_causes_no_rebalance_and_fences_the_old_id_across_a_failover() {
    let mut host = Host::new();
    let [a, old] = host.form_pair([None, Some("s")]);
    let reply = host.join_now(restarted());
    assert_eq!((reply.generation, reply.skip_assignment), (2, false));
    let new = s(&reply);
    for _ in 0..2 {
        assert_eq!(host.sync_now(&new, 2), Ok(share(&[1])));
        assert_eq!(
            [&a, &new, &old].map(|member| host.heartbeat(member, 2)),
            [0, 0, FENCED_INSTANCE]
        );
        assert_eq!(host.heartbeat(&dynamic(&old.member_id), 2), UNKNOWN_MEMBER);
        host.restart();
    }
}

#[test]
fn a_restarted_leader_does_not_assign() {
    let mut host = Host::new();
    host.form_pair([Some("s"), None]);
    let reply = host.join_now(restarted());
    assert_eq!((&reply.leader, reply.skip_assignment), (&reply.member_id, true));
    assert_eq!(reply.members.len(), 2);
    let old_client = host.join_now(changed(restarted(), |r| r.can_skip_assignment = false));
    assert_eq!((old_client.leader, old_client.skip_assignment), (reply.member_id, false));
    assert_eq!(old_client.members, []);
}

#[test]
fn a_replacement_between_join_and_sync_starts_another_rebalance() {
    let mut host = Host::new();
    let [a, old] = host.form_pair([None, Some("s")]);
    host.join(join(&a));
    assert_eq!(host.join_now(join(&old)).generation, 3);
    let old_sync = host.sync(&old, 3, &[]);
    let replacement = host.join(restarted());
    assert_eq!(host.synced(old_sync), Err(FENCED_INSTANCE));
    let late = host.sync(&a, 3, &[(&old, &share(&[1]))]);
    assert_eq!(host.synced(late), Err(REBALANCING));

    let listed = host.join_now(join(&a)).members;
    let new = s(&host.joined(replacement));
    assert!(listed.iter().any(|(identity, _)| *identity == new));
    host.sync(&a, 4, &[(&new, &share(&[1]))]);
    assert_eq!(host.sync_now(&new, 4), Ok(share(&[1])));
}

#[test]
fn a_replacement_during_a_rebalance_is_not_fenced_by_a_failover() {
    let mut host = Host::new();
    let [old, b] = host.form_pair([Some("s"), None]);
    let old_join = host.join(join(&old));
    let replacement = host.join(restarted());
    assert_eq!(host.joined(old_join).error, FENCED_INSTANCE);
    host.join(join(&b));
    let new = s(&host.joined(replacement));
    host.restart();
    assert_eq!(host.heartbeat(&new, 3), ILLEGAL_GENERATION);
    assert_eq!(host.join_now(join(&b)).leader, new.member_id);
}

#[test]
fn a_member_that_returns_with_other_topics_and_timeouts_gets_both() {
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, Some("s")]);
    let wider = subscription(&["t", "u"], &[]);
    let mut request = restarted();
    request.protocols[0].metadata = wider.clone();
    request.rebalance_timeout_ms = 300_000;
    let replacement = host.join(request.clone());
    assert_eq!(host.heartbeat(&a, 2), REBALANCING);
    assert!(host.join_now(join(&a)).members.iter().any(|(_, metadata)| *metadata == wider));
    request.member = s(&host.joined(replacement));
    host.sync_now(&a, 3).unwrap();

    let rejoin = host.join(join(&a));
    for _ in 0..59 {
        host.wait(5000);
        assert_eq!(host.heartbeat(&request.member, 3), REBALANCING);
    }
    assert!(host.is_parked(rejoin));
    assert_eq!(host.join_now(request).generation, 4);
}

#[test]
fn other_owned_partitions_do_not_cause_a_rebalance_but_another_protocol_does() {
    let mut host = Host::new();
    host.join_now(restarted());
    let member = host.classic().members[0].identity.clone();
    host.sync_now(&member, 1).unwrap();
    let mut request =
        changed(restarted(), |r| r.protocols[0].metadata = subscription(&["t"], &[1]));
    assert_eq!(host.join_now(request.clone()).generation, 1);
    request.protocols.insert(0, Protocol::new("sticky", &subscription(&["t"], &[])));
    let reply = host.join_now(request);
    assert_eq!((reply.generation, reply.protocol.as_deref()), (2, Some("sticky")));
}

#[test]
fn an_absent_member_keeps_its_place_until_its_session_ends() {
    let mut host = Host::new();
    let patient = |member: &Identity| changed(join(member), |r| r.session_timeout_ms = 100_000);
    let leader = s(&host.join_now(patient(&Identity::new("", Some("s")))));
    let newcomer = host.join(join(&dynamic("")));
    host.wait(30_000);
    let reply = host.joined(newcomer);
    assert_eq!((&reply.leader, reply.members.len()), (&reply.member_id, 2));

    // With nobody there to lead, the join phase starts over.
    host.leave(&dynamic(&reply.member_id));
    host.wait(99_999);
    assert_eq!(host.classic().state, GroupState::PreparingRebalance);
    assert_eq!((host.classic().generation, &host.classic().members[0].identity), (2, &leader));
    host.wait(1);
    assert_eq!(host.classic().state, GroupState::Empty);
}

#[test]
fn a_full_group_lets_its_own_member_restart() {
    let mut host = Host::with(PROMPT.with_max_group_size(2));
    host.form_pair([None, Some("s")]);
    assert_eq!(host.join_now(restarted()).error, 0);
}

#[test]
fn an_administrator_removes_a_member_by_its_instance_id() {
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, Some("s")]);
    assert_eq!(host.leave(&Identity::new("other", Some("s"))), FENCED_INSTANCE);
    assert_eq!(host.leave(&Identity::new("", Some("z"))), UNKNOWN_MEMBER);
    assert_eq!(host.heartbeat(&a, 2), 0);
    assert_eq!(host.leave(&Identity::new("", Some("s"))), 0);
    assert_eq!(host.heartbeat(&a, 2), REBALANCING);
}

#[test]
fn an_instance_id_is_free_once_its_holder_has_left_for_good() {
    let mut host = Host::new();
    let [first, second] = ["a", "b"].map(|id| Identity::new(id, Some("s")));
    host.told(enter(&dynamic("other")));
    host.told(enter(&first));
    host.wait(30_000);
    let epoch = host.consumers().members.iter().find(|it| it.id == "other").unwrap().current.epoch;
    host.told(plain(&dynamic("other"), epoch));
    host.wait(20_000);
    assert_eq!(host.consumers().members.len(), 1);
    assert_eq!(host.beat(plain(&second, 2)).error, UNKNOWN_MEMBER);
    host.told(enter(&second));
    assert_eq!(host.consumers().members.len(), 2);
}
