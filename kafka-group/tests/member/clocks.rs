//! The session clock, the progress clock, and the bound on a revocation.

use std::time::Duration;

use kafka_group::member::{CloseMode, CommitGate, ConsumerHeartbeatReply, Event, JoinReply, Phase};

use crate::rig::{ALL, COOPERATIVE, EAGER, KIP_848, Rig, secs};

stories! {
    fn a_member_that_is_cut_off_loses_its_partitions_by_its_own_clock<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0");
            // The session runs from when the last good heartbeat was sent, not answered.
            rig.beat();
            let sent = rig.now;
            rig.sleep(secs(1));
            rig.ok();
            while rig.member.phase() == Phase::Stable {
                rig.member.set_coordinator(rig.now, 1);
                rig.try_send();
                rig.wake();
            }
            assert_eq!(rig.now, sent + secs(10));
            rig.reports(&["lost [t0] SessionExpired"]);
            assert_eq!(rig.member.commit_gate(), CommitGate::Shut);
            assert!(rig.member.wants_coordinator() && rig.member.is_abandoned(rig.ticket()));
            rig.member.set_coordinator(rig.now, 1);
            rig.beat();
            rig.admit(3, "t0");
            rig.reports(&["assigned [t0] SessionExpired"]);
        }
    }

    fn a_silent_coordinator_is_given_up_while_the_session_still_lives<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0");
        rig.beat();
        rig.wake();
        assert!(rig.member.wants_coordinator() && rig.member.is_abandoned(rig.ticket()));
        assert_eq!(rig.owned(), "t0");
    }

    fn a_slow_application_commits_then_leaves_and_returns_when_it_asks<S>() {
        for (config, leave, rejoin) in [
            (EAGER, "leave 'm'", "join '' to [t] owning []"),
            (COOPERATIVE, "leave 'm'", "join '' to [t] owning []"),
            (KIP_848, "epoch -1", "epoch 0 full to [t] owning []"),
            (KIP_848.with_instance_id("a"), "epoch -2", "epoch 0 full to [t] owning []"),
        ] {
            let mut rig = Rig::<S>::owning(config, "t0");
            assert_eq!(rig.beat_for(secs(20)), 6);
            rig.member.progress(rig.now);
            rig.beat_for(secs(30) - Duration::from_millis(1));
            rig.reports(&[]);
            rig.sleep(Duration::from_millis(1));
            let Some(Event::Revoke { reason, deadline, .. }) = rig.member.poll_event() else { panic!() };
            assert_eq!(
                reason.to_string(),
                "the application exceeded max.poll.interval.ms (30000 ms): no progress for 30000 ms"
            );
            assert_eq!(deadline, rig.now + secs(5));
            assert_eq!(rig.beat_for(secs(4)), 1);
            assert_eq!(rig.commits_as(), Some(1));

            rig.release();
            rig.reports(&["lost [t0] ProgressDeadline"]);
            rig.sends(leave);
            rig.ok();
            rig.member.progress(rig.now);
            rig.subscribe(&["t"]);
            rig.sleep(secs(600));
            rig.sends_nothing();
            assert_eq!(rig.member.phase(), Phase::Stalled);

            rig.member.want_more(rig.now);
            rig.sends(rejoin);
            rig.admit(3, "t0");
            rig.reports(&["assigned [t0] ProgressDeadline"]);
        }
    }

    fn a_host_that_never_releases_is_cut_short<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0");
        rig.beat_for(secs(30));
        rig.reports(&["revoke [t0] ProgressDeadline"]);
        rig.member.want_more(rig.now);
        rig.beat_for(secs(5));
        rig.reports(&["lost [t0] ProgressDeadline"]);
        rig.sends("leave 'm'");
        rig.ok();
        rig.sends("join '' to [t] owning []");
    }

    fn a_missed_deadline_is_reported_even_with_no_partitions<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "");
        rig.beat_for(secs(30));
        rig.reports(&["lost [] ProgressDeadline"]);
        rig.sends("leave 'm'");
    }

    fn the_deadline_hurries_a_revocation_that_is_under_way<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0");
        rig.beat_for(secs(20));
        rig.member.rejoin(rig.now);
        rig.reports(&["revoke [t0] Requested"]);
        rig.beat_for(secs(10));
        rig.reports(&["revoke [] ProgressDeadline"]);
        assert_eq!(rig.member.revocation_deadline(), Some(rig.now + secs(5)));
    }

    fn a_slow_static_classic_member_keeps_its_id_so_that_it_fences_nobody<S>() {
        let mut rig = Rig::<S>::owning(EAGER.with_instance_id("a"), "t0");
        rig.beat_for(secs(30));
        rig.events();
        rig.release();
        rig.reports(&["lost [t0] ProgressDeadline"]);
        rig.sends_nothing();
        rig.member.want_more(rig.now);
        rig.sends("join 'm' to [t] owning []");
    }

    fn a_static_member_whose_leave_was_lost_frees_its_own_place_first<S>() {
        let mut rig = Rig::<S>::owning(KIP_848.with_instance_id("a"), "t0");
        rig.beat_for(secs(35));
        rig.sends("epoch -2");
        rig.disconnect();
        rig.sleep(secs(6));
        rig.member.want_more(rig.now);
        rig.member.set_coordinator(rig.now, 1);
        rig.sends("epoch -2");
        rig.ok();
        rig.sends("epoch 0 full to [t] owning []");
    }

    fn a_parked_join_counts_against_neither_clock_and_resets_no_debt<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        rig.beat_for(secs(20));
        rig.member.rejoin(rig.now);
        rig.send();
        rig.sleep(secs(34));
        rig.admit(2, "t0");
        rig.beat_for(secs(9));
        rig.reports(&["assigned [] Requested"]);
        rig.beat_for(secs(1));
        rig.reports(&["revoke [t0] ProgressDeadline"]);
    }

    fn a_coordinator_that_moves_during_a_long_join_costs_no_partitions<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        rig.member.rejoin(rig.now);
        rig.send();
        rig.sleep(secs(25));
        rig.error(16);
        rig.member.set_coordinator(rig.now, 2);
        rig.sends_later("join 'm' to [t] owning [t0]");
    }

    fn a_revocation_ends_within_the_rebalance_timeout<S>() {
        // JoinGroup v0 has no rebalance timeout, and the session timeout stands in.
        for (supported, allowed) in [(true, 25_500), (false, 5_500)] {
            let mut rig = Rig::<S>::new(EAGER);
            rig.send();
            let reply = JoinReply::new("m", 1, "x", "range").with_rebalance_timeout_support(supported);
            rig.member.handle_join(rig.now, rig.ticket(), reply, []);
            rig.send();
            rig.synced("t0");
            rig.events();
            rig.beat();
            rig.error(27);
            rig.member.progress(rig.now);
            rig.reports(&["revoke [t0] GroupRebalancing"]);
            rig.beat_for(Duration::from_millis(allowed));
            rig.reports(&["lost [t0] RevocationExpired"]);
            rig.sends("join 'm' to [t] owning []");
        }
    }

    fn a_progress_deadline_below_the_session_timeout_works<S>() {
        let mut rig = Rig::<S>::owning(EAGER.with_max_poll_interval(secs(2)), "t0");
        rig.beat_for(secs(2));
        rig.reports(&["revoke [t0] ProgressDeadline"]);
    }

    fn the_brokers_heartbeat_interval_can_stretch_the_session<S>() {
        let mut rig = Rig::<S>::new(KIP_848.with_max_poll_interval(secs(300)));
        rig.send();
        let reply = ConsumerHeartbeatReply::new(1, 15_000);
        rig.member.handle_consumer_heartbeat(rig.now, rig.ticket(), reply, Some([]));
        rig.sleep(secs(44));
        assert_eq!(rig.commits_as(), Some(1));
        rig.sleep(secs(1));
        assert_eq!(rig.commits_as(), None);
    }

    fn time_that_jumps_or_runs_backwards_does_no_harm<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0");
            rig.member.handle_timeout(Duration::ZERO);
            rig.reports(&[]);
            rig.member.handle_timeout(Duration::MAX);
            rig.reports(&["lost [t0] SessionExpired"]);
            rig.member.close(Duration::MAX, CloseMode::Default, Duration::MAX);
            rig.reports(&["closed"]);
        }
    }
}
