//! Groups of real consumers on a real coordinator, under faults, all from one seed.
//!
//! A run has three phases. In the *fault phase*, records are produced while faults are injected and
//! applications pause, seek and change their subscriptions. In the *recovery*, the group must
//! settle and read everything within a bounded time. Last come *trials*, each of which causes one
//! event and checks its exact result. A [`Script`] has fixed steps in place of the fault phase.
//! The producer has runs of [its own](producing), and so has its pipeline, with the feature `pipelines`.
//! So have [share groups](sharing).
//!
//! ```
//! let tally = kafka_sim::simulator::run(7).unwrap_or_else(|failure| panic!("{failure}"));
//! assert!(tally.count("run", "records delivered") > 0);
//! ```

mod application;
mod audit;
mod by_hand;
mod cluster_scripts;
mod cluster_trials;
mod context;
mod exchange;
mod faults;
mod habits;
mod ledger;
mod misbehaviour;
mod network;
mod phases;
#[cfg(feature = "pipelines")]
pub mod pipelines;
mod process;
mod producer;
pub mod producing;
mod random;
mod record_scripts;
mod rule;
mod scripts;
mod session;
mod setup;
pub mod sharing;
mod step;
mod stored_acks;
mod tally;
mod timeline;
mod trials;
pub mod visible;
mod world;

use std::panic::{self, AssertUnwindSafe};
use std::{error, fmt};

use self::random::Random;
pub use self::scripts::Script;
use self::setup::Setup;
pub use self::tally::Tally;
use self::world::World;

/// How many lines of the timeline a failure shows, unless it is formatted with `{:#}`.
const SHORT_TIMELINE: usize = 40;

/// A broken promise, in words.
type Check<T = ()> = Result<T, String>;

/// Plays one seed. The same seed always gives the same run.
pub fn run(seed: u64) -> Result<Tally, Failure> {
    play(&|| Random::new(seed, &[]), true)
}

/// Plays the run that these bytes describe, for a fuzzer. Each byte makes one choice, of the setup
/// and then of the faults, and chance makes the rest. One run in four ends with trials. The
/// [bytes of a script](Script::bytes) play that script.
pub fn run_bytes(bytes: &[u8]) -> Result<Tally, Failure> {
    if let Some((script, seed)) = Script::from_bytes(bytes) {
        return with_replay(|keeps_timeline| script.vary(seed, keeps_timeline));
    }
    let (seed, choices) = bytes.split_first().unwrap_or((&0, &[]));
    // Trials take a third of a run's time, and differ little from one run to the next.
    play(&|| Random::new((*seed).into(), choices), seed.is_multiple_of(4))
}

/// Plays one seed of [raw requests](crate::raw_transactions) on the brokers' own transactions.
pub fn run_broker(seed: u64) -> Result<Tally, Failure> {
    crate::raw_transactions::run(seed).map(|()| Tally::default()).map_err(|report| {
        let mut lines = report.lines().map(String::from);
        let violation = lines.next().unwrap_or_default();
        Failure { violation, setup: "raw requests of producers".into(), timeline: lines.collect() }
    })
}

fn play(random: &dyn Fn() -> Random, holds_trials: bool) -> Result<Tally, Failure> {
    with_replay(|keeps_timeline| {
        let mut random = random();
        perform(World::new(Setup::new(&mut random), random, keeps_timeline), |world| {
            world.run_fault_phase()?;
            world.recover()?;
            if holds_trials { world.hold_trials() } else { Ok(()) }
        })
    })
}

/// A run keeps no timeline, so one that fails is played again to get it.
fn with_replay(attempt: impl Fn(bool) -> Result<Tally, Failure>) -> Result<Tally, Failure> {
    attempt(false).map_err(|first| match attempt(true) {
        Err(second) if second.violation == first.violation => second,
        _ => Failure { violation: format!("{}; and it does not replay", first.violation), ..first },
    })
}

fn perform(mut world: World, phases: impl FnOnce(&mut World) -> Check) -> Result<Tally, Failure> {
    let run = || phases(&mut world).and_then(|()| world.run_final_checks());
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    match outcome.unwrap_or_else(|_| Err("a panic, whose message is above".into())) {
        Ok(()) => Ok(world.cx.tally),
        Err(violation) => Err(world.into_failure(violation)),
    }
}

/// A run that broke a promise. It shows the end of its timeline, and with `{:#}` all of it.
#[derive(Debug)]
pub struct Failure {
    violation: String,
    setup: String,
    timeline: Vec<String>,
}

impl Failure {
    /// The promise that was broken.
    pub fn violation(&self) -> &str {
        &self.violation
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.setup)?;
        let shown = if f.alternate() { usize::MAX } else { SHORT_TIMELINE };
        let hidden = self.timeline.len().saturating_sub(shown);
        if hidden > 0 {
            writeln!(f, "  ({hidden} earlier lines)")?;
        }
        self.timeline[hidden..].iter().try_for_each(|line| writeln!(f, "{line}"))?;
        write!(f, "VIOLATION: {}", self.violation)
    }
}

impl error::Error for Failure {}
