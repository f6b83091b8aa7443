//! Running the elected assignor over the leader's tables.

use super::racks::Racks;
use crate::assignor::{self, AssignError, Assignor};
use crate::member::common::Common;
use crate::member::error::{Error, ErrorKind};
use crate::member::peers::{PeerList, Peers, Span};
use crate::member::text::{Chunks, Field, utf8};
use crate::member::topics::Names;
use crate::storage::{Full, Rows, Storage, Table};

/// The one of this member's assignors that the group has elected.
pub(super) fn elected_assignor<S: Storage>(common: &Common<S>) -> Option<&'static dyn Assignor> {
    let elected = common.fields.get(Field::Elected);
    common.settings.assignors().find(|assignor| assignor.name() == elected)
}

/// Writes every member's assignment to `out`, and says whether a cooperative assignor has withheld
/// partitions for a second round.
// Not inlined, so that the scratch is on the stack only when it is needed.
#[inline(never)]
pub(super) fn run_assignor<S: Storage>(
    common: &Common<S>,
    peers: &mut Peers<S>,
    racks: &Racks<S>,
    out: &mut Rows<S::Blobs>,
) -> Result<bool, Error> {
    let Some(assignor) = elected_assignor(common) else { return Ok(false) };
    let group = Group {
        peers: peers.list(),
        names: common.topics.names(),
        racks: racks.masks(),
        rack_names: Chunks(common.fields.raw(Field::RackNames)),
    };
    let mut scratch = Rows::<S::Scratch>::new(Table::Scratch);
    scratch.reset(&common.settings.limits);
    // The full length always suffices, but less often does.
    scratch.extend(assignor::scratch_len(assignor, &group).min(scratch.limit()))?;
    let too_small = scratch.full(0);
    let mut assignments =
        assignor::assign(assignor, &group, &mut scratch).map_err(|error| match error {
            AssignError::ScratchTooSmall { needed, .. } => Full { needed, ..too_small }.into(),
            error => Error::caused_by(ErrorKind::Assignor, error),
        })?;
    let withholds = assignments.withholds();
    out.clear();
    let room = out.extend(assignments.encoded_len())?;
    assignments.write(room).map_err(|error| Error::caused_by(ErrorKind::Assignor, error))?;

    // The result borrows the members' rows, so the spans cannot go straight into those.
    let mut spans = Rows::<S::Members<Span>>::new(Table::Members);
    spans.reset(&common.settings.limits);
    for index in 0..group.peers.len() {
        spans.push(assignments.span(index).into())?;
    }
    for (index, span) in spans.iter().enumerate() {
        peers.set_assignment(index, *span);
    }
    Ok(withholds)
}

/// The leader's tables, as the assignors read them.
struct Group<'a> {
    peers: PeerList<'a>,
    names: Names<'a>,
    racks: &'a [u64],
    rack_names: Chunks<'a>,
}

impl assignor::Group for Group<'_> {
    fn member_count(&self) -> usize {
        self.peers.len()
    }

    fn member(&self, index: usize) -> assignor::Member<'_> {
        let peer = self.peers.get(index);
        assignor::Member::new(peer.member_id, peer.metadata).with_instance_id(peer.instance_id)
    }

    fn topic_count(&self) -> usize {
        self.names.rows().len()
    }

    fn topic(&self, index: usize) -> assignor::Topic<'_> {
        let topic = &self.names.rows()[index];
        assignor::Topic::new(self.names.of(topic), topic.layout.assigned_partitions)
    }

    fn rack_count(&self) -> usize {
        self.rack_names.clone().count()
    }

    fn rack(&self, index: usize) -> &str {
        self.rack_names.clone().nth(index).map_or("", utf8)
    }

    fn replica_racks(&self, topic: usize, partition: u32) -> u64 {
        let start = self.names.rows()[topic].layout.racks_start;
        start
            .and_then(|start| self.racks.get(start as usize + partition as usize))
            .map_or(0, |mask| *mask)
    }
}
