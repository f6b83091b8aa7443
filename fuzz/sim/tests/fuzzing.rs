//! The scripted broker: what its scripts reach, and that each of its checks can fail.

use std::collections::BTreeSet;

use kafka_consumer::tracker::{Position, Target};
use kafka_consumer::{Heap, Isolation};
use kafka_sim::fuzzing::{
    self, GROUP, Milestone, Protocol, Reached, ScriptedBroker, TOPIC, Turn, Violation,
};
use kafka_sim::{Client, ConnectionId, Delivery};
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::{MetadataRequest, OffsetCommitRequest};
use kafka_wire::{List, Request};

/// A classic group on one node, and the values `a`, `b` and `c` in one batch of partition 0.
const THREE_RECORDS: &[u8] = &[0, 0, 8, 0, 1, b'a', 0, 1, b'b', 0, 1, b'c'];

fn random_inputs(count: u64) -> impl Iterator<Item = Vec<u8>> {
    (0..count).map(|seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut input = vec![0; rng.usize(..400)];
        rng.fill(&mut input);
        input
    })
}

#[test]
fn random_scripts_reach_every_milestone_and_find_no_fault_in_our_consumer() {
    let mut counts = [[0; 3]; 2];
    let mut with_repeats = 0;
    for input in random_inputs(300) {
        let (mut seen, mut repeats) = (BTreeSet::new(), false);
        let reached = fuzzing::consume(&input, |record| {
            repeats |= !seen.insert((record.partition(), record.offset()));
        });
        let reached = reached.unwrap_or_else(|violation| panic!("{violation}: {input:?}"));
        let counts = &mut counts[usize::from(reached.protocol() == Protocol::Classic)];
        let milestones = [Milestone::StableGroup, Milestone::Rebalance, Milestone::Commit];
        for (count, milestone) in counts.iter_mut().zip(milestones) {
            *count += reached.count(milestone).min(1);
        }
        with_repeats += u32::from(repeats);
    }
    println!("{counts:?}, {with_repeats}");
    assert!(counts.as_flattened().iter().all(|&count| count >= 20), "{counts:?}");
    assert!(with_repeats >= 5, "{with_repeats}");
}

#[test]
fn the_same_input_gives_the_same_conversation() {
    let play = |input: &[u8]| {
        let mut records = Vec::new();
        let reached = fuzzing::consume(input, |record| records.push(format!("{record:?}")));
        (records, reached)
    };
    random_inputs(20).for_each(|input| assert_eq!(play(&input), play(&input)));
}

#[test]
fn an_empty_script_reaches_neither_a_rebalance_nor_a_commit() {
    let reached = fuzzing::consume(&[], |record| panic!("{record:?}")).unwrap();
    let counts = [Milestone::StableGroup, Milestone::Rebalance, Milestone::Commit];
    assert_eq!(counts.map(|milestone| reached.count(milestone)), [1, 0, 0]);
}

/// Runs our consumer with an application that makes its own notes.
fn run(
    input: &[u8],
    mut handle: impl FnMut(Delivery, &mut Client<Heap>, &mut ScriptedBroker<'_>),
) -> Result<Reached, Violation> {
    let mut broker = ScriptedBroker::new(input);
    let config = broker.consumer_config();
    let new_client = |seed| Client::new(&config, seed);
    let outcome = broker.run(new_client, |turn, client, broker| {
        if turn == Turn::Start {
            client.subscribe(broker.now(), [TOPIC]).unwrap();
        }
        while let Some(record) = client.recv(broker.now()) {
            handle(record, client, broker);
        }
    });
    outcome.unwrap();
    broker.check()
}

fn finish(record: &Delivery, broker: &mut ScriptedBroker<'_>) {
    broker.note_delivered(record.partition, record.offset, &record.value);
    broker.note_processed(record.partition, record.offset);
}

#[test]
fn a_changed_value_is_a_violation() {
    let verdict = run(THREE_RECORDS, |record, _, broker| {
        finish(&record, broker);
        broker.note_delivered(0, 2, b"x");
    });
    assert_eq!(verdict, Err(Violation::WrongRecord { partition: 0, offset: 2 }));
}

#[test]
fn a_seek_is_a_violation_unless_it_is_noted() {
    for is_noted in [false, true] {
        let seek = |from, to| {
            let mut has_sought = false;
            run(THREE_RECORDS, |record, client, broker| {
                finish(&record, broker);
                if record.offset == from && !std::mem::replace(&mut has_sought, true) {
                    client.seek(TOPIC, 0, Target::offset(to)).unwrap();
                    is_noted.then(|| broker.note_seek(0, to));
                }
            })
            .err()
        };
        let skipped = Violation::Skipped { partition: 0, offset: 2, skipped: 1 };
        let repeated = Violation::OutOfOrder { partition: 0, offset: 0, previous: 1 };
        assert_eq!(
            [seek(0, 2), seek(1, 0)],
            [skipped, repeated].map(|it| (!is_noted).then_some(it))
        );
    }
}

#[test]
fn a_commit_of_unfinished_work_is_a_violation() {
    let verdict = run(THREE_RECORDS, |record, client, broker| {
        broker.note_delivered(0, record.offset, &record.value);
        if record.offset == 0 {
            client.commit_offsets(broker.now(), &[(TOPIC, 0, Position::at(3))]).unwrap();
        }
        if record.offset != 1 {
            broker.note_processed(0, record.offset);
        }
    });
    let violation = Violation::CommitPassesRecord { partition: 0, offset: 3, unprocessed: 1 };
    assert_eq!(verdict, Err(violation));
}

#[test]
fn an_aborted_record_may_be_delivered_only_under_read_uncommitted() {
    let aborted = [0, 0, 13 << 4, 0, 1, b'a'];
    for isolation in [Isolation::ReadCommitted, Isolation::ReadUncommitted] {
        let mut broker = ScriptedBroker::new(&aborted);
        let config = broker.consumer_config().with_isolation(isolation);
        let subscribe = |turn, client: &mut Client<Heap>, broker: &mut ScriptedBroker<'_>| {
            if turn == Turn::Start {
                client.subscribe(broker.now(), [TOPIC]).unwrap();
            }
            client.recv(broker.now());
        };
        broker.run(|seed| Client::new(&config, seed), subscribe).unwrap();
        broker.note_delivered(0, 0, b"a");
        let violation = Violation::Uncommitted { partition: 0, offset: 0 };
        let expected = (isolation == Isolation::ReadCommitted).then_some(violation);
        assert_eq!(broker.check_deliveries().err(), expected);
    }
}

fn connected(input: &[u8]) -> (ScriptedBroker<'_>, ConnectionId) {
    let mut broker = ScriptedBroker::new(input);
    assert_eq!(broker.advance(None), Some(Turn::Start));
    let id = broker.connect("node-0", 9092).unwrap();
    (broker, id)
}

fn metadata_request() -> Vec<u8> {
    let mut frame = Vec::new();
    MetadataRequest::new().encode_frame_to_vec(12, 7, None, &mut frame).unwrap();
    frame
}

#[test]
fn commits_are_judged_from_their_frames() {
    let commit = |offsets: &[i64]| {
        let (mut broker, id) = connected(THREE_RECORDS);
        (0..3).for_each(|offset| broker.note_processed(0, offset));
        for &offset in offsets {
            let partitions = [OffsetCommitRequestPartition::new().with_committed_offset(offset)];
            let topic = OffsetCommitRequestTopic::new().with_name(TOPIC);
            let topics = [topic.with_partitions(List::of(&partitions))];
            let request = OffsetCommitRequest::new().with_group_id(GROUP);
            let mut frame = Vec::new();
            let request = request.with_topics(List::of(&topics));
            request.encode_frame_to_vec(8, 1, None, &mut frame).unwrap();
            frame.chunks(5).for_each(|piece| broker.send(id, piece));
            broker.receive(id).unwrap();
        }
        broker.check_commits().map(|()| broker.reached().count(Milestone::Commit))
    };
    assert_eq!(commit(&[1, 3, 3]), Ok(2));
    assert_eq!(
        commit(&[3, 2]),
        Err(Violation::CommitGoesBack { partition: 0, offset: 2, previous: 3 })
    );
    assert_eq!(commit(&[4]), Err(Violation::CommitPassesEnd { partition: 0, offset: 4, end: 3 }));
}

#[test]
fn a_client_that_reads_nothing_makes_no_progress() {
    let (mut broker, _) = connected(THREE_RECORDS);
    while broker.advance(None).is_some() {}
    assert_eq!(broker.check(), Err(Violation::NoProgress { partition: 0, offset: 0 }));
}

#[test]
fn an_unreadable_request_is_a_violation() {
    let (mut broker, id) = connected(&[]);
    broker.send(id, &[0, 0, 0, 2, 0, 3]);
    assert!(broker.is_closed(id));
    assert!(matches!(broker.check_requests(), Err(Violation::BadRequest { .. })));
    broker.disconnect(id);
    assert!(matches!(broker.check_requests(), Err(Violation::BadRequest { .. })));
}

#[test]
fn a_busy_loop_is_ended_and_reported() {
    let (mut broker, id) = connected(&[]);
    loop {
        broker.send(id, &metadata_request());
        if broker.receive(id).is_none() {
            break;
        }
    }
    assert_eq!((broker.advance(None), broker.check()), (None, Err(Violation::BusyLoop)));
}

#[test]
fn a_lie_changes_one_byte_and_ends_the_checks() {
    let reply = |setup| {
        // The twelfth byte of the next reply to Metadata is raised by 1. Then the client waits.
        let input = [setup, 30, 10, 7, 0, 1, 7, 0];
        let (mut broker, id) = connected(&input);
        broker.send(id, &metadata_request());
        let reply = broker.receive(id).unwrap();
        broker.note_delivered(0, 99, b"");
        (reply, broker.has_lied(), broker.check_deliveries().is_ok())
    };
    let ((mut honest, false, false), (damaged, true, true)) = (reply(0), reply(0xc0)) else {
        panic!("only the second setup lies, and only the first is checked");
    };
    honest[11] += 1;
    assert_eq!(honest, damaged);
}
