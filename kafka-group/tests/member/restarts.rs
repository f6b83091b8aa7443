//! Static members that come back, and partitions that appear while a member watches.

use kafka_group::assignor::Assignment;
use kafka_group::member::Reason;

use crate::rig::{EAGER, KIP_848, Rig, secs, subscription};

/// A static follower that has come back with `u` added, and has been given `given`.
fn returned<S: kafka_group::Storage>(given: &str) -> Rig<S> {
    let mut rig = Rig::<S>::unsubscribed(EAGER.with_instance_id("b"));
    rig.subscribe(&["t", "u"]);
    rig.send();
    rig.admit(7, given);
    rig
}

fn describe<S: kafka_group::Storage>(rig: &mut Rig<S>, held: &str) {
    rig.sends("describe");
    let mut bytes = [0; 64];
    let len = Assignment::write(1, crate::trace::parse(held), None, &mut bytes).unwrap();
    rig.member.handle_describe(rig.now, rig.ticket(), [(&subscription("t")[..], &bytes[..len])]);
}

stories! {
    fn a_follower_that_returns_with_a_topic_that_nobody_reads_rebalances_once_it_exists<S>() {
        let mut rig = returned::<S>("t0");
        describe(&mut rig, "t0 t1");
        assert!(rig.member.metadata_due(rig.now));
        rig.topic("u", 0);
        rig.sends_nothing();
        rig.topic("u", 1);
        rig.send();
        assert_eq!(rig.reason, Some(Reason::TopicsChanged));
    }

    fn a_follower_whose_topics_are_all_read_causes_no_rebalance<S>() {
        returned::<S>("t0 u0").sends_nothing();
        let mut rig = returned::<S>("t0");
        describe(&mut rig, "t0 u0");
        rig.topic("u", 1);
        rig.sends_nothing();
    }

    fn a_follower_that_gets_no_description_rebalances<S>() {
        let mut rig = returned::<S>("t0");
        rig.sends("describe");
        rig.error(35);
        rig.send();
        assert_eq!(rig.reason, Some(Reason::SubscriptionChanged));
    }

    fn a_member_whose_id_is_held_says_so_once_and_waits_for_a_session<S>() {
        for held_for in [10, 60] {
            let mut rig = Rig::<S>::new(KIP_848.with_instance_id("pod-1"));
            let start = rig.now;
            rig.sends("epoch 0 full to [t] owning []");
            rig.error(111);
            assert!(rig.events().concat().starts_with("warning: waiting for group.instance.id \"pod-1\""));
            while rig.member.poll_timeout().is_some() && rig.now < start + secs(held_for) {
                assert!(rig.events().is_empty());
                rig.sends_later("epoch 0 full to [t] owning []");
                rig.error(111);
            }
            if held_for == 10 {
                rig.sends_later("epoch 0 full to [t] owning []");
                rig.admit(1, "t0");
                rig.reports(&["assigned [t0] Subscribed"]);
            } else {
                assert!((secs(13)..secs(15)).contains(&(rig.now - start)));
                rig.fails_with("\"pod-1\" is held by another member");
            }
        }
    }

    fn partitions_that_were_not_there_at_first_are_new<S>() {
        for config in [EAGER, KIP_848] {
            // What metadata says in turn, as id and count, and the first partition that is new.
            for (seen, first_new) in [([(1, 2), (1, 5)], 2), ([(0, 0), (1, 5)], 0), ([(1, 2), (2, 2)], 0)] {
                let mut rig = Rig::<S>::new(config);
                assert_eq!(rig.member.first_new_partition("t"), None);
                for (id, count) in seen {
                    rig.member.handle_topic(rig.now, "t", [id; 16], count, []);
                }
                assert_eq!(rig.member.first_new_partition("t"), Some(first_new));
                rig.reports(&[]);
            }
        }
    }
}
