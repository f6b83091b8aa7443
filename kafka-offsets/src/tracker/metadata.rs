//! What metadata says of our partitions: which topic a name stands for, and who leads.

use super::{
    Notice, Reading, Target, Tracker, partition::Phase, place::NO_ID, topic_check::TopicCheck,
};
use crate::Storage;

impl<S: Storage> Tracker<S> {
    /// Takes a topic's id from metadata. A new id for a known name means that the topic was
    /// deleted and made again: its offsets are forgotten, and it is read from its start.
    ///
    /// A committed offset that was asked for before the first id is asked for again.
    pub fn handle_topic(&mut self, name: &str, id: [u8; 16]) {
        let Some(topic) = self.table.find_topic(name) else { return };
        let known = &mut self.table.topics[topic];
        let has_new_id = id != NO_ID && id != known.id;
        let is_first_id = has_new_id && known.id == NO_ID;
        let is_another = core::mem::take(&mut known.is_deleted) || (has_new_id && !is_first_id);
        if has_new_id {
            known.id = id;
            self.next_serial();
        }
        for rank in self.table.ranks_of(topic).filter(|_| is_first_id || is_another) {
            let slot = self.table.order[rank] as usize;
            if is_first_id && self.table.partitions[slot].rests_on_committed_offset() {
                self.look_up_committed_offset_again(slot);
            } else if is_another {
                self.forget_deleted_topic(slot);
            }
        }
    }

    /// An offset that was fetched before the topic's id was known may be a deleted topic's. One
    /// that is fetched now is this topic's, or that of a later one whose id will give it away.
    fn look_up_committed_offset_again(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        if row.phase != Phase::Resuming {
            row.commit.owed = false;
            self.end_run(slot);
        }
        self.set_phase(slot, Phase::Resuming);
    }

    /// The host is sure that a topic does not exist, which one broker's word is too little for.
    /// Brokers before Kafka 2.8 give no ids, so there this is the only sign that a topic is being
    /// made again.
    ///
    /// Brokers before Kafka 0.11 also keep a deleted topic's offsets. With `commits_remain`, the next
    /// assignment of the topic does not believe them.
    pub fn handle_deleted_topic(&mut self, name: &str, commits_remain: bool) {
        // With no room to remember it, there is none to be assigned it either.
        if commits_remain && let Ok(topic) = self.table.intern(name, self.config.max_partitions) {
            self.table.topics[topic].has_stale_commits = true;
        }
        let was_read = self.partitions_of(name).iter().any(|view| view.delivered().is_some());
        if let Some(topic) = self.table.find_topic(name).map(|row| &mut self.table.topics[row]) {
            topic.is_deleted |= was_read && topic.id == NO_ID;
        }
    }

    fn forget_deleted_topic(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        row.was_left_unread |= row.has_unread_records();
        self.report_if_left_unread(slot);
        self.disown_commits(slot);
        self.end_run(slot);
        self.end_doubt(slot);
        let row = &mut self.table.partitions[slot];
        (row.leader_epoch, row.log_end, row.stable_end, row.is_new) = (-1, None, None, true);
        // A commit waits for the position of a seek, and this partition may never have one again.
        row.moved &= matches!(row.phase, Phase::Seeking(Target::Position(_)));
        match row.phase {
            // The committed offset, or the position that was sought, may be one in the new topic.
            Phase::Resuming | Phase::Seeking(Target::Position(_)) => {}
            _ => self.restart_in_new_topic(slot),
        }
    }

    fn report_if_left_unread(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        if core::mem::take(&mut row.was_left_unread)
            && let Some(log_end) = row.log_end
        {
            let offset = row.delivered.offset;
            self.notify(slot, Notice::TopicDeleted { offset, log_end });
        }
    }

    /// The host has seen a partition appear: its topic was created, or has grown, since the
    /// application asked for it. Where the reset policy would go to the end of its log or to a time,
    /// it is read from its start.
    ///
    /// Say so before giving its [leader](Self::handle_leader).
    pub fn handle_new_partition(&mut self, topic: &str, partition: i32) {
        if let Some(slot) = self.table.find_owned(topic, partition) {
            self.mark_as_new(slot);
        }
    }

    /// Metadata says that a topic has no partition from `first` on, which is 0 if there is no such
    /// topic. Those that come to exist are [new](Self::handle_new_partition).
    pub fn handle_missing_partitions(&mut self, topic: &str, first: i32) {
        for rank in self.table.find_topic(topic).map_or(0..0, |topic| self.table.ranks_of(topic)) {
            let slot = self.table.order[rank] as usize;
            if self.table.partitions[slot].index >= first {
                self.report_if_left_unread(slot);
                self.mark_as_new(slot);
                // A commit by name would be tried until the next topic of that name took it.
                let has_id = self.table.topic_of(slot).id != NO_ID;
                self.table.partitions[slot].foreign_topic |=
                    has_id && self.topic_check != TopicCheck::NotNeeded;
            }
        }
    }

    /// Metadata has listed all topics, so those that it lacks are
    /// [missing](Self::handle_missing_partitions).
    pub fn handle_unlisted_topics(&mut self, is_listed: &dyn Fn(&str) -> bool) {
        for rank in 0..self.table.order.len() {
            let slot = self.table.order[rank] as usize;
            if !is_listed(&self.table.topic_of(slot).name) {
                self.report_if_left_unread(slot);
                self.mark_as_new(slot);
            }
        }
    }

    fn mark_as_new(&mut self, slot: usize) {
        let row = &mut self.table.partitions[slot];
        if !core::mem::replace(&mut row.is_new, true)
            && let (Some(cause), Phase::Seeking(_)) = (row.reset_cause, row.phase)
        {
            self.reset(slot, cause);
        }
    }

    /// Metadata gives a topic another id than the one that was assigned (KIP-848), so its
    /// partitions may be another member's. None is read or committed until it gets a leader again.
    pub fn handle_foreign_topic(&mut self, name: &str) {
        let Some(topic) = self.table.find_topic(name) else { return };
        for rank in self.table.ranks_of(topic) {
            let slot = self.table.order[rank] as usize;
            self.set_leader(slot, -1, -1);
            self.table.partitions[slot].foreign_topic = true;
        }
    }

    /// Takes a partition's leader from metadata, after its topic's id. A negative `node` means
    /// that it has none, and a negative epoch that the broker does not say.
    ///
    /// Under a new leader the position is checked for truncation before the next fetch (KIP-320).
    /// An epoch that is lower than one we know is believed only once the
    /// [other brokers](Self::wants_another_broker) have been asked.
    pub fn handle_leader(&mut self, topic: &str, partition: i32, node: i32, leader_epoch: i32) {
        let Some(slot) = self.table.find_owned(topic, partition) else { return };
        let is_older = self.is_older_epoch(slot, leader_epoch);
        self.set_leader(slot, node, leader_epoch);
        self.weigh_leader(slot, node, leader_epoch, is_older);
        if let Phase::Seeking(Target::Position(position)) = self.table.partitions[slot].phase {
            self.finish_seek(slot, position);
        }
    }

    /// A broker said that it does not lead the partition or does not know its epoch, or could not be
    /// reached. It may have named the new leader and its epoch (KIP-951).
    pub fn handle_leader_lost(&mut self, reading: Reading, successor: Option<(i32, i32)>) {
        let Some(slot) = self.table.current(reading) else { return };
        let known = self.table.partitions[slot].leader_epoch;
        let (node, epoch) = successor.filter(|&(_, epoch)| epoch > known).unwrap_or((-1, known));
        self.set_leader(slot, node, epoch);
    }

    fn set_leader(&mut self, slot: usize, node: i32, leader_epoch: i32) {
        let is_older = self.is_older_epoch(slot, leader_epoch);
        let known = &mut self.table.partitions[slot];
        known.foreign_topic &= node < 0;
        if core::mem::take(&mut known.unconfirmed_topic) {
            self.lookups.stir();
        }
        if !is_older {
            self.change_leader(slot, (node >= 0).then_some(node), leader_epoch);
        }
    }

    fn is_older_epoch(&self, slot: usize, leader_epoch: i32) -> bool {
        // Without an id, a lower epoch may belong to a topic that was made again.
        self.table.topic_of(slot).id != NO_ID
            && (0..self.table.partitions[slot].leader_epoch).contains(&leader_epoch)
    }

    pub(super) fn change_leader(&mut self, slot: usize, leader: Option<i32>, leader_epoch: i32) {
        let row = &mut self.table.partitions[slot];
        if (row.leader, row.leader_epoch) == (leader, leader_epoch) {
            return;
        }
        let is_new_epoch = row.leader_epoch != leader_epoch;
        // The former leader may have been behind, so the new one has its own say on the position.
        let calls_reset_off = is_new_epoch && row.has_unproven_reset();
        (row.leader, row.leader_epoch) = (leader, leader_epoch);
        row.reset_cause.take_if(|_| calls_reset_off);
        let is_checked_anew = calls_reset_off || (is_new_epoch && row.has_position());
        let phase = if is_checked_anew { row.phase_at_position() } else { row.phase };
        self.set_phase(slot, phase);
    }
}
