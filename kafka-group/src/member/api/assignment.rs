//! The partitions that the member holds, the events that announce them, and their release.

use core::time::Duration;

use crate::member::event::Event;
use crate::member::machine::Member;
use crate::member::partition_row::{NO_ID, PartitionRow};
use crate::member::partitions::Partitions;
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// The next thing that the host must know. Drain these after every input.
    pub fn poll_event(&mut self) -> Option<Event<'_>> {
        let listed = |row: &PartitionRow| row.is_in_latest_event;
        if let Some(reason) = self.common.owned.take_loss() {
            return Some(Event::Lost { partitions: self.common.partitions(listed), reason });
        }
        self.common.owned.accept_new_names();
        if self.common.owned.target_may_add_some() {
            // New partitions wait until the host has heard of the lost ones, whose rows they may need.
            self.advance();
        }
        let common = &mut self.common;
        if let Some(revocation) = common.owned.take_revocation() {
            let (reason, deadline) = (revocation.reason, revocation.deadline);
            return Some(Event::Revoke { partitions: common.partitions(listed), reason, deadline });
        }
        if let Some(reason) = common.owned.take_assignment() {
            return Some(Event::Assigned { partitions: common.partitions(listed), reason });
        }
        if self.protocol.classic_mut().is_some_and(|classic| classic.take_lead_event()) {
            return Some(Event::Lead);
        }
        if let Some(warning) = common.take_warning() {
            return Some(Event::Problem(warning));
        }
        Some(common.lifecycle.take_outcome()?.map_or_else(Event::Failed, |()| Event::Closed))
    }

    /// The partitions that have been announced, and not yet released or lost.
    pub fn assignment(&self) -> Partitions<'_> {
        self.common.partitions(PartitionRow::is_announced)
    }

    /// The id under which a topic's partitions were assigned (KIP-848), if any are ours.
    pub fn assigned_topic_id(&self, name: &str) -> Option<[u8; 16]> {
        let topic = self.common.topics.names().find(name)? as u32;
        let rows = self.common.owned.rows();
        let rest = &rows[rows.partition_point(|row| row.topic < topic)..];
        let mut of_topic = rest.iter().take_while(|row| row.topic == topic);
        of_topic.find(|row| row.is_announced()).map(|row| row.topic_id).filter(|id| *id != NO_ID)
    }

    /// When the partitions being revoked will count as lost; `None` if none are being revoked.
    pub fn revocation_deadline(&self) -> Option<Duration> {
        self.common.owned.revocation().map(|revocation| revocation.deadline)
    }

    /// Gives up the partitions of every [`Event::Revoke`] polled so far. Only now is the group
    /// told.
    pub fn release(&mut self, now: Duration) {
        self.handle_timeout(now);
        let common = &mut self.common;
        let Some(revocation) = common.owned.revocation() else { return };
        match common.lifecycle.missed_deadline() {
            // The application is still busy with them, which is no clean hand-over.
            Some(reason) if revocation.is_reported => common.owned.lose_revoking(reason),
            _ => common.owned.release(),
        }
        self.protocol.get_mut().handle_end_of_handover(common);
        self.advance();
    }
}
