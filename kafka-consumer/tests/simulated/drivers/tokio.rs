use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures_core::Stream;
use kafka_consumer::driver::Event;
use kafka_consumer::member::CloseMode;
use kafka_consumer::tokio::Consumer;
use kafka_sim::{Broker, Writes};
use tokio::time::timeout;

use crate::{BATCH, TIMEOUT, append, broker, checked, committed, config};

fn subscribed(broker: &Broker) -> Consumer {
    let consumer = Consumer::new(&config(&broker.bootstrap())).unwrap();
    consumer.subscribe(["t"]).unwrap();
    consumer
}

fn set_writes(broker: &Broker, writes: Writes) {
    broker.with(|cluster, now| cluster.set_writes(now, "g", writes));
}

#[tokio::test]
async fn a_handler_that_never_yields_stops_neither_heartbeats_nor_commits() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    let handler = tokio::spawn(async move {
        consumer.recv().await.unwrap();
        consumer.recv().await.unwrap();
        let (start, heard) = (Instant::now(), consumer.statistics().group.last_heartbeat);
        while committed(&broker) != Some(1) || consumer.statistics().group.last_heartbeat == heard {
            assert!(start.elapsed() < TIMEOUT);
            std::thread::sleep(Duration::from_millis(20));
        }
        consumer.close().await.unwrap();
    });
    handler.await.unwrap();
}

#[tokio::test]
async fn a_loop_that_is_busy_with_each_record_lets_other_tasks_run() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    consumer.recv_owned().await.unwrap();
    let mut split = None;
    for is_split in [false, true] {
        if is_split {
            split = Some(consumer.split("t", 0).unwrap());
        }
        let (other, mut records) = (tokio::spawn(async {}), 0);
        while !other.is_finished() {
            assert!(records < 8, "the other task has not run");
            // That outlasts a tick of any system's clock.
            std::thread::sleep(Duration::from_millis(20));
            match &mut split {
                Some(split) => split.recv().await.unwrap(),
                None => consumer.recv_owned().await.unwrap(),
            };
            records += 1;
        }
    }
}

#[tokio::test]
async fn a_recv_that_is_cancelled_has_taken_no_record() {
    let broker = broker(0);
    let mut consumer = subscribed(&broker);
    let (mut expected, mut cancelled) = (0, 0);
    for index in 0..6 {
        assert!(timeout(Duration::from_millis(1), consumer.recv()).await.is_err());
        append(&broker, index);
        while expected < (index + 1) * BATCH {
            match timeout(Duration::ZERO, consumer.recv()).await {
                Ok(record) => {
                    let record = record.unwrap();
                    assert_eq!(checked(record.offset(), record.value()), expected);
                    expected += 1;
                }
                Err(_) => cancelled += 1,
            }
            assert!(cancelled < 60_000, "it is stuck at {expected}");
        }
    }
    consumer.commit().await.unwrap();
    assert_eq!(committed(&broker), Some(600));
    consumer.close().await.unwrap();
}

#[tokio::test]
async fn a_stream_commits_only_what_tasks_have_acked_and_ends_with_the_close() {
    let broker = broker(2);
    let mut consumer = subscribed(&broker);
    let handle = consumer.handle();
    let reader = tokio::spawn(async move {
        while let Some(record) = poll_fn(|cx| Pin::new(&mut consumer).poll_next(cx)).await {
            let record = record.unwrap();
            match checked(record.offset(), record.value()) {
                150 => {}
                199 => handle.start_close(CloseMode::Default, TIMEOUT),
                _ => _ = handle.ack(record.receipt()),
            }
        }
    });
    timeout(TIMEOUT, reader).await.unwrap().unwrap();
    assert_eq!(committed(&broker), Some(150));
}

#[tokio::test]
async fn a_commit_that_is_given_up_goes_on_and_is_reported_as_an_event() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    for _ in 0..BATCH {
        consumer.recv().await.unwrap();
    }
    set_writes(&broker, Writes::Held);
    tokio::select! {
        biased;
        _ = consumer.commit() => panic!("the coordinator holds its answer"),
        () = async {} => {}
    }
    set_writes(&broker, Writes::Durable);
    let event = timeout(TIMEOUT, consumer.recv_event()).await.unwrap().unwrap();
    assert!(matches!(event, Event::Committed(report) if report.results()[0].offset == BATCH));
}

#[tokio::test]
async fn a_commit_that_is_given_up_after_it_has_ended_is_reported_once() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    for _ in 0..BATCH {
        consumer.recv().await.unwrap();
    }
    let handle = consumer.handle();
    let mut forgotten = Box::pin(handle.commit_async());
    set_writes(&broker, Writes::Held);
    assert!(poll_fn(|cx| Poll::Ready(forgotten.as_mut().poll(cx))).await.is_pending());
    set_writes(&broker, Writes::Durable);
    handle.commit_async().await.unwrap();
    drop(forgotten);
    consumer.start_close(CloseMode::Default, TIMEOUT);
    let mut offsets = Vec::new();
    while let Ok(event) = consumer.recv_event().await {
        if let Event::Committed(report) = event {
            offsets.extend(report.results().iter().map(|result| result.offset));
        }
    }
    assert_eq!(offsets, [BATCH - 1]);
}
