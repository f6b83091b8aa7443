//! The racks of the group's partitions, which a leader keeps until it has assigned (KIP-881).
//!
//! Each partition has a mask, with a bit for each of the rack names that holds a replica.

use crate::member::common::Common;
use crate::member::protocol::Replicas;
use crate::member::text::{Chunks, Field, Fields};
use crate::member::topics::Layout;
use crate::storage::{Full, Limits, Rows, Storage, Table};

/// Summed over a topic's replicas, so that their order does not matter.
pub(super) fn digest((partition, rack): (i32, &str)) -> u32 {
    let bytes = rack.bytes().chain(partition.to_be_bytes());
    let fnv = bytes
        .fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    // FNV is nearly linear in its last byte, so two partitions that swap racks could cancel out.
    fastrand::Rng::with_seed(fnv.into()).u32(..)
}

pub(super) struct Racks<S: Storage> {
    masks: Rows<S::Racks>,
}

impl<S: Storage> Racks<S> {
    pub(super) const fn new() -> Self {
        Self { masks: Rows::new(Table::Racks) }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.masks.reset(limits);
    }

    /// Those of a topic start at its [`Layout::racks_start`].
    pub(super) fn masks(&self) -> &[u64] {
        &self.masks
    }

    pub(super) fn clear(&mut self, common: &mut Common<S>) {
        self.masks.clear();
        common.fields.clear(Field::RackNames);
        common.topics.iter_mut().for_each(|topic| topic.layout.racks_start = None);
    }

    pub(super) fn record(
        &mut self,
        fields: &mut Fields<S>,
        layout: &mut Layout,
        partitions: u32,
        replicas: Replicas<'_, '_>,
    ) -> Result<(), Full> {
        let earlier =
            layout.racks_start.take().filter(|_| layout.assigned_partitions == partitions);
        let mut replicas = replicas.peekable();
        if replicas.peek().is_none() {
            return Ok(());
        }
        // The topic may come in several responses, while another keeps the leader waiting.
        let start = earlier.map_or(self.masks.len(), |start| start as usize);
        self.masks.extend(if earlier.is_some() { 0 } else { partitions as usize })?;
        let masks = &mut self.masks[start..start + partitions as usize];
        masks.fill(0);
        layout.racks_start = Some(start as u32);
        for (partition, rack) in replicas {
            let bit = rack_bit(fields, rack)?;
            if let Some(mask) = usize::try_from(partition).ok().and_then(|it| masks.get_mut(it)) {
                *mask |= bit;
            }
        }
        Ok(())
    }
}

/// Racks beyond the 64th get no bit, and so count as remote for every member.
fn rack_bit<S: Storage>(fields: &mut Fields<S>, rack: &str) -> Result<u64, Full> {
    let names = fields.raw(Field::RackNames);
    let index = Chunks(names).take_while(|name| *name != rack.as_bytes()).count();
    let Some(bit) = 1_u64.checked_shl(index as u32) else { return Ok(0) };
    if Chunks(names).nth(index).is_none() {
        let end = names.len();
        let names = fields.resize(Field::RackNames, end + Chunks::HEADER + rack.len())?;
        Chunks::frame(&mut names[end..]).copy_from_slice(rack.as_bytes());
    }
    Ok(bit)
}
