//! A real producer under faults, with lost replies among them.
//!
//! Each record that it accepts must end once. One that it calls written is in the log once, at its
//! offset and after the earlier ones, and one that it calls not written is not there. Its
//! [transactions] have runs of their own.

mod audit;
mod calls;
mod coordinators;
mod faults;
mod rig;
mod story;
pub mod transactions;

pub use self::coordinators::Asked;
pub use self::faults::{Fault, Sent};
pub use self::rig::{Accepted, Outcome, Rig, config, ms};
use super::random::Random;
use super::timeline::catch_panic;
use super::{Failure, Tally};

/// Plays one seed. The same seed always gives the same run.
pub fn run(seed: u64) -> Result<Tally, Failure> {
    catch_panic("a producer", |_| story::play(&mut Random::new(seed, &[])))
}

/// Plays the run that these bytes describe, for a fuzzer.
///
/// # Panics
///
/// If the producer breaks a promise.
pub fn run_bytes(bytes: &[u8]) {
    story::play(&mut Random::new(0, bytes));
}
