//! How often each thing happened, and how often each check was made.

use std::collections::BTreeMap;
use std::fmt;

use super::rule::Rule;

/// Counts of faults, states and events, each under a heading, and of checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    counts: BTreeMap<(&'static str, &'static str), u64>,
    /// By rule, how often it was checked.
    made: [u64; Rule::TEXTS.len()],
    /// How often a rule did not hold, for a reason that the guarantees allow.
    excused: BTreeMap<(usize, &'static str), u64>,
}

impl Default for Tally {
    fn default() -> Self {
        let (counts, excused) = Default::default();
        Self { counts, made: [0; Rule::TEXTS.len()], excused }
    }
}

impl Tally {
    pub(super) fn add(&mut self, heading: &'static str, name: &'static str, count: u64) {
        *self.counts.entry((heading, name)).or_default() += count;
    }

    pub(super) fn count_check(&mut self, rule: Rule) {
        self.made[rule as usize] += 1;
    }

    pub(super) fn excuse(&mut self, rule: Rule, reason: &'static str) {
        self.count_check(rule);
        *self.excused.entry((rule as usize, reason)).or_default() += 1;
    }

    /// Adds the counts of another run.
    pub fn merge(&mut self, other: &Self) {
        other.counts.iter().for_each(|(&(heading, name), &count)| self.add(heading, name, count));
        self.made.iter_mut().zip(other.made).for_each(|(ours, theirs)| *ours += theirs);
        for (&key, &count) in &other.excused {
            *self.excused.entry(key).or_default() += count;
        }
    }

    /// One count.
    pub fn count(&self, heading: &'static str, name: &'static str) -> u64 {
        self.counts.get(&(heading, name)).copied().unwrap_or(0)
    }

    /// The counts under one heading, by name.
    pub fn under(&self, heading: &str) -> impl Iterator<Item = (&'static str, u64)> {
        let entries = self.counts.iter().filter(move |((other, _), _)| *other == heading);
        entries.map(|(&(_, name), &count)| (name, count))
    }

    /// Each check, with how often it was made and how many of those times were excused.
    pub fn checks(&self) -> impl Iterator<Item = (&'static str, u64, u64)> {
        let excused = |rule| self.excuses(rule).map(|(_, count)| count).sum();
        (0..self.made.len()).map(move |rule| (Rule::TEXTS[rule], self.made[rule], excused(rule)))
    }

    fn excuses(&self, rule: usize) -> impl Iterator<Item = (&'static str, u64)> {
        self.excused.range((rule, "")..(rule + 1, "")).map(|(&(_, why), &count)| (why, count))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = [
            "seeds",
            "producers",
            "transactional producers",
            "groups of pipelines",
            "share groups",
        ];
        let runs = kinds.map(|kind| self.count("run", kind)).into_iter().fold(1, u64::max) as f64;
        let mut last = "";
        for (&(heading, name), &count) in &self.counts {
            if std::mem::replace(&mut last, heading) != heading {
                writeln!(f, "{heading:<62}{:>12}{:>10}", "in all", "a seed")?;
            }
            writeln!(f, "  {name:<60}{count:>12}{:>10.2}", count as f64 / runs)?;
        }
        if self.count("run", "seeds") == 0 {
            // Only groups of consumers count their checks.
            return Ok(());
        }
        writeln!(f, "{:<62}{:>12}{:>10}", "check", "made", "excused")?;
        for (rule, (text, made, excused)) in self.checks().enumerate() {
            let share = |count| 100.0 * count as f64 / made.max(1) as f64;
            writeln!(f, "  {text:<60}{made:>12}{:>9.2}%", share(excused))?;
            for (why, count) in self.excuses(rule) {
                writeln!(f, "      {why:<56}{count:>12}{:>9.2}%", share(count))?;
            }
        }
        Ok(())
    }
}
