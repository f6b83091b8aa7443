//! What is acquired, and what becomes of it.

use kafka_sim::raw_transactions::{Identity, RawProducer, Versions};
use kafka_wire::records::Batches;

use super::*;

#[test]
fn two_members_in_one_batch_are_released_apart() {
    let cluster = &mut cluster_of(Config::new(), &[10]);
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| Session::new(cluster, 0, id));
    assert_eq!((a.take(cluster, 5), b.take(cluster, 5)), (vec![(0, 4, 1)], vec![(5, 9, 1)]));
    c.start_fetch(cluster, waiting(10), &[]);
    assert_eq!(c.reply(cluster), None);

    b.close(cluster, &[]);
    assert_eq!(acquired(&c.reply(cluster).unwrap()), [(5, 9, 2)]);
    assert_eq!(state(cluster), (0, "aaaaaccccc".into()));
    assert_eq!(a.acknowledge(cluster, &[(0, 4, &[ACCEPT])]), ErrorCode::NONE);
    assert_eq!(state(cluster), (5, "ccccc".into()));
}

#[test]
fn a_start_inside_a_batch_never_goes_back() {
    for deletes in [false, true] {
        let cluster = &mut cluster_of(Config::new(), &[100]);
        cluster.set_share_start(START, GROUP, "t", 0, 5).unwrap();
        let mut members = ["a", "b"].map(|id| Session::new(cluster, 0, id));
        let (mut delivered, mut starts) = (Vec::new(), vec![5]);
        for round in 0..12 {
            let taken = members.each_mut().map(|member| member.take(cluster, 5));
            if deletes && round == 1 {
                cluster.delete_records(START, "t", 0, 50).unwrap();
            }
            for (member, taken) in members.iter_mut().zip(taken).rev() {
                for (first, last, _) in taken {
                    assert_eq!(
                        member.acknowledge(cluster, &[(first, last, &[ACCEPT])]),
                        ErrorCode::NONE
                    );
                    delivered.extend(first..=last);
                    starts.push(state(cluster).0);
                }
            }
        }
        delivered.sort_unstable();
        assert_eq!(
            delivered,
            Vec::from_iter((5..100).filter(|it| !deletes || !(25..50).contains(it)))
        );
        assert!(starts.is_sorted() && starts.ends_with(&[100]), "{starts:?}");
    }
}

#[test]
fn batches_come_whole_and_only_the_first_mode_rounds_up() {
    let cluster = &mut cluster_of(Config::new(), &[4, 4, 4, 4]);
    let mut a = Session::new(cluster, 0, "a");
    let mut fetch = |request| {
        let reply = a.fetch(cluster, request, &[]);
        let records = reply.responses().first().unwrap().partitions().first().unwrap().records();
        let bases = Batches::new(records).map(|batch| batch.unwrap().header().base_offset());
        (acquired(&reply), Vec::from_iter(bases))
    };
    assert_eq!(fetch(at_most(0)), (vec![], vec![]));
    assert_eq!(fetch(at_most(5)), (vec![(0, 4, 1)], vec![0, 4]));
    let rounded = at_most(4).with_share_acquire_mode(0).with_batch_size(2);
    assert_eq!(fetch(rounded), (vec![(5, 7, 1), (8, 11, 1)], vec![4, 8]));
    assert_eq!(fetch(at_most(9).with_max_bytes(1)), (vec![(12, 15, 1)], vec![12]));
}

#[test]
fn a_partitions_acknowledgements_succeed_or_fail_together() {
    let cluster = &mut cluster_of(Config::new(), &[8]);
    let [mut a, mut b] = ["a", "b"].map(|id| Session::new(cluster, 0, id));
    a.take(cluster, 5);
    b.take(cluster, 1);
    for (acks, code) in [
        (&[(0, 3, &[ACCEPT][..]), (5, 5, &[ACCEPT])][..], ErrorCode::INVALID_RECORD_STATE),
        (&[(0, 3, &[ACCEPT]), (3, 4, &[ACCEPT])], ErrorCode::INVALID_RECORD_STATE),
        (&[(0, 3, &[ACCEPT]), (8, 8, &[ACCEPT])], ErrorCode::INVALID_REQUEST),
        (&[(2, 3, &[ACCEPT]), (0, 1, &[ACCEPT])], ErrorCode::INVALID_REQUEST),
        (&[(0, 3, &[ACCEPT, ACCEPT])], ErrorCode::INVALID_REQUEST),
        (&[(0, 3, &[])], ErrorCode::INVALID_REQUEST),
        (&[(0, 3, &[5])], ErrorCode::INVALID_REQUEST),
        (&[(0, i64::MAX, &[ACCEPT])], ErrorCode::INVALID_REQUEST),
    ] {
        assert_eq!(
            (a.acknowledge(cluster, acks), state(cluster)),
            (code, (0, "aaaaab".into())),
            "{acks:?}"
        );
    }
    let types = [ACCEPT, RELEASE, REJECT, GAP, ACCEPT];
    assert_eq!(a.acknowledge(cluster, &[(0, 4, &types)]), ErrorCode::NONE);
    assert_eq!(state(cluster), (1, ".xx+b".into()));
    assert_eq!(b.acknowledge(cluster, &[(0, 0, &[REJECT])]), ErrorCode::NONE, "below the start");
    assert_eq!(b.take(cluster, 9), [(1, 1, 2), (6, 7, 1)]);
}

#[test]
fn a_lock_ends_unless_it_is_renewed() {
    let cluster = &mut cluster_of(Config::new(), &[4]);
    let mut a = Session::new(cluster, 0, "a");
    assert_eq!(a.fetch(cluster, at_most(4), &[]).acquisition_lock_timeout_ms(), 30_000);
    cluster.handle_timeout(LOCK / 2);
    assert_eq!(a.acknowledge(cluster, &[(0, 0, &[RENEW])]), ErrorCode::NONE);
    let renewal = at_most(0).with_max_bytes(0).with_is_renew_ack(true);
    assert_eq!(acquired(&a.fetch(cluster, renewal, &[(1, 1, &[RENEW])])), []);
    assert_eq!(cluster.poll_timeout(), Some(LOCK));
    cluster.handle_timeout(LOCK);
    assert_eq!((state(cluster), cluster.poll_timeout()), ((0, "aa..".into()), Some(LOCK * 3 / 2)));
    assert_eq!(a.acknowledge(cluster, &[(2, 2, &[ACCEPT])]), ErrorCode::INVALID_RECORD_STATE);

    cluster.set_group_setting(GROUP, "share.renew.acknowledge.enable", "false").unwrap();
    assert_eq!(
        a.acknowledge(cluster, &[(0, 1, &[ACCEPT, RENEW])]),
        ErrorCode::INVALID_RECORD_STATE
    );
    let reply = a.fetch(cluster, renewal.with_max_records(1), &[]);
    assert_eq!(reply.error_code(), ErrorCode::INVALID_REQUEST.code());
}

#[test]
fn redeliveries_shrink_and_stop_at_the_limit() {
    let cluster = &mut cluster_of(Config::new(), &[4]);
    let (mut a, mut deliveries) = (Session::new(cluster, 0, "a"), Vec::new());
    while let [(first, last, count)] = a.take(cluster, 9)[..] {
        deliveries.push((first, last, count));
        assert_eq!(a.acknowledge(cluster, &[(first, last, &[RELEASE])]), ErrorCode::NONE);
    }
    let halves = [(0, 1, 4), (0, 0, 5), (1, 1, 5), (2, 3, 4), (2, 2, 5), (3, 3, 5)];
    assert_eq!(deliveries, [&[(0, 3, 1), (0, 3, 2), (0, 3, 3)][..], &halves].concat());
    assert_eq!(state(cluster), (4, String::new()));
}

#[test]
fn one_slow_record_stops_its_partition_at_the_limit_on_locks() {
    let cluster = &mut cluster_of(Config::new(), &[10; 15]);
    cluster.set_group_setting(GROUP, "share.partition.max.record.locks", "100").unwrap();
    let [mut a, mut b] = ["a", "b"].map(|id| Session::new(cluster, 0, id));
    assert_eq!((a.take(cluster, 1), b.take(cluster, 500)), (vec![(0, 0, 1)], vec![(1, 90, 1)]));
    assert_eq!(b.take(cluster, 500), [(91, 99, 1)]);
    b.start_fetch(cluster, waiting(500), &[(1, 99, &[ACCEPT])]);
    assert_eq!(b.reply(cluster), None);
    a.acknowledge(cluster, &[(0, 0, &[ACCEPT])]);
    assert_eq!(acquired(&b.reply(cluster).unwrap()), [(100, 149, 1)]);
}

#[test]
fn read_committed_leaves_out_aborted_and_open_transactions() {
    let cluster = &mut cluster_of(Config::new(), &[]);
    cluster.set_group_setting(GROUP, "share.isolation.level", "read_committed").unwrap();
    let topic = ("t", cluster.topic_id("t").unwrap());
    let (identity, versions) = (Identity::NONE, Versions::New);
    let producer = RawProducer { transactional_id: "tx", topic, group: "", identity, versions };
    let producer = producer.init(cluster, 60_000).unwrap();
    producer.produce(cluster, 0, 0, "aborted").unwrap();
    cluster.append(START, "t", 0, ["plain"]).unwrap();
    producer.produce(cluster, 0, 1, "aborted").unwrap();
    let mut a = Session::new(cluster, 0, "a");
    assert_eq!(a.take(cluster, 9), []);

    // Starting again aborts the open transaction.
    _ = producer.init(cluster, 60_000);
    cluster.handle_timeout(Duration::from_secs(1));
    assert_eq!(a.take(cluster, 9), [(1, 1, 1), (3, 3, 1)], "the record and the marker");
    assert_eq!(state(cluster), (1, "axa".into()));
    assert_eq!(a.acknowledge(cluster, &[(1, 3, &[ACCEPT])]), ErrorCode::INVALID_RECORD_STATE);
}

#[test]
fn the_first_fetch_decides_the_start() {
    for (reset, start) in
        [("latest", 3), ("earliest", 0), ("by_duration:PT1M30.5S", 2), ("by_duration:P1D", 0)]
    {
        let cluster = &mut cluster_of(Config::new(), &[2]);
        cluster.set_group_setting(GROUP, "share.auto.offset.reset", reset).unwrap();
        cluster.append(Duration::from_hours(1), "t", 0, ["v"]).unwrap();
        let mut a = Session::new(cluster, 0, "a");
        a.take(cluster, 0);
        assert_eq!(state(cluster).0, start, "{reset}");
        cluster.disconnect(a.connection);
        assert!(cluster.share_partition(GROUP, "t", 0).is_none(), "nothing was stored");
    }
}

#[test]
fn a_new_leader_has_what_was_stored_and_no_locks() {
    let cluster = &mut cluster_of(Config::new(), &[6]);
    let mut a = Session::new(cluster, 0, "a");
    a.take(cluster, 5);
    a.acknowledge(cluster, &[(0, 1, &[ACCEPT, RELEASE]), (3, 3, &[ACCEPT])]);
    cluster.move_leader(START, "t", 0, 1).unwrap();
    assert_eq!(state(cluster), (1, "..+".into()));

    let reply = a.fetch(cluster, waiting(9), &[(2, 2, &[ACCEPT])]);
    let partition = reply.responses().first().unwrap().partitions().first().unwrap();
    assert_eq!((partition.error_code(), partition.acknowledge_error_code()), (6, 3));
    assert_eq!(partition.current_leader().leader_id(), 1);
    assert_eq!(reply.node_endpoints().first().unwrap().host(), "node-1");
    assert_eq!(Session::new(cluster, 1, "a").take(cluster, 9), [(1, 1, 2), (2, 2, 1), (4, 5, 1)]);
}

#[test]
fn records_that_replace_lost_ones_are_delivered() {
    let cluster = &mut cluster_of(Config::new(), &[2, 2]);
    let mut a = Session::new(cluster, 0, "a");
    a.take(cluster, 4);
    a.acknowledge(cluster, &[(0, 3, &[ACCEPT])]);
    cluster.truncate(START, "t", 0, 2).unwrap();
    cluster.append(START, "t", 0, ["new"]).unwrap();
    assert_eq!(a.take(cluster, 9), [(2, 2, 1)]);
}
