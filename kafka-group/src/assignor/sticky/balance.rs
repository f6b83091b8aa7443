//! How many partitions each member has in the evenest assignments.
//!
//! Let every member take the average load. If partitions are left over, those that compete for the
//! same members form, with those members, a crowded *block*: no even assignment sends it any other
//! partition. Cut the arcs into it and treat both sides the same way. In the end each block's
//! loads differ by at most one, and every flow that respects the cuts and those loads is as even
//! as can be: no chain of moves takes a partition from a member to one that has two fewer.

use super::network::Network;
use crate::assignor::scratch::words;
use crate::assignor::{AssignError, Scratch};

pub(super) fn scratch_len(nodes: usize, members: usize) -> usize {
    words([(nodes, 2), (members, 1)])
}

/// Cuts the arcs between blocks, and returns each member's floor: it gets that or one more.
///
/// The members are the first nodes of `network`, whose surpluses are the partitions.
pub(super) fn floors<'s>(
    network: &mut Network<'_>,
    member_count: u32,
    scratch: &mut Scratch<'s>,
) -> Result<&'s [u32], AssignError> {
    let quotas = scratch.take(member_count as usize, 0)?;
    // Each block is a stretch of `nodes`, and `ends` has its end at its start.
    let nodes = scratch.take_indexes(network.node_count() as usize)?;
    let ends = scratch.take(nodes.len(), nodes.len() as u32)?;

    let mut start = 0;
    while start < nodes.len() {
        let end = ends[start] as usize;
        let block = &mut nodes[start..end];
        let (mut members, mut partitions) = (0, 0i64);
        for &node in &*block {
            let quota = quotas.get(node as usize);
            members += u32::from(quota.is_some());
            partitions += i64::from(network.surplus(node)) + quota.map_or(0, |&q| i64::from(q));
        }
        let (partitions, members) = (partitions as u32, members.max(1));

        let ceiling = partitions.div_ceil(members);
        if !fits(network, block, quotas, ceiling) {
            let middle = start + network.cut_off_reached(block);
            (ends[start], ends[middle]) = (middle as u32, end as u32);
        } else if partitions % members == 0 {
            start = end;
        } else {
            // Those that overflow one step lower are a finished block; the rest have less.
            fits(network, block, quotas, ceiling - 1);
            start += network.cut_off_reached(block);
            if start < end {
                ends[start] = end as u32;
            }
        }
    }
    Ok(quotas)
}

/// Whether the block's partitions all find a member when each may have `quota`.
fn fits(network: &mut Network<'_>, block: &[u32], quotas: &mut [u32], quota: u32) -> bool {
    for &node in block {
        if let Some(old) = quotas.get_mut(node as usize) {
            network.add_surplus(node, old.cast_signed() - quota.cast_signed());
            *old = quota;
        }
    }
    network.flow_freely(block)
}
