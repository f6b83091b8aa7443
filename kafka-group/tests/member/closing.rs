//! Closing and unsubscribing.

use std::time::Duration;

use kafka_group::member::{CloseMode, Phase, Reason};

use crate::rig::{ALL, COOPERATIVE, EAGER, KIP_848, Rig, secs};

stories! {
    fn a_change_of_subscription_does_not_forget_the_round_that_a_static_member_owes<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE.with_instance_id("a"), "t0 t1");
        rig.member.rejoin(rig.now);
        rig.send();
        rig.admit(2, "t0");
        rig.events();
        rig.subscribe(&["t", "u"]);
        rig.member.close(rig.now, CloseMode::Default, secs(10));
        rig.events();
        rig.release();
        assert!(rig.send().starts_with("leave"));
    }

    fn each_mode_hands_over_first_and_then_says_its_own_farewell<S>() {
        use CloseMode::{Default, Leave, Stay};
        let (classic_static, new_static) = (EAGER.with_instance_id("a"), KIP_848.with_instance_id("a"));
        for (config, mode, farewell) in [
            (EAGER, Default, Some("leave 'm'")),
            (EAGER, Leave, Some("leave 'm'")),
            (EAGER, Stay, None),
            (classic_static, Default, None),
            (classic_static, Leave, Some("leave 'm'")),
            (classic_static, Stay, None),
            (KIP_848, Default, Some("epoch -1")),
            (KIP_848, Leave, Some("epoch -1")),
            (KIP_848, Stay, None),
            (new_static, Default, Some("epoch -2")),
            (new_static, Leave, Some("epoch -1")),
            (new_static, Stay, Some("epoch -2")),
        ] {
            let mut rig = Rig::<S>::owning(config, "t0");
            rig.member.close(rig.now, mode, secs(30));
            rig.reports(&["revoke [t0] Closing"]);
            assert_eq!((rig.beat_for(secs(4)), rig.commits_as()), (1, Some(1)));
            rig.release();
            assert_eq!(rig.try_send().as_deref(), farewell);
            if farewell.is_some() {
                rig.reports(&[]);
                rig.ok();
            }
            rig.reports(&["closed"]);
            rig.member.close(rig.now, mode, secs(30));
            rig.reports(&[]);
            assert_eq!((rig.member.phase(), rig.member.poll_timeout()), (Phase::Closed, None));
        }
    }

    fn a_close_ends_in_time_though_nobody_answers<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0");
            let start = rig.now;
            rig.member.close(rig.now, CloseMode::Default, secs(30));
            rig.member.close(rig.now, CloseMode::Default, secs(2));
            rig.member.close(rig.now, CloseMode::Default, secs(60));
            rig.wake();
            rig.reports(&["lost [t0] RevocationExpired"]);
            rig.send();
            rig.wake();
            rig.reports(&["closed"]);
            assert_eq!(rig.now, start + secs(2));
        }
    }

    fn a_close_with_no_time_is_immediate<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0");
        rig.member.close(rig.now, CloseMode::Default, Duration::ZERO);
        rig.reports(&["lost [t0] RevocationExpired", "closed"]);
    }

    fn a_leave_follows_a_coordinator_that_moves<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "");
        rig.member.close(rig.now, CloseMode::Default, secs(30));
        rig.send();
        assert_eq!(rig.reason, Some(Reason::Closing));
        rig.error(16);
        rig.member.set_coordinator(rig.now, 2);
        rig.sends_later("leave 'm'");
        rig.error(25);
        rig.reports(&["closed"]);
    }

    fn a_close_abandons_a_parked_join_and_commits_under_the_old_generation<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        rig.member.rejoin(rig.now);
        rig.send();
        rig.sleep(secs(20));
        assert!(!rig.member.is_abandoned(rig.ticket()));
        rig.member.close(rig.now, CloseMode::Default, secs(30));
        assert!(rig.member.is_abandoned(rig.ticket()));
        rig.disconnect();
        rig.reports(&["revoke [t0] Closing"]);
        assert_eq!((rig.commits_as(), rig.member.coordinator()), (Some(1), Some(1)));
        rig.release();
        rig.sends("leave 'm'");
    }

    fn a_static_member_that_owes_a_cooperative_round_leaves_for_good<S>() {
        for (assignment, farewell) in [("t0", Some("leave 'm'")), ("t0 t1", None)] {
            let mut rig = Rig::<S>::owning(COOPERATIVE.with_instance_id("a"), "t0 t1");
            rig.member.rejoin(rig.now);
            rig.send();
            rig.admit(2, assignment);
            rig.member.close(rig.now, CloseMode::Default, secs(30));
            rig.events();
            rig.release();
            assert_eq!(rig.try_send().as_deref(), farewell);
        }
    }

    fn a_close_during_the_sync_loses_the_partitions<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        rig.member.rejoin(rig.now);
        rig.send();
        rig.follow(2);
        rig.send();
        rig.member.close(rig.now, CloseMode::Default, secs(30));
        assert!(rig.member.is_abandoned(rig.ticket()));
        rig.reports(&["lost [t0] Closing"]);
        rig.sends("leave 'm'");
    }

    fn an_eviction_during_the_hand_over_does_not_rejoin<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0");
        rig.member.close(rig.now, CloseMode::Default, secs(30));
        rig.events();
        rig.member.handle_commit_error(rig.now, 1, 25);
        rig.reports(&["lost [t0] Evicted", "closed"]);
    }

    fn a_member_that_never_joined_has_nothing_to_say<S>() {
        for config in [EAGER, KIP_848, EAGER.with_instance_id("a")] {
            let mut rig = Rig::<S>::new(config);
            rig.member.close(rig.now, CloseMode::Leave, secs(30));
            rig.reports(&["closed"]);
        }
    }

    fn a_stalled_static_member_can_still_leave_for_good<S>() {
        let mut rig = Rig::<S>::owning(KIP_848.with_instance_id("a"), "t0");
        rig.beat_for(secs(35));
        rig.sends("epoch -2");
        rig.ok();
        rig.member.close(rig.now, CloseMode::Leave, secs(30));
        rig.sends("epoch -1");
    }

    fn unsubscribing_leaves_for_good_and_subscribing_joins_afresh<S>() {
        for (config, leave, join) in [
            (EAGER.with_instance_id("a"), "leave 'm'", "join '' to [u] owning []"),
            (KIP_848.with_instance_id("a"), "epoch -1", "epoch 0 full to [u] owning []"),
        ] {
            let mut rig = Rig::<S>::owning(config, "t0");
            rig.subscribe(&[]);
            rig.reports(&["revoke [t0] Unsubscribed"]);
            rig.release();
            rig.sends(leave);
            rig.ok();
            assert_eq!((rig.member.phase(), rig.member.poll_timeout()), (Phase::Unsubscribed, None));
            rig.sleep(secs(3600));
            rig.subscribe(&["u"]);
            rig.sends(join);
            rig.admit(3, "u0");
            rig.sleep(secs(1));
            rig.reports(&["assigned [u0] Subscribed"]);
        }
    }
}
