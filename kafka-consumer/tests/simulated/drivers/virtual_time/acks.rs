use kafka_consumer::tracker::{AckMode, Acked, Target};

use super::rig::*;

#[test]
fn owned_records_are_acked_from_elsewhere_in_any_order() {
    on_both_drivers(async |rig| {
        rig.append(0, 100);
        let mut consumer = rig.subscribed(CONFIG);
        let start = rig.now();
        let mut ack_times = Vec::new();
        for record in consumer.take(100).await {
            let (delay, handle) = (secs((record.offset() as u64 * 37 % 100) * 2), consumer.clone());
            ack_times.push(start + delay);
            rig.after(delay, move |_| _ = handle.ack(record.receipt()));
        }
        while rig.now() < start + secs(210) {
            let before = rig.now();
            let committed = rig.committed_soon(0).await.unwrap_or(0) as usize;
            let finished_by = |time| ack_times.iter().take_while(|&&at| at <= time).count();
            assert!((finished_by(before)..=finished_by(rig.now())).contains(&committed));
        }
        assert_eq!(rig.committed(0), Some(100));
    });
}

#[test]
fn a_thread_outside_the_simulation_can_ack() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer = rig.subscribed(CONFIG);
        let (records, handle) = (consumer.take(10).await, consumer.clone());
        let ack =
            move || records.iter().rev().all(|it| handle.ack(it.receipt()) == Acked::Processed);
        assert!(std::thread::spawn(ack).join().unwrap());
        assert_eq!(rig.committed_soon(0).await, Some(10));
    });
}

#[test]
fn a_borrowed_record_acks_itself() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer =
            rig.subscribed(CONFIG.with_offsets(OFFSETS.with_ack_mode(AckMode::Explicit)));
        for _ in 0..8 {
            let record = consumer.recv().await.unwrap();
            if record.offset() != 6 {
                assert_eq!((record.ack(), record.ack()), (Acked::Processed, Acked::Stale));
            }
        }
        assert_eq!(rig.committed_soon(0).await, Some(6));
    });
}

#[test]
fn in_order_the_record_in_hand_counts_once_it_has_acked_itself() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer = rig.subscribed(CONFIG);
        consumer.recv().await.unwrap();
        consumer.recv().await.unwrap();
        assert_eq!(consumer.recv().await.unwrap().ack(), Acked::Processed);
        consumer.close().await;
        assert_eq!(rig.committed(0), Some(3));
    });
}

#[test]
fn ack_through_finishes_the_earlier_records_of_one_partition() {
    on_both_drivers(async |rig| {
        (0..4).for_each(|index| rig.append(index % 2, 10));
        let mut consumer = rig.subscribed(CONFIG);
        let (first, second): (Vec<_>, Vec<_>) =
            consumer.take(40).await.into_iter().partition(|it| it.partition() == 0);
        consumer.ack_all([&first[3], &first[16]]);
        assert_eq!(consumer.ack_through(first[14].receipt()), Acked::Processed);
        assert_eq!(consumer.ack_through(first[14].receipt()), Acked::Stale);
        assert_eq!(rig.committed_soon(0).await, Some(15));
        assert!(second.iter().all(|it| consumer.is_unfinished(it.receipt())));

        // The record itself is finished already, and one before it is not.
        assert_eq!(consumer.ack_through(first[16].receipt()), Acked::Processed);
        assert_eq!(rig.committed_soon(0).await, Some(17));
    });
}

#[test]
fn ack_through_in_the_middle_of_a_run_leaves_the_rest_unfinished() {
    on_both_drivers(async |rig| {
        rig.append(0, 100);
        let mut consumer = rig.subscribed(CONFIG);
        let records = consumer.take(5).await;
        consumer.ack_through(records[4].receipt());
        assert_eq!(consumer.owned().await.offset(), 5);
        assert_eq!(rig.committed_soon(0).await, Some(5));
    });
}

#[test]
fn ack_through_from_before_a_seek_acks_nothing() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer = rig.subscribed(CONFIG);
        let old = consumer.take(10).await;
        consumer.seek("t", 0, Target::offset(2)).unwrap();
        let new = consumer.take(8).await;
        assert_eq!(consumer.ack_through(old[9].receipt()), Acked::Stale);
        assert!(new.iter().all(|it| consumer.is_unfinished(it.receipt())));
    });
}

#[test]
fn borrowed_and_owned_records_mix_in_one_batch() {
    on_both_drivers(async |rig| {
        rig.append(0, 30);
        let mut consumer = rig.subscribed(CONFIG);
        let mut owned = Vec::new();
        for offset in 0..30 {
            match offset % 5 {
                2 | 3 => owned.push(consumer.owned().await),
                _ => assert_eq!(consumer.recv().await.unwrap().offset(), offset),
            }
        }
        for record in &owned {
            assert_eq!(rig.committed_soon(0).await, Some(record.offset()));
            consumer.ack_all([record]);
        }
        assert_eq!(rig.committed_soon(0).await, Some(29));
    });
}
