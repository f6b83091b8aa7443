//! One run: settings, records and faults, all chosen at random.

use std::collections::HashMap;
use std::time::Duration;

use kafka_producer::{
    Acks, Compression, Config, Failure, Fixed, Heap, Partitioner, Record, Storage,
};
use kafka_wire::{ApiKey, ErrorCode};

use super::faults::Fault;
use super::rig::{Rig, config, ms};
use crate::simulator::Tally;
use crate::simulator::random::Random;

const STEPS: usize = 40;

/// Most runs can hold the producer to every promise.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Idempotent,
    /// A retry could write a record twice, so there are none.
    NoRetries(Acks),
    /// A broker that speaks only the message formats before Kafka 0.11.
    OldBroker,
    /// Replies are damaged, so the producer cannot know the truth. Each record must still end.
    Damaged,
}

pub(super) fn play(random: &mut Random) -> Tally {
    let kind = match random.below(16) {
        0 => Kind::NoRetries(Acks::Leader),
        1 => Kind::OldBroker,
        2 => Kind::Damaged,
        3 => Kind::NoRetries(Acks::None),
        _ => Kind::Idempotent,
    };
    match random.below(6) {
        0 => play_on::<Fixed>(random, kind),
        1 => play_on::<Fixed<1, 8, 2, 2>>(random, kind),
        _ => play_on::<Heap>(random, kind),
    }
}

/// Those of an idempotent producer.
pub(super) fn any_settings(random: &mut Random) -> Config<'static> {
    use Partitioner::{Consistent, Fnv1aRandom, Java};
    config()
        .with_batch_size(random.pick(&[0, 300, 1000]))
        .with_linger(random.millis(0..=19))
        .with_buffer_memory(random.pick(&[3000, 1 << 20]))
        .with_max_in_flight(random.pick(&[1, 5, 5]))
        .with_delivery_timeout(ms(random.pick(&[150, 1000, 120_000])))
        .with_metadata_max_idle(ms(random.pick(&[300_000, 5000])))
        .with_partitioner(random.pick(&[Java, Java, Consistent, Fnv1aRandom]))
        .with_compression(random.pick(&[Compression::None, Compression::Lz4]))
}

fn settings(random: &mut Random, kind: Kind) -> Config<'static> {
    let config = any_settings(random);
    match kind {
        Kind::NoRetries(acks) => config.with_acks(acks).with_retries(0),
        Kind::OldBroker => config.with_idempotence(random.one_in(4)).with_retries(1),
        Kind::Idempotent | Kind::Damaged => config,
    }
}

fn play_on<S: Storage>(random: &mut Random, kind: Kind) -> Tally {
    let brokers = crate::Config::new().with_nodes(3).with_topics(&[("t", 2), ("u", 1)]);
    let brokers = match kind {
        Kind::OldBroker => {
            brokers.with_max_versions(&[(ApiKey::PRODUCE, 2), (ApiKey::INIT_PRODUCER_ID, -1)])
        }
        _ => brokers,
    };
    let config = settings(random, kind);
    let mut rig = Rig::<S>::on(brokers.with_replication_factor(3), config, random.seed());
    let busy = Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
    rig.identities.push_back(random.pick(&[Ok(0), Ok(0), Ok(i16::MAX - 1), busy]));
    for _ in 0..STEPS {
        disturb(&mut rig, random, kind);
        for _ in 0..random.below(8) {
            let (value, key) = (rig.value(random.within(1..=199)), [random.below(4) as u8]);
            let record = Record::new(random.pick(&["t", "t", "u"]), &value);
            let record = if key == [0] { record } else { record.with_key(&key) };
            let refusal = rig.send_record(&record, &value).err();
            assert!(
                kind == Kind::Damaged || refusal.is_none_or(|it| it.is_temporary()),
                "{refusal:?}"
            );
        }
        rig.run_for(random.millis(0..=4));
    }
    rig.finish();

    let mut tally = Tally::default();
    tally.add("run", "producers", 1);
    for outcome in rig.outcomes() {
        let name = match outcome {
            Ok(_) => "written",
            Err(Failure::NotWritten(_)) => "not written",
            Err(Failure::Unknown(_)) => "unknown",
        };
        tally.add("a producer's records", name, 1);
    }
    if matches!(kind, Kind::Idempotent | Kind::NoRetries(_)) {
        check_attempts(&rig);
        recover(&mut rig);
        rig.check_log(&["t", "u"]);
    }
    tally
}

pub(super) fn produce_faults(delay: Duration) -> [Fault; 14] {
    [
        Fault::LoseReply,
        Fault::LoseRequest,
        Fault::Straggle(delay),
        Fault::Hang,
        // With no acks, a broker that has trouble can only close the connection.
        Fault::Refuse(ErrorCode::NOT_ENOUGH_REPLICAS),
        Fault::Refuse(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        Fault::Refuse(ErrorCode::INVALID_RECORD),
        Fault::Refuse(ErrorCode::UNKNOWN_PRODUCER_ID),
        Fault::Refuse(ErrorCode::MESSAGE_TOO_LARGE),
        Fault::WriteThen(ErrorCode::REQUEST_TIMED_OUT),
        Fault::WriteThen(ErrorCode::NOT_LEADER_OR_FOLLOWER),
        Fault::WriteThen(ErrorCode::UNKNOWN_SERVER_ERROR),
        Fault::Forget,
        Fault::Throttle(50),
    ]
}

fn disturb<S: Storage>(rig: &mut Rig<S>, random: &mut Random, kind: Kind) {
    let delay = random.millis(0..=1999);
    let faults = produce_faults(delay);
    let faults = if kind == Kind::NoRetries(Acks::None) { &faults[..4] } else { &faults };
    let node = random.below(3) as i32;
    match random.below(10) {
        0..3 if kind == Kind::Damaged => {
            rig.damage.extend((0..random.below(3)).map(|_| None));
            rig.damage.push_back(Some((random.below(256), 1 << random.below(8))));
        }
        0..3 => rig.faults.extend((0..random.below(3)).map(|_| Fault::None)),
        3..6 => rig.faults.push_back(random.pick(faults)),
        6 => _ = rig.cluster.move_leader(rig.now, "t", random.below(2) as i32, node),
        7 => _ = rig.latency.insert(node, random.millis(1..=39)),
        _ => rig.run_for(delay / 10),
    }
}

/// Each step can cost a batch an attempt or two. With more, it is sent in vain until its time is up.
fn check_attempts<S: Storage>(rig: &Rig<S>) {
    let mut attempts = HashMap::<_, usize>::new();
    for sent in rig.sent.iter().filter(|sent| sent.header.producer_id() >= 0) {
        *attempts.entry((sent.partition, sent.header.size(), sent.numbers())).or_default() += 1;
    }
    assert!(attempts.into_values().all(|count| count <= 2 * STEPS), "a batch is sent in vain");
}

/// Whatever has happened, the producer works again once the faults are over.
fn recover<S: Storage>(rig: &mut Rig<S>) {
    rig.faults.clear();
    rig.latency.clear();
    rig.run_for(ms(40_000));
    let mut attempt = || {
        rig.send(1, 1);
        rig.finish();
        rig.accepted.last().and_then(|record| record.outcome?.ok())
    };
    assert!((0..10).any(|_| attempt().is_some()), "it never writes again");
}
