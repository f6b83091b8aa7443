//! What the coordinator tells an offset store.

use kafka_group::coordinator::*;

use crate::host::*;

const OUTSIDER: Committer<'_> = Committer::new(GROUP, -1, "", None);

fn by(member: &Identity, generation: i32) -> Committer<'_> {
    Committer::new(GROUP, generation, &member.member_id, member.instance_id.as_deref())
}

fn commit(host: &mut Host, committer: Committer<'_>, partitions: &[i32]) -> i16 {
    let partitions = partitions.iter().map(|index| ("t", [0; 16], *index));
    host.coordinator.validate_commit(host.now, &committer, partitions).err().unwrap_or(0)
}

#[test]
fn an_outsider_creates_a_group_and_commits_only_while_it_is_empty() {
    let mut host = Host::with(PROMPT.with_max_groups(1));
    let stranger = dynamic("a");
    assert_eq!(commit(&mut host, by(&stranger, 0), &[0]), NOT_FOUND);
    assert_eq!(
        commit(&mut host, by(&stranger, 0).with_knows_epochs(false), &[0]),
        ILLEGAL_GENERATION
    );
    assert_eq!([(); 2].map(|()| commit(&mut host, OUTSIDER, &[0])), [0, 0]);
    assert_eq!(commit(&mut host, Committer::new("h", -1, "", None), &[0]), 44);
    assert_eq!(host.classic().protocol_type, "");
    host.form_pair([None, None]);
    for _ in 0..2 {
        assert_eq!(commit(&mut host, OUTSIDER, &[0]), UNKNOWN_MEMBER);
        assert_eq!(commit(&mut host, OUTSIDER.with_transactional(true), &[0]), 0);
        assert_eq!(
            commit(&mut host, by(&stranger, -1).with_transactional(true), &[0]),
            UNKNOWN_MEMBER
        );
        host.told(enter(&dynamic("w")));
    }
}

#[test]
fn a_classic_member_commits_until_the_next_generation_begins() {
    let mut host = Host::new();
    let [a, b] = host.form_pair([None, Some("s")]);
    for _ in 0..3 {
        host.wait(9000);
        assert_eq!([&a, &b].map(|member| commit(&mut host, by(member, 2), &[0])), [0, 0]);
    }
    assert_eq!(commit(&mut host, by(&Identity::new("x", Some("s")), 2), &[0]), FENCED_INSTANCE);
    host.join(join(&a));
    assert_eq!(commit(&mut host, by(&b, 2), &[1]), 0);
    host.join(join(&b));
    assert_eq!(commit(&mut host, by(&b, 2), &[1]), ILLEGAL_GENERATION);
    assert_eq!(commit(&mut host, by(&b, 3), &[1]), REBALANCING);
    assert_eq!(commit(&mut host, by(&b, 3).with_transactional(true), &[1]), 0);
}

#[test]
fn an_older_epoch_commits_only_what_the_member_has_held_ever_since() {
    let mut host = Host::new();
    let a = dynamic("a");
    host.told(enter(&a));
    host.coordinator.set_topic("t", T, 3);
    assert_eq!(host.told(plain(&a, 2)).0, 3);
    for (epoch, partitions, expected) in [
        (3, &[0, 2, 7][..], 0),
        (2, &[0, 1], 0),
        (2, &[0, 2], STALE_EPOCH),
        (2, &[7], STALE_EPOCH),
        (1, &[0], STALE_EPOCH),
        (4, &[0], STALE_EPOCH),
    ] {
        assert_eq!(
            commit(&mut host, by(&a, epoch), partitions),
            expected,
            "{epoch} {partitions:?}"
        );
    }
    let old = by(&a, 4).with_knows_epochs(false);
    assert_eq!(commit(&mut host, old, &[0]), 35);
    assert_eq!(commit(&mut host, old.with_transactional(true), &[0]), ILLEGAL_GENERATION);

    let fetch = |member, epoch| host.coordinator.validate_fetch(GROUP, member, epoch);
    assert_eq!([fetch(None, -1), fetch(Some("a"), 3)], [Ok(()); 2]);
    assert_eq!([fetch(None, 3), fetch(Some("b"), -1)], [Err(UNKNOWN_MEMBER); 2]);
    assert_eq!(fetch(Some("a"), 2), Err(STALE_EPOCH));
}

#[test]
fn retention_follows_the_groups_state() {
    let mut host = Host::new();
    assert_eq!(host.coordinator.validate_offset_delete(GROUP), Err(NOT_FOUND));
    let [a, _] = host.form_pair([None, None]);
    let subscribed =
        |host: &Host| ["t", "u"].map(|topic| host.coordinator.is_subscribed(GROUP, topic));
    assert_eq!(
        (host.coordinator.retention(GROUP), subscribed(&host)),
        (Retention::SinceCommit, [true, false])
    );
    assert_eq!(host.coordinator.validate_offset_delete(GROUP), Ok(()));
    host.leave(&a);
    host.coordinator.expire_group(GROUP);
    assert_eq!(host.coordinator.retention(GROUP), Retention::Never);
    host.wait(60_000);
    host.restart();
    assert_eq!(host.coordinator.retention(GROUP), Retention::SinceEmpty(WALL_CLOCK + 10_000));
    assert_eq!(subscribed(&host), [false, false]);
    host.coordinator.expire_group(GROUP);
    assert_eq!(host.coordinator.poll_write().unwrap().deleted_group(), Some(GROUP));
}

#[test]
fn the_offsets_of_members_that_cannot_be_understood_are_kept() {
    for (kind, deletion, subscribed) in
        [("connect", Err(NON_EMPTY), false), ("consumer", Ok(()), true)]
    {
        let mut host = Host::new();
        let mut request = changed(join(&dynamic("")), |r| r.protocol_type = kind.into());
        request.protocols[0].metadata.clear();
        let member = dynamic(&host.join_now(request).member_id);
        host.sync_now(&member, 1).unwrap();
        assert_eq!(host.coordinator.retention(GROUP), Retention::Never);
        assert_eq!(host.coordinator.validate_offset_delete(GROUP), deletion);
        assert_eq!(host.coordinator.is_subscribed(GROUP, "any"), subscribed);
    }
}

#[test]
fn an_empty_consumer_group_takes_commits_from_outsiders_and_not_from_former_members() {
    let mut host = Host::new();
    let gone = dynamic("w");
    let (epoch, _) = host.told(enter(&gone));
    host.told(plain(&gone, -1));
    assert_eq!(commit(&mut host, OUTSIDER, &[0]), 0);
    assert_eq!(
        [0, epoch].map(|epoch| commit(&mut host, by(&gone, epoch), &[0])),
        [UNKNOWN_MEMBER; 2]
    );
}

#[test]
fn a_commit_creates_no_group_whose_id_cannot_be_stored() {
    let (mut host, id) = (Host::new(), "g".repeat(32_768));
    let verdict =
        host.coordinator.validate_commit(host.now, &Committer::new(&id, -1, "", None), []);
    assert_eq!((verdict, host.coordinator.groups(0).count()), (Err(INVALID_GROUP_ID), 0));
}
