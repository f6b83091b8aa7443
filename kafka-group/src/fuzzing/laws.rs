//! The invariants of an assignment.

use alloc::collections::BTreeMap;
use alloc::vec;

use super::case::{Case, Outcome, Partition};
use super::violation::Violation;

impl Case {
    /// Checks that each partition that is given out exists, and has one member, who subscribes to
    /// its topic.
    pub fn check_valid(&self, outcome: &Outcome) -> Result<(), Violation> {
        self.holders(outcome).map(drop)
    }

    /// Checks that the outcome is valid, and gives out every partition that has a subscriber.
    pub fn check_complete(&self, outcome: &Outcome) -> Result<(), Violation> {
        let holders = self.holders(outcome)?;
        let missing = self.wanted().into_iter().find(|partition| !holders.contains_key(partition));
        missing.map_or(Ok(()), |partition| Err(Violation::Unassigned { partition }))
    }

    /// Checks that the outcome is as even as the subscriptions allow: no chain of hand-overs leads
    /// from a member to one with two partitions fewer. `range` and `roundrobin` do not claim that.
    pub fn check_balanced(&self, outcome: &Outcome) -> Result<(), Violation> {
        for from in 0..outcome.len() {
            let (mut reached, mut next) = (vec![from], 0);
            while let Some(&giver) = reached.get(next) {
                for held in share(outcome, giver).chunk_by(|a, b| a.0 == b.0) {
                    for to in self.subscribers(held[0].0) {
                        if share(outcome, to).len() + 1 < outcome[from].len() {
                            return Err(Violation::Unbalanced { from, to });
                        }
                        if !reached.contains(&to) {
                            reached.push(to);
                        }
                    }
                }
                next += 1;
            }
        }
        Ok(())
    }

    /// Checks that the outcome is valid, and that no partition has left an [owner](Self::owners)
    /// who could have it back at no cost to the balance: outright, or in exchange for one that is
    /// new to that owner. A partition may leave an owner in whose rack it has no replica.
    pub fn check_sticky(&self, outcome: &Outcome) -> Result<(), Violation> {
        let (holders, owners) = (self.holders(outcome)?, self.owners());
        for (&partition, &owner) in &owners {
            let Some(&holder) = holders.get(&partition).filter(|&&it| it != owner) else {
                continue;
            };
            let is_exchangeable =
                |other: &Partition| owners.get(other) != Some(&owner) && self.wants(holder, *other);
            let is_free = share(outcome, owner).len() < outcome[holder].len()
                || share(outcome, owner).iter().any(is_exchangeable);
            if is_free && self.wants(owner, partition) && self.is_local(owner, partition) {
                return Err(Violation::NeedlessMove { owner, partition });
            }
        }
        Ok(())
    }

    /// The member that each partition went to, if the outcome is valid.
    fn holders(&self, outcome: &Outcome) -> Result<BTreeMap<Partition, usize>, Violation> {
        let mut holders = BTreeMap::new();
        for (member, partitions) in outcome.iter().enumerate() {
            for &partition in partitions {
                if !self.wants(member, partition) {
                    return Err(Violation::NotWanted { member, partition });
                }
                if let Some(first) = holders.insert(partition, member) {
                    return Err(Violation::GivenTwice { members: [first, member], partition });
                }
            }
        }
        Ok(holders)
    }

    fn wants(&self, member: usize, partition: Partition) -> bool {
        self.racks_of(partition).is_some()
            && self.members.get(member).is_some_and(|it| it.topics.contains(&partition.0))
    }

    fn is_local(&self, member: usize, partition: Partition) -> bool {
        let racks = self.racks_of(partition).unwrap_or(0);
        let has_replica =
            |rack| (0..).zip(Self::RACKS).any(|it| it.1 == rack && racks >> it.0 & 1 == 1);
        self.members[member].rack.as_deref().is_none_or(has_replica)
    }

    fn racks_of(&self, (topic, number): Partition) -> Option<u64> {
        self.topics.get(topic as usize)?.replicas.get(usize::try_from(number).ok()?).copied()
    }
}

fn share(outcome: &Outcome, member: usize) -> &[Partition] {
    outcome.get(member).map_or(&[], |partitions| partitions)
}
