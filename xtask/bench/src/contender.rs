//! One implementation of a case's operation, in this process or another.

use std::hint::black_box;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::allocations;
use crate::dialogue::Dialogue;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Ours,
    /// Does the same work, and must reach the same checksum.
    Peer,
    /// Does only an unavoidable part of the work, to show how much is left to gain.
    Floor,
    /// Ours on a tenth of the input, to show how the cost grows.
    Tenth,
}

/// What some repeats of the operation cost together.
pub struct Sample {
    /// Nanoseconds, or bytes for a case that measures memory.
    pub cost: f64,
    /// A digest of what the last repeat read or wrote.
    pub checksum: u64,
    /// Known only in this process.
    pub allocations: Option<u64>,
}

pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    /// How long it must run before its figures count.
    pub warm_up: Duration,
    /// Whether a sample's cost is the time that it took.
    pub timed: bool,
    /// Repeats the operation so many times.
    pub sample: Box<dyn FnMut(u64) -> Result<Sample>>,
}

impl Contender {
    /// Our implementation. `operation` returns its checksum.
    pub fn ours(operation: impl FnMut() -> Result<u64> + 'static) -> Self {
        Self::timed("ours", Role::Ours, operation)
    }

    /// A peer in Rust. `operation` returns its checksum.
    pub fn peer(name: &'static str, operation: impl FnMut() -> Result<u64> + 'static) -> Self {
        Self::timed(name, Role::Peer, operation)
    }

    /// A lower bound. What `operation` returns only keeps it from being optimised away.
    pub fn floor(name: &'static str, mut operation: impl FnMut() -> u64 + 'static) -> Self {
        Self::timed(name, Role::Floor, move || Ok(operation()))
    }

    /// Ours again, on a tenth of the input.
    pub fn tenth(operation: impl FnMut() -> Result<u64> + 'static) -> Self {
        Self::timed("a tenth", Role::Tenth, operation)
    }

    /// A contender that takes its own measurements, such as CPU time.
    pub fn measured(
        name: &'static str,
        role: Role,
        sample: impl FnMut(u64) -> Result<Sample> + 'static,
    ) -> Self {
        Self { name, role, warm_up: Duration::ZERO, timed: false, sample: Box::new(sample) }
    }

    /// A peer in another process, which is killed on drop.
    ///
    /// For each line with a number on its input, it repeats the operation so many times and
    /// prints a line: the nanoseconds that took, a space, and the unsigned checksum.
    pub fn process(name: &'static str, command: &mut Command, warm_up: Duration) -> Result<Self> {
        let mut peer = Dialogue::start(command)?;
        let sample = move |repeats: u64| {
            let [cost, checksum] = peer.ask(&repeats.to_string())?;
            Ok(Sample { cost: cost as f64, checksum, allocations: None })
        };
        Ok(Self { warm_up, timed: true, ..Self::measured(name, Role::Peer, sample) })
    }

    fn timed(
        name: &'static str,
        role: Role,
        mut operation: impl FnMut() -> Result<u64> + 'static,
    ) -> Self {
        let sample = move |repeats| {
            let (before, start) = (allocations::count(), Instant::now());
            let mut checksum = 0;
            for _ in 0..repeats {
                checksum = black_box(black_box(&mut operation)()?);
            }
            let cost = start.elapsed().as_nanos() as f64;
            Ok(Sample { cost, checksum, allocations: Some(allocations::count() - before) })
        };
        Self { timed: true, ..Self::measured(name, role, sample) }
    }
}
