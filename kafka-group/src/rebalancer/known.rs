//! The member id and generation as far as the application knows them.
//!
//! The member may have moved on by a rebalance of which the application has not heard. The
//! coordinator must then fence the application's transactional commits (KIP-447), so the application
//! keeps the old identity until it has polled the events of that rebalance.

use crate::member::Identity;
use crate::storage::{Rows, Storage, Table};

pub(super) struct KnownIdentity<S: Storage> {
    member_id: Rows<S::Text>,
    generation: Option<i32>,
}

impl<S: Storage> KnownIdentity<S> {
    pub(super) const NONE: Self = Self { member_id: Rows::new(Table::Text), generation: None };

    pub(super) fn set(&mut self, identity: Option<Identity<'_>>) {
        // The member keeps its id in a table of the same capacity, so no further limit is needed.
        self.member_id.reset(&[usize::MAX; Table::COUNT]);
        let stored = identity.filter(|it| self.member_id.append(it.member_id.as_bytes()).is_ok());
        self.generation = stored.map(|it| it.generation);
    }

    /// `current` with the member id and generation that the application knows.
    pub(super) fn apply_to<'a>(&'a self, current: Identity<'a>) -> Option<Identity<'a>> {
        let member_id = str::from_utf8(&self.member_id).ok()?;
        Some(Identity { member_id, generation: self.generation?, ..current })
    }
}
