//! The coordinator, on a virtual clock and an in-memory log.

mod admin;
mod classic;
mod consumer;
mod costs;
mod durability;
mod host;
mod limits;
mod migration;
mod offsets;
#[cfg(feature = "wire")]
mod released;
#[cfg(feature = "offsets")]
mod service;
mod share;
mod static_members;
#[cfg(feature = "wire")]
mod wire;

use kafka_group_models::coordinator as model;

#[test]
fn random_requests_time_failures_and_restarts_break_no_invariant() {
    let mut reached = std::collections::BTreeSet::new();
    for seed in 0..300 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let script: Vec<u8> = (0..1500).map(|_| rng.u8(..)).collect();
        let outcome = std::panic::catch_unwind(|| model::run(&script));
        reached.append(&mut outcome.unwrap_or_else(|_| panic!("seed {seed}")).1);
    }
    assert_eq!(reached.len(), 6, "some state was never reached: {reached:?}");
}
