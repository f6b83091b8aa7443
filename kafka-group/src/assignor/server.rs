//! Assignment on the coordinator (KIP-848).
//!
//! Any [`Assignor`] can run here; Kafka's brokers offer [`Uniform`] and [`Range`](super::Range).
//! Nothing is withheld, because the coordinator itself hands a partition over only once it has
//! been released.

use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;

use super::claims::Claims;
use super::numbering::Numbering;
use super::scratch::{counts_to_starts, name_capacity, words};
use super::subscribers::SubscriberSets;
use super::{AssignError, Assignor, Group, Plan, Scratch, Size, Topic, View, sticky, strategy};

/// `uniform`: as even a share as the subscriptions allow, reached with the fewest moves.
///
/// As in Kafka, a member that must give up part of a topic keeps its lowest partitions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Uniform;

impl Assignor for Uniform {
    fn name(&self) -> &str {
        "uniform"
    }

    fn scratch_len(&self, size: &Size) -> usize {
        sticky::scratch_len(size).saturating_add(size.members)
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        let kept = scratch.take(view.member_count() as usize, 0)?;
        sticky::assign(view, view.owners, plan, scratch)?;
        if !view.owners.is_empty() {
            (0..view.topic_count()).for_each(|topic| keep_lowest(view, topic, plan, kept));
        }
        Ok(())
    }
}

/// Changes which of a topic's partitions each owner keeps, and not how many anyone keeps or gets.
/// `kept` has a count for each member, which is zero before and after.
fn keep_lowest(view: &View<'_>, topic: u32, plan: &mut Plan<'_>, kept: &mut [u32]) {
    let owners = || view.numbering.slots(topic).map(|slot| view.owners.get(slot));
    let planned = plan.topic_mut(topic);
    for (&member, owner) in planned.iter().zip(owners()) {
        if owner == Some(member) {
            kept[member as usize] += 1;
        }
    }
    // The members from whom a low partition has been taken back, and who get a high one for it.
    let mut owed = VecDeque::new();
    for (member, owner) in planned.iter_mut().zip(owners()) {
        let Some(owner) = owner else { continue };
        if kept[owner as usize] > 0 {
            kept[owner as usize] -= 1;
            if *member != owner {
                owed.push_back(core::mem::replace(member, owner));
            }
        } else if *member == owner {
            *member = owed.pop_front().unwrap_or(owner);
        }
    }
}

/// A member of a KIP-848 group. Topics are indexes into the list given to [`assign`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Member<'a> {
    identity: super::Member<'a>,
    topics: &'a [u32],
    assigned: &'a [(u32, i32)],
}

impl<'a> Member<'a> {
    /// A member that subscribes to `topics`, by name or by regex, in any order.
    pub const fn new(id: &'a str, topics: &'a [u32]) -> Self {
        Self { identity: super::Member::new(id, &[]), topics, assigned: &[] }
    }

    /// Sets `group.instance.id`.
    pub const fn with_instance_id(mut self, instance_id: Option<&'a str>) -> Self {
        self.identity.instance_id = instance_id;
        self
    }

    /// Sets `client.rack`, which the built-in assignors ignore here, as the broker's do.
    pub const fn with_rack(mut self, rack: Option<&'a str>) -> Self {
        self.identity.rack = rack;
        self
    }

    /// Sets its last target, as (topic, partition). Pairs that no longer exist are ignored.
    pub const fn with_assigned(mut self, assigned: &'a [(u32, i32)]) -> Self {
        self.assigned = assigned;
        self
    }
}

/// A group's target assignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Where each member's partitions start and end.
    spans: Vec<(u32, u32)>,
    partitions: Vec<(u32, i32)>,
}

impl Target {
    /// The (topic, partition) pairs of the member at this index, by topic name and then number.
    pub fn partitions(&self, member: usize) -> &[(u32, i32)] {
        let (start, end) = self.spans.get(member).copied().unwrap_or_default();
        &self.partitions[start as usize..end as usize]
    }

    fn new(numbering: &Numbering<'_>, plan: &[u32]) -> Self {
        let mut cursors = vec![0; numbering.members.len()];
        for &member in plan {
            if let Some(count) = cursors.get_mut(member as usize) {
                *count += 1;
            }
        }
        let mut partitions = vec![(0, 0); counts_to_starts(&mut cursors) as usize];
        for (topic, &index) in (0..).zip(numbering.topics) {
            for (partition, &member) in (0..).zip(&plan[numbering.slots(topic)]) {
                if let Some(next) = cursors.get_mut(member as usize) {
                    partitions[*next as usize] = (index, partition);
                    *next += 1;
                }
            }
        }
        let mut spans = vec![(0, 0); cursors.len()];
        let mut start = 0;
        for (&index, &end) in numbering.members.iter().zip(&cursors) {
            spans[index as usize] = (start, end);
            start = end;
        }
        Self { spans, partitions }
    }
}

/// Computes a new target. It does not depend on the order of `topics` or `members`.
pub fn assign(
    assignor: &dyn Assignor,
    topics: &[Topic<'_>],
    members: &[Member<'_>],
) -> Result<Target, AssignError> {
    let tables = Tables { topics, members };
    let size = Size::of(&tables, members.iter().map(|member| member.topics.len()).sum());
    if size.partitions > i32::MAX as usize {
        return Err(AssignError::TooLarge);
    }
    let len = words([
        (Numbering::scratch_len(&size), 1),
        (SubscriberSets::scratch_len(&size), 1),
        (Claims::scratch_len(&size), 1),
        (size.topics, 1),
        (size.partitions, 1),
        (assignor.scratch_len(&size), 1),
    ]);
    if len > isize::MAX as usize / size_of::<u32>() {
        return Err(AssignError::TooLarge);
    }
    run(assignor, &tables, &mut Scratch::new(&mut vec![0; len]))
        .map_err(|error| name_capacity(error, len, || len.saturating_add(1)))
}

fn run<'a>(
    assignor: &dyn Assignor,
    tables: &'a Tables<'_>,
    scratch: &mut Scratch<'a>,
) -> Result<Target, AssignError> {
    let numbering = Numbering::new(tables, scratch)?;
    let numbers = scratch.take(numbering.topics.len(), 0)?;
    (0..).zip(numbering.topics).for_each(|(number, &index)| numbers[index as usize] = number);

    let mut claims = Claims::new(&numbering, scratch)?;
    let subscriber_sets =
        SubscriberSets::new(numbering.members.len(), numbers.len(), scratch, |runs| {
            let mut current: &[u32] = &[];
            for (member, &index) in (0..).zip(numbering.members) {
                let Member { topics, assigned, .. } = tables.members[index as usize];
                if !core::ptr::eq(topics, current) && topics != current {
                    if topics.iter().any(|&topic| topic as usize >= numbers.len()) {
                        return Err(AssignError::UnknownTopic { member: index as usize });
                    }
                    runs.start(member, topics.iter().map(|&topic| numbers[topic as usize]))?;
                    current = topics;
                }
                for &(topic, partition) in assigned {
                    if let Some(&topic) = numbers.get(topic as usize) {
                        claims.add(&numbering, member, topic, partition);
                    }
                }
            }
            Ok(())
        })?;

    let view = View { numbering, subscriber_sets, owners: claims.finish(), racks: &[] };
    Ok(Target::new(&numbering, strategy::run(assignor, &view, scratch)?))
}

struct Tables<'a> {
    topics: &'a [Topic<'a>],
    members: &'a [Member<'a>],
}

impl Group for Tables<'_> {
    fn member_count(&self) -> usize {
        self.members.len()
    }

    fn member(&self, index: usize) -> super::Member<'_> {
        self.members[index].identity
    }

    fn topic_count(&self) -> usize {
        self.topics.len()
    }

    fn topic(&self, index: usize) -> Topic<'_> {
        self.topics[index]
    }
}
