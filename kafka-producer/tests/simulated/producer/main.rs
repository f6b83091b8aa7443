//! The producer on the embedded broker. Tests named `pNN_` are failures that other producers have had.

mod batching;
mod driver_transactions;
mod drivers;
mod embedded;
mod limits;
mod partitions;
mod pipeline;
mod retries;
mod transactions;
mod transactions_limits;
mod transactions_seeds;
mod virtual_time;

use kafka_sim::simulator::{Tally, producing as rig};

#[test]
fn no_outcome_is_wrong_under_every_fault_at_once() {
    let mut tally = Tally::default();
    for seed in 0..300 {
        tally.merge(&rig::run(seed).unwrap_or_else(|failure| panic!("seed {seed}: {failure}")));
    }
    let counts = Vec::from_iter(tally.under("a producer's records"));
    assert!(counts.len() == 3 && counts.iter().all(|it| it.1 > 300), "{counts:?}");
}
