//! What the log holds of a classic group, or is about to.

use alloc::collections::BTreeMap;
use alloc::string::String;
use core::mem;

use crate::coordinator::step::Step;
use crate::coordinator::{ClassicMember, ClassicState, Entry, size};

#[derive(Debug, Default)]
pub(in crate::coordinator) struct Stored {
    state: ClassicState,
    bytes: usize,
    /// The row of each instance id. It is made when a static member first returns.
    rows: Option<BTreeMap<String, usize>>,
}

impl Stored {
    pub fn new(state: ClassicState) -> Self {
        Self { bytes: state.members.iter().map(size::stored_member).sum(), state, rows: None }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn to_entry(&self) -> Entry {
        Entry::Classic(Some(self.state.clone()))
    }

    pub fn into_entry(self) -> Entry {
        Entry::Classic(Some(self.state))
    }

    pub fn write(&mut self, step: &mut Step<'_>, state: ClassicState) {
        let former = mem::replace(self, Self::new(state));
        step.write(self.to_entry(), former.into_entry());
    }

    /// Changes the row of a static member, if it has one. The record holds the whole group, so
    /// its write is [deferred](Step::defer), and serves all who return until it is made.
    pub fn change_row(
        &mut self,
        step: &mut Step<'_>,
        instance_id: &str,
        change: impl FnOnce(&mut ClassicMember),
    ) {
        let rows = self.rows.get_or_insert_with(|| {
            let rows = self.state.members.iter().zip(0..);
            rows.filter_map(|(row, at)| Some((row.identity.instance_id.clone()?, at))).collect()
        });
        let Some(&at) = rows.get(instance_id) else { return };
        step.defer(|| self.to_entry());
        let row = &mut self.state.members[at];
        let leads = self.state.leader.as_ref() == Some(&row.identity.member_id);
        self.bytes -= size::stored_member(row);
        change(row);
        self.bytes += size::stored_member(row);
        if leads {
            self.state.leader = Some(row.identity.member_id.clone());
        }
    }

    #[cfg(feature = "arbitrary")]
    pub fn check_count(&self) {
        assert_eq!(self.bytes, Self::new(self.state.clone()).bytes);
    }
}
