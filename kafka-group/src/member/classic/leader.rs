//! A classic member's work for its whole group: assigning when it leads, and watching topics.
//!
//! All of it lasts for one generation, and [`stop`](Leader::stop) ends it.

use core::time::Duration;

use super::assign::run_assignor;
use super::racks::{self, Racks};
use super::state::{Assigner, HostAssignment};
use super::watch::TopicWatch;
use crate::member::backoff::Backoff;
use crate::member::common::Common;
use crate::member::error::Error;
use crate::member::peers::Peers;
use crate::member::protocol::Replicas;
use crate::member::reason::Reason;
use crate::member::reply::Peer;
use crate::member::status::Phase;
use crate::member::text::Field;
use crate::member::topics::Watch;
use crate::storage::{Full, Limits, Rows, Storage};

pub(super) struct Leader<S: Storage> {
    pub(super) peers: Peers<S>,
    pub(super) watch: TopicWatch,
    racks: Racks<S>,
    /// When to start the second cooperative round, if the members that should have not. A static
    /// member that restarts between the rounds never does.
    second_round_deadline: Option<Duration>,
}

impl<S: Storage> Leader<S> {
    pub(super) const fn new() -> Self {
        Self {
            peers: Peers::new(),
            watch: TopicWatch::NONE,
            racks: Racks::new(),
            second_round_deadline: None,
        }
    }

    pub(super) fn set_limits(&mut self, limits: &Limits) {
        self.peers.reset(limits);
        self.racks.reset(limits);
    }

    /// The member has been elected. Says who is to assign.
    pub(super) fn start(
        &mut self,
        common: &mut Common<S>,
        members: &mut dyn Iterator<Item = Peer<'_>>,
        skip_assignment: bool,
    ) -> Result<Assigner, Full> {
        common.metadata_backoff = Backoff::NONE;
        common.topics.remove_unused(&mut common.owned);
        self.peers.replace(members)?;
        let mut uses_racks = false;
        if !common.settings.opaque {
            common.topics.put_off_sorting();
            for peer in self.peers.list().iter() {
                uses_racks |= self.watch.watch_topics_of(common, peer.metadata)?;
            }
            if S::IS_HEAP {
                common.topics.sort(&mut common.owned)?;
                self.watch.recount(&common.topics);
            }
        }
        Ok(match (skip_assignment, common.settings.opaque) {
            (true, _) => Assigner::Nobody,
            (false, true) => Assigner::Host(HostAssignment::Unrequested),
            (false, false) => Assigner::Assignor { uses_racks },
        })
    }

    pub(super) fn stop(&mut self, common: &mut Common<S>) {
        self.watch.stop(common);
        self.racks.clear(common);
        self.second_round_deadline = None;
    }

    /// Takes what metadata says of the topic at `index`. There is an `assigner` while the member is
    /// about to assign.
    pub(super) fn handle_metadata(
        &mut self,
        common: &mut Common<S>,
        (phase, assigner): (Option<Phase>, Option<&mut Assigner>),
        index: usize,
        partitions: u32,
        replicas: Replicas<'_, '_>,
    ) {
        let mut digest = 0_u32;
        if common.topics[index].watch != Watch::No {
            let mut replicas =
                replicas.inspect(|it| digest = digest.wrapping_add(racks::digest(*it)));
            if let Some(Assigner::Assignor { uses_racks: uses_racks @ true }) = assigner {
                let layout = &mut common.topics[index].layout;
                let recorded =
                    self.racks.record(&mut common.fields, layout, partitions, &mut replicas);
                // Racks only save traffic, so a leader with no room for them assigns without.
                if let Err(full) = recorded {
                    common.warn(full.into());
                    self.racks.clear(common);
                    *uses_racks = false;
                }
            }
            // As in Java, only a leader that has a rack itself rebalances when replicas move.
            if common.fields.has(Field::Rack) {
                replicas.for_each(drop);
            }
        }
        if self.watch.handle_metadata(&mut common.topics[index], phase, partitions, digest) {
            common.rebalances.request(Reason::TopicsChanged);
        }
    }

    /// Runs the elected assignor, which writes the assignments to `out`.
    pub(super) fn assign(
        &mut self,
        common: &mut Common<S>,
        out: &mut Rows<S::Blobs>,
    ) -> Result<(), Error> {
        let withholds = run_assignor(common, &mut self.peers, &self.racks, out)?;
        self.second_round_deadline =
            withholds.then(|| common.after(common.rebalance_step_timeout()));
        self.racks.clear(common);
        Ok(())
    }

    /// Copies the host's opaque assignments to `out`.
    pub(super) fn copy_assignments(
        &mut self,
        assignments: &mut dyn Iterator<Item = (&str, &[u8])>,
        out: &mut Rows<S::Blobs>,
    ) -> Result<(), Error> {
        out.clear();
        self.peers.clear_assignments();
        let by_id = S::IS_HEAP.then(|| self.peers.sorted_by_id()).transpose()?;
        for (member_id, assignment) in assignments {
            let index = match &by_id {
                Some(order) => self.peers.list().search(order, member_id),
                None => self.peers.list().find(member_id),
            };
            let index = index.ok_or_else(|| {
                Error::misuse("an assignment names a member that is not in the group")
            })?;
            self.peers.set_assignment(index, out.append(assignment)?.into());
        }
        Ok(())
    }

    pub(super) fn deadline(&self) -> Option<Duration> {
        self.second_round_deadline
    }

    pub(super) fn handle_timeout(&mut self, common: &mut Common<S>) {
        if self.second_round_deadline.take_if(|deadline| *deadline <= common.now).is_some() {
            common.rebalances.request(Reason::PartitionsWithheld);
        }
    }
}
