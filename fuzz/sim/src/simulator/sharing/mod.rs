//! Members of a share group on the simulator's network, judged by the brokers' own state.
//!
//! The `story` chooses the `settings` and the faults. The `rig` moves packets between the cluster and each
//! `member`, whose `application` works on the records. The `audit` follows the brokers' `locks`, and keeps
//! an `account` of each member's verdicts, from its `request`s to their outcomes.

mod account;
mod application;
mod audit;
mod locks;
mod member;
mod request;
mod rig;
mod settings;
mod story;

pub(super) use self::request::Request;
use super::context::Part;
use super::random::Random;
use super::timeline::{Timeline, catch_panic};
use super::{Failure, Tally};

/// A partition and an offset.
type Place = (Part, i64);

/// Plays one seed. The same seed always gives the same run.
pub fn run(seed: u64) -> Result<Tally, Failure> {
    catch_panic("a share group", |timeline| story::play(&mut Random::new(seed, &[]), timeline))
}

/// Plays the run that these bytes describe, for a fuzzer.
///
/// # Panics
///
/// If a member breaks a promise.
pub fn run_bytes(bytes: &[u8]) {
    story::play(&mut Random::new(0, bytes), Timeline::default());
}
