//! Both drivers, on sockets.

use std::{thread, time::Duration};

use kafka_producer::driver::Error;
use kafka_producer::{Cause, Config, Failure, Record, SendError, blocking};
use kafka_sim::Broker;

use crate::rig::ms;

const HOUR: Duration = Duration::from_secs(3600);

fn broker() -> Broker {
    Broker::serve(kafka_sim::Config::new().with_topics(&[("t", 1)]), 0).unwrap()
}

fn end_of_log(broker: &Broker) -> i64 {
    broker.with(|cluster, _| cluster.log("t", 0).unwrap().end())
}

fn stop(broker: &Broker) {
    broker.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_multi_thread().enable_time().build().unwrap()
}

#[test]
fn threads_share_a_producer_whose_memory_is_often_full() {
    let (broker, value) = (broker(), [7; 100]);
    let bootstrap = broker.bootstrap();
    let producer =
        blocking::Producer::new(&Config::new(&bootstrap).with_buffer_memory(40_000)).unwrap();
    let send = || {
        let sent =
            Vec::from_iter((0..3000).map(|_| producer.send(&Record::new("t", &value)).unwrap()));
        Vec::from_iter(sent.into_iter().map(|it| it.wait().unwrap().offset.unwrap()))
    };
    let offsets =
        thread::scope(|scope| [(); 3].map(|()| scope.spawn(send)).map(|it| it.join().unwrap()));
    assert!(offsets.iter().all(|own| own.is_sorted()));
    let mut all = offsets.concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..9000));
    producer.close().unwrap();
}

#[test]
fn a_failure_is_returned_once_unless_its_delivery_has_shown_it() {
    let broker = broker();
    let bootstrap = broker.bootstrap();
    let producer =
        blocking::Producer::new(&Config::new(&bootstrap).with_delivery_timeout(ms(300))).unwrap();
    assert_eq!(producer.partition_count("t").unwrap(), 1);
    stop(&broker);
    let send = || producer.send(&Record::new("t", "v")).unwrap();

    let error = send().wait().unwrap_err();
    assert!(matches!(error.failure(), Failure::NotWritten(Cause::TimedOut(_))), "{error}");
    assert!(error.to_string().contains(&bootstrap), "it names the broker: {error}");
    producer.flush().unwrap();

    let (_held, seen) = (send(), send());
    drop(send());
    seen.wait().unwrap_err();
    assert!(matches!(producer.flush(), Err(Error::Failed { records: 2, .. })));
    producer.flush().unwrap();

    drop(send());
    assert!(matches!(producer.close(), Err(Error::Failed { records: 1, .. })));
}

#[test]
fn a_send_waits_no_longer_than_its_setting_and_says_for_what() {
    let broker = broker();
    let bootstrap = broker.bootstrap();
    let config = Config::new(&bootstrap).with_max_block(ms(1500));
    let producer = blocking::Producer::new(&config).unwrap();
    let record = Record::new("missing", "v");
    assert!(producer.try_send(&record).unwrap_err().is_temporary());
    let error = producer.send(&record).unwrap_err().to_string();
    assert!(error.contains("max.block.ms of 1500") && error.contains("UNKNOWN_TOPIC"), "{error}");
}

#[test]
fn a_drop_flushes_on_both_drivers() {
    let broker = broker();
    let bootstrap = broker.bootstrap();
    let config = Config::new(&bootstrap).with_linger(HOUR).with_delivery_timeout(2 * HOUR);
    blocking::Producer::new(&config).unwrap().send(&Record::new("t", "v")).unwrap();
    assert_eq!(end_of_log(&broker), 1);

    // One is dropped by its task, and the other by the runtime's end.
    for (count, is_held) in [(2, false), (3, true)] {
        let (producer, runtime) =
            (kafka_producer::tokio::Producer::new(&config).unwrap(), runtime());
        let task = runtime.spawn(async move {
            producer.send(&Record::new("t", "v")).await.unwrap();
            if is_held {
                tokio::spawn(async move {
                    std::future::pending::<()>().await;
                    drop(producer)
                });
            }
        });
        runtime.block_on(task).unwrap();
        drop(runtime);
        assert_eq!(end_of_log(&broker), count);
    }
}

#[test]
fn p13_a_waiting_send_can_be_cancelled_or_overtaken_by_a_close() {
    let broker = broker();
    let bootstrap = broker.bootstrap();
    let config = Config::new(&bootstrap).with_buffer_memory(2000).with_max_block(HOUR);
    let (producer, runtime) = (kafka_producer::tokio::Producer::new(&config).unwrap(), runtime());
    let story = runtime.spawn(async move {
        let record = Record::new("t", &[0; 1500]);
        assert_eq!(producer.send(&record).await.unwrap().await.unwrap().offset, Some(0));
        stop(&broker);
        let stuck = producer.send(&record).await.unwrap();
        assert_eq!(producer.try_send(&record).unwrap_err(), SendError::Full);
        assert!(tokio::time::timeout(ms(20), producer.send(&record)).await.is_err());

        let other = producer.clone();
        let waiting = tokio::spawn(async move { other.send(&record).await });
        let closed = producer.close_within(ms(100)).await;
        assert!(matches!(closed, Err(Error::Failed { records: 1, .. })), "{closed:?}");
        assert!(matches!(
            waiting.await.unwrap(),
            Err(Error::Refused { cause: SendError::Closed, .. })
        ));
        assert!(matches!(stuck.await.unwrap_err().failure().cause(), Cause::Closed(_)));
    });
    runtime.block_on(story).unwrap();
}
