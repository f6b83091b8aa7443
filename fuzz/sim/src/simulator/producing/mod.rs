//! A real producer under faults, with lost replies among them.
//!
//! Each record that it accepts must end once. One that it calls written is in the log once, at its
//! offset and after the earlier ones, and one that it calls not written is not there.

mod audit;
mod faults;
mod rig;
mod story;

use std::panic;

pub use self::faults::{Fault, Sent};
pub use self::rig::{Accepted, Outcome, Rig, config, ms};
use super::random::Random;
use super::{Failure, Tally};

/// Plays one seed. The same seed always gives the same run.
pub fn run(seed: u64) -> Result<Tally, Failure> {
    panic::catch_unwind(|| story::play(&mut Random::new(seed, &[]))).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let violation = text.or(panic.downcast_ref().copied()).unwrap_or("a panic").into();
        Failure { violation, setup: "a producer".into(), timeline: Vec::new() }
    })
}

/// Plays the run that these bytes describe, for a fuzzer.
///
/// # Panics
///
/// If the producer breaks a promise.
pub fn run_bytes(bytes: &[u8]) {
    story::play(&mut Random::new(0, bytes));
}
