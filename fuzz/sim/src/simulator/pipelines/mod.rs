//! Groups of real pipelines under faults, on both drivers.
//!
//! Each copies records from one topic to another. The output must have each input exactly once and in
//! order, what is said of each transaction must be true, and the work must finish once the faults end.

mod drivers;
mod faults;
mod service;
mod silence;
mod story;

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use self::silence::without_warnings;
use self::story::Plot;
use super::random::Random;
use super::timeline::{Timeline, catch_panic};
use super::{Failure, Tally};

const INPUT: &str = "a";
const OUTPUT: &str = "b";

/// Plays one seed. The same seed always gives the same run.
pub fn run(seed: u64) -> Result<Tally, Failure> {
    catch_panic("pipelines", |timeline| without_warnings(|| play(Random::new(seed, &[]), timeline)))
}

/// Plays the run that these bytes describe, for a fuzzer.
///
/// # Panics
///
/// If a pipeline breaks a promise.
pub fn run_bytes(bytes: &[u8]) {
    without_warnings(|| play(Random::new(0, bytes), Timeline::default()));
}

fn play(mut random: Random, timeline: Timeline) -> Tally {
    // Threads that take turns cost several times as much as tasks.
    let (is_blocking, seed) = (random.one_in(32), random.seed());
    let plot = Plot::new(&mut random);
    timeline.note(Default::default(), format_args!("blocking: {is_blocking}, {plot:?}"));
    let topics = plot.topics();
    let cluster = plot.cluster().with_topics(&topics);
    let mut tally = if is_blocking {
        let sim = crate::blocking::Simulation::new(cluster, seed).unwrap();
        without_waiting(story::play(sim, plot, random, timeline))
    } else {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_time().start_paused(true).build().unwrap();
        tokio::task::LocalSet::new().block_on(&runtime, async {
            let sim = crate::tokio::Simulation::new(cluster, seed).unwrap();
            story::play(sim, plot, random, timeline).await
        })
    };
    tally.add("run", "groups of pipelines", 1);
    tally.add("pipelines: setup", if is_blocking { "blocking" } else { "tokio" }, 1);
    tally
}

/// On the blocking driver, a future waits by blocking its thread.
fn without_waiting<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => unreachable!("the blocking driver has no future that waits"),
    }
}
