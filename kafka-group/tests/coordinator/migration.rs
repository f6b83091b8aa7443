//! Live upgrade to KIP-848, and the way back.

use kafka_group::assignor::Assignment;
use kafka_group::coordinator::*;

use crate::host::*;

fn rejoin(member: &Identity, owned: &[i32]) -> JoinRequest {
    changed(join(member), |r| r.protocols[0].metadata = subscription(&["t"], owned))
}

/// Classic `x` and `y` at generation 2 hold partitions 0 and 1; `w` has joined at epoch 3, and
/// the target gives partition 0 to `w` and 1 to `x`.
fn upgraded(host: &mut Host) -> [Identity; 3] {
    let [x, y] = host.form_pair([Some("x"), Some("y")]);
    let w = Identity::new("w", Some("w"));
    assert_eq!(host.told(enter(&w)), (3, of_t(&[])));
    [x, y, w]
}

#[test]
fn classic_members_hand_over_to_a_newcomer_by_rejoining() {
    let mut host = Host::new();
    let [x, y, w] = upgraded(&mut host);
    host.restart();
    assert_eq!(host.heartbeat(&x, 2), REBALANCING);
    assert_eq!(host.sync_now(&x, 2), Err(REBALANCING));
    let reply = host.join_now(rejoin(&x, &[0]));
    assert_eq!((reply.generation, reply.leader.as_str()), (2, ""));
    assert_eq!(host.sync_now(&x, 2), Ok(share(&[])));
    assert_eq!(host.told(plain(&w, 3)), (3, None));

    assert_eq!(host.heartbeat(&x, 2), REBALANCING);
    assert_eq!(host.join_now(rejoin(&x, &[])).generation, 3);
    assert_eq!(host.sync_now(&x, 3), Ok(share(&[])));
    assert_eq!(host.told(plain(&w, 3)), (3, of_t(&[0])));

    assert_eq!(host.heartbeat(&x, 3), 0, "it waits for the other to let go");
    host.join_now(rejoin(&y, &[]));
    assert_eq!(host.heartbeat(&x, 3), REBALANCING);
    host.join_now(rejoin(&x, &[]));
    assert_eq!(host.sync_now(&x, 3), Ok(share(&[1])));
    assert_eq!([host.heartbeat(&x, 3), host.heartbeat(&x, 2)], [0, ILLEGAL_GENERATION]);
    assert_eq!(host.heartbeat(&w, 3), UNKNOWN_MEMBER);
    assert_eq!(host.consumers().state, GroupState::Stable);
}

#[test]
fn an_upgrade_in_the_middle_of_a_rebalance_takes_back_a_topic_that_a_member_has_dropped() {
    let mut host = Host::new();
    let [x, _] = host.form_pair([Some("x"), Some("y")]);
    host.join(changed(join(&x), |r| r.protocols[0].metadata = subscription(&[], &[])));
    let successor = Identity::new("w", Some("y"));
    // Naming an assignor would be reason enough for a new target.
    let request = changed(enter(&successor), |r| r.assignor = None);
    assert_eq!(host.told(request).0, 3, "a new target has a new epoch");
}

#[test]
fn an_upgrade_in_the_middle_of_a_rebalance_leaves_no_partition_unassigned() {
    let mut host = Host::new();
    let [_, y] = host.form_pair([Some("x"), Some("y")]);
    host.leave(&y);
    let successor = Identity::new("w", Some("x"));
    let (epoch, assigned) = host.told(changed(enter(&successor), |r| r.assignor = None));
    assert_eq!((epoch, assigned), (3, of_t(&[0, 1])));
}

#[test]
fn an_upgrade_waits_for_what_a_cooperative_member_is_still_giving_up() {
    let mut host = Host::new();
    let [x, y] = host.form_pair([Some("x"), Some("y")]);
    host.leave(&y);
    host.join_now(rejoin(&x, &[0, 1]));
    host.sync(&x, 3, &[(&x, &share(&[]))]);
    let w = Identity::new("w", Some("w"));
    assert_eq!(host.told(enter(&w)), (4, of_t(&[])));
    host.restart();
    assert_eq!(host.heartbeat(&x, 3), REBALANCING);
    assert_eq!(host.told(plain(&w, 4)), (4, None));
    host.join_now(rejoin(&x, &[]));
    assert_eq!(host.told(plain(&w, 4)), (4, of_t(&[0])));
}

#[test]
fn a_classic_member_must_rejoin_and_sync_within_its_rebalance_timeout() {
    let mut host = Host::new();
    let [x, y, _] = upgraded(&mut host);
    host.join_now(rejoin(&y, &[]));
    for _ in 0..6 {
        assert_eq!([host.heartbeat(&x, 2), host.heartbeat(&y, 3)], [REBALANCING, 0]);
        host.wait(5000);
    }
    assert_eq!([host.heartbeat(&x, 2), host.heartbeat(&y, 3)], [UNKNOWN_MEMBER; 2]);
}

#[test]
fn an_upgrade_sends_parked_members_round_again() {
    let mut host = Host::new();
    let [a, _] = host.form_pair([None, None]);
    let parked = host.join(join(&a));
    host.told(enter(&dynamic("w")));
    assert_eq!(host.joined(parked).error, REBALANCING);
}

#[test]
fn the_group_turns_classic_when_the_last_modern_member_leaves() {
    let mut host = Host::new();
    let [x, y, w] = upgraded(&mut host);
    host.told(plain(&w, -1));
    assert_eq!(
        (host.classic().state, host.classic().generation),
        (GroupState::PreparingRebalance, 3)
    );
    let mut restarted = Host::load(PROMPT, host.log.clone(), host.now);
    assert_eq!(restarted.heartbeat(&x, 3), ILLEGAL_GENERATION, "the rebalance is not forgotten");
    let first = host.join(join(&x));
    let replies = [host.join_now(join(&y)), host.joined(first)];
    assert_eq!(replies.map(|reply| reply.generation), [4, 4]);
    host.restart();
    assert_eq!(host.sync_now(&x, 4), Err(REBALANCING), "nor does the old assignment pass for new");
}

#[test]
fn a_static_member_that_returns_classic_downgrades_without_a_rebalance() {
    let mut host = Host::new();
    let old = Identity::new("w", Some("w"));
    host.told(enter(&old));
    host.told(plain(&old, -2));
    let reply = host.join_now(join(&Identity::new("", Some("w"))));
    let new = Identity::new(&reply.member_id, Some("w"));
    assert_eq!(host.classic().state, GroupState::Stable);
    assert_eq!(host.sync_now(&new, reply.generation), Ok(share(&[0, 1])));
    host.restart();
    assert_eq!(host.heartbeat(&new, reply.generation), 0);
}

#[test]
fn policy_can_forbid_either_direction_but_an_empty_group_always_changes_kind() {
    let mut host = Host::with(PROMPT.with_downgrade(false));
    let [.., w] = upgraded(&mut host);
    host.told(plain(&w, -1));
    assert_eq!(host.consumers().members.len(), 2);

    let mut host = Host::with(PROMPT.with_upgrade(false).with_downgrade(false));
    let members = host.form_pair([None, None]);
    assert_eq!(host.beat(enter(&w)).error, NOT_FOUND);
    assert_eq!(members.map(|member| host.leave(&member)), [0, 0]);
    assert_eq!(host.told(enter(&w)).0, 2);
    assert_eq!(host.leave(&Identity::new("", Some("w"))), 0);
    assert_eq!(host.join_now(join(&dynamic(""))).generation, 1);
}

#[test]
fn a_group_that_cannot_be_understood_is_not_upgraded() {
    let mut with_data = [0; 64];
    let len = Assignment::write(0, [], Some(b"private"), &mut with_data).unwrap();
    for assignment in [&with_data[..len], b"\x00", &share(&[0])] {
        let mut host = Host::new();
        let [a, b] = host.form_pair([None, None]);
        host.join(join(&a));
        host.join(join(&b));
        host.sync(&a, 3, &[(&a, &share(&[0])), (&b, assignment)]);
        assert_eq!(host.beat(enter(&dynamic("w"))).error, NOT_FOUND);
        assert_eq!(host.heartbeat(&a, 3), 0);
    }
    let mut host = Host::new();
    host.join_now(changed(join(&dynamic("")), |r| r.protocol_type = "connect".into()));
    assert_eq!(host.beat(enter(&dynamic("w"))).error, NOT_FOUND);
}

#[test]
fn a_classic_newcomer_must_share_a_protocol_with_the_other_classic_members() {
    let mut host = Host::new();
    upgraded(&mut host);
    let mut error =
        |change: fn(&mut JoinRequest)| host.join_now(changed(join(&dynamic("")), change)).error;
    assert_eq!(error(|r| r.protocols[0].name = "sticky".into()), INCONSISTENT_PROTOCOL);
    assert_eq!(error(|r| r.protocol_type = "connect".into()), INCONSISTENT_PROTOCOL);
    assert_eq!(error(|r| r.protocols[0].metadata.clear()), INCONSISTENT_PROTOCOL);
    assert_eq!(error(|r| r.member = Identity::new("impostor", Some("x"))), FENCED_INSTANCE);
    assert_eq!(error(|r| r.can_retry_with_id = true), ID_REQUIRED);
    assert_eq!(error(|_| {}), 0);
}

#[test]
fn an_upgrade_keeps_what_is_known_of_each_member() {
    let mut host = Host::new();
    let client = Client::new("billing", "/10.0.0.1");
    let request = changed(join(&Identity::new("", Some("x"))), |it| it.client = client.clone());
    let id = host.join_now(request).member_id;
    host.told(enter(&dynamic("w")));
    let members = host.consumers().members;
    let known = &members.iter().find(|member| member.id == id).unwrap().metadata;
    assert_eq!((&known.client, known.instance_id.as_deref()), (&client, Some("x")));
    assert_eq!(known.rebalance_timeout_ms, 30_000);
}

#[test]
fn a_leave_under_another_member_s_instance_id_is_fenced() {
    let mut host = Host::new();
    let [x, ..] = upgraded(&mut host);
    assert_eq!(host.leave(&Identity::new(&x.member_id, Some("y"))), FENCED_INSTANCE);
    assert_eq!(host.leave(&Identity::new("", Some("y"))), 0);
}

#[test]
fn a_static_member_of_a_full_group_can_return_speaking_kip_848() {
    let mut host = Host::with(PROMPT.with_max_group_size(2));
    host.form_pair([Some("x"), None]);
    assert_eq!(host.beat(enter(&Identity::new("w", Some("other")))).error, NOT_FOUND);
    assert_eq!(host.told(enter(&Identity::new("w", Some("x")))).1, of_t(&[0]));
}

#[test]
fn a_join_that_is_fenced_upgrades_nothing() {
    let mut host = Host::new();
    let [x, _] = host.form_pair([Some("x"), Some("y")]);
    let parked = host.join(join(&Identity::new("", Some("z"))));
    let (before, written) = (host.classic(), host.log.len());

    let impostor = Identity::new(&x.member_id, Some("y"));
    assert_eq!(host.beat(enter(&impostor)).error, FENCED_INSTANCE);
    assert!(host.is_parked(parked));
    assert_eq!((host.classic(), host.log.len()), (before, written));
}
