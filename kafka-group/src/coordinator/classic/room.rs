//! How many bytes a classic group counts for, and whether a join or an assignment fits.
//!
//! The end of a rebalance cannot be refused. So each member counts from its join for what it will
//! add then: its row in the group's record, and its topics.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::sizes::Sizes;
use super::{ClassicGroup, Member};
use crate::coordinator::names::Names;
use crate::coordinator::step::Step;
use crate::coordinator::{JoinRequest, size};

impl Member {
    pub(super) fn sizes(&self, id: &str) -> Sizes {
        let Self { instance_id, client, protocols, .. } = self;
        let sizes = Sizes::new(id.len(), instance_id.as_deref(), client, protocols);
        Sizes { assignment: self.assignment.len(), ..sizes }
    }

    /// What its next join may add whatever the limits. The log keeps one of a member's protocols,
    /// and a member that was loaded must be able to bring the others back.
    fn allowance(&self) -> usize {
        if self.is_loaded { 4 * size::protocols(&self.protocols) } else { 0 }
    }
}

impl ClassicGroup {
    pub fn bytes(&self, id_len: usize) -> usize {
        self.bytes_with(id_len, self.sizes, self.protocol_type.len())
    }

    fn bytes_with(&self, id_len: usize, sizes: Sizes, type_len: usize) -> usize {
        size::group(id_len)
            + 2 * type_len
            + sizes.member
            + sizes.assignment
            + self.stored.bytes().max(sizes.row + sizes.assignment)
            + self.topics.as_ref().map_or(0, Names::bytes).max(sizes.topics)
            + size::PENDING_ID * self.pending.len()
            + 2 * self.pending.id_bytes()
    }

    /// Whether a join fits, in a group that counts for `before` until then. It is by the member
    /// `known`, or takes its place, and leaves it with an id of `id_len` bytes.
    pub fn check_join(
        &self,
        step: &Step<'_>,
        before: usize,
        (known, id_len): (&str, usize),
        request: &JoinRequest,
    ) -> Result<(), i16> {
        let member = self.members.get(known);
        let old = member.map_or(Sizes::default(), |member| member.sizes(known));
        let (instance_id, client) = match member {
            Some(member) => (&member.instance_id, &member.client),
            None => (&request.member.instance_id, &request.client),
        };
        let new = Sizes::new(id_len, instance_id.as_deref(), client, &request.protocols);
        let allowance = member.map_or(0, Member::allowance);
        step.check_member(old.of_join() + allowance, new.of_join())?;
        let sizes = self.sizes - old + Sizes { assignment: old.assignment, ..new };
        let type_len = self.protocol_type.len().max(request.protocol_type.len());
        Ok(step.check_room(before + allowance, self.bytes_with(step.id_len, sizes, type_len))?)
    }

    pub(super) fn check_assignments(
        &self,
        step: &Step<'_>,
        assignments: &BTreeMap<String, Vec<u8>>,
    ) -> Result<(), i16> {
        let mut sizes = Sizes { assignment: 0, ..self.sizes };
        for (id, assignment) in assignments {
            if let Some(member) = self.members.get(id) {
                step.check_member(member.assignment.len(), assignment.len())?;
                sizes.assignment += assignment.len();
            }
        }
        let after = self.bytes_with(step.id_len, sizes, self.protocol_type.len());
        Ok(step.check_room(self.bytes(step.id_len), after)?)
    }

    #[cfg(feature = "arbitrary")]
    pub fn check_count(&self) {
        let each = self.members.iter().map(|(id, member)| member.sizes(id));
        assert_eq!(self.sizes, each.fold(Sizes::default(), |sum, next| sum + next));
        self.stored.check_count();
        self.pending.check_count();
    }
}
