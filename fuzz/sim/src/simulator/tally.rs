//! How often each thing happened.

use std::collections::BTreeMap;
use std::fmt;

/// Counts of faults, states and events, each under a heading.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(BTreeMap<(&'static str, &'static str), u64>);

impl Tally {
    pub(super) fn add(&mut self, heading: &'static str, name: &'static str, count: u64) {
        *self.0.entry((heading, name)).or_default() += count;
    }

    /// Adds the counts of another run.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(&(heading, name), &count)| self.add(heading, name, count));
    }

    /// One count.
    pub fn count(&self, heading: &'static str, name: &'static str) -> u64 {
        self.0.get(&(heading, name)).copied().unwrap_or(0)
    }

    /// The counts under one heading, by name.
    pub fn under(&self, heading: &str) -> impl Iterator<Item = (&'static str, u64)> {
        let entries = self.0.iter().filter(move |((other, _), _)| *other == heading);
        entries.map(|(&(_, name), &count)| (name, count))
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.count("run", "seeds").max(1) as f64;
        let mut last = "";
        for (&(heading, name), &count) in &self.0 {
            if std::mem::replace(&mut last, heading) != heading {
                writeln!(f, "{heading:<54}{:>12}{:>10}", "in all", "a seed")?;
            }
            writeln!(f, "  {name:<52}{count:>12}{:>10.2}", count as f64 / runs)?;
        }
        Ok(())
    }
}
