//! The consumer for any async runtime, on a virtual clock and one thread.

mod draining;
mod runs;
mod share;

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use kafka_consumer::embedded::{Buffers, Client, Error, Received, Runtime, Storage};
use kafka_consumer::member::{self, Protocol};
use kafka_consumer::tracker::{self, Scope, Target};
use kafka_consumer::{Config, Consumer, Event, Fixed, Heap, ProblemKind};
use kafka_sim::Writes;
use kafka_sim::embedded::Simulation;
use kafka_wire::{ApiKey, ErrorCode};

const LIMIT: Duration = secs(3600);
const CONFIG: Config<'static> = Config::new("node-0:9092").with_group(GROUP);
const GROUP: member::Config<'static> = member::Config::new("g");

const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Three nodes, and the topic `t`, whose partition `n` is led by node `n` and has so many records.
fn simulation(partitions: i32, records: usize) -> Simulation {
    let topics = [("t", partitions)];
    let sim = Simulation::new(kafka_sim::Config::new().with_nodes(3).with_topics(&topics), 1);
    let sim = sim.unwrap();
    for partition in 0..partitions {
        sim.with(|cluster, now| cluster.move_leader(now, "t", partition, partition)).unwrap();
        (0..records).for_each(|offset| append(&sim, partition, &format!("{offset:0100}")));
    }
    sim
}

fn append(sim: &Simulation, partition: i32, value: &str) {
    sim.with(|cluster, now| cluster.append(now, "t", partition, [value])).unwrap();
}

fn committed(sim: &Simulation) -> Option<i64> {
    sim.with(|cluster, _| cluster.committed("g", "t", 0))
}

fn generation_and_members(sim: &Simulation) -> (i32, usize) {
    sim.with(|cluster, _| cluster.group("g")).map(|it| (it.generation, it.members)).unwrap()
}

fn on_heap(sim: &Simulation, config: Config<'_>) -> Client<'static, Simulation, Heap> {
    Client::new(&config, sim.clone()).unwrap()
}

/// Subscribes, and runs the network and the application as two tasks.
fn run<S: Storage>(
    sim: &Simulation,
    client: &Client<'_, Simulation, S>,
    application: impl Future<Output = ()>,
) {
    client.subscribe(["t"]).unwrap();
    sim.run(LIMIT, [pin!(client.run()), pin!(application)]);
}

fn reads_all<S: Storage>(sim: &Simulation, client: &Client<'_, Simulation, S>) {
    run(sim, client, async {
        let (mut reader, mut next) = (client.reader([]).unwrap(), [0; 3]);
        while next != [100; 3] {
            let record = reader.recv().await.unwrap();
            let next = &mut next[record.partition() as usize];
            assert_eq!((record.topic(), record.offset()), ("t", *next));
            assert_eq!(record.value(), Some(format!("{next:0100}").as_bytes()));
            *next += 1;
        }
        reader.commit().await.unwrap();
        reader.close().await.unwrap();
    });
    assert_eq!((committed(sim), generation_and_members(sim).1), (Some(100), 0));
    assert_eq!(client.with(|consumer, _| consumer.statistics().disconnects), 0);
    assert!(sim.now() < secs(15), "a wake was missed: it took {:?}", sim.now());
}

#[test]
fn every_record_comes_in_order_however_the_bytes_are_split() {
    for protocol in [Protocol::Classic, Protocol::Consumer] {
        let config = CONFIG.with_group(GROUP.with_protocol(protocol));
        for burst in [1, 7, usize::MAX] {
            let [heap, fixed] = [(); 2].map(|()| simulation(3, 100));
            heap.set_burst(burst);
            fixed.set_burst(burst);
            reads_all(&heap, &on_heap(&heap, config));
            let (consumer, buffers) =
                (&mut Consumer::<Fixed>::vacant(), &mut Buffers::<5, 1>::new());
            let client = Client::with_buffers(&config, fixed.clone(), consumer, buffers);
            reads_all(&fixed, &client.unwrap());
        }
    }
}

#[test]
fn a_handler_that_awaits_or_computes_stops_no_heartbeat() {
    for protocol in [Protocol::Classic, Protocol::Consumer] {
        let sim = simulation(1, 102);
        let client = on_heap(&sim, CONFIG.with_group(GROUP.with_protocol(protocol)));
        run(&sim, &client, async {
            let mut reader = client.reader([]).unwrap();
            let record = reader.recv().await.unwrap();
            let before = generation_and_members(&sim);
            sim.sleep(secs(200)).await;
            assert_eq!((record.offset(), committed(&sim)), (0, Some(0)));
            // All of these are buffered, so `recv` never has to wait.
            for offset in 1..=100 {
                assert_eq!(reader.recv().await.unwrap().offset(), offset);
                sim.compute(secs(2));
            }
            assert_eq!(generation_and_members(&sim), before);
        });
        assert_eq!(committed(&sim), Some(100), "a drop commits all but the record in hand");
    }
}

#[test]
fn a_reader_is_alive_while_it_waits_and_not_once_it_has_given_up() {
    let sim = simulation(1, 0);
    let group = GROUP.with_max_poll_interval(Duration::from_millis(600));
    let client = on_heap(&sim, CONFIG.with_group(group));
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        assert!(sim.within(secs(100), reader.recv()).await.is_none());
        assert_eq!(generation_and_members(&sim), (1, 1));
        sim.sleep(secs(5)).await;
        assert_eq!(generation_and_members(&sim).1, 0);
        append(&sim, 0, "late");
        assert_eq!(reader.recv().await.unwrap().value(), Some(&b"late"[..]));
    });
}

#[test]
fn an_ack_from_another_task_wakes_a_reader_at_its_limit() {
    let sim = simulation(1, 0);
    sim.with(|cluster, now| cluster.append(now, "t", 0, ["a", "b"])).unwrap();
    let offsets = tracker::Config::new().with_ack_mode(tracker::AckMode::Explicit);
    let client = on_heap(&sim, CONFIG.with_offsets(offsets.with_max_unfinished(1)));
    let (receipt, acked_at) = (Cell::new(None), secs(20) + Duration::from_millis(123));
    let reading = async {
        let mut reader = client.reader([]).unwrap();
        receipt.set(Some(reader.recv().await.unwrap().receipt()));
        assert_eq!((reader.recv().await.unwrap().offset(), sim.now()), (1, acked_at));
    };
    let acking = async {
        sim.sleep(acked_at).await;
        client.ack(receipt.get().unwrap());
    };
    client.subscribe(["t"]).unwrap();
    sim.run(LIMIT, [pin!(client.run()), pin!(reading), pin!(acking)]);
    assert_eq!(committed(&sim), Some(1));
}

#[test]
fn no_record_of_an_open_batch_comes_after_a_pause_or_a_freeze() {
    let sim = simulation(1, 0);
    sim.with(|cluster, now| cluster.append(now, "t", 0, ["a"; 10])).unwrap();
    let client = on_heap(&sim, CONFIG);
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        reader.recv().await.unwrap();
        client.with(|consumer, _| consumer.pause(Scope::All)).unwrap();
        assert!(sim.within(secs(1), reader.recv()).await.is_none());
        client.with(|consumer, _| consumer.resume(Scope::All)).unwrap();
        assert_eq!(reader.recv().await.unwrap().offset(), 1);
        sim.compute(secs(100));
        let is_lost = |event: Event<'_>| matches!(event, Event::Lost { .. });
        loop {
            match reader.recv_event(is_lost).await.unwrap() {
                Received::Record(record) => panic!("{record:?} comes after the session's end"),
                Received::Event(true) => break,
                Received::Event(false) => {}
            }
        }
    });
}

#[test]
fn neither_a_commit_of_another_task_nor_a_drain_acks_the_record_in_hand() {
    let sim = simulation(1, 3);
    let (consumer, buffers) = (&mut Consumer::<Fixed>::vacant(), &mut Buffers::<5, 1>::new());
    let client = Client::with_buffers(&CONFIG, sim.clone(), consumer, buffers).unwrap();
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        reader.recv().await.unwrap();
        reader.recv().await.unwrap();
        client.start_commit();
        sim.sleep(secs(1)).await;
        assert_eq!(committed(&sim), Some(1));
        let start = sim.now();
        reader.drain_and_close(secs(30)).await.unwrap();
        assert!(sim.now() < start + secs(1));
    });
    assert_eq!(committed(&sim), Some(1));
}

#[test]
fn the_error_for_a_gap_waits_for_the_commit_of_the_new_position_and_is_never_lost() {
    for ends_with_close in [false, true] {
        let sim = simulation(1, 10);
        sim.with(|cluster, now| cluster.set_committed(now, "g", "t", 0, 2)).unwrap();
        sim.with(|cluster, now| cluster.delete_records(now, "t", 0, 5)).unwrap();
        let set_writes = |writes| sim.with(|cluster, now| cluster.set_writes(now, "g", writes));
        let client = on_heap(&sim, CONFIG);
        run(&sim, &client, async {
            let mut reader = client.reader([]).unwrap();
            reader.recv_event(drop_event).await.unwrap();
            set_writes(Writes::Held);
            assert!(sim.within(secs(2), reader.recv()).await.is_none());
            set_writes(Writes::Durable);
            let error = match ends_with_close {
                true => reader.close().await.unwrap_err(),
                false => reader.recv().await.unwrap_err(),
            };
            let Error::Problem(gap) = error else { panic!("{error}") };
            assert!(matches!(gap.kind(), ProblemKind::Position { .. }), "{gap}");
            assert_eq!(committed(&sim), Some(5));
        });
    }
}

fn drop_event(_: Event<'_>) {}

#[test]
fn a_network_that_is_dropped_before_it_starts_is_an_error_too() {
    let sim = simulation(1, 1);
    let client = on_heap(&sim, CONFIG);
    drop(client.run());
    run(&sim, &client, async {
        assert_eq!(client.reader([]).unwrap().recv().await.unwrap_err(), Error::NetworkDropped);
    });
}

#[test]
fn a_seek_after_the_assignment_comes_before_any_record() {
    let sim = simulation(1, 10);
    let client = on_heap(&sim, CONFIG);
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        let is_assigned = |event: Event<'_>| matches!(event, Event::Assigned { .. });
        assert!(matches!(reader.recv_event(is_assigned).await, Ok(Received::Event(true))));
        client.with(|consumer, _| consumer.seek("t", 0, Target::offset(7))).unwrap();
        assert_eq!(reader.recv().await.unwrap().offset(), 7);
        assert_eq!(client.reader([]).unwrap_err(), Error::SecondReader);
    });
}

#[test]
fn a_broker_that_takes_no_bytes_holds_up_no_other() {
    let sim = simulation(3, 1);
    let (consumer, buffers) = (&mut Consumer::vacant(), &mut Buffers::<5, 3>::new());
    let client = Client::<_, Fixed<8, 5, 3>>::with_buffers(&CONFIG, sim.clone(), consumer, buffers);
    let client = client.unwrap();
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        for _ in 0..3 {
            reader.recv().await.unwrap();
        }
        let before = generation_and_members(&sim);
        let coordinator = sim.with(|cluster, _| cluster.coordinator_node("g")).unwrap();
        let blocked = (coordinator + 1) % 3;
        sim.set_blocked(blocked, true);
        let end = sim.now() + secs(200);
        while sim.now() < end {
            append(&sim, coordinator, "on");
            let partition = loop {
                match reader.recv().await {
                    Ok(record) => break record.partition(),
                    Err(error) => assert!(matches!(error, Error::Problem(_)), "{error}"),
                }
            };
            assert_eq!(partition, coordinator);
            sim.sleep(secs(1)).await;
        }
        assert_eq!(generation_and_members(&sim), before);
        sim.set_blocked(blocked, false);
        append(&sim, blocked, "again");
        while !reader.recv().await.is_ok_and(|record| record.partition() == blocked) {}
    });
}

#[test]
fn a_batch_that_is_larger_than_the_buffer_is_reported_and_can_be_skipped() {
    let sim = simulation(1, 0);
    append(&sim, 0, &"x".repeat(100_000));
    append(&sim, 0, "small");
    let (consumer, buffers) = (&mut Consumer::<Fixed>::vacant(), &mut Buffers::<5, 1>::new());
    let client = Client::with_buffers(&CONFIG, sim.clone(), consumer, buffers).unwrap();
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        let Err(Error::Problem(problem)) = reader.recv().await else { panic!("no problem") };
        assert!(matches!(problem.kind(), ProblemKind::Batch { size: 100_000.., .. }));
        client.with(|consumer, _| consumer.skip_batch(problem.topic().unwrap(), 0)).unwrap();
        assert_eq!(reader.recv().await.unwrap().offset(), 1);
        assert_eq!(client.with(|consumer, _| consumer.statistics().disconnects), 0);
    });
}

#[test]
fn a_request_that_is_larger_than_the_buffer_stops_the_consumer_with_the_size() {
    let sim = simulation(1, 1);
    let (consumer, buffers) =
        (&mut Consumer::<Fixed>::vacant(), &mut Buffers::<5, 1, 4096, 80>::new());
    let client = Client::with_buffers(&CONFIG, sim.clone(), consumer, buffers).unwrap();
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        let error = reader.recv().await.unwrap_err().to_string();
        assert!(error.starts_with("the send buffer is too small: "), "{error}");
        assert!(reader.recv().await.unwrap_err().is_closed());
    });
}

#[test]
fn a_commit_or_a_close_that_is_refused_says_so() {
    let sim = simulation(1, 2);
    let explicit = tracker::Config::new().with_ack_mode(tracker::AckMode::Explicit);
    let client = on_heap(&sim, CONFIG.with_offsets(explicit));
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        client.ack(reader.recv().await.unwrap().receipt());
        let code = ErrorCode::GROUP_AUTHORIZATION_FAILED;
        sim.with(|cluster, _| cluster.refuse_commits("g", Some(code)));
        for error in [reader.commit().await.unwrap_err(), reader.close().await.unwrap_err()] {
            assert!(error.to_string().starts_with("t-0 was not committed: "), "{error}");
        }
    });
    assert_eq!(committed(&sim), Some(0));
}

#[test]
fn a_reader_whose_network_is_dropped_gets_an_error_and_no_more_records() {
    for records in [1, 10] {
        let sim = simulation(1, records);
        let client = on_heap(&sim, CONFIG);
        client.subscribe(["t"]).unwrap();
        let network = async {
            assert!(sim.within(secs(10), client.run()).await.is_none());
            client.run().await;
        };
        let application = async {
            let mut reader = client.reader([]).unwrap();
            reader.recv().await.unwrap();
            sim.sleep(secs(2 * records as u64)).await;
            assert_eq!(reader.recv().await.unwrap_err(), Error::NetworkDropped);
            // The one record was committed while the reader waited.
            let expected = if records == 1 { Ok(()) } else { Err(Error::NetworkDropped) };
            assert_eq!(reader.commit().await, expected);
        };
        sim.run(LIMIT, [pin!(network), pin!(application)]);
    }
}

#[test]
fn fetches_that_keep_failing_back_off_ever_longer_until_one_succeeds() {
    let sim = simulation(1, 0);
    let client = on_heap(&sim, CONFIG);
    let fetches = || sim.with(|cluster, _| cluster.request_count(ApiKey::FETCH));
    let answer = |answer| sim.with(|cluster, _| cluster.set_bad_answer(ApiKey::FETCH, answer));
    run(&sim, &client, async {
        let mut reader = client.reader([]).unwrap();
        for _ in 0..2 {
            answer(None);
            append(&sim, 0, "a value");
            reader.recv().await.unwrap();
            answer(Some(kafka_sim::BadAnswer::LeftOut));
            let before = fetches();
            assert!(sim.within(secs(10), reader.recv()).await.is_none());
            // After 0.1, 0.2, 0.4 and 0.8 s, and then every second.
            assert!((12..=15).contains(&(fetches() - before)), "{}", fetches() - before);
        }
    });
}
