//! Running a case's contenders in turns.
//!
//! Other load on the machine only ever adds time. So samples are short enough to fit between two
//! interruptions, the order is shuffled in each round, and each contender's best sample counts.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::cases::{Case, Method};
use crate::contender::{Contender, Role, Sample};
use crate::rounds::{Rounds, Spread};

const SAMPLE_TIME: Duration = Duration::from_millis(1);
const MAX_ROUNDS: u32 = 100;
const MIN_ROUNDS: u32 = 3;
/// After the fewest rounds, none starts once they would have taken this long on an idle machine,
const WORK_BUDGET: Duration = Duration::from_secs(5);
/// or have really taken this long.
const WALL_BUDGET: Duration = Duration::from_secs(30);

/// One contender's best sample, per operation.
#[derive(Clone)]
pub struct Figure {
    pub name: &'static str,
    pub role: Role,
    /// Nanoseconds or bytes, and in an [`Outcome`] the case's unit.
    pub cost: f64,
    /// The most of any sample.
    pub allocations: Option<f64>,
    pub spread: Option<Spread>,
}

impl Figure {
    /// One that was measured once.
    pub fn new(name: &'static str, role: Role, cost: f64) -> Self {
        Self { name, role, cost, allocations: None, spread: None }
    }

    pub fn best_of(name: &'static str, role: Role, rounds: &Rounds) -> Self {
        Self { spread: rounds.spread(), ..Self::new(name, role, rounds.best().1) }
    }

    /// The peers' figures, and among those of `all_ours` the `chosen` one.
    pub fn one_of_ours<'a>(
        costs: impl Iterator<Item = (&'static str, &'a Rounds)>,
        chosen: &str,
        all_ours: &[&str],
    ) -> Vec<Self> {
        let shown = costs.filter(|(name, _)| *name == chosen || !all_ours.contains(name));
        let figures = shown.map(|(name, rounds)| {
            let (name, role) =
                if name == chosen { ("ours", Role::Ours) } else { (name, Role::Peer) };
            Self::best_of(name, role, rounds)
        });
        figures.collect()
    }
}

pub struct Outcome {
    pub case: &'static Case,
    pub ours: Figure,
    pub others: Vec<Figure>,
}

impl Outcome {
    /// Unlike times, allocations are the same on any machine, so they can fail the run.
    pub fn check_allocations(&self) -> Result<()> {
        ensure!(
            !self.case.allocation_free || self.ours.allocations == Some(0.0),
            "{} must not allocate, but the count is {:?}",
            self.case.name,
            self.ours.allocations,
        );
        Ok(())
    }
}

pub fn run(case: &'static Case) -> Result<Outcome> {
    let mut others = match case.method {
        Method::Race(contenders) => race(contenders()?)?,
        Method::Own(figures) => figures()?,
    };
    others.iter_mut().for_each(|figure| figure.cost /= case.unit.scale);
    let ours = others.iter().position(|figure| figure.role == Role::Ours);
    Ok(Outcome { case, ours: others.remove(ours.context("no figure is ours")?), others })
}

fn race(contenders: Vec<Contender>) -> Result<Vec<Figure>> {
    let mut lanes = contenders.into_iter().map(Lane::warm_up).collect::<Result<Vec<_>>>()?;
    let ours = lanes.iter().position(|lane| lane.contender.role == Role::Ours);
    let ours = ours.context("no contender is ours")?;
    let expected = lanes[ours].checksum;

    let mut order: Vec<_> = (0..lanes.len()).collect();
    let (mut rng, start) = (fastrand::Rng::with_seed(0), Instant::now());
    for round in 0..MAX_ROUNDS {
        let work = lanes.iter().map(|lane| lane.quickest).sum::<Duration>() * round;
        if round >= MIN_ROUNDS && (work > WORK_BUDGET || start.elapsed() > WALL_BUDGET) {
            break;
        }
        rng.shuffle(&mut order);
        for &index in &order {
            lanes[index].take_turn(expected)?;
        }
    }
    Ok(lanes.into_iter().map(Lane::figure).collect())
}

struct Lane {
    contender: Contender,
    repeats: u64,
    /// The shortest that a sample of so many repeats has taken.
    quickest: Duration,
    checksum: u64,
    rounds: Rounds,
    /// The most of any sample.
    allocations: Option<f64>,
}

impl Lane {
    /// Lets buffers grow, and finds how many repeats fill a sample.
    fn warm_up(contender: Contender) -> Result<Self> {
        let (warm_up, quickest, rounds) = (contender.warm_up, Duration::MAX, Rounds::default());
        let mut lane =
            Self { contender, repeats: 1, quickest, checksum: 0, rounds, allocations: None };
        let start = Instant::now();
        loop {
            let repeats = lane.repeats;
            lane.checksum = lane.sample()?.1.checksum;
            if lane.repeats == repeats && start.elapsed() >= warm_up {
                return Ok(lane);
            }
        }
    }

    fn sample(&mut self) -> Result<(f64, Sample)> {
        let (repeats, start) = (self.repeats, Instant::now());
        let sample = (self.contender.sample)(repeats).context(self.contender.name)?;
        // Waiting for another process to be scheduled must not count as its work.
        let own = self.contender.timed.then(|| Duration::from_nanos(sample.cost as u64));
        self.quickest = self.quickest.min(own.unwrap_or_else(|| start.elapsed()));
        if self.quickest < SAMPLE_TIME / 2 {
            (self.repeats, self.quickest) = (repeats * 2, SAMPLE_TIME);
        }
        Ok((repeats as f64, sample))
    }

    fn take_turn(&mut self, expected: u64) -> Result<()> {
        // A short first sample finds the caches full of another contender's data.
        let samples = if self.quickest < SAMPLE_TIME * 50 { 3 } else { 1 };
        let (Contender { name, role, .. }, mut best) = (&self.contender, f64::INFINITY);
        let (name, has_checksum) = (*name, matches!(role, Role::Ours | Role::Peer));
        for _ in 0..samples {
            let (repeats, Sample { cost, checksum, allocations }) = self.sample()?;
            ensure!(
                !has_checksum || checksum == expected,
                "the checksum of {name} is {checksum}, but ours is {expected}",
            );
            best = best.min(cost / repeats);
            let most = self.allocations.unwrap_or(0.0);
            self.allocations = allocations.map(|count| most.max(count as f64 / repeats));
        }
        self.rounds.push(best);
        Ok(())
    }

    fn figure(self) -> Figure {
        let figure = Figure::best_of(self.contender.name, self.contender.role, &self.rounds);
        Figure { allocations: self.allocations, ..figure }
    }
}
