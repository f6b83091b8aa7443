//! The offsets that a `records_consumed` or `offsets_acknowledged` line lists.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Offsets of the one topic. An offset may be there more than once.
#[derive(Debug, Default)]
pub struct Offsets {
    counts: BTreeMap<(i32, i64), u64>,
    len: u64,
}

impl Offsets {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn add(&mut self, partition: i32, offset: i64) {
        *self.counts.entry((partition, offset)).or_default() += 1;
        self.len += 1;
    }

    /// Takes out, once each, those that lie in this inclusive range.
    pub fn take(&mut self, partition: i32, first: i64, last: i64) -> Self {
        let mut taken = Self::default();
        for (&(_, offset), count) in self.counts.range_mut((partition, first)..=(partition, last)) {
            taken.add(partition, offset);
            *count -= 1;
        }
        for place in taken.counts.keys() {
            if self.counts[place] == 0 {
                self.counts.remove(place);
            }
        }
        self.len -= taken.len;
        taken
    }

    /// The fields `count` and `partitions`.
    pub fn fields(&self, topic: &str) -> Vec<(&'static str, Value)> {
        let mut by_partition = BTreeMap::<i32, Vec<i64>>::new();
        for &(partition, offset) in self.counts.keys() {
            by_partition.entry(partition).or_default().push(offset);
        }
        let partitions = by_partition.iter().map(|(partition, offsets)| {
            json!({"topic": topic, "partition": partition, "count": offsets.len(), "offsets": offsets})
        });
        vec![("count", json!(self.counts.len())), ("partitions", partitions.collect())]
    }

    pub fn contains(&self, partition: i32, offset: i64) -> bool {
        self.counts.contains_key(&(partition, offset))
    }
}
