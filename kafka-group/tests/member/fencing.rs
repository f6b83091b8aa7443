//! A member that was frozen does not act on a membership that may have ended.

use kafka_group::member::JoinReply;

use crate::rig::{ALL, COOPERATIVE, EAGER, Rig, secs};

stories! {
    fn a_new_generation_is_not_shown_before_the_loss_of_the_old<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0");
            rig.sleep(secs(11));
            rig.member.set_coordinator(rig.now, 1);
            rig.send();
            rig.admit(5, "t1");
            assert_eq!((rig.member.group_metadata(), rig.commits_as()), (None, Some(5)));
            rig.reports(&["lost [t0] SessionExpired", "assigned [t1] SessionExpired"]);
            assert_eq!(rig.member.group_metadata().map(|it| it.generation), Some(5));
        }
    }

    fn an_assignment_that_comes_late_waits_for_a_heartbeat<S>() {
        for was_dropped in [false, true] {
            let mut rig = Rig::<S>::new(EAGER);
            rig.send();
            rig.follow(1);
            rig.sends("sync 1");
            rig.sleep(secs(20));
            rig.synced("t0");
            rig.reports(&[]);
            rig.sends("heartbeat 1");
            if was_dropped {
                rig.error(25);
                rig.reports(&[]);
            } else {
                rig.ok();
                rig.reports(&["assigned [t0] Subscribed"]);
            }
        }
    }

    fn a_classic_member_of_a_kip_848_group_has_no_claim_to_a_topic_that_was_made_again<S>() {
        for (leader, kept) in [("", ""), ("another", "t0")] {
            let mut rig = Rig::<S>::new(EAGER);
            rig.send();
            rig.member.handle_join(rig.now, rig.ticket(), JoinReply::new("m", 7, leader, "range"), []);
            rig.send();
            rig.synced("t0");
            rig.events();
            for id in [1, 2] {
                assert_eq!(rig.owned(), "t0");
                rig.member.handle_topic(rig.now, "t", [id; 16], 2, []);
            }
            assert_eq!((&*rig.owned(), rig.try_send().is_some()), (kept, kept.is_empty()));
        }
    }

    fn nor_has_a_cooperative_one_whose_join_is_under_way<S>() {
        let mut rig = Rig::<S>::new(COOPERATIVE);
        rig.send();
        let reply = JoinReply::new("m", 7, "", "cooperative-sticky");
        rig.member.handle_join(rig.now, rig.ticket(), reply, []);
        rig.send();
        rig.synced("t0");
        rig.events();
        rig.member.handle_topic(rig.now, "t", [1; 16], 2, []);
        rig.member.rejoin(rig.now);
        rig.sends("join 'm' to [t] owning [t0]");
        assert_eq!(rig.owned(), "t0");
        rig.member.handle_topic(rig.now, "t", [2; 16], 2, []);
        assert_eq!(rig.owned(), "");
    }

    fn one_commit_goes_before_each_join_and_none_before_a_heartbeat<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        for generation in [2, 3] {
            rig.wake();
            assert!(!rig.member.let_commit_go_first());
            rig.send();
            rig.error(27);
            assert!(rig.member.let_commit_go_first() && !rig.member.let_commit_go_first());
            rig.send();
            rig.admit(generation, "t0");
        }
    }
}
