//! What is fetched, and what of it is delivered.

use kafka_consumer::tracker::{Scope, Target};
use kafka_consumer::{Heap, Isolation};
use kafka_sim::Client;
use kafka_wire::ApiKey;
use kafka_wire::records::{Batch, Compression, Compressor, Marker};

use crate::rig::*;

on_both_storages! {
    fn compaction_gaps_and_emptied_batches_are_stepped_over<S>() {
        let mut rig = Rig::<S>::assigned(ALONE.with_group(GROUP), 1);
        rig.append_batch(&batch(&[0, 3, 4], |it| it.with_last_offset_delta(9)));
        rig.append_batch(&batch(&[], |it| it.with_last_offset_delta(4)));
        assert_eq!(rig.offsets(), [0, 3, 4]);
        assert_eq!(rig.committed(0), Some(15));
        rig.append(0, 1);
        assert_eq!(rig.offsets(), [15]);
    }

    fn the_statistics_count_every_fetch_but_the_one_in_flight<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.append(0, 3);
        rig.offsets();
        let (counted, sent) = (rig.client.statistics(), rig.cluster.request_count(ApiKey::FETCH));
        assert_eq!((counted.records, counted.fetches + 1), (3, sent));
    }

    fn a_reply_that_is_cut_anywhere_loses_and_repeats_nothing<S>() {
        for limit in (150..450).step_by(7) {
            let mut rig = Rig::<S>::assigned(ALONE.with_partition_fetch_bytes(limit), 3);
            [0, 0, 1].into_iter().for_each(|partition| rig.append(partition, 10));
            let mut taken = rig.take(31);
            taken.sort_by_key(|&(partition, _)| partition);
            assert!(taken.into_iter().eq((0..20).map(|at| (0, at)).chain((0..10).map(|at| (1, at)))));
            assert_eq!(rig.events, ["assigned t-0 t-1 t-2"]);
        }
    }

    fn aborted_records_are_hidden_only_from_read_committed<S>() {
        let levels = [(Isolation::ReadCommitted, &[1, 5][..]), (Isolation::ReadUncommitted, &[1, 3, 5, 7])];
        for ((isolation, expected), codec) in levels.into_iter().flat_map(|it| [(it, Compression::None), (it, Compression::Lz4)]) {
            let mut rig = Rig::<S>::assigned(ALONE.with_group(GROUP).with_isolation(isolation), 1);
            let (commit, abort) = (Some(Marker::Commit), Some(Marker::Abort));
            let log = [(1, abort), (1, None), (1, commit), (1, None), (1, abort), (1, None), (1, commit), (2, None), (2, abort)];
            for (producer, marker) in log {
                let bytes = batch(if marker.is_some() { &[] } else { &[0] }, |builder| {
                    let mut builder = builder.with_producer(producer, 0, -1).with_transactional(true);
                    marker.inspect(|&marker| builder.push_marker(0, marker, 0).unwrap());
                    builder
                });
                let (plain, mut packed) = (Batch::parse(&bytes).unwrap().unwrap(), Vec::new());
                let codec = if marker.is_some() { Compression::None } else { codec };
                rig.append_batch(Compressor::new(codec).compress(&plain, &mut packed).unwrap().bytes());
            }
            assert_eq!(rig.offsets(), expected);
            assert_eq!(rig.committed(0), Some(9));
        }
    }

    fn a_pause_with_records_buffered_moves_nothing_and_starves_nobody<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 2);
        rig.append(0, 2000);
        assert_eq!(rig.take(10).last(), Some(&(0, 9)));
        rig.client.pause(Scope::Partition("t", 0)).unwrap();
        for offset in 0..3 {
            rig.append(1, 1);
            assert_eq!(rig.take(2), [(1, offset)]);
        }
        rig.client.resume(Scope::All).unwrap();
        assert!(rig.offsets().into_iter().eq(10..2000));
    }

    fn a_topic_that_is_made_again_is_reported_and_read_from_its_start<S>() {
        let mut rig = Rig::<S>::subscribed(GROUP, 1);
        (0..7).for_each(|node| rig.cluster.move_leader(rig.now, "t", 0, node % 3).unwrap());
        rig.append(0, 500);
        assert_eq!(rig.take(500).len(), 500);
        rig.cluster.delete_topic(rig.now, "t").unwrap();
        rig.cluster.create_topic(rig.now, "t", 1).unwrap();
        rig.append(0, 20);
        assert!(rig.offsets().into_iter().eq(0..20));
        rig.heard("t-0: the topic was deleted and made again");
        assert_eq!(rig.committed(0), Some(20));
    }

    fn the_next_fetch_arrives_while_a_record_is_in_hand<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.append(0, 2);
        rig.take(1);
        let held = rig.client.statistics().bytes_buffered;
        rig.append(0, 2);
        rig.work(secs(1));
        assert!(rig.client.statistics().bytes_buffered > held);
        assert_eq!(rig.client.statistics().lag, 4);
        assert_eq!(rig.offsets(), [1, 2, 3]);
    }

    fn partitions_take_turns_within_the_budget_for_buffers<S>() {
        let mut rig = Rig::<S>::assigned(ALONE.with_max_buffered_bytes(1000), 3);
        (0..150).for_each(|turn| rig.append(turn % 3, 10));
        let mut counts = [0; 3];
        for _ in 0..600 {
            counts[rig.take(1)[0].0 as usize] += 1;
            // Beyond records, each of two replies has its fields.
            assert!(rig.client.statistics().bytes_buffered <= 1000 + 2 * 200);
        }
        assert!(counts.iter().all(|count| (150..=250).contains(count)), "{counts:?}");
    }

    fn a_session_names_only_what_has_changed_and_is_made_again_when_evicted<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 8);
        rig.take(1);
        let sent = |rig: &Rig<S>| (rig.client.statistics().bytes_sent, rig.cluster.request_count(ApiKey::FETCH));
        let before = sent(&rig);
        rig.work(secs(5));
        let (bytes, fetches) = (sent(&rig).0 - before.0, sent(&rig).1 - before.1);
        assert!(fetches >= 9 && bytes / fetches < 64, "{bytes} bytes in {fetches} fetches");
        rig.cluster.forget_fetch_sessions();
        rig.work(secs(1));
        rig.append(7, 1);
        assert_eq!(rig.take(2), [(7, 0)]);
    }

    fn a_follower_in_the_same_rack_is_read_from_until_it_stops<S>() {
        let mut rig = Rig::<S>::assigned(ALONE.with_rack("r2"), 1);
        rig.append(0, 1);
        assert_eq!(rig.offsets(), [0]);
        rig.cluster.stop_node(rig.now, 2).unwrap();
        rig.append(0, 1);
        assert_eq!(rig.offsets(), [1]);
        assert!(rig.events[1].starts_with("broker node-2:9094"), "{:?}", rig.events);
    }

    fn the_leader_is_asked_again_though_the_follower_has_nothing_to_say<S>() {
        let mut rig = Rig::<S>::assigned(ALONE.with_rack("r2").with_metadata_max_age(secs(20)), 1);
        rig.append(0, 1);
        assert_eq!(rig.offsets(), [0]);
        rig.cluster.set_address(0, "elsewhere", 1).unwrap();
        rig.client.set_unreachable_host("elsewhere");
        rig.work(secs(35));
        assert!(rig.client.statistics().disconnects > 2, "it is trying the leader");
    }

    fn a_batch_beyond_the_buffer_holds_up_its_own_partition_until_it_is_skipped<S>() {
        let config = ALONE.with_receive_capacity(2048);
        let mut rig = Rig::<S>::new(config, 2);
        rig.client = Client::new(&config, 1).unwrap().with_receive_capacity(2048);
        (0..2).for_each(|partition| rig.client.assign("t", partition).unwrap());
        [(0, 2), (0, 200), (0, 1), (1, 1)].into_iter().for_each(|(partition, count)| rig.append(partition, count));
        let mut taken = rig.take(9);
        taken.sort_unstable();
        assert_eq!(taken, [(0, 0), (0, 1), (1, 0)]);
        assert!(rig.heard("bytes at offsets 2 to 201 is larger").starts_with("t-0: the batch of 2997 "));
        assert!(rig.client.skip_batch("t", 1).is_err());
        rig.client.skip_batch("t", 0).unwrap();
        assert_eq!(rig.take(9), [(0, 202)]);
    }

    fn a_seek_to_a_time_or_either_end_takes_effect_at_once<S>() {
        let mut rig = Rig::<S>::assigned(ALONE, 1);
        rig.append(0, 3);
        rig.take(1);
        rig.work(secs(60));
        rig.append(0, 2);
        for (target, next) in [(Target::Time(1_700_000_030_000), &[3, 4][..]), (Target::End, &[]), (Target::Start, &[0, 1])] {
            rig.client.seek("t", 0, target).unwrap();
            assert!(rig.take(2).iter().map(|(_, offset)| offset).eq(next), "{target:?}");
        }
    }
}

#[test]
fn idle_brokers_do_not_keep_the_only_frame_from_one_that_has_records() {
    let mut rig = Rig::<kafka_consumer::Fixed>::new(ALONE.with_partition_fetch_bytes(1), 3);
    for partition in 0..3 {
        rig.cluster.move_leader(rig.now, "t", partition, partition).unwrap();
        rig.client.assign("t", partition).unwrap();
    }
    // A fetch each. Two long polls between them would let ten through in the time that `take` has.
    (0..40).for_each(|_| rig.append(0, 1));
    assert_eq!(rig.take(40).len(), 40);
}

#[test]
fn a_paused_partition_does_not_keep_its_broker_s_frames_while_another_broker_is_busy() {
    let mut rig = Rig::<kafka_consumer::Heap>::assigned(ALONE.with_partition_fetch_bytes(1), 3);
    rig.cluster.move_leader(rig.now, "t", 2, 1).unwrap();
    (0..4).for_each(|_| rig.append(0, 10));
    rig.append(2, 5000);
    rig.take(1);
    rig.work(secs(2));
    rig.client.pause(Scope::Partition("t", 0)).unwrap();
    rig.append(1, 1);
    for _ in 0..20 {
        rig.work(TICK);
        rig.take(100);
    }
    // The busy partition keeps its turn for its whole batch, and the record waits for its own.
    assert_eq!(rig.client.partitions().iter().nth(1).unwrap().fetched().unwrap().offset(), 1);
    rig.client.resume(Scope::All).unwrap();
    let rest = rig.take(usize::MAX);
    assert!(rest.contains(&(1, 0)) && rest.contains(&(0, 39)));
}

#[test]
fn the_end_of_the_log_is_taken_from_a_reply_whose_records_are_not_wanted() {
    let mut rig = Rig::<Heap>::assigned(ALONE, 1);
    rig.append(0, 5);
    assert_eq!(rig.take(5).len(), 5);
    // A fetch is parked at the broker when the partition is paused.
    rig.work(TICK);
    rig.client.pause(Scope::All).unwrap();
    rig.append(0, 3);
    rig.work(TICK);
    assert_eq!(rig.client.partitions().iter().next().unwrap().log_end(), Some(8));
}
