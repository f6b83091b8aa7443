use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use kafka_consumer::Isolation;
use kafka_consumer::blocking::Consumer;
use kafka_consumer::driver::Event;
use kafka_consumer::member::{self, Phase};
use kafka_consumer::tracker::{Acked, Scope, Target};
use kafka_sim::Broker;
use kafka_wire::records::{
    BatchBuilder, Compression, Compressor, Marker, NewRecord, TimestampType,
};

use crate::{BATCH, TIMEOUT, broker, checked, committed, config};

fn subscribed(broker: &Broker) -> Consumer {
    let consumer = Consumer::new(&config(&broker.bootstrap())).unwrap();
    consumer.subscribe(["t"]).unwrap();
    consumer
}

#[track_caller]
fn next(consumer: &mut Consumer) -> i64 {
    let record = consumer.recv().unwrap();
    assert_eq!((record.topic(), record.receipt().offset()), ("t", record.offset()));
    checked(record.offset(), record.value())
}

#[track_caller]
fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < TIMEOUT);
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn a_commit_covers_the_record_in_hand_and_a_drop_does_not() {
    let broker = broker(2);
    let mut consumer = subscribed(&broker);
    assert!((0..42).all(|offset| next(&mut consumer) == offset));
    consumer.commit().unwrap();
    assert_eq!(committed(&broker), Some(42));
    assert!((42..150).all(|offset| next(&mut consumer) == offset));
    drop(consumer);
    assert_eq!(committed(&broker), Some(149));
}

#[test]
fn a_commit_through_a_handle_leaves_the_record_in_hand_unfinished() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    let handle = consumer.handle();
    assert!((0..=20).all(|offset| next(&mut consumer) == offset));
    handle.start_commit();
    handle.commit_blocking().unwrap();
    assert_eq!(committed(&broker), Some(20));
    assert_eq!(handle.ack(consumer.take_record().unwrap().receipt()), Acked::Processed);

    assert_eq!(next(&mut consumer), 21);
    consumer.start_commit();
    wait_until(|| committed(&broker) == Some(22));
    assert!(consumer.take_record().is_none(), "it is finished");
}

#[test]
fn commits_through_a_handle_do_not_hide_a_stuck_reader() {
    let (broker, group) =
        (broker(1), member::Config::new("g").with_max_poll_interval(Duration::from_secs(1)));
    let mut consumer = Consumer::new(&config(&broker.bootstrap()).with_group(group)).unwrap();
    consumer.subscribe(["t"]).unwrap();
    next(&mut consumer);
    let handle = consumer.handle();
    wait_until(|| {
        _ = handle.commit_blocking();
        handle.statistics().group.phase == Phase::Stalled
    });
}

#[test]
fn a_batch_with_owned_records_out_is_read_on_after_another_partition_s_aborted_one() {
    let broker = broker(2);
    let servers = broker.bootstrap();
    let mut consumer =
        Consumer::new(&config(&servers).with_isolation(Isolation::ReadCommitted)).unwrap();
    broker.with(|cluster, now| cluster.grow_topic(now, "t", 2)).unwrap();
    consumer.subscribe(["t"]).unwrap();
    (0..=BATCH).for_each(|_| _ = consumer.recv_owned().unwrap());
    consumer.pause(Scope::Partition("t", 0)).unwrap();
    for (marker, codec) in [(None, Compression::Lz4), (Some(Marker::Abort), Compression::None)] {
        let (mut plain, mut packed) = ([0; 128], Vec::new());
        let builder = BatchBuilder::new(&mut plain).unwrap();
        let mut builder = builder.with_producer(1, 0, -1).with_transactional(true);
        match marker {
            Some(marker) => builder.push_marker(0, marker, 0).unwrap(),
            None => builder.push(NewRecord::new(0)).unwrap(),
        }
        let batch = Compressor::new(codec).compress(&builder.finish(), &mut packed).unwrap();
        broker.with(|cluster, now| cluster.append_batch(now, "t", 1, batch.bytes())).unwrap();
    }
    wait_until(|| {
        consumer.poll(Duration::ZERO).unwrap();
        consumer.partitions()[1].processed.is_some_and(|at| at.offset() == 2)
    });
    consumer.resume(Scope::All).unwrap();
    assert!((BATCH + 1..2 * BATCH).all(|offset| next(&mut consumer) == offset));
}

#[test]
fn a_pause_or_a_seek_in_the_middle_of_a_batch_takes_effect_at_the_next_record() {
    let broker = broker(2);
    let mut consumer = subscribed(&broker);
    assert!((0..20).all(|offset| next(&mut consumer) == offset));
    consumer.pause(Scope::All).unwrap();
    assert!(consumer.poll(Duration::from_millis(50)).unwrap().is_none());
    consumer.resume(Scope::All).unwrap();
    assert_eq!([next(&mut consumer), next(&mut consumer)], [20, 21]);
    consumer.seek("t", 0, Target::offset(5)).unwrap();
    assert!((5..200).all(|offset| next(&mut consumer) == offset));
}

#[test]
fn another_thread_always_sees_a_position_that_the_reader_has_reached() {
    let broker = broker(100);
    let mut consumer = subscribed(&broker);
    let (handle, done) = (consumer.handle(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                handle.pause(Scope::All).and_then(|()| handle.resume(Scope::All)).unwrap();
                thread::yield_now();
            }
        });
        let in_order = (0..100 * BATCH).all(|offset| {
            let is_next = next(&mut consumer) == offset;
            is_next
                && (offset % 37 > 0 || handle.partitions()[0].processed.unwrap().offset() == offset)
        });
        done.store(true, Ordering::Relaxed);
        assert!(in_order);
    });
    assert_eq!(consumer.statistics().records, 100 * BATCH as u64);
}

#[test]
fn owned_records_outlive_the_consumers_buffers_and_need_their_own_acks() {
    let broker = broker(4);
    let mut consumer = subscribed(&broker);
    let take = |offset| match offset % 3 {
        0 => Some(consumer.recv_owned().unwrap()),
        form => {
            (next(&mut consumer) == offset && form == 1).then(|| consumer.take_record().unwrap())
        }
    };
    let kept: Vec<_> = (0..4 * BATCH).filter_map(take).collect();
    assert!(
        kept.iter().map(|it| checked(it.offset(), it.value())).eq((0..400).filter(|it| it % 3 < 2))
    );
    assert!(consumer.take_record().is_none());

    let (handle, first) = (consumer.handle(), kept[0].receipt());
    let ack_rest =
        move || kept[1..].iter().rev().all(|it| handle.ack(it.receipt()) == Acked::Processed);
    assert!(thread::spawn(ack_rest).join().unwrap());
    consumer.commit().unwrap();
    assert_eq!(committed(&broker), Some(0));
    consumer.ack(first);
    consumer.close().unwrap();
    assert_eq!(committed(&broker), Some(400));
}

#[test]
fn a_stuck_application_commits_and_leaves_without_its_help() {
    let (broker, group) =
        (broker(1), member::Config::new("g").with_max_poll_interval(Duration::from_secs(2)));
    let mut consumer = Consumer::new(&config(&broker.bootstrap()).with_group(group)).unwrap();
    consumer.subscribe(["t"]).unwrap();
    assert!((0..=30).all(|offset| next(&mut consumer) == offset));
    wait_until(|| broker.with(|cluster, _| cluster.group("g").unwrap().members == 0));
    wait_until(|| consumer.statistics().group.phase == Phase::Stalled);
    assert_eq!(committed(&broker), Some(30));
    assert_eq!(next(&mut consumer), 31);
}

#[test]
fn a_running_consumer_does_not_allocate_for_each_record() {
    let broker = broker(200);
    let mut consumer = subscribed(&broker);
    (0..2 * BATCH).for_each(|_| _ = next(&mut consumer));
    let used =
        allocation_counter::measure(|| (0..198 * BATCH).for_each(|_| _ = next(&mut consumer)));
    assert!(used.count_total < 10, "{used:?}");
}

#[test]
fn a_port_that_refuses_is_reported_with_what_the_system_said() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut consumer = Consumer::new(&config(&address)).unwrap();
    consumer.subscribe(["t"]).unwrap();
    let Some(Event::Problem(problem)) = consumer.poll(TIMEOUT).unwrap() else {
        panic!("no problem")
    };
    assert!(
        problem.to_string().starts_with(&format!("broker {address}: the connection was refused ("))
    );
}

#[test]
fn records_carry_the_leader_epoch_and_timestamp_type_of_their_own_batch() {
    let broker = broker(1);
    let mut buffer = [0; 4096];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap().with_log_append_time(7);
    (0..BATCH).for_each(|_| builder.push(NewRecord::new(0)).unwrap());
    let batch = builder.finish();
    broker.with(|cluster, now| cluster.move_leader(now, "t", 0, 0)).unwrap();
    broker.with(|cluster, now| cluster.append_batch(now, "t", 0, batch.bytes())).unwrap();

    let mut consumer = subscribed(&broker);
    for expected in [(0, TimestampType::CreateTime), (1, TimestampType::LogAppendTime)] {
        for _ in 1..BATCH {
            let record = consumer.recv().unwrap();
            assert_eq!((record.leader_epoch(), record.timestamp_type()), expected);
        }
        let record = consumer.recv_owned().unwrap();
        assert_eq!((record.leader_epoch(), record.timestamp_type()), expected);
    }
}
