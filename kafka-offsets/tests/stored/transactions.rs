//! Offsets committed inside transactions.

use kafka_offsets::log::{Marker, Offset, Producer, Record};

use crate::host::{GROUP, Host, commit};

const A: Producer = Producer::new(1, 0);
const B: Producer = Producer::new(2, 5);

#[test]
fn an_offset_is_pending_until_its_marker_is_durable() {
    let mut host = Host::new();
    host.commit(commit("orders", &[(0, 10)]));
    assert_eq!(host.commit(commit("orders", &[(0, 20)]).with_producer(A)), [0]);
    assert_eq!((host.offset("orders", 0), host.stable("orders", 0)), (Some(10), Err(88)));

    host.store.handle_marker(0, 0, A, Marker::Commit);
    let write = host.store.poll_write().unwrap();
    assert_eq!((write.producer(), write.marker()), (Some(A), Some(Marker::Commit)));
    host.store.handle_write_failed(0, 15);
    assert_eq!(host.store.poll_reply().unwrap().1.error(), 15);
    assert_eq!(host.stable("orders", 0), Err(88));

    host.end_transaction(A, Marker::Commit);
    assert_eq!(host.stable("orders", 0), Ok(Some(20)));
}

#[test]
fn an_abort_leaves_no_trace() {
    let mut host = Host::new();
    host.commit(commit("orders", &[(0, 20)]).with_producer(A));
    host.end_transaction(A, Marker::Abort);
    host.end_transaction(A, Marker::Commit);
    assert_eq!(host.stable("orders", 0), Ok(None));
    assert_eq!(host.store.groups(0).count(), 0);
}

#[test]
fn the_later_record_wins_whichever_marker_comes_last_even_across_a_snapshot() {
    let mut host = Host::new();
    host.commit(commit("orders", &[(0, 1), (1, 1)]).with_producer(B));
    host.commit(commit("orders", &[(0, 2), (2, 2)]));
    host.commit(commit("orders", &[(1, 3), (2, 3)]).with_producer(A));
    for mut host in [host.restored(), host] {
        host.end_transaction(A, Marker::Commit);
        host.end_transaction(B, Marker::Commit);
        let offsets = [0, 1, 2].map(|partition| host.stable("orders", partition));
        assert_eq!(offsets, [Ok(Some(2)), Ok(Some(3)), Ok(Some(3))]);
    }
}

#[test]
fn replay_takes_a_compacted_log() {
    let record = |partition, offset: Option<i64>| {
        Record::new(GROUP, "orders", partition, offset.map(Offset::new))
    };
    let mut host = Host::loading();
    // A marker and a tombstone whose records are gone.
    assert!(host.store.replay_marker(0, B.id(), Marker::Commit));
    assert!(host.store.replay(0, None, &record(3, None)));
    assert!(host.store.replay(0, Some(A), &record(0, Some(5))));
    assert!(host.store.replay(0, Some(A), &record(1, Some(6))));
    assert!(host.store.replay(0, None, &record(1, None)));
    assert!(host.store.replay_marker(0, A.id(), Marker::Commit));
    assert!(host.store.replay(0, Some(B), &record(2, Some(7))));
    host.store.finish_load(0);
    let offsets = [0, 1, 2, 3].map(|partition| host.stable("orders", partition));
    assert_eq!(offsets, [Ok(Some(5)), Ok(None), Err(88), Ok(None)]);
}
