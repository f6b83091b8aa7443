//! The racks of the group's partitions, which a leader keeps until it has assigned (KIP-881).
//!
//! Each partition has a mask, with a bit for each of the rack names that holds a replica.

use super::Member;
use super::text::{Chunks, Field};
use crate::storage::{Full, Storage};

/// Summed over a topic's replicas, so that their order does not matter.
pub(super) fn digest((partition, rack): (i32, &str)) -> u32 {
    let bytes = rack.bytes().chain(partition.to_be_bytes());
    let fnv = bytes
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    // FNV is nearly linear in its last byte, so two partitions that swap racks could cancel out.
    fastrand::Rng::with_seed(fnv.into()).u32(..)
}

impl<S: Storage> Member<S> {
    /// Racks only save traffic, so a leader with no room for them assigns without.
    pub(super) fn record_racks(
        &mut self,
        topic: usize,
        partitions: u32,
        replicas: &mut dyn Iterator<Item = (i32, &str)>,
    ) {
        if let Err(full) = self.append_racks(topic, partitions as usize, replicas) {
            self.warn(full.into());
            self.state.duty.uses_racks = false;
            self.forget_racks();
        }
    }

    pub(super) fn forget_racks(&mut self) {
        self.leader.racks.clear();
        self.fields.clear(Field::RackNames);
        self.topics.rows.iter_mut().for_each(|topic| topic.racks_at = None);
    }

    fn append_racks(
        &mut self,
        topic: usize,
        partitions: usize,
        replicas: &mut dyn Iterator<Item = (i32, &str)>,
    ) -> Result<(), Full> {
        let row = &mut self.topics.rows[topic];
        let earlier = row.racks_at.take().filter(|_| row.partitions as usize == partitions);
        let mut replicas = replicas.peekable();
        if replicas.peek().is_none() {
            return Ok(());
        }
        // The topic may come in several responses, while another keeps the leader waiting.
        let start = earlier.map_or(self.leader.racks.len(), |start| start as usize);
        self.leader.racks.extend(if earlier.is_some() { 0 } else { partitions })?;
        self.leader.racks[start..start + partitions].fill(0);
        self.topics.rows[topic].racks_at = Some(start as u32);
        for (partition, rack) in replicas {
            let bit = self.rack_bit(rack)?;
            if let Ok(partition) = usize::try_from(partition)
                && let Some(mask) = self.leader.racks[start..start + partitions].get_mut(partition)
            {
                *mask |= bit;
            }
        }
        Ok(())
    }

    /// Racks beyond the 64th get no bit, and so count as remote for every member.
    fn rack_bit(&mut self, rack: &str) -> Result<u64, Full> {
        let names = self.fields.raw(Field::RackNames);
        let index = Chunks(names).take_while(|name| *name != rack.as_bytes()).count();
        let Some(bit) = 1_u64.checked_shl(index as u32) else { return Ok(0) };
        if Chunks(names).nth(index).is_none() {
            let end = names.len();
            let names = self.fields.resize(Field::RackNames, end + Chunks::HEADER + rack.len())?;
            Chunks::frame(&mut names[end..]).copy_from_slice(rack.as_bytes());
        }
        Ok(bit)
    }
}
