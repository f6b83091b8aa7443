//! What metadata means for a partition: which topic its name stands for, and who leads it.
//!
//! No offset of a deleted topic is used in a new topic of the same name, and a leader epoch goes
//! down only after the leader check.

use super::{Partition, phase::Phase, transitions::PartitionMut};
use crate::tracker::{context::Dirty, notice::Notice, topic::IdChange};

/// Metadata has given the topic's first id, or has shown that it was made again.
pub(crate) fn handle_topic_id(partition: &mut PartitionMut<'_>, change: IdChange) {
    if change.is_first && depends_on_committed_offset(partition.row) {
        // An offset that was fetched before the topic's id was known may be a deleted topic's. One
        // that is fetched now is this topic's, or that of a later one whose id will give it away.
        partition.resume_again();
    } else if change.is_recreated {
        forget_deleted_topic(partition);
    }
}

/// Whether it has asked for its committed offset, and nothing has been done with the answer.
fn depends_on_committed_offset(row: &Partition) -> bool {
    match row.phase {
        Phase::Resuming(lookup) => lookup.in_flight().is_some(),
        phase => {
            phase.has_position()
                && !row.progress.has_moved()
                && row.progress.processed() == row.commit.committed()
        }
    }
}

fn forget_deleted_topic(partition: &mut PartitionMut<'_>) {
    partition.row.progress.note_unread_records();
    report_unread_records(partition);
    if partition.row.commit.forget_topic() {
        partition.cx.mark(Dirty::CommitRound);
    }
    partition.drop_delivered();
    let row = &mut *partition.row;
    row.leader.end_check(partition.cx);
    // The epochs of the new topic start again at 0.
    row.leader.set(row.leader.node(), -1);
    row.progress.forget_log_end();
    row.progress.mark_new_partition();
    // The position that was sought may be one in the new topic.
    if matches!(row.phase, Phase::CheckingTopicId(_)) {
        return;
    }
    // A commit waits for the position of a seek, and this partition may never have one again.
    row.progress.set_moved(false);
    // The committed offset that is yet to come may be one in the new topic too.
    if !matches!(row.phase, Phase::Resuming(_)) {
        partition.restart_in_new_topic();
    }
}

fn report_unread_records(partition: &mut PartitionMut<'_>) {
    let progress = &mut partition.row.progress;
    if progress.take_left_unread()
        && let Some(log_end) = progress.log_end()
    {
        let offset = progress.delivered().offset;
        partition.notify(Notice::TopicDeleted { offset, log_end });
    }
}

/// The partition was seen to appear, so a reset goes to its start, even one that is under way.
pub(crate) fn handle_new(partition: &mut PartitionMut<'_>) {
    if !partition.row.progress.is_new_partition() {
        partition.row.progress.mark_new_partition();
        if let Phase::Seeking { cause: Some(cause), .. } = partition.row.phase {
            partition.reset(cause);
        }
    }
}

/// The partition does not exist, so it is new if it comes to exist.
pub(crate) fn handle_missing(partition: &mut PartitionMut<'_>) {
    report_unread_records(partition);
    handle_new(partition);
}

/// Fails the commits of a missing partition. One that names the topic without its id would be
/// tried until the next topic of that name took it.
pub(crate) fn stop_commits_by_name(partition: &mut PartitionMut<'_>) {
    if partition.topic.has_id() {
        partition.row.leader.mark_topic_foreign();
    }
}

/// The topic's name stands for another topic than the one that was assigned (KIP-848).
pub(crate) fn handle_foreign_topic(partition: &mut PartitionMut<'_>) {
    set_leader(partition, -1, -1);
    partition.row.leader.mark_topic_foreign();
}

/// Metadata has named a leader, or with a negative `node` has said that there is none.
pub(crate) fn handle_leader(partition: &mut PartitionMut<'_>, node: i32, epoch: i32) {
    let is_older = is_older_epoch(partition, epoch);
    set_leader(partition, node, epoch);
    if is_older || partition.row.phase.awaits_leader_check() {
        partition.row.leader.record_answer(node, epoch, partition.cx);
    } else {
        partition.row.leader.end_check(partition.cx);
    }
    partition.finish_topic_id_check();
}

/// The leader has refused a fetch, and may have named its successor (KIP-951).
pub(crate) fn handle_leader_lost(partition: &mut PartitionMut<'_>, successor: Option<(i32, i32)>) {
    let known = partition.row.leader.epoch();
    let (node, epoch) = successor.filter(|&(_, epoch)| epoch > known).unwrap_or((-1, known));
    set_leader(partition, node, epoch);
}

fn set_leader(partition: &mut PartitionMut<'_>, node: i32, epoch: i32) {
    partition.row.leader.confirm_topic(node >= 0, partition.cx);
    // Brokers learn of an election at different times, so metadata can be older than what we know.
    if !is_older_epoch(partition, epoch) {
        partition.change_leader((node >= 0).then_some(node), epoch);
    }
}

fn is_older_epoch(partition: &PartitionMut<'_>, epoch: i32) -> bool {
    // Without an id, a lower epoch may belong to a topic that was made again.
    partition.topic.has_id() && (0..partition.row.leader.epoch()).contains(&epoch)
}

/// The leader check has found that no broker knows a newer leader than this one.
pub(crate) fn accept_leader(partition: &mut PartitionMut<'_>, node: i32, epoch: i32) {
    let row = &mut *partition.row;
    if node < 0 {
        return row.leader.queue_check();
    }
    row.leader.end_check(partition.cx);
    let (position_epoch, known_epoch) = (row.progress.fetched().leader_epoch, row.leader.epoch());
    let drops_position_epoch = match row.phase {
        Phase::ConfirmingReset { from, to } if epoch == known_epoch => {
            return partition.confirm_reset(from, to);
        }
        Phase::AheadOfLeader => true,
        phase => phase.has_position() && position_epoch > epoch,
    };
    if drops_position_epoch {
        // Without ids, records of a higher epoch than the leader's are the only sign of a topic
        // that was made again. To keep the offset would skip the start of the new one.
        if !partition.topic.has_id() && row.progress.has_moved() && position_epoch > epoch {
            row.leader.set(Some(node), known_epoch);
            return partition.reset_out_of_range();
        }
        row.progress.drop_epochs_from(position_epoch.min(epoch.saturating_add(1)));
        // The cluster may use those epochs again, for other records.
        partition.drop_acks();
    }
    partition.change_leader(Some(node), epoch);
    if matches!(partition.row.phase, Phase::AheadOfLeader) {
        partition.accept_position();
    }
    let from_position = drops_position_epoch.then_some(position_epoch);
    let from_metadata = (known_epoch > epoch).then_some(known_epoch);
    if let Some(dropped) = from_position.max(from_metadata) {
        partition.notify(Notice::EpochDropped { epoch: dropped, leader_epoch: epoch });
    }
}
