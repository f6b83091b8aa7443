//! The member and the tracker together.

use kafka_consumer::assignor::CooperativeSticky;
use kafka_consumer::member::{CloseMode, Phase, Protocol};
use kafka_consumer::tracker::CommitPolicy;
use kafka_consumer::{Error, Heap};
use kafka_sim::{Client, Writes};
use kafka_wire::ApiKey;

use crate::rig::*;

on_both_storages! {
    fn a_slow_handler_keeps_its_session_and_its_late_work_is_not_repeated<S>() {
        let group = GROUP.with_session_timeout(secs(10)).with_max_poll_interval(secs(30));
        let mut rig = Rig::<S>::subscribed(group, 1);
        rig.append(0, 3);
        rig.take(1);
        rig.work(secs(20));
        assert_eq!(rig.take(1), [(0, 1)]);
        rig.work(secs(40));
        assert_eq!((rig.committed(0), rig.cluster.group("g").unwrap().members), (Some(1), 0));

        rig.client.commit(rig.now);
        assert_eq!(rig.offsets(), [2]);
        rig.heard("t-0: the record at offset 1 took 40000 ms, and max.poll.interval.ms is 30000");
        rig.heard("lost t-0");
        rig.heard("not committed: the partition was lost");
        assert_eq!(rig.client.statistics().failed_commits, 1);
        assert_eq!(rig.committed(0), Some(3));
    }

    fn a_hand_over_names_the_record_that_it_waits_for<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        rig.append(0, 3);
        rig.take(2);
        rig.client.detach();
        rig.client.unsubscribe(rig.now);
        assert_eq!(rig.offsets(), []);
        let waits = "t-0: a rebalance or close waits for the ack of the record at offset 1";
        assert_eq!(rig.events, ["assigned t-0", "revoked t-0", waits]);
    }

    fn a_hand_over_with_little_time_names_the_record_before_it_gives_up<S>() {
        let mut member = Rig::<S>::subscribed(GROUP.with_max_poll_interval(secs(4)), 1);
        member.append(0, 3);
        member.take(2);
        member.client.detach();
        member.client.unsubscribe(member.now);
        let by_hand = [0, 2].map(|seconds| {
            let mut rig = Rig::<S>::assigned(ALONE, 1);
            rig.append(0, 3);
            rig.take(2);
            rig.client.detach();
            rig.client.unassign(rig.now, "t", 0, secs(seconds)).unwrap();
            rig
        });
        for mut rig in by_hand.into_iter().chain([member]) {
            assert_eq!(rig.offsets(), []);
            assert!(rig.client.partitions().is_empty());
            rig.heard("t-0: a rebalance or close waits for the ack of the record at offset 1");
        }
    }

    fn a_coordinator_that_moves_costs_one_lookup_and_no_partition<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        rig.append(0, 2);
        rig.take(2);
        let (node, lookups) = (rig.cluster.coordinator_node("g").unwrap(), rig.cluster.request_count(ApiKey::FIND_COORDINATOR));
        rig.cluster.move_coordinator(rig.now, "g", (node + 1) % 3).unwrap();
        rig.client.commit(rig.now);
        rig.take(1);
        assert_eq!(rig.committed(0), Some(2));
        assert_eq!(rig.cluster.request_count(ApiKey::FIND_COORDINATOR), lookups + 1);
        assert_eq!(rig.events, ["assigned t-0"]);
    }

    fn a_close_commits_what_is_processed_and_not_the_record_in_hand<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        rig.append(0, 10);
        rig.take(5);
        rig.client.close(rig.now, CloseMode::Default, secs(5));
        assert_eq!(rig.offsets(), []);
        assert_eq!(rig.events, ["assigned t-0", "revoked t-0", "Closed"]);
        assert_eq!(rig.committed(0), Some(4));
        assert_eq!(rig.client.subscribe(rig.now, ["t"]), Err(Error::Closed));
    }

    fn a_second_close_can_shorten_the_first<S>() {
        for mut rig in [Rig::<S>::subscribed(GROUP, 1), Rig::assigned(ALONE.with_group(GROUP), 1)] {
            rig.append(0, 10);
            rig.take(5);
            (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
            for timeout in [600, 2, 600] {
                rig.client.close(rig.now, CloseMode::Default, secs(timeout));
            }
            rig.work(secs(2));
            assert!(rig.client.is_stopped());
            rig.offsets();
            rig.heard("not committed");
        }
    }

    fn a_close_in_the_middle_of_a_sync_says_that_its_work_is_not_committed<S>() {
        let offsets = ALONE.offsets().with_commit_policy(CommitPolicy::OnHandOver);
        let group = GROUP.with_assignors(&[&CooperativeSticky]);
        let mut rig = Rig::<S>::new(ALONE.with_group(group).with_offsets(offsets), 1);
        rig.client.subscribe(rig.now, ["t"]).unwrap();
        rig.append(0, 10);
        rig.take(5);
        rig.cluster.create_topic(rig.now, "u", 1).unwrap();
        rig.cluster.set_writes(rig.now, "g", Writes::Held);
        rig.client.subscribe(rig.now, ["t", "u"]).unwrap();
        rig.work(secs(2));
        assert_eq!(rig.client.phase(), Phase::Syncing);
        rig.client.close(rig.now, CloseMode::Default, secs(5));
        rig.offsets();
        rig.heard("not committed: the partition was lost");
        assert_eq!(rig.events[rig.events.len() - 2..], ["lost t-0", "Closed"]);
    }

    fn a_cooperative_member_commits_while_its_join_is_parked<S>() {
        let group = GROUP.with_assignors(&[&CooperativeSticky]);
        let mut rig = Rig::<S>::subscribed(group, 2);
        let mut absent = Client::<Heap>::new(&ALONE.with_group(group), 2).unwrap();
        absent.subscribe(rig.now, ["t"]).unwrap();
        for _ in 0..300 {
            absent.recv(rig.now);
            absent.exchange(rig.now, &mut rig.cluster);
            rig.client.recv(rig.now);
            rig.work(TICK);
        }
        let kept = rig.client.partitions().iter().next().unwrap().partition();
        rig.client.subscribe(rig.now, ["t", "u"]).unwrap();
        rig.append(kept, 3);
        rig.take(3);
        let commit = rig.client.commit(rig.now);
        rig.work(secs(1));
        assert_eq!(rig.client.phase(), Phase::Joining);
        assert!(rig.client.is_complete(commit));
        assert_eq!(rig.committed(kept), Some(3));
    }

    fn the_topics_of_one_reply_are_named_in_one_rebalance<S>() {
        let mut rig = Rig::<S>::new(ALONE.with_group(GROUP.with_protocol(Protocol::Consumer)), 1);
        for name in ["u", "v"] {
            rig.cluster.create_topic(rig.now, name, 1).unwrap();
        }
        rig.client.subscribe_pattern(rig.now, "[tuv]").unwrap();
        rig.take(1);
        assert_eq!((rig.client.partitions().iter().count(), rig.client.statistics().group.rebalances), (3, 1));
    }

    fn a_broker_that_restarts_is_no_move_between_racks_and_rejoin_is_a_rebalance<S>() {
        let config = ALONE.with_group(GROUP).with_rack("r0").with_metadata_max_age(secs(2));
        let mut rig = Rig::<S>::new(config, 1);
        rig.client.subscribe(rig.now, ["t"]).unwrap();
        rig.take(1);
        let node = (rig.cluster.coordinator_node("g").unwrap() + 1) % 3;
        rig.cluster.stop_node(rig.now, node).unwrap();
        rig.take(1);
        rig.cluster.start_node(rig.now, node).unwrap();
        rig.take(1);
        assert_eq!(rig.client.statistics().group.rebalances, 1);
        rig.client.rejoin(rig.now);
        rig.take(1);
        assert_eq!(rig.client.statistics().group.rebalances, 2);
    }

    fn a_static_member_s_rejoin_waits_for_its_pattern_to_match<S>() {
        let generation = |rejoins: bool| {
            let mut rig = Rig::<S>::new(ALONE.with_group(GROUP.with_instance_id("a")), 1);
            rig.client.subscribe_pattern(rig.now, "t").unwrap();
            if rejoins {
                rig.client.rejoin(rig.now);
            }
            rig.take(1);
            rig.client.statistics().group.generation
        };
        assert_eq!([false, true].map(generation), [Some(1), Some(2)]);
    }

    fn a_pattern_follows_the_topics_under_either_protocol<S>() {
        for protocol in [Protocol::Classic, Protocol::Consumer] {
            let config = ALONE.with_group(GROUP.with_protocol(protocol)).with_metadata_max_age(secs(2));
            let mut rig = Rig::<S>::new(config, 1);
            rig.client.subscribe_pattern(rig.now, "[tu]|.*set").unwrap();
            rig.take(1);
            for name in ["u", "tt"] {
                rig.cluster.create_topic(rig.now, name, 1).unwrap();
            }
            rig.take(1);
            assert!(rig.client.partitions().iter().map(|it| it.topic()).eq(["t", "u"]), "{protocol:?}");
        }
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        assert_eq!(rig.client.subscribe_pattern(rig.now, "a)(b"), Err(Error::BadPattern(kafka_group::pattern::PatternError::Parenthesis)));
    }

    fn a_kip_848_member_leaves_a_topic_that_was_made_again_until_it_is_given_it<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP.with_protocol(Protocol::Consumer), 1);
        rig.append(0, 1);
        rig.take(1);
        rig.cluster.delete_topic(rig.now, "t").unwrap();
        rig.cluster.create_topic(rig.now, "t", 1).unwrap();
        rig.append(0, 1);
        assert_eq!(rig.take(1), [(0, 0)]);
        assert_eq!(rig.events[1..], ["t-0: the topic was deleted and made again", "revoked t-0", "assigned t-0"]);
    }
}
