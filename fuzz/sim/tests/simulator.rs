//! A few hundred seeds of the simulator. `cargo xtask sim` plays as many as asked.

use std::ops::Range;

use kafka_sim::simulator::{self, Tally};

fn play(seeds: Range<u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        tally.merge(&simulator::run(seed).unwrap_or_else(|it| panic!("seed {seed}\n{it}")));
    }
    tally
}

#[test]
fn the_first_seeds_keep_every_promise_and_meet_every_fault() {
    let tally = play(0..150);
    assert_eq!(tally.under("fault").count(), 22, "{tally}");
    assert_eq!(tally.under("protocol").count(), 8, "{tally}");
    for (name, least) in
        [("members", 3), ("rebalances", 3), ("faults", 5), ("records delivered", 200)]
    {
        assert!(tally.count("run", name) >= least * 150, "{name}\n{tally}");
    }
}

#[test]
fn so_do_the_next() {
    assert_eq!(play(150..300).count("run", "seeds"), 150);
}

#[test]
fn a_seed_replays_exactly_and_differs_from_its_neighbour() {
    assert_eq!(play(5..6), play(5..6));
    assert_ne!(play(5..6), play(6..7));
}

#[test]
fn bytes_choose_the_run() {
    let protocol = |byte| simulator::run_bytes(&[0, byte]).unwrap().under("protocol").next();
    assert_eq!(protocol(0), Some(("eager, range", 1)));
    assert_eq!(protocol(255), Some(("classic and KIP-848 mixed", 1)));
}

#[test]
fn a_classic_member_that_rejoins_unaware_that_it_was_dropped_commits_nothing() {
    let choices = [&[245][..], &[255; 34], &[99, 216, 24]].concat();
    simulator::run_bytes(&choices).unwrap_or_else(|failure| panic!("{failure}"));
}

#[test]
fn seeds_with_rare_coincidences_keep_every_promise() {
    // A seek in a topic made again; an upgrade during a hand-over; a loss during one; a slow record
    // after a truncation.
    for seed in [21194, 83107, 47957, 67838, 55350, 64190, 90154] {
        assert_eq!(play(seed..seed + 1).count("run", "seeds"), 1);
    }
}
