//! The members of a classic group, which its leader keeps from the join until it has assigned.

use core::ops::Range;

use super::reply::Peer;
use super::text::utf8;
use crate::storage::{Full, Limits, Rows, Storage, Table};

/// A range of a byte table.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span(u32, u32);

impl Span {
    fn of(self, bytes: &[u8]) -> &[u8] {
        bytes.get(self.0 as usize..self.1 as usize).unwrap_or_default()
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct PeerRow {
    member_id: Span,
    instance_id: Span,
    metadata: Span,
    /// In the bytes of the SyncGroup request. The others are in [`Peers::received`].
    assignment: Span,
}

pub(super) struct Peers<S: Storage> {
    rows: Rows<S::Members<PeerRow>>,
    /// The members' ids and metadata. After the sync the room serves for an opaque assignment.
    received: Rows<S::Blobs>,
}

impl<S: Storage> Peers<S> {
    pub(super) const fn new() -> Self {
        Self { rows: Rows::new(Table::Members), received: Rows::new(Table::Blobs) }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.rows.reset(limits);
        self.received.reset(limits);
    }

    pub(super) fn list(&self) -> PeerList<'_> {
        PeerList { rows: &self.rows, received: &self.received }
    }

    pub(super) fn replace(
        &mut self,
        members: &mut dyn Iterator<Item = Peer<'_>>,
    ) -> Result<(), Full> {
        self.rows.clear();
        self.received.clear();
        let (mut count, mut bytes, mut result) = (0, 0_usize, Ok(()));
        for peer in members {
            let parts = [
                peer.member_id.as_bytes(),
                peer.instance_id.unwrap_or_default().as_bytes(),
                peer.metadata,
            ];
            count += 1;
            bytes = parts.iter().fold(bytes, |sum, part| sum.saturating_add(part.len()));
            result = result.and_then(|()| self.push(parts));
        }
        // Report what the whole group needs, not just the first member that did not fit.
        result.map_err(|_| {
            if count > self.rows.limit() {
                self.rows.full(count)
            } else {
                self.received.full(bytes)
            }
        })
    }

    fn push(&mut self, [member_id, instance_id, metadata]: [&[u8]; 3]) -> Result<(), Full> {
        self.rows.push(PeerRow {
            member_id: self.received.append(member_id)?.into(),
            instance_id: self.received.append(instance_id)?.into(),
            metadata: self.received.append(metadata)?.into(),
            assignment: Span::default(),
        })
    }

    /// The members' indexes, for [`PeerList::search`].
    pub(super) fn sorted_by_id(&self) -> Result<Rows<S::Members<u32>>, Full> {
        let mut order = Rows::<S::Members<u32>>::like(&self.rows);
        (0..self.rows.len() as u32).try_for_each(|index| order.push(index))?;
        crate::sort::by_key(&mut order, |&index| (self.list().id(index), index));
        Ok(order)
    }

    /// Says where in the SyncGroup request the assignment of the member at `index` is.
    pub(super) fn set_assignment(&mut self, index: usize, assignment: Span) {
        self.rows[index].assignment = assignment;
    }

    pub(super) fn clear_assignments(&mut self) {
        self.rows.iter_mut().for_each(|row| row.assignment = Span::default());
    }

    /// Forgets the members, and keeps this member's own opaque assignment in their place.
    pub(super) fn keep_opaque_assignment(&mut self, bytes: &[u8]) -> Result<(), Full> {
        self.rows.clear();
        self.received.clear();
        self.received.append(bytes).map(drop)
    }

    pub(super) fn opaque_assignment(&self) -> &[u8] {
        &self.received
    }
}

/// A view of [`Peers`] that does not depend on the storage.
#[derive(Clone, Copy, Default)]
pub(super) struct PeerList<'a> {
    rows: &'a [PeerRow],
    received: &'a [u8],
}

impl<'a> PeerList<'a> {
    pub(super) fn len(self) -> usize {
        self.rows.len()
    }

    pub(super) fn get(self, index: usize) -> Peer<'a> {
        let PeerRow { member_id, instance_id, metadata, .. } = self.rows[index];
        let instance_id = Some(utf8(instance_id.of(self.received))).filter(|id| !id.is_empty());
        Peer::new(utf8(member_id.of(self.received)), instance_id, metadata.of(self.received))
    }

    pub(super) fn iter(self) -> impl Iterator<Item = Peer<'a>> + Clone {
        (0..self.len()).map(move |index| self.get(index))
    }

    pub(super) fn find(self, member_id: &str) -> Option<usize> {
        self.rows.iter().position(|row| row.member_id.of(self.received) == member_id.as_bytes())
    }

    /// As [`find`](Self::find), by a binary search in the `order` of [`Peers::sorted_by_id`].
    pub(super) fn search(self, order: &[u32], member_id: &str) -> Option<usize> {
        let id = member_id.as_bytes();
        let index = *order.get(order.partition_point(|&index| self.id(index) < id))?;
        (self.id(index) == id).then_some(index as usize)
    }

    fn id(self, index: u32) -> &'a [u8] {
        self.rows[index as usize].member_id.of(self.received)
    }

    /// `bytes` are those that the assignments' spans refer to.
    pub(super) fn assignments(self, bytes: &'a [u8]) -> Assignments<'a> {
        Assignments { peers: self, bytes }
    }
}

/// The member id and assignment of each member in a leader's SyncGroup request.
#[derive(Clone)]
pub struct Assignments<'a> {
    peers: PeerList<'a>,
    bytes: &'a [u8],
}

impl<'a> Iterator for Assignments<'a> {
    type Item = (&'a str, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let row = self.peers.rows.split_off_first()?;
        Some((utf8(row.member_id.of(self.peers.received)), row.assignment.of(self.bytes)))
    }
}

debug_as_list!(Assignments);
