//! Classic rebalances, as a follower sees them.

use kafka_group::assignor::{CooperativeSticky, Sticky, Subscription};
use kafka_group::member::{CommitGate, JoinReply, Phase, Reason, Request};

use crate::rig::{ALL, CLASSIC, COOPERATIVE, EAGER, Rig, secs};

stories! {
    fn a_static_member_that_asks_for_a_rebalance_before_it_is_back_joins_twice<S>() {
        for (config, joins_again) in [(EAGER.with_instance_id("a"), true), (EAGER, false)] {
            let mut rig = Rig::<S>::new(config);
            rig.member.rejoin(rig.now);
            rig.send();
            rig.admit(1, "t0");
            rig.events();
            rig.release();
            assert_eq!(rig.try_send().is_some(), joins_again);
        }
    }

    fn the_first_join_fetches_an_id_and_the_status_follows<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.sends("join '' to [t] owning []");
        assert_eq!(rig.ticket().timeout(), secs(35));
        assert_eq!(rig.member.commit_gate(), CommitGate::Shut);
        let reply = JoinReply::new("m", -1, "", "").with_error_code(79);
        rig.member.handle_join(rig.now, rig.ticket(), reply, []);
        rig.sends("join 'm' to [t] owning []");
        assert_eq!((rig.member.phase(), rig.reason), (Phase::Joining, Some(Reason::Subscribed)));
        rig.sleep(secs(4));
        rig.follow(1);
        rig.sends("sync 1");
        assert_eq!(rig.member.phase(), Phase::Syncing);
        rig.synced("t1 t0 t1");
        rig.reports(&["assigned [t0 t1] Subscribed"]);

        let status = rig.member.status();
        assert_eq!((status.phase, status.generation, status.coordinator), (Phase::Stable, Some(1), Some(1)));
        assert_eq!((status.partitions, status.leader, status.last_heartbeat), (2, false, Some(rig.now)));
        assert_eq!((status.rebalances, status.last_rebalance, status.rebalance_time), (1, Some(secs(4)), secs(4)));
        let metadata = rig.member.group_metadata().unwrap();
        assert_eq!((metadata.group_id, metadata.member_id, metadata.generation), ("g", "m", 1));
        assert_eq!(rig.beat_for(secs(10)), 3);
    }

    fn an_eager_member_heartbeats_and_commits_until_it_releases<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0 t1");
        rig.beat();
        rig.error(27);
        rig.release();
        rig.reports(&["revoke [t0 t1] GroupRebalancing"]);
        assert!(rig.member.assignment().all(|partition| partition.revoking));
        for _ in 0..5 {
            rig.sends_later("heartbeat 1");
            rig.error(27);
        }
        assert_eq!((rig.commits_as(), rig.member.phase()), (Some(1), Phase::Revoking));
        rig.release();
        rig.sends("join 'm' to [t] owning []");
        assert_eq!(rig.reason, Some(Reason::GroupRebalancing));
        assert_eq!(rig.member.commit_gate(), CommitGate::Wait);
        rig.admit(2, "t1");
        rig.reports(&["assigned [t1] GroupRebalancing"]);
        assert_eq!((rig.commits_as(), rig.member.status().rebalances), (Some(2), 2));
    }

    fn a_cooperative_member_gives_up_only_what_moves_and_commits_before_it_rejoins<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0 t1");
        rig.beat();
        rig.error(27);
        assert_eq!(rig.commits_as(), Some(1));
        rig.sends("join 'm' to [t] owning [t0 t1]");
        rig.admit(2, "t0 t2");
        rig.reports(&["revoke [t1] GroupRebalancing"]);
        rig.sends_later("heartbeat 2");
        rig.error(27);
        rig.sends_nothing();
        assert_eq!(rig.commits_as(), Some(2));
        rig.release();
        rig.reports(&["assigned [t2] GroupRebalancing"]);
        rig.sends("join 'm' to [t] owning [t0 t2]");
        assert_eq!(rig.reason, Some(Reason::PartitionsReleased));
        rig.admit(3, "t0 t2");
        rig.reports(&["assigned [] PartitionsReleased"]);
        assert_eq!(rig.owned(), "t0 t2");
    }

    fn one_eager_assignor_in_the_list_makes_the_member_eager<S>() {
        let both = CLASSIC.with_assignors(&[&CooperativeSticky, &kafka_group::assignor::Range]);
        let mut rig = Rig::<S>::owning(both, "t0");
        assert_eq!(rig.member.elected_protocol(), Some("cooperative-sticky"));
        rig.member.rejoin(rig.now);
        rig.reports(&["revoke [t0] Requested"]);
        rig.release();
        rig.sends("join 'm' to [t] owning []");
    }

    fn claims_carry_the_generation_of_the_last_sync<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        rig.member.rejoin(rig.now);
        rig.send();
        rig.follow(2);
        rig.sends("sync 2");
        rig.error(27);
        let Some((_, Request::Join { mut protocols, .. })) = rig.member.poll_request(rig.now) else { panic!() };
        assert_eq!(Subscription::parse(protocols.next().unwrap().1).unwrap().generation(), 1);
    }

    fn the_sticky_assignor_remembers_what_was_revoked<S>() {
        let mut rig = Rig::<S>::owning(CLASSIC.with_assignors(&[&Sticky]), "t3");
        rig.member.rejoin(rig.now);
        rig.events();
        rig.release();
        let Some((_, Request::Join { mut protocols, .. })) = rig.member.poll_request(rig.now) else { panic!() };
        let subscription = Subscription::parse(protocols.next().unwrap().1).unwrap();
        assert_eq!(subscription.owned().count(), 0);
        assert_eq!(subscription.user_data().unwrap(), b"\0\0\0\x01\0\x01t\0\0\0\x01\0\0\0\x03\0\0\0\x01");
    }

    fn what_a_kip_848_group_takes_from_a_classic_member_under_a_new_epoch_is_lost<S>() {
        for (epoch, event) in [(1, "revoke [t1]"), (2, "lost [t1]")] {
            let mut rig = Rig::<S>::owning(COOPERATIVE, "t0 t1");
            rig.member.rejoin(rig.now);
            rig.send();
            let reply = kafka_group::member::JoinReply::new("m", epoch, "", "cooperative-sticky");
            rig.member.handle_join(rig.now, rig.ticket(), reply, []);
            rig.send();
            rig.synced("t0");
            assert!(rig.events()[0].starts_with(event), "at epoch {epoch}");
        }
    }

    fn a_cooperative_member_releases_a_dropped_topic_before_it_joins<S>() {
        let mut rig = Rig::<S>::owning(COOPERATIVE, "t0");
        rig.subscribe(&["t", "t"]);
        rig.sends_nothing();
        rig.subscribe(&["u", "t", "a"]);
        rig.sends("join 'm' to [a t u] owning [t0]");
        rig.admit(2, "a1 t0 u2");
        rig.reports(&["assigned [a1 u2] SubscriptionChanged"]);
        rig.subscribe(&["u", "a"]);
        rig.reports(&["revoke [t0] SubscriptionChanged"]);
        rig.sends_nothing();
        rig.release();
        rig.sends("join 'm' to [a u] owning [a1 u2]");
    }

    fn a_subscription_that_changes_during_a_join_causes_another<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.subscribe(&["u"]);
        rig.admit(1, "t0");
        rig.reports(&[]);
        rig.sends("join 'm' to [u] owning []");
    }

    fn partitions_of_a_foreign_topic_are_never_announced<S>() {
        let mut rig = Rig::<S>::new(COOPERATIVE);
        rig.send();
        rig.admit(1, "t0 x0");
        rig.reports(&["assigned [t0] Subscribed"]);
        rig.sends_later("join 'm' to [t] owning [t0]");
        assert_eq!(rig.reason, Some(Reason::ForeignAssignment));
    }

    fn an_empty_assignment_is_accepted_and_a_malformed_one_is_final<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.follow(1);
        rig.send();
        rig.member.handle_sync(rig.now, rig.ticket(), &[]);
        rig.reports(&["assigned [] Subscribed"]);
        rig.member.rejoin(rig.now);
        rig.send();
        rig.follow(2);
        rig.send();
        rig.member.handle_sync(rig.now, rig.ticket(), &[0, 0, 0x7f, 0, 0, 0]);
        rig.sends("leave 'm'");
        rig.ok();
        rig.fails_with("bad reply to SyncGroup");
    }

    fn a_protocol_that_was_not_offered_is_final<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.member.handle_join(rig.now, rig.ticket(), JoinReply::new("m", 1, "x", "odd\n"), []);
        rig.sends("leave 'm'");
        rig.ok();
        rig.fails_with(r#""odd\n" was elected but not offered"#);
    }

    fn a_late_reply_changes_nothing<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0");
            rig.beat();
            let old = rig.ticket();
            rig.disconnect();
            rig.member.set_coordinator(rig.now, 1);
            rig.beat();
            rig.member.handle_error(rig.now, old, 25, None);
            rig.member.handle_error(rig.now, old, 82, None);
            rig.member.handle_failure(rig.now, old);
            rig.reports(&[]);
            assert_eq!((rig.commits_as(), rig.member.coordinator()), (Some(1), Some(1)));
        }
    }

    fn a_host_that_polls_late_hears_of_the_loss_before_the_new_assignment<S>() {
        for config in ALL {
            let mut rig = Rig::<S>::owning(config, "t0 t1");
            rig.beat();
            rig.error(25);
            rig.send();
            rig.admit(5, "t1 t2");
            rig.reports(&["lost [t0 t1] Evicted", "assigned [t1 t2] Evicted"]);
        }
    }

    fn partitions_that_come_and_go_unseen_are_not_reported<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.admit(1, "t0");
        assert_eq!(rig.owned(), "");
        rig.beat();
        rig.error(27);
        rig.sends("join 'm' to [t] owning []");
        rig.reports(&[]);
    }
}
