//! Classic groups of other protocol types, such as Connect's, whose bytes only the host can read.

use core::time::Duration;

use crate::member::error::Error;
use crate::member::machine::Member;
use crate::member::partition_row::PartitionRow;
use crate::member::reply::Peer;
use crate::member::text::{Chunks, Field};
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// Joins a group of an opaque protocol type, with the name and metadata of each protocol on
    /// offer, best first. If they differ from the last, it rejoins. An error changes nothing.
    ///
    /// The events are those of an eager consumer, with no partitions in them: after
    /// [`Assigned`](crate::member::Event::Assigned) read [`opaque_assignment`](Self::opaque_assignment),
    /// and after [`Revoke`](crate::member::Event::Revoke) offer new metadata, if any, and release.
    pub fn offer(&mut self, now: Duration, protocols: &[(&str, &[u8])]) -> Result<(), Error> {
        self.handle_timeout(now);
        self.check_open()?;
        if !self.common.settings.opaque {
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
        if chunks.clone().eq(Chunks(self.common.fields.raw(Field::Offers))) {
            return Ok(());
        }
        let framed = |chunk: &[u8]| Chunks::HEADER + chunk.len();
        let len = chunks.clone().map(framed).fold(0, usize::saturating_add);
        let mut room = self.common.fields.resize(Field::Offers, len)?;
        for chunk in chunks {
            let (this, rest) = room.split_at_mut(framed(chunk));
            Chunks::frame(this).copy_from_slice(chunk);
            room = rest;
        }
        self.handle_subscription_change();
        Ok(())
    }

    /// The name of the protocol, or assignor, that the classic group last elected.
    pub fn elected_protocol(&self) -> Option<&str> {
        self.common.fields.optional(Field::Elected)
    }

    /// The group's members, for as long as this member leads it and has yet to assign.
    pub fn peers(&self) -> impl Iterator<Item = Peer<'_>> + Clone {
        self.protocol.classic().and_then(|classic| classic.peers()).unwrap_or_default().iter()
    }

    /// Answers [`Event::Lead`](crate::member::Event::Lead) with each member's id and assignment. A member
    /// that is left out gets an empty one. After an error it can be called again.
    pub fn assign<'a>(
        &mut self,
        now: Duration,
        assignments: impl IntoIterator<Item = (&'a str, &'a [u8])>,
    ) -> Result<(), Error> {
        self.handle_timeout(now);
        let classic = self.protocol.classic_mut();
        let taken = classic.and_then(|it| it.take_host_assignments(&mut assignments.into_iter()));
        taken
            .ok_or_else(|| Error::misuse("no assignment is awaited; the group may have moved on"))?
    }

    /// What the leader assigned to this member, until it is released or lost.
    pub fn opaque_assignment(&self) -> Option<&[u8]> {
        let is_held = self.common.settings.opaque
            && self.common.owned.rows().iter().any(PartitionRow::is_announced);
        Some(self.protocol.classic().filter(|_| is_held)?.opaque_assignment())
    }
}
