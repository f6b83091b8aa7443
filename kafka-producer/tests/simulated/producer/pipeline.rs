//! Consuming, transforming and producing exactly once, under each protocol of groups and of transactions.

use std::time::Duration;

use kafka_consumer::driver::{BatchLimit, Event};
use kafka_consumer::member::{self, Protocol};
use kafka_consumer::tracker::{self, ResetPolicy};
use kafka_producer::pipeline::{Error, Outcome, Polled};
use kafka_producer::tokio::{Pipeline, Transaction};
use kafka_producer::transaction::{GroupMember, Offset, Reason, Remedy};
use kafka_producer::{Config, Record};
use kafka_sim::tokio::Simulation;
use kafka_sim::{BadAnswer, Process};
use kafka_wire::{ApiKey, ErrorCode};
use tokio::time::{sleep, timeout};

use crate::driver_transactions::{SERVERS, brokers, committed_values};
use crate::rig::ms;

/// One cluster, whose topic `in` has two partitions.
#[derive(Clone)]
struct World {
    sim: Simulation,
    input: kafka_consumer::Config<'static>,
}

/// Plays a story under each pair of protocols, in a spawned task.
async fn for_each_world<F: Future<Output = ()> + Send + 'static>(story: fn(World) -> F) {
    for (version, protocol) in
        [1, 2].into_iter().flat_map(|it| [(it, Protocol::Classic), (it, Protocol::Consumer)])
    {
        println!("transaction.version {version}, {protocol:?}");
        let group = member::Config::new("g").with_protocol(protocol);
        let sim = Simulation::new(brokers(version), 1).unwrap();
        let world = World { sim, input: kafka_consumer::Config::new(SERVERS).with_group(group) };
        tokio::spawn(story(world)).await.unwrap();
    }
}

impl World {
    fn append(&self, partition: i32, values: &[&str]) {
        self.sim
            .with(|cluster, now| cluster.append(now, "in", partition, values.iter().copied()))
            .unwrap();
    }

    fn start(&self, id: &str) -> (Pipeline, Process) {
        let output = Config::new(SERVERS).with_transactional_id(id);
        let (pipeline, process) = self.sim.pipeline_with_process(&self.input, &output).unwrap();
        pipeline.consumer().subscribe(["in"]).unwrap();
        (pipeline, process)
    }

    /// Starts an instance that copies whatever it gets.
    fn spawn(&self, id: &str) {
        let (mut pipeline, _) = self.start(id);
        tokio::spawn(async move {
            while let Ok(transaction) = pipeline.begin(BatchLimit::new(100, ms(1000))).await {
                copy(&transaction).await;
                transaction.commit().await.unwrap();
            }
        });
    }

    fn output(&self) -> Vec<String> {
        let mut values = self.sim.with(|cluster, _| committed_values(cluster));
        values.sort();
        values
    }
}

async fn next(pipeline: &mut Pipeline, records: u32) -> Transaction<'_> {
    let transaction = pipeline.begin(BatchLimit::new(records, ms(200_000))).await.unwrap();
    assert_eq!(transaction.records().len(), records as usize);
    copy(&transaction).await;
    transaction
}

async fn copy(transaction: &Transaction<'_>) {
    for record in transaction.records() {
        transaction.send(&Record::nullable("out", None, record.value())).await.unwrap();
    }
}

fn reason(error: &Error) -> Reason {
    match error {
        Error::Producer(kafka_producer::driver::Error::Transaction { error, .. }) => error.reason,
        _ => panic!("{error}"),
    }
}

#[tokio::test(start_paused = true)]
async fn p20_an_abort_rewinds_every_input_though_one_has_no_committed_offset() {
    for_each_world(|mut world| async move {
        // With no rewind of ours, the reset policy would skip the records.
        world.input =
            world.input.with_offsets(tracker::Config::new().with_reset_policy(ResetPolicy::Latest));
        let (mut pipeline, _) = world.start("a");
        assert_eq!(
            pipeline.begin(BatchLimit::new(1, ms(20_000))).await.unwrap().records().len(),
            0
        );
        world.append(0, &["a"]);
        assert_eq!(next(&mut pipeline, 1).await.commit().await.unwrap(), Outcome::Committed);
        world.append(0, &["b", "c"]);
        world.append(1, &["d", "e"]);

        // One record is fetched and not delivered. The first abort is asked for, and the second is a drop.
        let transaction = next(&mut pipeline, 3).await;
        transaction.flush().await.unwrap();
        transaction.abort().await.unwrap();
        let transaction = next(&mut pipeline, 3).await;
        transaction.records().for_each(|record| _ = record.ack());
        transaction.flush().await.unwrap();
        drop(transaction);

        assert_eq!(next(&mut pipeline, 4).await.commit().await.unwrap(), Outcome::Committed);
        pipeline.close().await.unwrap();
        sleep(ms(1000)).await;
        assert_eq!(world.output(), ["a", "b", "c", "d", "e"]);
        let offsets =
            world.sim.with(|cluster, _| [0, 1].map(|it| cluster.committed("g", "in", it)));
        assert_eq!(offsets, [Some(3), Some(2)]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn p21_a_new_owner_waits_for_pending_offsets_until_their_commit_or_timeout() {
    async fn story(world: World, commits: bool) {
        world.append(0, &["a", "b"]);
        let former =
            world.sim.producer(&Config::new(SERVERS).with_transactional_id("former")).unwrap();
        former.begin_transaction().await.unwrap();
        former.send(&Record::new("out", "a")).await.unwrap();
        former.send_offsets(&GroupMember::outside("g"), &[Offset::new("in", 0, 1)]).await.unwrap();
        sleep(ms(1000)).await;

        let (mut pipeline, _) = world.start("next");
        assert_eq!(
            pipeline.begin(BatchLimit::new(1, ms(20_000))).await.unwrap().records().len(),
            0
        );
        if commits {
            former.commit_transaction().await.unwrap();
        }
        let transaction = next(&mut pipeline, if commits { 1 } else { 2 }).await;
        assert_eq!(transaction.commit().await.unwrap(), Outcome::Committed);
        sleep(ms(1000)).await;
        assert_eq!(world.output(), ["a", "b"]);
    }
    for_each_world(|world| story(world, true)).await;
    for_each_world(|world| story(world, false)).await;
}

#[tokio::test(start_paused = true)]
async fn a_rebalance_waits_for_the_open_transaction() {
    for_each_world(|world| async move {
        world.append(0, &["a"]);
        world.append(1, &["b"]);
        let (mut pipeline, _) = world.start("a");
        let transaction = next(&mut pipeline, 2).await;
        world.spawn("b");
        sleep(ms(20_000)).await;
        assert_eq!(transaction.commit().await.unwrap(), Outcome::Committed);
        loop {
            match pipeline.poll(BatchLimit::new(1, ms(1000))).await.unwrap() {
                Polled::Event(Event::Revoked { .. }) => break,
                // It says that the rebalance has waited for the batch.
                Polled::Event(Event::Problem(problem)) if !problem.needs_attention() => {}
                other => panic!("{other:?}"),
            }
        }
        pipeline.close().await.unwrap();

        world.append(0, &["c"]);
        sleep(ms(20_000)).await;
        assert_eq!(world.output(), ["a", "b", "c"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_member_that_has_lost_its_partitions_aborts_and_goes_on() {
    for_each_world(|world| async move {
        world.append(0, &["a"]);
        let (mut pipeline, process) = world.start("a");
        let transaction = next(&mut pipeline, 1).await;
        transaction.flush().await.unwrap();
        process.freeze(ms(55_000));
        world.spawn("b");
        sleep(ms(55_000)).await;
        assert_eq!(transaction.commit().await.unwrap(), Outcome::Aborted(Reason::StaleMember));

        assert_eq!(
            pipeline.begin(BatchLimit::new(1, ms(30_000))).await.unwrap().records().len(),
            0
        );
        assert_eq!(pipeline.consumer().partitions().len(), 1);
        assert_eq!(world.output(), ["a"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_restart_after_a_crash_repeats_nothing() {
    for_each_world(|world| async move {
        world.append(0, &["a", "b", "c"]);
        let (mut pipeline, process) = world.start("a");
        next(&mut pipeline, 1).await.commit().await.unwrap();
        let transaction = next(&mut pipeline, 1).await;
        transaction.flush().await.unwrap();
        process.kill();
        transaction.commit().await.unwrap_err();
        world.spawn("a");
        sleep(ms(55_000)).await;
        assert_eq!(world.output(), ["a", "b", "c"], "it does not wait for transaction.timeout.ms");
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_is_cancelled_or_outlasts_its_wait_is_finished_by_the_next_call() {
    for_each_world(|world| async move {
        world.append(0, &["a", "b"]);
        let output = Config::new(SERVERS).with_transactional_id("a").with_max_block(ms(5000));
        let mut pipeline = world.sim.pipeline(&world.input, &output).unwrap();
        pipeline.consumer().subscribe(["in"]).unwrap();
        for is_cancelled in [true, false] {
            let transaction = next(&mut pipeline, 1).await;
            world.sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
            if is_cancelled {
                timeout(ms(10), transaction.commit()).await.unwrap_err();
            } else {
                let error = transaction.commit().await.unwrap_err();
                assert!(error.remedy() == Remedy::Retry && error.may_be_committed(), "{error}");
            }
            world.sim.with(|cluster, now| cluster.start_node(now, 0)).unwrap();
        }
        assert_eq!(pipeline.settle().await.unwrap(), Some(Outcome::Committed));
        assert_eq!(pipeline.begin(BatchLimit::new(1, ms(5000))).await.unwrap().records().len(), 0);
        assert_eq!(world.output(), ["a", "b"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_outlasts_the_transaction_is_told_so() {
    for_each_world(|world| async move {
        world.append(0, &["a"]);
        let (mut pipeline, _) = world.start("a");
        let transaction = next(&mut pipeline, 1).await;
        sleep(ms(80_000)).await;
        let error = transaction.commit().await.unwrap_err();
        assert_eq!((reason(&error), error.may_be_committed()), (Reason::TimedOut, false));
        assert_eq!(world.output(), [""; 0]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_handler_that_always_loses_its_partitions_does_not_loop_in_silence() {
    let sim = Simulation::new(brokers(2), 1).unwrap();
    let group = member::Config::new("g").with_max_poll_interval(ms(50_000));
    let world = World { sim, input: kafka_consumer::Config::new(SERVERS).with_group(group) };
    world.append(0, &["a"]);
    let (mut pipeline, _) = world.start("a");
    for attempt in 1..=10 {
        let transaction = pipeline.begin(BatchLimit::new(1, Duration::MAX)).await.unwrap();
        sleep(ms(120_000)).await;
        match transaction.commit().await {
            Ok(outcome) => {
                assert!(attempt < 10 && outcome == Outcome::Aborted(Reason::StaleMember))
            }
            Err(error) => assert_eq!((attempt, reason(&error)), (10, Reason::StaleMember)),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn under_latest_a_first_batch_that_is_not_committed_comes_to_the_next_owner() {
    for_each_world(|mut world| async move {
        world.input =
            world.input.with_offsets(tracker::Config::new().with_reset_policy(ResetPolicy::Latest));
        world.append(0, &["old"]);
        let (mut pipeline, process) = world.start("a");
        let appending = async {
            sleep(ms(20_000)).await;
            world.append(0, &["a"]);
        };
        let (transaction, ()) = tokio::join!(next(&mut pipeline, 1), appending);
        process.kill();
        drop(transaction);
        world.append(1, &["b"]);
        world.spawn("a");
        sleep(ms(60_000)).await;
        assert_eq!(world.output(), ["a", "b"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_gap_is_an_error_once_and_not_at_every_restart() {
    for_each_world(|world| async move {
        world.append(0, &["a", "gone", "b"]);
        let (mut pipeline, _) = world.start("a");
        next(&mut pipeline, 1).await.commit().await.unwrap();
        pipeline.close().await.unwrap();
        world.sim.with(|cluster, now| cluster.delete_records(now, "in", 0, 2)).unwrap();

        let (mut pipeline, process) = world.start("a");
        let error = pipeline.begin(BatchLimit::new(1, ms(60_000))).await.unwrap_err();
        assert!(matches!(&error, Error::Consumer(_)) && error.remedy() == Remedy::Retry, "{error}");
        process.kill();
        world.spawn("a");
        sleep(ms(60_000)).await;
        assert_eq!(world.output(), ["a", "b"]);
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_would_only_come_again_says_to_stop() {
    for_each_world(|world| async move {
        world.append(0, &["a"]);
        let (mut pipeline, _) = world.start("a");
        let transaction = next(&mut pipeline, 1).await;
        let error = transaction.send(&Record::new("out", &vec![0; 2 << 20])).await.unwrap_err();
        assert_eq!(error.remedy(), Remedy::Stop);

        let refusal = BadAnswer::Error(ErrorCode::GROUP_AUTHORIZATION_FAILED);
        world
            .sim
            .with(|cluster, _| cluster.set_bad_answer(ApiKey::TXN_OFFSET_COMMIT, Some(refusal)));
        let error = transaction.commit().await.unwrap_err();
        assert!(
            error.remedy() == Remedy::Stop && error.to_string().contains("Read on the group"),
            "{error}"
        );
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn one_long_rebalance_is_no_error_however_often_it_refuses_the_offsets() {
    for_each_world(|world| async move {
        world.append(0, &["a"]);
        let (mut pipeline, _) = world.start("a");
        let refuse =
            |answer| world.sim.with(|it, _| it.set_bad_answer(ApiKey::TXN_OFFSET_COMMIT, answer));
        next(&mut pipeline, 1).await.abort().await.unwrap();
        refuse(Some(BadAnswer::Error(ErrorCode::ILLEGAL_GENERATION)));
        let start = world.sim.now();
        for _ in 0..30 {
            let outcome = next(&mut pipeline, 1).await.commit().await.unwrap();
            assert_eq!(outcome, Outcome::Aborted(Reason::StaleMember));
        }
        assert!(world.sim.now() - start >= ms(2900), "it backs off");
        refuse(None);
        assert_eq!(next(&mut pipeline, 1).await.commit().await.unwrap(), Outcome::Committed);
    })
    .await;
}

#[test]
fn on_threads_it_copies_partitions_that_are_assigned_by_hand() {
    let sim = kafka_sim::blocking::Simulation::new(brokers(2), 1).unwrap();
    sim.with(|cluster, now| cluster.append(now, "in", 1, ["a", "b"])).unwrap();
    let (input, output) = (kafka_consumer::Config::new(SERVERS), Config::new(SERVERS));
    let (with_group, with_id) =
        (input.with_group(member::Config::new("g")), output.with_transactional_id("a"));
    let refusal = |input, output| sim.pipeline(input, output).unwrap_err().to_string();
    assert_eq!(refusal(&input, &with_id), "group.id must be set for a pipeline");
    assert_eq!(refusal(&with_group, &output), "transactional.id must be set for a pipeline");

    // The first is dropped before its commit.
    for commits in [false, true, true] {
        let mut pipeline = sim.pipeline(&with_group, &with_id).unwrap();
        pipeline.consumer().assign("in", 1).unwrap();
        let transaction = pipeline.begin(BatchLimit::new(1, ms(5000))).unwrap();
        for record in transaction.records() {
            transaction.send(&Record::nullable("out", None, record.value())).unwrap();
        }
        transaction.flush().unwrap();
        if commits {
            assert_eq!(transaction.commit().unwrap(), Outcome::Committed);
        }
    }
    sim.sleep(ms(1000));
    assert_eq!(sim.with(|cluster, _| committed_values(cluster)), ["a", "b"]);
}

#[test]
fn the_manual_shows_the_example_which_has_under_40_lines() {
    let example = include_str!("../../../examples/exactly_once.rs");
    let (_, code) = example.split_once("\n\n").unwrap();
    assert!(include_str!("../../../../docs/guide/transactions.md").contains(code));
    assert!(example.lines().count() < 40);
}
