//! Seeds for `simulator`, `drivers`, `transaction_coordinator` and `share`. Each byte makes one choice,
//! and a run makes only a few hundred, so a longer seed would only waste mutations.

use kafka_sim::simulator::Script;

use crate::Seeds;

/// The first byte of an input of `drivers` that runs on sockets.
const ON_SOCKETS: u8 = 127;

pub fn write(seeds: &mut Seeds) {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut random = |length| Vec::from_iter((0..length).map(|_| rng.u8(..)));
    for script in Script::all() {
        seeds.add("simulator", &script.bytes());
    }
    for length in 60..160 {
        seeds.add("simulator", &random(length));
    }
    for length in 20..320 {
        seeds.add("drivers", &random(length));
    }
    for _ in 0..12 {
        seeds.add("drivers", &[vec![ON_SOCKETS], random(40)].concat());
    }
    for length in (10..600).step_by(10) {
        seeds.add("transaction_coordinator", &random(length));
    }
    for length in (10..250).step_by(20) {
        seeds.add("share", &[vec![b'G'], random(length)].concat());
    }
}
