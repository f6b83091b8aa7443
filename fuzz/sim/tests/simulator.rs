//! The simulator's scripts, and a few hundred seeds. `cargo xtask sim` plays as many as asked.

use std::ops::Range;

use kafka_sim::simulator::{self, Script, Tally, sharing};

fn play(seeds: Range<u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        tally.merge(&simulator::run(seed).unwrap_or_else(|it| panic!("seed {seed}\n{it}")));
    }
    tally
}

#[test]
fn the_first_seeds_keep_every_promise_and_meet_every_fault() {
    let second_half = std::thread::spawn(|| play(300..600));
    let mut tally = play(0..300);
    tally.merge(&second_half.join().unwrap());
    for (heading, kinds) in [("fault", 35), ("protocol", 10), ("settings", 6), ("trial passed", 16)]
    {
        assert_eq!(tally.under(heading).count(), kinds, "{heading}\n{tally}");
    }
    for (name, least) in
        [("members", 3), ("rebalances", 3), ("faults", 5), ("records delivered", 200)]
    {
        assert!(tally.count("run", name) >= least * 600, "{name}\n{tally}");
    }
    // A fault that is injected may still do nothing.
    for (heading, name) in [
        ("error", "overtaken by retention in the middle of the log"),
        ("error", "topic deleted with records unread"),
        ("event", "log truncated"),
        ("event", "topic made again"),
        ("event", "a stored position outlived its topic"),
        ("run", "commits expired"),
        ("error", "a long wait"),
        ("event", "a join is parked"),
        ("event", "another cluster"),
        ("event", "leader epoch dropped"),
    ] {
        assert!(tally.count(heading, name) > 0, "{name}\n{tally}");
    }
    assert_eq!(tally.under("reading").filter(|&(_, count)| count > 0).count(), 17, "{tally}");
    for (check, made, excused) in tally.checks() {
        assert!(made > 0 && excused * 4 < made, "{check}\n{tally}");
    }
}

#[test]
fn a_seed_replays_exactly_and_differs_from_its_neighbour() {
    assert_eq!(play(5..6), play(5..6));
    assert_ne!(play(5..6), play(6..7));
}

#[test]
fn bytes_choose_the_run() {
    let chosen = |bytes: [u8; 3], heading| {
        let tally = simulator::run_bytes(&bytes).unwrap_or_else(|failure| panic!("{failure}"));
        tally.under(heading).next().map(|(name, _)| name)
    };
    assert_eq!(chosen([0, 0, 0], "protocol"), Some("eager, range"));
    assert_eq!(chosen([0, 0, 255], "protocol"), Some("classic and KIP-848 mixed"));
    assert_eq!(chosen([0, 255, 0], "settings"), Some("nothing but address and group"));
}

#[test]
fn every_script_reaches_its_coincidence_and_keeps_every_promise() {
    assert_eq!(Script::all().count(), 30);
    for script in Script::all() {
        let tally = script.run().unwrap_or_else(|it| panic!("{}\n{it:#}", script.name()));
        assert!(tally.count("run", "records delivered") > 0, "{}", script.name());
        assert_eq!(simulator::run_bytes(&script.bytes()).ok(), Some(tally), "{}", script.name());
    }
}

#[test]
fn share_groups_keep_every_promise_and_meet_every_fault() {
    let mut tally = Tally::default();
    for seed in 0..40 {
        tally.merge(&sharing::run(seed).unwrap_or_else(|it| panic!("seed {seed}\n{it}")));
    }
    assert_eq!(tally.under("a share group's faults").count(), 14, "{tally}");
    for (heading, name) in [
        ("a share group's acknowledgements", "failed"),
        ("a share group's acknowledgements", "unknown, and stored"),
        ("a share group's commits", "failed"),
        ("a share group's locks", "renewals"),
        ("a share group's locks", "replies with too many ranges"),
        ("a share group's records", "at the delivery limit"),
    ] {
        assert!(tally.count(heading, name) > 0, "{name}\n{tally}");
    }
    let delivered = |name| tally.count("a share group's deliveries", name);
    assert!(delivered("after a fault took the lock") * 20 < delivered("with a lock"), "{tally}");
}
