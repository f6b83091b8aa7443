//! KIP-848.

use kafka_group::member::{ConsumerHeartbeatReply, Event, Member, Phase, Request};

use crate::rig::{EAGER, KIP_848, Rig, secs};
use crate::trace::id;

stories! {
    fn a_partition_with_no_topic_id_or_a_negative_index_is_not_taken<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        rig.beat();
        let given = [(id("t"), 0), (id("t"), -1), ([0; 16], 1), (id("t"), 2)];
        let reply = ConsumerHeartbeatReply::new(2, 3000);
        rig.member.handle_consumer_heartbeat(rig.now, rig.ticket(), reply, Some(given));
        rig.reports(&["assigned [t2] AssignmentChanged"]);
        assert_eq!(rig.member.metadata_topic_ids().count(), 0);
    }

    fn a_reply_with_an_epoch_that_no_member_has_is_not_believed<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        let epoch = rig.commits_as();
        rig.beat();
        rig.epoch(0, Some("t0 t1"));
        rig.reports(&[]);
        assert_eq!(rig.commits_as(), epoch);
    }

    fn only_a_heartbeat_has_its_timeout_cut_to_half_the_session<S>() {
        let mut rig = Rig::<S>::new(KIP_848);
        rig.send();
        assert_eq!(rig.ticket().timeout(), secs(30));
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        rig.beat();
        assert_eq!(rig.ticket().timeout(), secs(5));
    }

    fn a_member_of_generation_zero_has_been_let_in_and_leaves_when_refused<S>() {
        let mut rig = Rig::<S>::new(EAGER);
        rig.send();
        rig.admit(0, "t0");
        rig.beat();
        rig.error(27);
        rig.events();
        rig.release();
        rig.send();
        rig.error(23);
        assert!(rig.send().starts_with("leave"));
    }

    fn only_what_changed_is_sent<S>() {
        let mut rig = Rig::<S>::new(KIP_848.with_rack("r").with_server_assignor("uniform"));
        let Some((ticket, request)) = rig.member.poll_request(rig.now) else { panic!() };
        assert!(matches!(
            request,
            Request::ConsumerHeartbeat {
                rack: Some("r"),
                server_assignor: Some("uniform"),
                rebalance_timeout_ms: Some(30_000),
                ..
            }
        ));
        let reply = ConsumerHeartbeatReply::new(2, 3000).with_member_id(Some("given"));
        rig.member.handle_consumer_heartbeat(rig.now, ticket, reply, Some([]));
        assert_eq!(rig.member.group_metadata().unwrap().member_id, "given");
        rig.reports(&["assigned [] Subscribed"]);
        rig.sends("epoch 2 owning []");
        rig.ok();
        rig.sends_later("epoch 2");
        rig.ok();
        rig.subscribe(&["t", "u"]);
        rig.sends("epoch 2 to [t u]");
        rig.ok();
        rig.member.subscribe_pattern(rig.now, "x.*").unwrap();
        rig.sends("epoch 2 to [x.*]");
        rig.ok();
        rig.subscribe(&["t"]);
        rig.sends("epoch 2 to [t]");
    }

    fn a_revocation_is_acknowledged_only_after_its_release<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0 t1");
        rig.beat();
        rig.epoch(1, Some("t0"));
        rig.reports(&["revoke [t1] AssignmentChanged"]);
        rig.sends_later("epoch 1");
        rig.error(14);
        rig.sends_later("epoch 1 full to [t] owning [t0 t1]");
        rig.epoch(1, Some("t0"));
        rig.reports(&[]);
        rig.release();
        rig.reports(&["assigned [] AssignmentChanged"]);
        rig.sends("epoch 1 owning [t0]");
        rig.epoch(2, Some("t0 t2"));
        rig.reports(&["assigned [t2] AssignmentChanged"]);
        assert_eq!(rig.commits_as(), Some(2));
        rig.sends("epoch 2 owning [t0 t2]");
    }

    fn a_revocation_that_is_taken_back_still_runs_its_course<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        rig.beat();
        rig.epoch(1, Some(""));
        rig.reports(&["revoke [t0] AssignmentChanged"]);
        rig.beat();
        rig.epoch(2, Some("t0"));
        rig.reports(&[]);
        rig.release();
        rig.reports(&["assigned [t0] AssignmentChanged"]);
        rig.sends("epoch 2 owning [t0]");
    }

    fn a_repeated_assignment_is_no_rebalance<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        rig.beat();
        rig.epoch(2, Some("t0"));
        rig.reports(&[]);
        assert_eq!((rig.member.status().rebalances, rig.commits_as()), (1, Some(2)));
    }

    fn a_broker_that_always_repeats_the_assignment_is_not_asked_ever_faster<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        rig.beat();
        rig.epoch(1, Some("t0"));
        rig.sends("epoch 1 owning [t0]");
        rig.epoch(1, Some("t0"));
        rig.sends_later("epoch 1 owning [t0]");
    }

    fn unknown_ids_wait_for_metadata_while_the_rest_proceed<S>() {
        let mut rig = Rig::<S>::unsubscribed(KIP_848);
        rig.member.subscribe_pattern(rig.now, ".*").unwrap();
        rig.send();
        rig.epoch(1, Some("x0 y0 y1"));
        rig.reports(&[]);
        assert!(rig.member.metadata_due(rig.now));
        assert_eq!(rig.member.metadata_topic_ids().collect::<Vec<_>>(), [id("x"), id("y")]);
        rig.topic("z", 1);
        rig.topic("y", 2);
        rig.member.handle_missing_topic(rig.now, "");
        rig.reports(&["assigned [y0 y1] Subscribed"]);
        rig.sends("epoch 1 owning [y0 y1]");
        rig.ok();
        assert!(!rig.member.metadata_due(rig.now));
        assert_eq!(rig.member.phase(), Phase::Reconciling);
        rig.wake();
        assert!(rig.member.metadata_due(rig.now));
        rig.topic("x", 1);
        rig.reports(&["assigned [x0] AssignmentChanged"]);
        assert_eq!((rig.owned().as_str(), rig.member.phase()), ("x0 y0 y1", Phase::Stable));
    }

    fn a_partition_that_a_heartbeat_in_flight_disowns_is_not_taken_up<S>() {
        let mut rig = Rig::<S>::new(KIP_848);
        rig.send();
        rig.epoch(1, Some("t0"));
        rig.sends("epoch 1 owning []");
        rig.topic("t", 1);
        rig.reports(&[]);
        rig.disconnect();
        rig.reports(&[]);
        rig.member.set_coordinator(rig.now, 1);
        rig.sends_later("epoch 1 full to [t] owning []");
        rig.epoch(2, Some(""));
        rig.reports(&["assigned [] Subscribed"]);
    }

    fn a_topic_that_is_made_again_is_revoked_under_its_old_id<S>() {
        let mut rig = Rig::<S>::owning(KIP_848, "t0");
        rig.member.handle_topic(rig.now, "t", id("n"), 1, []);
        rig.beat();
        rig.epoch(1, Some("t0"));
        rig.sends("epoch 1 owning [t0]");
        assert!(!rig.member.metadata_due(rig.now));
        rig.epoch(1, Some("n0"));
        rig.reports(&["revoke [t0] AssignmentChanged"]);
        rig.release();
        let Some(Event::Assigned { mut partitions, .. }) = rig.member.poll_event() else { panic!() };
        assert_eq!(partitions.next().map(|new| (new.topic, new.topic_id)), Some(("t", id("n"))));
        rig.sends("epoch 1 owning [n0]");
    }

    fn a_static_member_whose_join_went_unanswered_does_not_refuse_itself<S>() {
        let mut rig = Rig::<S>::new(KIP_848.with_instance_id("a"));
        rig.send();
        rig.disconnect();
        rig.member.set_coordinator(rig.now, 1);
        rig.sends_later("epoch -2");
        rig.error(25);
        rig.sends("epoch 0 full to [t] owning []");
    }

    fn a_regex_needs_this_protocol<S>() {
        let mut rig = Rig::<S>::owning(EAGER, "t0");
        let error = rig.member.subscribe_pattern(rig.now, "t.*").unwrap_err();
        assert_eq!(error.to_string(), "a regex subscription needs group.protocol=consumer");
        rig.sends_nothing();
    }
}

#[test]
fn member_ids_come_from_the_seed() {
    let id = |seed| {
        let mut member = Member::<kafka_group::Fixed>::new(KIP_848, seed).unwrap();
        member.subscribe(Default::default(), ["t"]).unwrap();
        member.set_coordinator(Default::default(), 1);
        let Some((_, Request::ConsumerHeartbeat { identity, .. })) =
            member.poll_request(Default::default())
        else {
            panic!()
        };
        identity.member_id.to_owned()
    };
    assert_eq!(id(1), id(1));
    assert_eq!((0..100).map(id).collect::<std::collections::BTreeSet<_>>().len(), 100);
}

#[test]
fn topics_that_are_named_one_by_one_are_announced_together_at_the_next_poll() {
    use kafka_group::member::{ConsumerHeartbeatReply, Event};

    let mut rig = Rig::<kafka_group::Heap>::unsubscribed(KIP_848);
    rig.member.subscribe_pattern(rig.now, ".*").unwrap();
    rig.send();
    let (reply, ids) = (ConsumerHeartbeatReply::new(1, 5000), (1..=40).map(|id| ([id; 16], 0)));
    rig.member.handle_consumer_heartbeat(rig.now, rig.ticket(), reply, Some(ids));
    for ids in [21..=40, 1..=20] {
        let mut expected =
            Vec::from_iter(ids.map(|id: u8| (format!("t{}", id % 7 * 10 + id / 7), [id; 16])));
        expected.iter().for_each(|(name, id)| rig.member.handle_topic(rig.now, name, *id, 1, []));
        let Some(Event::Assigned { partitions, .. }) = rig.member.poll_event() else {
            panic!("nothing is assigned");
        };
        expected.sort();
        assert_eq!(
            Vec::from_iter(partitions.map(|it| (it.topic.to_owned(), it.topic_id))),
            expected
        );
    }
}
