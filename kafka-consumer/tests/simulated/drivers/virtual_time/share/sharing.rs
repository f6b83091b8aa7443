//! No member hoards.

use kafka_consumer::runner::{self, Order};
use kafka_consumer::tracker;
use kafka_wire::ApiKey;

use super::*;

const HANDLER: Duration = Duration::from_millis(20);

#[test]
fn eight_members_share_one_partition_evenly() {
    in_share_group(async |rig| {
        rig.append(0, 400);
        let seen = Seen::default();
        for member in 0..8 {
            let (mut consumer, clock, seen) = (rig.subscribed(SHARE), rig.clone(), seen.clone());
            rig.spawn(async move {
                while let Some(event) = consumer.poll(secs(5)).await {
                    if let Event::Record(record) = event {
                        seen.push((member, record.delivery_count(), clock.now()));
                        clock.sleep(HANDLER).await;
                    }
                }
            });
        }
        rig.sleep(secs(10)).await;
        let seen = seen.take();
        assert_eq!((seen.len(), rig.start(0)), (400, 400));
        assert!(seen.iter().all(|it| it.1 == 1));
        let (first, last) = (seen[0].2, seen[399].2);
        assert!(last - first < HANDLER * 400 / 3, "{:?}", last - first);
        assert!((0..8).all(|member| seen.iter().any(|it| it.0 == member)));
    });
}

#[test]
fn a_fast_member_soon_takes_whole_fetches() {
    in_share_group(async |rig| {
        (0..100).for_each(|_| rig.append(0, 100));
        let mut consumer = rig.subscribed(SHARE);
        while consumer.recv().await.unwrap().offset() < 9_999 {}
        let count = |api| rig.with(|cluster, _| cluster.request_count(api));
        assert!(count(ApiKey::SHARE_FETCH) + count(ApiKey::SHARE_ACKNOWLEDGE) < 40);
    });
}

#[test]
fn a_member_that_slows_down_lets_its_surplus_go() {
    in_share_group(async |rig| {
        (0..20).for_each(|_| rig.append(0, 100));
        let mut consumer = rig.subscribed(SHARE);
        while consumer.recv().await.unwrap().offset() < 1000 {}
        assert!(rig.locked(0).len() > 20);
        rig.sleep(secs(12)).await;
        assert_eq!(rig.locked(0), [1000]);
    });
}

#[test]
fn s10_three_leaders_share_room_for_ten() {
    let cluster = kafka_sim::Config::new().with_nodes(3).with_topics(&[("t", 3)]);
    in_share_group_on(cluster, async |rig| {
        for partition in 0..3 {
            rig.with(|cluster, now| cluster.move_leader(now, "t", partition, partition)).unwrap();
            rig.append(partition, 100);
        }
        let limit = tracker::Config::new().with_max_in_flight_records(10);
        let (mut consumer, mut counts) = (rig.subscribed(SHARE.with_offsets(limit)), [0; 3]);
        for _ in 0..10 {
            let records = consumer.told(&rig, SECOND).await.records;
            assert_eq!((records.len(), (0..3).map(|it| rig.locked(it).len()).sum()), (10, 10));
            records.iter().for_each(|it| counts[it.partition() as usize] += 1);
            consumer.ack_all(&records);
        }
        assert!(counts.iter().all(|&count| count >= 20), "{counts:?}");
    });
}

/// Runs ten workers whose handlers take a second, and gives the stopper and the run's outcome.
fn run(rig: &Rig, order: Order) -> (runner::Stopper, Seen<Result<(), runner::Error>>) {
    let outcome = Seen::default();
    let own = outcome.clone();
    let stopper = match (rig.subscribed(SHARE), rig.clone()) {
        (Consumer::Blocking(consumer), Rig::Blocking(clock)) => {
            let runner = consumer.into_runner(order, 10, move |_| {
                clock.sleep(SECOND);
                Ok(())
            });
            let stopper = runner.stopper();
            rig.spawn(async move { own.push(runner.run()) });
            stopper
        }
        (Consumer::Tokio(consumer), _) => {
            let runner = consumer.into_runner(order, 10, |_| async {
                tokio::time::sleep(SECOND).await;
                Ok(())
            });
            let stopper = runner.stopper();
            rig.spawn(async move { own.push(runner.run().await) });
            stopper
        }
        _ => unreachable!("a rig makes consumers of its own driver"),
    };
    (stopper, outcome)
}

#[test]
fn a_runner_holds_little_more_than_its_workers_have() {
    in_share_group(async |rig| {
        rig.append(0, 1000);
        let (stopper, outcome) = run(&rig, Order::None);
        for _ in 0..30 {
            rig.sleep(SECOND / 3).await;
            assert!(rig.locked(0).len() <= 45, "{:?}", rig.locked(0));
        }
        assert!(rig.start(0) >= 80, "{}", rig.start(0));
        stopper.stop();
        rig.sleep(secs(3)).await;
        assert!(matches!(outcome.take()[..], [Ok(())]));
        assert_eq!(rig.locked(0), []);
    });
}

#[test]
fn a_runner_refuses_to_promise_an_order() {
    in_share_group(async |rig| {
        let (_, outcome) = run(&rig, Order::Key);
        rig.sleep(secs(10)).await;
        assert!(matches!(outcome.take()[..], [Err(runner::Error::Config(_))]));
    });
}
