//! A real producer's transactions under faults, with successors, and with calls in any order.
//!
//! A transaction that is called committed is in the end seen whole, one that is called aborted or not
//! committed never, and any other whole or not at all. Each error has a cause, and its remedy works.

mod application;
mod causes;
mod faults;
mod ledger;

use kafka_producer::{Fixed, Heap, Storage};

use self::application::Application;
use super::rig::{Rig, ms};
use super::story::any_settings;
use crate::simulator::random::Random;
use crate::simulator::timeline::{Timeline, catch_panic};
use crate::simulator::{Failure, Tally};

const STEPS: usize = 48;
const OUTPUTS: [&str; 3] = ["t", "u", "v"];
/// The topic whose offsets are committed. It has a partition for each transaction.
const INPUT: &str = "in";
const GROUPS: [&str; 2] = ["g", "h"];
const TRANSACTIONAL_ID: &str = "writer";

/// The transaction protocol that a cluster offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// That of Kafka 3.9.
    BeforeKip890,
    /// That of Kafka 4.
    Kip890,
}

impl Protocol {
    /// The older one first.
    pub const BOTH: [Self; 2] = [Self::BeforeKip890, Self::Kip890];

    /// The brokers' settings for it. They also look for timeouts each second.
    pub fn properties(self) -> &'static [(&'static str, &'static str)] {
        const ONE_LOG: (&str, &str) = ("transaction.state.log.num.partitions", "1");
        const CHECKS: (&str, &str) =
            ("transaction.abort.timed.out.transaction.cleanup.interval.ms", "1000");
        match self {
            Self::BeforeKip890 => &[("transaction.version", "0"), ONE_LOG, CHECKS],
            Self::Kip890 => &[("transaction.version", "2"), ONE_LOG, CHECKS],
        }
    }

    pub(in crate::simulator) fn name(self) -> &'static str {
        match self {
            Self::BeforeKip890 => "before KIP-890",
            Self::Kip890 => "KIP-890",
        }
    }
}

/// How far the brokers can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Brokers {
    /// They refuse only as Kafka can.
    Sound,
    /// Coordinators refuse with any code. What is said of each transaction must still be true.
    Hostile,
    /// Replies are damaged, so the producer cannot know the truth. Each call must still end.
    Damaged,
}

/// Plays one seed. The same seed always gives the same run.
pub fn run(seed: u64) -> Result<Tally, Failure> {
    catch_panic("transactions", |timeline| play(Random::new(seed, &[]), timeline))
}

/// Plays the run that these bytes describe, for a fuzzer.
///
/// # Panics
///
/// If the producer breaks a promise.
pub fn run_bytes(bytes: &[u8]) {
    play(Random::new(0, bytes), Timeline::default());
}

fn play(mut random: Random, timeline: Timeline) -> Tally {
    match random.one_in(3) {
        true => play_on::<Fixed>(random, timeline, "Fixed"),
        false => play_on::<Heap>(random, timeline, "Heap"),
    }
}

fn play_on<S: Storage>(mut random: Random, timeline: Timeline, storage: &'static str) -> Tally {
    let brokers = match random.below(16) {
        0 => Brokers::Damaged,
        1 | 2 => Brokers::Hostile,
        _ => Brokers::Sound,
    };
    let protocol = random.pick(&Protocol::BOTH);
    let topics = [("t", 2), ("u", 1), ("v", 1), (INPUT, ledger::MOST_TRANSACTIONS as i32 + 1)];
    let cluster = crate::Config::new()
        .with_nodes(3)
        .with_topics(&topics)
        .with_offsets_partitions(2)
        .with_load_delay(ms(random.pick(&[0, 150])))
        .with_properties(protocol.properties());
    let timeout = ms(random.pick(&[60_000, 60_000, 3000]));
    let config = any_settings(&mut random)
        .with_transactional_id(TRANSACTIONAL_ID)
        .with_transaction_timeout(timeout);
    timeline.note(ms(0), format_args!("{storage}, {protocol:?}, {brokers:?}, {config:?}"));

    let rig = Rig::<S>::on(cluster, config, random.seed());
    let mut application = Application::new(rig, (config, timeout), brokers, random, timeline);
    if application.random.one_in(8) {
        application.skip_to_the_last_epochs();
    }
    for _ in 0..STEPS {
        application.disturb();
        application.restart_if_ended();
        application.act();
    }
    let mut tally = application.finish();
    tally.add("run", "transactional producers", 1);
    tally.add("transactions: setup", storage, 1);
    tally.add("transactions: setup", protocol.name(), 1);
    tally
}
