//! Classic groups of other protocol types, such as Connect's, whose bytes only the host can read.

use core::time::Duration;

use super::error::Error;
use super::ownership::Slot;
use super::reply::Peer;
use super::text::{Chunks, Field};
use super::{Member, Stage};
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// Joins a group of an opaque protocol type, with the name and metadata of each protocol on
    /// offer, best first. If they differ from the last, it rejoins. An error changes nothing.
    ///
    /// The events are those of an eager consumer, with no partitions in them: after
    /// [`Assigned`](super::Event::Assigned) read [`opaque_assignment`](Self::opaque_assignment),
    /// and after [`Revoke`](super::Event::Revoke) offer new metadata, if any, and release.
    pub fn offer(&mut self, now: Duration, protocols: &[(&str, &[u8])]) -> Result<(), Error> {
        self.handle_timeout(now);
        self.check_open()?;
        if !self.settings.opaque {
            return Err(Error::misuse(
                "the consumer protocol type has its own metadata; call `subscribe`",
            ));
        }
        if protocols.is_empty() || protocols.iter().any(|(name, _)| name.len() > i16::MAX as usize)
        {
            return Err(Error::misuse(
                "offer at least one protocol, with a name of up to 32767 bytes",
            ));
        }
        let chunks = protocols.iter().flat_map(|(name, metadata)| [name.as_bytes(), metadata]);
        if chunks.clone().eq(Chunks(self.fields.raw(Field::Offers))) {
            return Ok(());
        }
        let framed = |chunk: &[u8]| Chunks::HEADER + chunk.len();
        let len = chunks.clone().map(framed).fold(0, usize::saturating_add);
        let mut room = self.fields.resize(Field::Offers, len)?;
        for chunk in chunks {
            let (this, rest) = room.split_at_mut(framed(chunk));
            Chunks::frame(this).copy_from_slice(chunk);
            room = rest;
        }
        self.subscription_changed();
        Ok(())
    }

    /// The name of the protocol, or assignor, that the classic group last elected.
    pub fn elected_protocol(&self) -> Option<&str> {
        self.fields.optional(Field::Elected)
    }

    /// The group's members, for as long as this member leads it and has yet to assign.
    pub fn peers(&self) -> impl Iterator<Item = Peer<'_>> + Clone {
        let assigning = matches!(self.state.stage, Stage::Assigning { .. });
        let peers = if assigning { &self.leader.peers[..] } else { &[] };
        let received = &self.leader.received[..];
        peers.iter().map(move |peer| peer.read(received))
    }

    /// Answers [`Event::Lead`](super::Event::Lead) with each member's id and assignment. A member
    /// that is left out gets an empty one. After an error it can be called again.
    pub fn assign<'a>(
        &mut self,
        now: Duration,
        assignments: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<(), Error> {
        self.handle_timeout(now);
        if !self.state.duty.awaits_host || !matches!(self.state.stage, Stage::Assigning { .. }) {
            return Err(Error::misuse("no assignment is awaited; the group may have moved on"));
        }
        self.outbox.clear();
        self.leader.peers.iter_mut().for_each(|peer| peer.assignment = Default::default());
        for (member_id, assignment) in assignments {
            let mut peers = self.leader.peers.iter_mut();
            let peer =
                peers.find(|peer| peer.member_id.of(&self.leader.received) == member_id.as_bytes());
            let peer = peer.ok_or_else(|| {
                Error::misuse("an assignment names a member that is not in the group")
            })?;
            peer.assignment = self.outbox.append(assignment)?.into();
        }
        self.state.duty.awaits_host = false;
        self.state.duty.lead_untold = false;
        Ok(())
    }

    /// What the leader assigned to this member, until it is released or lost.
    pub fn opaque_assignment(&self) -> Option<&[u8]> {
        let held = self.settings.opaque && self.owned.slots.iter().any(Slot::is_announced);
        held.then_some(&self.leader.received)
    }
}
