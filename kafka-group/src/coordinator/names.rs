//! A set of topic names in two allocations.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

/// Sorted and distinct. A set of strings would take about ten times the size of a short name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Names {
    /// Where in `text` each name ends.
    ends: Box<[usize]>,
    text: Box<str>,
}

impl Names {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut names = Vec::from_iter(names);
        names.sort_unstable();
        names.dedup();
        let ends = names.iter().scan(0, |end, name| {
            *end += name.len();
            Some(*end)
        });
        Self { ends: ends.collect(), text: names.concat().into() }
    }

    pub fn from_set(names: &BTreeSet<String>) -> Self {
        Self::new(names.iter().map(String::as_str))
    }

    pub fn to_set(&self) -> BTreeSet<String> {
        self.iter().map(String::from).collect()
    }

    /// The most that a set of these takes.
    pub fn bytes_of<'a>(names: impl IntoIterator<Item = &'a str>) -> usize {
        names.into_iter().map(|name| name.len() + size_of::<usize>()).sum()
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.ends)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn contains(&self, name: &str) -> bool {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) < name { low = middle + 1 } else { high = middle }
        }
        low < self.len() && self.get(low) == name
    }

    fn get(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }
}
