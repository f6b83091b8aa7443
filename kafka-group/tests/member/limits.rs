//! Full tables.

use kafka_group::member::{ErrorKind, JoinReply, Member};
use kafka_group::{Fixed, Table};

use crate::rig::{ALL, COOPERATIVE, EAGER, KIP_848, Rig, subscription};

stories! {
    fn a_subscription_that_is_refused_changes_nothing<S>() {
        let mut rig = Rig::<S>::owning(EAGER.with_limit(Table::Topics, 3), "t0");
        let error = rig.member.subscribe(rig.now, ["a", "b", "c"]).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Full { table: Table::Topics, capacity: 3, .. }));
        for name in ["", "..", "a b", "é", &"x".repeat(250)] {
            let error = rig.member.subscribe(rig.now, ["a", name]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidTopic);
        }
        rig.reports(&[]);
        assert_eq!((rig.member.subscription().collect::<Vec<_>>(), rig.owned().as_str()), (vec!["t"], "t0"));
        rig.subscribe(&["x", "y", "t"]);
    }

    fn old_topics_make_room_for_new_ones<S>() {
        let mut rig = Rig::<S>::unsubscribed(KIP_848.with_limit(Table::Topics, 2));
        rig.member.subscribe_pattern(rig.now, ".*").unwrap();
        for topic in ["m", "z", "a", "q", "b"] {
            rig.beat();
            rig.epoch(1, Some(&format!("{topic}0")));
            rig.topic(topic, 1);
            rig.events();
            rig.release();
            rig.events();
            assert_eq!(rig.owned(), format!("{topic}0"));
        }
    }

    fn a_full_member_can_swap_every_partition<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE.with_limit(Table::Partitions, 2), "t0 t1");
        rig.member.rejoin(rig.now);
        rig.send();
        rig.admit(2, "t2 t3");
        rig.events();
        rig.release();
        rig.reports(&["assigned [t2 t3] Requested"]);
    }

    fn a_leader_that_cannot_hold_its_group_leaves_for_good<S>() {
        for (table, limit, words) in [
            (Table::Members, 1, "3 in its table MEMBERS, which holds 1"),
            (Table::Topics, 2, "3 in its table TOPICS, which holds 2"),
            (Table::Blobs, 60, "in its table BLOBS, which holds 60"),
            (Table::Scratch, 10, "in its table SCRATCH, which holds 10"),
        ] {
            let mut rig = Rig::<S>::new(EAGER.with_instance_id("a").with_limit(table, limit));
            rig.send();
            rig.lead(1, &[("m", subscription("t")), ("n", subscription("u")), ("o", subscription("v"))]);
            ["t", "u", "v"].into_iter().for_each(|topic| rig.topic(topic, 1));
            rig.sends("leave 'm'");
            rig.ok();
            rig.fails_with(words);
        }
    }

    fn a_member_id_that_does_not_fit_is_final<S>() {
        let mut rig = Rig::<S>::new(EAGER.with_limit(Table::Text, 20));
        rig.send();
        rig.member.handle_join(rig.now, rig.ticket(), JoinReply::new(&"m".repeat(30), 1, "x", "range"), []);
        rig.fails_with("39 in its table TEXT");
    }
}

#[test]
fn a_fixed_member_that_is_given_too_much_leaves_and_names_the_capacity() {
    for config in ALL {
        let mut rig = Rig::<Fixed<1, 2>>::new(config.with_instance_id("a"));
        rig.send();
        rig.admit(1, "t0 t1 t2 t3");
        rig.sends(if rig.is_classic() { "leave 'm'" } else { "epoch -1" });
        rig.ok();
        rig.fails_with("needs at least 4 in its table PARTITIONS, which holds 2");
    }
}

#[test]
fn the_default_fixed_member_leads_eight_members_with_java_sized_ids() {
    for config in [EAGER, COOPERATIVE] {
        let ids: Vec<_> =
            (0..7).map(|n| format!("consumer-sensor-readers-{n}-{}", "u".repeat(36))).collect();
        let ids = ids.iter().map(String::as_str).chain(["m"]);
        let members: Vec<_> = ids.map(|id| (id, subscription("sensor-readings t"))).collect();
        let mut rig = Rig::<Fixed>::new(config);
        rig.send();
        rig.lead(1, &members);
        rig.topic("sensor-readings", 32);
        rig.topic("t", 8);
        assert_eq!(rig.send().matches("sensor-readings").count(), 32);
    }
    assert!(size_of::<Member<Fixed>>() <= 6 << 10, "{}", size_of::<Member<Fixed>>());
}
