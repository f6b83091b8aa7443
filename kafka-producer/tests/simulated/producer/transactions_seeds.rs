//! A few hundred seeds of transactions and of pipelines. `cargo xtask sim` plays as many as asked.

use std::ops::Range;

use kafka_sim::simulator::producing::transactions;
use kafka_sim::simulator::{Failure, Tally, pipelines};

fn play(run: fn(u64) -> Result<Tally, Failure>, seeds: Range<u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        tally.merge(&run(seed).unwrap_or_else(|failure| panic!("seed {seed}\n{failure}")));
    }
    tally
}

fn check_reached(tally: &Tally, heading: &'static str, names: &[&'static str]) {
    names.iter().for_each(|name| assert!(tally.count(heading, name) > 0, "{name}\n{tally}"));
}

#[test]
fn all_that_is_said_of_a_transaction_is_true_under_every_fault() {
    let tally = play(transactions::run, 0..300);
    for (heading, kinds) in
        [("transactions: setup", 4), ("transactions: fault", 14), ("transactions: outcome", 5)]
    {
        assert_eq!(tally.under(heading).count(), kinds, "{heading}\n{tally}");
    }
    assert!(tally.count("transactions: outcome", "committed") > 900, "{tally}");
    let errors = [
        "a call out of turn",
        "abort: a record has failed",
        "abort: a request has failed",
        "abort: timed out",
        "closed",
        "no room for a topic",
        "start afresh: timed out",
        "stop: fenced",
    ];
    check_reached(&tally, "transactions: error", &errors);
}

#[test]
fn pipelines_copy_each_record_once_under_every_fault() {
    let tally = play(pipelines::run, 0..200);
    for (heading, kinds) in
        [("pipelines: setup", 4), ("pipelines: group", 7), ("pipelines: fault", 10)]
    {
        assert_eq!(tally.under(heading).count(), kinds, "{heading}\n{tally}");
    }
    assert!(tally.count("run", "records copied") > 6000, "{tally}");
    let ends = [
        "aborted by a rebalance",
        "aborted by other trouble",
        "cancelled before its commit",
        "cancelled in its commit",
        "given up",
        "error: a commit in doubt",
        "error: fenced",
        "error: killed",
        "error: start afresh",
    ];
    check_reached(&tally, "pipelines: transaction", &ends);
}

#[test]
fn a_seed_replays_exactly_and_differs_from_its_neighbour() {
    for run in [transactions::run, pipelines::run] {
        assert_eq!(play(run, 5..10), play(run, 5..10));
        assert_ne!(play(run, 5..6), play(run, 6..7));
    }
}
