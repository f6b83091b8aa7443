//! Leading a classic group: keeping its members' subscriptions, and running the assignor.

use core::ops::Range;
use core::time::Duration;

use super::clocks::Backoff;
use super::error::{Error, ErrorKind};
use super::reply::Peer;
use super::request::Assignments;
use super::text::{Chunks, Field, utf8};
use super::topics::Names;
use super::{Member, Stage};
use crate::assignor::{self, AssignError, Assignor};
use crate::storage::{Full, Limits, Rows, Storage, Table};

/// A range of a byte table.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span(u32, u32);

impl Span {
    pub(super) fn of(self, bytes: &[u8]) -> &[u8] {
        bytes.get(self.0 as usize..self.1 as usize).unwrap_or_default()
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self(range.start as u32, range.end as u32)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PeerRow {
    pub(super) member_id: Span,
    instance_id: Span,
    metadata: Span,
    /// In the outbox; the others are in [`Leader::received`].
    pub(super) assignment: Span,
}

impl PeerRow {
    pub(super) fn read<'a>(&self, received: &'a [u8]) -> Peer<'a> {
        let instance_id = Some(utf8(self.instance_id.of(received))).filter(|id| !id.is_empty());
        Peer::new(utf8(self.member_id.of(received)), instance_id, self.metadata.of(received))
    }
}

/// How far the member has got with leading this generation.
#[derive(Clone, Copy)]
pub(super) struct Duty {
    pub(super) leads: bool,
    /// The leader must assign, as it need not when it is a static member that has returned.
    pub(super) assigns: bool,
    /// It has returned to an assignment that it has not seen made, and has yet to check it.
    pub(super) inspects: bool,
    /// How many partitions the watched topics have is still to be learnt from metadata.
    pub(super) takes_sizes: bool,
    pub(super) stale_topics: usize,
    pub(super) uses_racks: bool,
    /// The host has yet to give an opaque assignment.
    pub(super) awaits_host: bool,
    pub(super) lead_untold: bool,
    /// When to start the second cooperative round, if the members that owe it have not. A static
    /// member that restarts between the rounds never does.
    pub(super) second_round_by: Option<Duration>,
}

impl Duty {
    pub(super) const NONE: Self = Self {
        leads: false,
        assigns: false,
        inspects: false,
        takes_sizes: false,
        stale_topics: 0,
        uses_racks: false,
        awaits_host: false,
        lead_untold: false,
        second_round_by: None,
    };

    pub(super) fn is_ready(&self) -> bool {
        self.stale_topics == 0 && !self.awaits_host
    }
}

pub(super) struct Leader<S: Storage> {
    pub(super) peers: Rows<S::Members<PeerRow>>,
    /// The members' ids and metadata; after the sync, an opaque assignment.
    pub(super) received: Rows<S::Blobs>,
    pub(super) racks: Rows<S::Racks>,
}

impl<S: Storage> Leader<S> {
    pub(super) const fn new() -> Self {
        Self {
            peers: Rows::new(Table::Members),
            received: Rows::new(Table::Blobs),
            racks: Rows::new(Table::Racks),
        }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.peers.reset(limits);
        self.received.reset(limits);
        self.racks.reset(limits);
    }

    pub(super) fn keep_assignment(&mut self, bytes: &[u8]) -> Result<(), Full> {
        self.peers.clear();
        self.received.clear();
        self.received.append(bytes).map(drop)
    }

    fn keep_peers(&mut self, members: &mut dyn Iterator<Item = Peer<'_>>) -> Result<(), Full> {
        self.peers.clear();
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
            result = result.and_then(|()| self.keep_peer(parts));
        }
        // Report what the whole group needs, not just the first member that did not fit.
        result.map_err(|_| {
            if count > self.peers.limit() {
                self.peers.full(count)
            } else {
                self.received.full(bytes)
            }
        })
    }

    fn keep_peer(&mut self, [member_id, instance_id, metadata]: [&[u8]; 3]) -> Result<(), Full> {
        self.peers.push(PeerRow {
            member_id: self.received.append(member_id)?.into(),
            instance_id: self.received.append(instance_id)?.into(),
            metadata: self.received.append(metadata)?.into(),
            assignment: Span::default(),
        })
    }
}

impl<S: Storage> Member<S> {
    pub(super) fn elected_assignor(&self) -> Option<&'static dyn Assignor> {
        self.settings
            .assignors()
            .find(|assignor| assignor.name() == self.fields.get(Field::Elected))
    }

    pub(super) fn take_office(
        &mut self,
        members: &mut dyn Iterator<Item = Peer<'_>>,
        skip_assignment: bool,
    ) -> Result<(), Error> {
        let awaits_host = self.settings.opaque && !skip_assignment;
        self.state.duty = Duty {
            leads: true,
            assigns: !skip_assignment,
            awaits_host,
            lead_untold: awaits_host,
            ..Duty::NONE
        };
        self.state.stage = Stage::Assigning { deadline: self.state.clocks.after(self.patience()) };
        self.state.metadata_retry = Backoff::NONE;
        self.forget_unused_topics();
        self.leader.keep_peers(members)?;
        if !self.settings.opaque {
            for peer in self.leader.peers.iter() {
                let subscription = peer.metadata.of(&self.leader.received);
                self.state.duty.watch(subscription, &mut self.topics, &mut self.owned)?;
            }
        }
        Ok(())
    }

    pub(super) fn resign(&mut self) {
        // A cooperative member reads on through its join, and the broker assigns until that ends.
        self.state.duty = Duty { takes_sizes: self.state.duty.takes_sizes, ..Duty::NONE };
        for topic in self.topics.rows.iter_mut() {
            (topic.watched, topic.stale, topic.partitions) = (false, false, 0);
        }
        self.forget_racks();
    }

    /// Runs the assignor if that is this member's job, and leaves the result in the outbox.
    // Not inlined, so that the scratch is on the stack only when it is needed.
    #[inline(never)]
    fn run_assignor(&mut self) -> Result<(), Error> {
        let Some(assignor) = self.elected_assignor() else { return Ok(()) };
        let group = Group {
            peers: &self.leader.peers,
            received: &self.leader.received,
            names: self.topics.names(),
            racks: &self.leader.racks,
            rack_names: Chunks(self.fields.raw(Field::RackNames)),
        };
        let mut scratch = Rows::<S::Scratch>::new(Table::Scratch);
        scratch.reset(&self.settings.limits);
        // The full length always suffices, but less often does.
        scratch.extend(assignor::scratch_len(assignor, &group).min(scratch.limit()))?;
        let too_small = scratch.full(0);
        let mut assignments =
            assignor::assign(assignor, &group, &mut scratch).map_err(|error| match error {
                AssignError::ScratchTooSmall { needed, .. } => Full { needed, ..too_small }.into(),
                error => Error::caused_by(ErrorKind::Assignor, error),
            })?;
        self.state.duty.second_round_by =
            assignments.withholds().then(|| self.state.clocks.after(self.patience()));
        self.outbox.clear();
        let room = self.outbox.extend(assignments.encoded_len())?;
        assignments.write(room).map_err(|error| Error::caused_by(ErrorKind::Assignor, error))?;
        let mut spans = Rows::<S::Members<Span>>::new(Table::Members);
        spans.reset(&self.settings.limits);
        for index in 0..self.leader.peers.len() {
            spans.push(assignments.span(index).into())?;
        }
        for (peer, span) in self.leader.peers.iter_mut().zip(spans.iter()) {
            peer.assignment = *span;
        }
        Ok(())
    }

    pub(super) fn prepare_sync(&mut self) -> Result<(), Error> {
        if self.state.duty.assigns && !self.settings.opaque {
            self.run_assignor()?;
            self.forget_racks();
        }
        Ok(())
    }

    pub(super) fn assignments(&self) -> Assignments<'_> {
        let peers = if self.state.duty.assigns { &self.leader.peers[..] } else { &[] };
        Assignments { peers, received: &self.leader.received, outbox: &self.outbox }
    }
}

/// The leader's tables, as the assignors read them.
struct Group<'a> {
    peers: &'a [PeerRow],
    received: &'a [u8],
    names: Names<'a>,
    racks: &'a [u64],
    rack_names: Chunks<'a>,
}

impl assignor::Group for Group<'_> {
    fn member_count(&self) -> usize {
        self.peers.len()
    }

    fn member(&self, index: usize) -> assignor::Member<'_> {
        let peer = self.peers[index].read(self.received);
        assignor::Member::new(peer.member_id, peer.metadata).with_instance_id(peer.instance_id)
    }

    fn topic_count(&self) -> usize {
        self.names.rows.len()
    }

    fn topic(&self, index: usize) -> assignor::Topic<'_> {
        let topic = &self.names.rows[index];
        assignor::Topic::new(self.names.of(topic), topic.partitions)
    }

    fn rack_count(&self) -> usize {
        self.rack_names.clone().count()
    }

    fn rack(&self, index: usize) -> &str {
        self.rack_names.clone().nth(index).map_or("", utf8)
    }

    fn replica_racks(&self, topic: usize, partition: u32) -> u64 {
        let start = self.names.rows[topic].racks_at;
        start
            .and_then(|start| self.racks.get(start as usize + partition as usize))
            .map_or(0, |mask| *mask)
    }
}
