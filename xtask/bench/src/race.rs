//! Running a case's contenders in turns.
//!
//! Other load on the machine only ever adds time. So samples are short enough to fit between two
//! interruptions, the order is shuffled in each round, and each contender's best sample counts.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::cases::Case;
use crate::contender::{Contender, Role, Sample};

const SAMPLE_TIME: Duration = Duration::from_millis(1);
const MAX_ROUNDS: usize = 300;
const MIN_ROUNDS: usize = 3;
/// No round starts after this, once the fewest have been run.
const BUDGET: Duration = Duration::from_secs(10);

/// One contender's best sample, per operation.
pub struct Figure {
    pub name: &'static str,
    pub role: Role,
    /// In the case's unit.
    pub cost: f64,
    /// The most of any sample.
    pub allocations: Option<f64>,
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

pub fn run(case: &'static Case, contenders: Vec<Contender>) -> Result<Outcome> {
    let mut lanes = contenders.into_iter().map(Lane::warm_up).collect::<Result<Vec<_>>>()?;
    let ours = lanes.iter().position(|lane| lane.figure.role == Role::Ours);
    let ours = ours.context("no contender is ours")?;
    let expected = lanes[ours].checksum;

    let mut order: Vec<_> = (0..lanes.len()).collect();
    let (mut rng, start) = (fastrand::Rng::with_seed(0), Instant::now());
    for round in 0..MAX_ROUNDS {
        if round >= MIN_ROUNDS && start.elapsed() > BUDGET {
            break;
        }
        rng.shuffle(&mut order);
        for &index in &order {
            lanes[index].take_turn(expected, case.unit.scale)?;
        }
    }
    let mut others: Vec<_> = lanes.into_iter().map(|lane| lane.figure).collect();
    Ok(Outcome { case, ours: others.remove(ours), others })
}

struct Lane {
    contender: Contender,
    repeats: u64,
    checksum: u64,
    figure: Figure,
}

impl Lane {
    /// Lets buffers grow and compilers finish, and finds how many repeats fill a sample.
    fn warm_up(mut contender: Contender) -> Result<Self> {
        let (name, role) = (contender.name, contender.role);
        let (mut repeats, mut slow_turns, start) = (1, 0, Instant::now());
        loop {
            let turn = Instant::now();
            let Sample { checksum, .. } = (contender.sample)(repeats).context(name)?;
            let took = turn.elapsed();
            if took < SAMPLE_TIME / 2 {
                (repeats, slow_turns) = (repeats * 2, 0);
                continue;
            }
            // One slow turn may have been interrupted.
            slow_turns += 1;
            let settled = slow_turns >= 3 || took > SAMPLE_TIME * 500;
            if settled && start.elapsed() >= contender.warm_up {
                let figure = Figure { name, role, cost: f64::INFINITY, allocations: None };
                return Ok(Self { contender, repeats, checksum, figure });
            }
        }
    }

    fn take_turn(&mut self, expected: u64, scale: f64) -> Result<()> {
        let (figure, repeats) = (&mut self.figure, self.repeats as f64);
        let Sample { cost, checksum, allocations } =
            (self.contender.sample)(self.repeats).context(figure.name)?;
        ensure!(
            figure.role == Role::Floor || checksum == expected,
            "the checksum of {} is {checksum}, but ours is {expected}",
            figure.name,
        );
        figure.cost = figure.cost.min(cost / repeats / scale);
        let most = figure.allocations.unwrap_or(0.0);
        figure.allocations = allocations.map(|count| most.max(count as f64 / repeats));
        Ok(())
    }
}
