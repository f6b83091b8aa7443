//! Who subscribes to what.
//!
//! Topics that have the same subscribers share one *subscriber set*. A *run* is a stretch of
//! neighbouring members with the same subscription. Most groups have one of each, however many
//! members and topics there are, and then no table here grows with their product.

use super::scratch::{Growing, NONE, counts_to_starts, words};
use super::{AssignError, Scratch, Size};

#[derive(Clone, Copy)]
pub(super) struct SubscriberSets<'a> {
    of_topic: &'a [u32],
    /// Where each set starts in `members`, then where the last one ends.
    starts: &'a [u32],
    members: &'a [u32],
}

/// Takes the members' subscriptions, in the members' order.
pub(super) struct Runs<'r, 'g> {
    /// The first member and the first entry of each run.
    runs: &'r mut [[u32; 2]],
    len: usize,
    /// The topics of each run.
    entries: &'r mut Growing<'g>,
    /// The last run that named each topic.
    seen: &'r mut [u32],
}

impl Runs<'_, '_> {
    /// Starts a run: `member` and those after it subscribe to `topics`, until the next call.
    pub(super) fn start(
        &mut self,
        member: u32,
        topics: impl Iterator<Item = u32>,
    ) -> Result<(), AssignError> {
        let run = self.len as u32;
        self.runs[self.len] = [member, self.entries.len()];
        self.len += 1;
        for topic in topics {
            if core::mem::replace(&mut self.seen[topic as usize], run) != run {
                self.entries.push([topic])?;
            }
        }
        Ok(())
    }
}

impl<'a> SubscriberSets<'a> {
    pub(super) fn scratch_len(size: &Size) -> usize {
        words([(size.members, 2), (size.topics, 4), (size.subscriptions, 3), (1, 4)])
    }

    pub(super) fn new(
        member_count: usize,
        topic_count: usize,
        scratch: &mut Scratch<'a>,
        read: impl FnOnce(&mut Runs<'_, '_>) -> Result<(), AssignError>,
    ) -> Result<Self, AssignError> {
        let runs = scratch.take_rows(member_count + 1, [0; 2])?;
        let of_topic = scratch.take(topic_count, NONE)?;
        let mut run_count = 0;
        let entries = scratch.collect(|entries| {
            let mut runs = Runs { runs, len: 0, entries, seen: of_topic };
            read(&mut runs)?;
            run_count = runs.len;
            Ok(())
        })?;
        runs[run_count] = [member_count as u32, entries.len() as u32];

        // Turn each run's topics into each topic's runs.
        let bounds = scratch.take(topic_count + 1, 0)?;
        entries.iter().for_each(|&topic| bounds[topic as usize + 1] += 1);
        counts_to_starts(&mut bounds[1..]);
        let transposed = scratch.take_dirty(entries.len())?;
        for run in 0..run_count {
            for &topic in &entries[runs[run][1] as usize..runs[run + 1][1] as usize] {
                let next = &mut bounds[topic as usize + 1];
                transposed[*next as usize] = run as u32;
                *next += 1;
            }
        }
        let runs_of = |topic: u32| {
            &transposed[bounds[topic as usize] as usize..bounds[topic as usize + 1] as usize]
        };

        // Sorting brings together the topics that have the same runs.
        let topics = scratch.take_indexes(topic_count)?;
        crate::sort::by_key(topics, |&topic| runs_of(topic));
        let starts = scratch.take(topic_count + 1, 0)?;
        let mut count = 0;
        let members = scratch.collect(|members| {
            for alike in topics.chunk_by(|&a, &b| runs_of(a) == runs_of(b)) {
                alike.iter().for_each(|&topic| of_topic[topic as usize] = count as u32);
                for &run in runs_of(alike[0]) {
                    (runs[run as usize][0]..runs[run as usize + 1][0])
                        .try_for_each(|member| members.push([member]))?;
                }
                count += 1;
                starts[count] = members.len();
            }
            Ok(())
        })?;
        Ok(Self { of_topic, starts: &starts[..=count], members })
    }

    pub(super) fn count(&self) -> u32 {
        self.starts.len() as u32 - 1
    }

    pub(super) fn of_topic(&self, topic: u32) -> Option<u32> {
        self.of_topic.get(topic as usize).copied()
    }

    /// In ascending order.
    pub(super) fn members(&self, subscriber_set: u32) -> &'a [u32] {
        let subscriber_set = subscriber_set as usize;
        &self.members
            [self.starts[subscriber_set] as usize..self.starts[subscriber_set + 1] as usize]
    }
}
