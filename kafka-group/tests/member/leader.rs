//! Leading a classic group.

use kafka_group::assignor::SubscriptionWriter;
use kafka_group::member::{Config, JoinReply, Peer, Phase, Reason};
use kafka_group::{Storage, Table};

use crate::rig::{COOPERATIVE, EAGER, Rig, secs, subscription, written};
use crate::trace::id;

fn elected<S: Storage>(config: Config<'_>, members: &[(&str, Vec<u8>)]) -> Rig<S> {
    let mut rig = Rig::new(config);
    rig.send();
    rig.lead(1, members);
    rig
}

/// `m` reads `t`, which has two partitions; `n` also wants `u`, which has one, and the missing `v`.
fn leading<S: Storage>() -> Rig<S> {
    let mut rig = elected(EAGER, &[("m", subscription("t")), ("n", subscription("t u v"))]);
    assert_eq!(rig.member.metadata_topics().collect::<Vec<_>>(), ["t", "u", "v"]);
    assert!(rig.member.metadata_due(rig.now));
    rig.topic("t", 2);
    rig.topic("u", 1);
    rig.sends_nothing();
    rig.member.handle_missing_topic(rig.now, "v");
    rig.sends("sync 1 m[t0] n[t1 u0]");
    rig
}

fn in_racks<S: Storage>(config: Config<'_>) -> Rig<S> {
    let racked = |rack| written(SubscriptionWriter::new().with_rack(Some(rack)), "t", "");
    let mut rig = elected(config, &[("m", racked("east")), ("n", racked("west"))]);
    rig.member.handle_topic(
        rig.now,
        "t",
        id("t"),
        2,
        [(1, "east"), (0, "west"), (7, "x"), (-1, "y")],
    );
    rig
}

stories! {
    fn the_leader_rejoins_when_anyones_topic_grows_appears_or_vanishes<S>() {
        for (topic, partitions) in [("t", 3), ("u", 2), ("v", 1), ("u", 0)] {
            let mut rig = leading::<S>();
            rig.synced("t0");
            rig.events();
            rig.topic("t", 2);
            rig.topic("unrelated", 9);
            rig.member.handle_missing_topic(rig.now, "v");
            rig.reports(&[]);
            assert!(rig.member.status().leader);
            rig.topic(topic, partitions);
            rig.reports(&["revoke [t0] TopicsChanged"]);
        }
    }

    fn a_change_during_the_sync_is_not_missed<S>() {
        let mut rig = leading::<S>();
        rig.topic("u", 2);
        rig.synced("t0");
        rig.sends("join 'm' to [t] owning []");
    }

    fn a_former_leader_stops_watching<S>() {
        let mut rig = leading::<S>();
        rig.error(27);
        rig.send();
        rig.admit(2, "t0");
        rig.topic("t", 9);
        rig.sends_nothing();
        assert_eq!(rig.member.metadata_topics().collect::<Vec<_>>(), ["t"]);
    }

    fn a_leader_without_metadata_heartbeats_and_at_last_starts_again<S>() {
        let mut rig = elected::<S>(EAGER, &[("m", subscription("t"))]);
        rig.beat();
        rig.error(27);
        assert_eq!(rig.member.phase(), Phase::Assigning);
        assert_eq!(rig.beat_for(secs(32)), 10);
        rig.sends("join 'm' to [t] owning []");
    }

    fn a_subscription_from_a_newer_client_gets_its_share<S>() {
        let mut newer = subscription("t");
        newer[1] = 9;
        newer.extend(b"fields from the future");
        let mut rig = elected::<S>(EAGER, &[("m", subscription("t")), ("new", newer)]);
        rig.topic("t", 4);
        rig.sends("sync 1 m[t0 t1] new[t2 t3]");
    }

    fn a_member_whose_subscription_is_garbage_gets_nothing<S>() {
        let mut rig = elected::<S>(EAGER, &[("bad", vec![0xff; 9]), ("m", subscription("t"))]);
        rig.topic("t", 2);
        rig.sends("sync 1 bad[] m[t0 t1]");
    }

    fn rival_claims_go_to_the_higher_generation_or_to_nobody<S>() {
        let claim = |generation, owned| written(SubscriptionWriter::new().with_generation(generation), "t", owned);
        let rivals = [("a", claim(3, "t0 t1")), ("b", claim(4, "t0 t2")), ("m", claim(4, "t2"))];
        let mut rig = elected::<S>(COOPERATIVE, &rivals);
        rig.topic("t", 3);
        rig.sends("sync 1 a[t1] b[t0] m[]");
        rig.synced("");
        rig.beat();
        rig.error(27);
        rig.send();
        rig.lead(2, &[("a", claim(5, "t1")), ("b", claim(5, "t0")), ("m", claim(5, ""))]);
        rig.topic("t", 3);
        rig.sends("sync 2 a[t1] b[t0] m[t2]");
    }

    fn a_returning_static_leader_watches_but_does_not_assign<S>() {
        let mut rig = Rig::<S>::new(EAGER.with_instance_id("a"));
        rig.send();
        let (reply, theirs) = (JoinReply::new("m", 7, "m", "range").with_skip_assignment(true), subscription("u"));
        rig.member.handle_join(rig.now, rig.ticket(), reply, [Peer::new("n", Some("b"), &theirs)]);
        rig.topic("u", 1);
        rig.sends("sync 7");
        rig.synced("");
        rig.sends("describe");
        rig.member.handle_error(rig.now, rig.ticket(), 30, None);
        rig.sends_nothing();
        rig.topic("u", 2);
        rig.send();
        assert_eq!(rig.reason, Some(Reason::TopicsChanged));
    }

    fn a_returning_static_leader_rebalances_only_if_a_topic_grew_while_it_was_away<S>() {
        // An old broker names the leader by its former id.
        let former = "a-00000000-0000-0000-0000-000000000000";
        for (leader, partitions) in [("m", 2), ("m", 3), (former, 2), (former, 3)] {
            let mut rig = Rig::<S>::new(EAGER.with_instance_id("a"));
            rig.send();
            let (reply, theirs) = (JoinReply::new("m", 7, leader, "range").with_skip_assignment(leader == "m"), subscription("u"));
            rig.member.handle_join(rig.now, rig.ticket(), reply, [Peer::new("n", Some("b"), &theirs)]);
            rig.topic("u", partitions);
            rig.sends("sync 7");
            rig.synced("");
            rig.sends("describe");
            let mut held = [0; 64];
            let len = kafka_group::assignor::Assignment::write(1, [("u", 0), ("u", 1)], None, &mut held).unwrap();
            rig.member.handle_describe(rig.now, rig.ticket(), [(&theirs[..], &held[..len])]);
            assert!(rig.member.metadata_due(rig.now));
            rig.topic("u", partitions);
            assert_eq!(rig.try_send().is_some(), partitions == 3, "{leader} {partitions}");
        }
    }

    fn with_no_leader_a_member_watches_its_own_topics<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.member.handle_join(rig.now, rig.ticket(), JoinReply::new("m", 7, "", "range"), []);
        rig.sends("sync 7");
        rig.synced("");
        rig.topic("t", 2);
        rig.sends_nothing();
        rig.topic("t", 3);
        rig.send();
        assert_eq!(rig.reason, Some(Reason::TopicsChanged));
    }

    fn with_no_leader_a_topic_that_appears_during_the_join_causes_one_more<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.topic("t", 0);
        rig.topic("t", 2);
        for rejoins in [true, false] {
            rig.member.handle_join(rig.now, rig.ticket(), JoinReply::new("m", 7, "", "range"), []);
            rig.sends("sync 7");
            rig.synced("");
            rig.topic("t", 2);
            assert_eq!(rig.try_send().is_some(), rejoins);
        }
    }

    fn partitions_go_to_members_in_their_racks_and_follow_their_replicas<S>() {
        for (config, follows) in [(EAGER.with_rack("east"), true), (EAGER, false)] {
            let mut rig = in_racks::<S>(config);
            rig.sends("sync 1 m[t1] n[t0]");
            rig.synced("");
            rig.member.handle_topic(rig.now, "t", id("t"), 2, [(0, "west"), (-1, "y"), (1, "east"), (7, "x")]);
            rig.sends_nothing();
            rig.member.handle_topic(rig.now, "t", id("t"), 2, [(0, "east"), (-1, "y"), (1, "west"), (7, "x")]);
            assert_eq!(rig.try_send().is_some(), follows);
        }
    }

    fn a_topic_that_is_given_again_takes_no_more_room_for_racks<S>() {
        let mut rig = in_racks::<S>(EAGER.with_limit(Table::Racks, 2));
        rig.member.handle_topic(rig.now, "t", id("t"), 2, [(0, "east"), (1, "west")]);
        rig.reports(&[]);
        rig.sends("sync 1 m[t0] n[t1]");
    }

    fn a_leader_with_no_room_for_racks_warns_and_assigns_without<S>() {
        let mut rig = in_racks::<S>(EAGER.with_limit(Table::Racks, 1));
        assert!(matches!(&rig.events()[..], [warning] if warning.contains("2 in its table RACKS")));
        rig.sends("sync 1 m[t0] n[t1]");
    }
}

/// On the heap, new topics are sorted in runs, whose repeats are merged.
#[test]
fn a_leader_knows_each_topic_once_however_its_members_order_and_repeat_them() {
    use std::collections::BTreeSet;

    use kafka_group::{Heap, Table, assignor::SubscriptionWriter};

    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let lists =
            [(); 3].map(|()| Vec::from_iter((0..60).map(|_| format!("s{}", random.u8(..90)))));
        let mut expected = BTreeSet::from_iter(lists.iter().flatten().map(|name| &**name));
        let config = crate::rig::COOPERATIVE.with_limit(Table::Topics, expected.len() + 1);
        let mut rig = Rig::<Heap>::unsubscribed(config);
        rig.subscribe(&["t", "t"]);
        rig.send();
        rig.admit(1, "t0");
        rig.events();
        expected.insert("t");
        let write = |names: &[String]| {
            let mut bytes = vec![0; 1024];
            let names = names.iter().map(|name| &**name);
            let len = SubscriptionWriter::new().write(names, [], &mut bytes).unwrap();
            bytes[..len].to_vec()
        };
        let members = [
            ("m", write(&["t".into()])),
            ("a", write(&lists[0])),
            ("b", write(&lists[1])),
            ("c", write(&lists[2])),
        ];
        for (generation, members) in [(2, &members[..]), (3, &members[..1])] {
            rig.member.rejoin(rig.now);
            rig.send();
            rig.lead(generation, members);
            assert_eq!(
                Vec::from_iter(rig.member.metadata_topics()),
                Vec::from_iter(expected.clone())
            );
            assert_eq!(rig.owned(), "t0");
            expected.iter().for_each(|name| rig.topic(name, 1));
            assert!(rig.send().starts_with("sync"), "it has heard of every topic");
            rig.synced("t0");
            rig.events();
            expected = BTreeSet::from(["t"]);
        }
    }
}
