//! Seeded runs with every fault at once. The rig checks each outcome against the log.

use kafka_producer::{Compression, Failure, Fixed, Heap, Record, Storage};
use kafka_wire::ErrorCode;

use crate::rig::{Fault, Rig, config, ms};

/// Gives how many records were written, not written, and unknown.
fn run<S: Storage>(seed: u64) -> [usize; 3] {
    let mut rng = fastrand::Rng::with_seed(seed);
    let config = config()
        .with_batch_size(rng.choice([0, 300, 1000]).unwrap())
        .with_linger(ms(rng.u64(..20)))
        .with_buffer_memory(rng.choice([3000, 1 << 20]).unwrap())
        .with_max_in_flight(rng.choice([1, 5, 5]).unwrap())
        .with_delivery_timeout(ms(rng.choice([150, 1000, 120_000]).unwrap()))
        .with_compression(rng.choice([Compression::None, Compression::Lz4]).unwrap());
    let brokers = kafka_sim::Config::new().with_nodes(3).with_topics(&[("t", 2), ("u", 1)]);
    let mut rig = Rig::<S>::on(brokers.with_replication_factor(3), config, seed);
    rig.identities.push_back(Ok(rng.choice([0, i16::MAX - 1]).unwrap()));
    for _ in 0..40 {
        let delay = ms(rng.u64(..2000));
        let faults = [
            Fault::Refuse(ErrorCode::NOT_ENOUGH_REPLICAS),
            Fault::Refuse(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            Fault::Refuse(ErrorCode::INVALID_RECORD),
            Fault::Refuse(ErrorCode::UNKNOWN_PRODUCER_ID),
            Fault::Refuse(ErrorCode::MESSAGE_TOO_LARGE),
            Fault::WriteThen(ErrorCode::REQUEST_TIMED_OUT),
            Fault::WriteThen(ErrorCode::NOT_LEADER_OR_FOLLOWER),
            Fault::WriteThen(ErrorCode::UNKNOWN_SERVER_ERROR),
            Fault::LoseReply,
            Fault::LoseRequest,
            Fault::Straggle(delay),
            Fault::Hang,
            Fault::Throttle(50),
        ];
        match rng.u8(..10) {
            0..3 => rig.faults.extend((0..rng.u8(..3)).map(|_| Fault::None)),
            3..6 => rig.faults.extend(rng.choice(faults)),
            6 => _ = rig.cluster.move_leader(rig.now, "t", rng.i32(0..2), rng.i32(0..3)),
            7 => _ = rig.latency.insert(rng.i32(0..3), ms(rng.u64(1..40))),
            _ => rig.run_for(delay / 10),
        }
        for _ in 0..rng.u8(..8) {
            let value = rig.value(rng.usize(1..200));
            let record = Record::new(rng.choice(["t", "t", "u"]).unwrap(), &value);
            let sent = rig.send_record(&record, &value);
            assert!(sent.is_ok() || sent.is_err_and(|error| error.is_temporary()), "{sent:?}");
        }
        rig.run_for(ms(rng.u64(..5)));
    }
    rig.finish();

    // Whatever has happened, the producer works again once the faults are over.
    rig.faults.clear();
    rig.latency.clear();
    rig.run_for(ms(40_000));
    let outcomes = rig.outcomes();
    for _ in 0..10 {
        rig.send(1, 1);
        rig.finish();
        if rig.outcomes().pop().unwrap().is_ok() {
            break;
        }
    }
    assert!(rig.outcomes().pop().unwrap().is_ok(), "{:?}", rig.outcomes().pop());
    rig.check_log(&["t", "u"]);

    let mut counts = [0; 3];
    for outcome in outcomes {
        counts[match outcome {
            Ok(_) => 0,
            Err(Failure::NotWritten(_)) => 1,
            Err(Failure::Unknown(_)) => 2,
        }] += 1;
    }
    counts
}

#[test]
fn no_outcome_is_wrong() {
    let seeds = std::env::var("PRODUCER_SEEDS").map_or(300, |seeds| seeds.parse().unwrap());
    let mut totals = [0; 3];
    for seed in 0..seeds {
        println!("seed {seed}");
        let counts = if seed % 3 == 0 { run::<Fixed>(seed) } else { run::<Heap>(seed) };
        (0..3).for_each(|kind| totals[kind] += counts[kind]);
    }
    assert!(totals.iter().all(|&count| count > 300), "each outcome must be met: {totals:?}");
}
