//! Who holds each partition, going by what the members say.

use super::numbering::Numbering;
use super::scratch::{NONE, words};
use super::{AssignError, Partitions, Scratch, Size};

/// Set beside a claimant when another has a claim of the same generation. [`NONE`] has it too.
const CONTESTED: u32 = 1 << 31;

/// Gathers claims. Of two on one partition, that of the later generation wins.
pub(super) struct Claims<'a> {
    claimants: &'a mut [u32],
    generations: &'a mut [u32],
    is_empty: bool,
}

impl<'a> Claims<'a> {
    pub(super) fn scratch_len(size: &Size) -> usize {
        words([(size.partitions, 1), (size.members, 1)])
    }

    pub(super) fn new(
        numbering: &Numbering<'_>,
        scratch: &mut Scratch<'a>,
    ) -> Result<Self, AssignError> {
        // Cleared by the first claim, so a fresh group never touches this memory.
        let claimants = scratch.take_dirty(numbering.slot_count())?;
        Ok(Self {
            claimants,
            generations: scratch.take(numbering.members.len(), 0)?,
            is_empty: true,
        })
    }

    /// Adds all of a classic member's claims. Those on partitions that do not exist are ignored.
    pub(super) fn add_all(
        &mut self,
        numbering: &Numbering<'_>,
        member: u32,
        generation: i32,
        mut partitions: Partitions<'_>,
    ) {
        self.generations[member as usize] = generation.cast_unsigned();
        while let Some((name, numbers)) = partitions.next_topic() {
            if let Some(topic) = numbering.find_topic(name) {
                for number in numbers {
                    self.add(numbering, member, topic, i32::from_be_bytes(*number));
                }
            }
        }
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        numbering: &Numbering<'_>,
        member: u32,
        topic: u32,
        partition: i32,
    ) {
        if self.is_empty {
            self.claimants.fill(NONE);
            self.is_empty = false;
        }
        let claimants = &mut self.claimants[numbering.slots(topic)];
        let Some(claimant) = claimants.get_mut(partition.cast_unsigned() as usize) else { return };
        if *claimant == NONE {
            *claimant = member;
            return;
        }
        let rival = *claimant & !CONTESTED;
        let generation = |member: u32| self.generations[member as usize].cast_signed();
        if generation(member) > generation(rival) {
            *claimant = member;
        } else if generation(member) == generation(rival) && member != rival {
            *claimant |= CONTESTED;
        }
    }

    pub(super) fn finish(self) -> Owners<'a> {
        if self.is_empty { Owners::default() } else { Owners(self.claimants) }
    }
}

/// The outcome of the claims, by slot.
#[derive(Clone, Copy, Default)]
pub(super) struct Owners<'a>(&'a [u32]);

impl Owners<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn get(&self, slot: usize) -> Option<u32> {
        self.0.get(slot).copied().filter(|claimant| claimant & CONTESTED == 0)
    }

    /// Takes out of `plan` whatever some other member may still be reading (KIP-429). That member
    /// revokes it and rejoins, and the next round hands it over. Returns whether there was any.
    pub(super) fn withhold_moves(&self, plan: &mut [u32], member_count: u32) -> bool {
        let mut withholds = false;
        for (planned, &claimant) in plan.iter_mut().zip(self.0) {
            let moves = (claimant != NONE) & (claimant != *planned) & (*planned < member_count);
            *planned = if moves { NONE } else { *planned };
            withholds |= moves;
        }
        withholds
    }
}
