//! The simulation itself.

use std::cell::RefCell;
use std::time::Duration;

use kafka_consumer::driver::Error;
use kafka_consumer::tracker::Target;
use kafka_sim::blocking::Simulation;

use super::rig::*;

#[test]
fn the_same_seed_gives_the_same_run() {
    let runs = RefCell::new(Vec::new());
    for _ in 0..2 {
        on_both_drivers(async |rig| {
            let seen = Seen::default();
            for member in 0..3 {
                let (own, seen) = (rig.clone(), seen.clone());
                rig.spawn(async move {
                    own.sleep(secs(member * 4)).await;
                    let mut consumer = own.subscribed(CONFIG);
                    while let Ok(record) = consumer.recv().await {
                        let place = (record.partition(), record.offset());
                        let id = consumer.group_metadata().map(|it| it.member_id);
                        seen.push((own.now(), id, place));
                        own.sleep(Duration::from_millis(30)).await;
                    }
                });
            }
            rig.after(secs(9), |rig| rig.with(|it, now| it.stop_node(now, 0)).unwrap());
            rig.after(secs(13), |rig| rig.with(|it, now| it.start_node(now, 0)).unwrap());
            (0..20).for_each(|index| rig.append(index % 2, 50));
            rig.sleep(secs(120)).await;
            runs.borrow_mut().push(seen.take());
        });
    }
    let runs = runs.into_inner();
    assert!(runs.iter().all(|run| run.len() >= 1000));
    assert!(runs[0] == runs[2] && runs[1] == runs[3]);
}

#[test]
fn a_slow_handler_keeps_its_partitions_until_its_deadline() {
    on_both_drivers(async |rig| {
        rig.append(0, 2);
        let mut consumer = rig.subscribed(CONFIG);
        consumer.recv().await.unwrap();
        let members = || rig.with(|cluster, _| cluster.group("g").unwrap().members);
        rig.sleep(secs(290)).await;
        assert_eq!(members(), 1);
        rig.sleep(secs(600)).await;
        assert_eq!(members(), 0);
    });
}

#[test]
fn a_consumer_that_is_killed_neither_commits_nor_leaves() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let (mut consumer, process) = rig.with_process(CONFIG);
        let records = consumer.take(5).await;
        consumer.ack_all(&records);
        process.kill();
        assert!(matches!(consumer.recv().await, Err(Error::Io(_))));
        drop(consumer);
        let other = rig.add_member();
        rig.sleep(secs(9)).await;
        assert_eq!(other.take(), []);
        rig.sleep(secs(5)).await;
        assert_eq!(other.take().len(), 10);
    });
}

#[test]
fn a_consumer_that_is_dropped_commits_and_leaves() {
    on_both_drivers(async |rig| {
        rig.append(0, 10);
        let mut consumer = rig.subscribed(CONFIG);
        let records = consumer.take(5).await;
        consumer.ack_all(&records);
        drop(consumer);
        assert_eq!(rig.committed(0), Some(5));
        assert_eq!(rig.with(|cluster, _| cluster.group("g").unwrap().members), 0);
    });
}

#[test]
fn the_wall_clock_is_the_clusters() {
    on_both_drivers(async |rig| {
        for _ in 0..3 {
            rig.with(|cluster, now| cluster.append(now, "t", 0, ["x"])).unwrap();
            rig.sleep(secs(100)).await;
        }
        let mut consumer = rig.subscribed(CONFIG);
        consumer.until(assigned).await;
        consumer.seek("t", 0, Target::Ago(secs(250))).unwrap();
        assert_eq!(consumer.recv().await.unwrap().offset(), 1);
    });
}

#[test]
fn a_wait_in_vain_fails_at_the_time_limit() {
    on_both_drivers(async |rig| {
        for _ in 0..2 {
            let error = rig.subscribed(CONFIG).recv().await.unwrap_err();
            assert!(error.to_string().contains("with_time_limit"), "{error}");
            assert_eq!(rig.now(), secs(3600));
        }
    });
}

#[test]
fn a_loop_that_polls_without_waiting_lets_time_pass() {
    let simulation = Simulation::new(cluster(), 1).unwrap();
    let mut consumer = simulation.consumer(&CONFIG).unwrap();
    consumer.subscribe(["t"]).unwrap();
    let polls = (0..10_000).take_while(|_| {
        consumer.poll(Duration::ZERO).unwrap();
        simulation.now() < SECOND
    });
    assert!(polls.count() < 10_000);
    assert_eq!(consumer.partitions().len(), 2);
}

#[test]
fn a_thread_outside_the_simulation_can_wait_in_a_consumer() {
    let simulation = Simulation::new(cluster(), 1).unwrap();
    simulation.with(|cluster, now| cluster.append(now, "t", 0, ["x"])).unwrap();
    let mut consumer = simulation.consumer(&CONFIG).unwrap();
    let outsider = std::thread::spawn(move || {
        consumer.subscribe(["t"]).unwrap();
        consumer.recv().unwrap();
        consumer.commit().unwrap();
    });
    outsider.join().unwrap();
    assert_eq!(simulation.with(|cluster, _| cluster.committed("g", "t", 0)), Some(1));
}

#[test]
#[should_panic = "a handler's fault"]
fn join_passes_a_panic_on() {
    let simulation = Simulation::new(cluster(), 1).unwrap();
    let consumer = simulation.consumer(&CONFIG).unwrap();
    let work = move || {
        consumer.subscribe(["t"]).unwrap();
        panic!("a handler's fault");
    };
    simulation.spawn(work).unwrap().join();
}

#[test]
fn a_tokio_simulation_needs_a_runtime() {
    let error = kafka_sim::tokio::Simulation::new(cluster(), 1).unwrap_err();
    assert!(error.to_string().contains("runtime"), "{error}");
}
