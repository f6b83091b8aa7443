//! A runner's workers and timers follow the virtual clock.

use kafka_consumer::driver::OwnedRecord;
use kafka_consumer::runner::{HandlerError, Order};

use super::rig::*;

/// The first attempt at the record 0 fails.
fn outcome(record: &OwnedRecord, failures: &Seen<()>) -> Result<(), HandlerError> {
    if record.offset() == 0 && !failures.take().is_empty() { Err("busy".into()) } else { Ok(()) }
}

#[test]
fn ten_workers_take_a_tenth_of_the_time() {
    on_both_drivers(async |rig| {
        rig.append(0, 100);
        let (own, failures, ends) = (rig.clone(), Seen::default(), Seen::default());
        failures.push(());
        let has_ended = ends.clone();
        let stopper = match (rig.subscribed(CONFIG), own) {
            (Consumer::Blocking(consumer), Rig::Blocking(clock)) => {
                let runner = consumer.into_runner(Order::None, 10, move |record| {
                    clock.sleep(secs(10));
                    outcome(record, &failures)
                });
                let runner = runner.with_retries(1);
                let stopper = runner.stopper();
                rig.spawn(async move { has_ended.push(runner.run().is_ok()) });
                stopper
            }
            (Consumer::Tokio(consumer), _) => {
                let runner = consumer.into_runner(Order::None, 10, move |record| {
                    let outcome = outcome(&record, &failures);
                    async {
                        tokio::time::sleep(secs(10)).await;
                        outcome
                    }
                });
                let runner = runner.with_retries(1);
                let stopper = runner.stopper();
                rig.spawn(async move { has_ended.push(runner.run().await.is_ok()) });
                stopper
            }
            _ => unreachable!("a rig makes consumers of its own driver"),
        };
        rig.sleep(secs(105)).await;
        assert_ne!(rig.committed(0), Some(100), "101 calls need eleven rounds");
        rig.sleep(secs(15)).await;
        assert_eq!(rig.committed(0), Some(100));
        stopper.stop();
        rig.sleep(SECOND).await;
        assert_eq!(ends.take(), [true]);
    });
}
