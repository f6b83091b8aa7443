//! What the answer to a lookup means for a partition: OffsetFetch, ListOffsets and
//! OffsetForLeaderEpoch.
//!
//! No error ever counts as "no offset", since the reset policy could then skip records. A lookup is
//! repeated until it is answered.

use super::{
    Partition,
    phase::{ListTarget, Phase, ResetCause},
    transitions::PartitionMut,
};
use crate::tracker::{
    code,
    config::{CommitPolicy, ResetPolicy},
    context::Dirty,
    message::{Answer, LastAnswer},
    notice::Notice,
    position::OffsetAndEpoch,
};

/// Whether a lookup has to be made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    Done,
    Retry,
}

/// Takes the answer to the partition's lookup in flight.
pub(crate) fn handle_answer(
    partition: &mut PartitionMut<'_>,
    answer: &Answer<'_>,
    has_other_brokers: bool,
) -> Verdict {
    if answer.error != code::NONE {
        return handle_failure(partition, LastAnswer::Error(answer.error));
    }
    partition.forget_lookup_errors();
    let found = Some(OffsetAndEpoch::from(answer.position)).filter(|it| it.offset >= 0);
    match (partition.row.phase, found) {
        (Phase::Resuming(_), _) => resume_from(partition, found, answer.metadata),
        (Phase::Validating(_), _) => validate(partition, found),
        (Phase::Seeking { target, cause, .. }, found) => {
            match (target, found.map(|it| it.offset)) {
                (ListTarget::BeforeEnd(count @ 1..), Some(end)) => {
                    partition
                        .ask_next(ListTarget::StartOr(end.saturating_sub_unsigned(count)), None);
                }
                (ListTarget::Time(moment), None) => {
                    partition.ask_next(ListTarget::EndFor(moment), cause)
                }
                (ListTarget::EndFor(moment), Some(end)) => {
                    partition.ask_next(ListTarget::TimeOr(moment, end), cause);
                }
                (ListTarget::End | ListTarget::BeforeEnd(_), Some(end))
                | (ListTarget::TimeOr(_, end), None) => {
                    end_seek(partition, end, cause, has_other_brokers);
                    let row = &mut *partition.row;
                    if row.phase.has_position() {
                        row.progress.mark_at_end();
                        row.watch_for_end(partition.cx);
                    }
                }
                (ListTarget::StartOr(offset), Some(start)) => {
                    end_seek(partition, offset.max(start), cause, has_other_brokers);
                }
                (_, Some(offset)) => end_seek(partition, offset, cause, has_other_brokers),
                // Every log has a start and an end, so this is no answer.
                (_, None) => return handle_failure(partition, LastAnswer::LeftOut),
            }
        }
        _ => return handle_failure(partition, LastAnswer::LeftOut),
    }
    Verdict::Done
}

/// The epoch in the answer is not used: it may be that of a record which we have not read.
fn end_seek(
    partition: &mut PartitionMut<'_>,
    offset: i64,
    cause: Option<ResetCause>,
    has_other_brokers: bool,
) {
    // The topic is back, and the commits from here on are its own.
    partition.topic.set_stale_commits(false);
    let start = OffsetAndEpoch::at(offset);
    match cause {
        Some(cause) => partition.finish_reset(cause, start, has_other_brokers),
        None => partition.start_at(start),
    }
}

/// The partition's lookup in flight got an error, or no answer.
pub(crate) fn handle_failure(partition: &mut PartitionMut<'_>, answer: LastAnswer) -> Verdict {
    let error = answer.error_code();
    if let Some(lookup) = partition.row.phase.lookup_mut() {
        lookup.fail(answer);
    }
    match partition.row.phase {
        // Some hosted brokers leave out a partition that has no commit, and Java's client takes
        // that to be what it means.
        Phase::Resuming(lookup) if lookup.is_always_left_out() => {
            partition.forget_lookup_errors();
            partition.notify(Notice::CommitLeftOut);
            resume_from(partition, None, "");
            Verdict::Done
        }
        // Brokers before Kafka 2.3 cannot validate a position for a consumer.
        Phase::Validating(_) if error == code::UNSUPPORTED_VERSION => {
            partition.accept_position();
            Verdict::Done
        }
        phase => {
            let was_at_leader = !matches!(phase, Phase::Resuming(_));
            let is_lasting = !(code::is_retriable(error) || code::concerns_group(error));
            if code::outdates_metadata(error) || (was_at_leader && error == code::NETWORK_EXCEPTION)
            {
                partition.row.leader.forget_node();
            } else if is_lasting && partition.row.refusal.replace(error) != Some(error) {
                partition.notify(Notice::LookupRefused { code: error });
            }
            partition.cx.mark(Dirty::Lookups);
            Verdict::Retry
        }
    }
}

/// Starts at the committed offset, after the late work that still counts, or by the reset policy.
fn resume_from(partition: &mut PartitionMut<'_>, committed: Option<OffsetAndEpoch>, text: &str) {
    // Brokers before Kafka 0.11 keep the offsets of a deleted topic.
    if committed.is_some() && partition.topic.has_stale_commits() {
        if partition.row.commit.forget_topic() {
            partition.cx.mark(Dirty::CommitRound);
        }
        partition.drop_delivered();
        return partition.restart_in_new_topic();
    }
    let policy = partition.cx.config().commit_policy;
    let late_work = late_work(partition.row, policy, committed);
    inherit_acks(partition, committed, late_work, text);
    partition.details.set_committed_metadata(committed.map(|_| text));
    partition.row.progress.set_moved(late_work.is_some());
    partition.row.commit.resume(committed, late_work);
    match late_work.or(committed) {
        Some(start) => partition.resume_at(start),
        None => {
            partition.drop_delivered();
            partition.reset(ResetCause::NoOffset);
        }
    }
}

/// Keeps what is known to be finished beyond the offset at which reading resumes.
fn inherit_acks(
    partition: &mut PartitionMut<'_>,
    committed: Option<OffsetAndEpoch>,
    late_work: Option<OffsetAndEpoch>,
    text: &str,
) {
    let PartitionMut { row, details, topic, cx } = partition;
    let Some(start) = late_work.or(committed) else { return };
    // Late work may follow a seek, which has disowned the stored ranges.
    let binding = committed.filter(|_| late_work.is_none()).and_then(|it| row.binding(topic, it));
    // Acks behind a slow record are late work too, though they have not moved the offset.
    let has_late_acks = row.progress.is_late()
        && cx.config().commit_policy != CommitPolicy::Manual
        && row.progress.processed().is_some_and(|it| it.offset == start.offset)
        && row.commit.may_be_ours(committed)
        && topic.has_id();
    let ours = has_late_acks.then_some(&row.progress);
    details.inherit_acks(cx.config(), start.offset, binding.map(|it| (text, it)), ours);
}

/// How far an earlier assignment got, if nobody but us has committed since. To go on from there is
/// what keeps a record that is slower than the progress deadline from being repeated for ever.
fn late_work(
    row: &Partition,
    policy: CommitPolicy,
    committed: Option<OffsetAndEpoch>,
) -> Option<OffsetAndEpoch> {
    let processed = row.progress.processed().filter(|_| row.progress.is_late())?;
    let done = match policy {
        // A manual committer may have thrown away work that it never asked to commit.
        CommitPolicy::Manual => row.commit.approved().filter(|it| it.offset <= processed.offset)?,
        _ => processed,
    };
    let is_ahead = row.commit.is_outdated() || Some(done.offset) > committed.map(|it| it.offset);
    (row.commit.may_be_ours(committed) && is_ahead).then_some(done)
}

/// Looks for a truncation (KIP-320). `end` is where our epoch ends in the leader's log, if the
/// leader knows that epoch.
fn validate(partition: &mut PartitionMut<'_>, end: Option<OffsetAndEpoch>) {
    let Some(end) = end else { return partition.await_leader_check() };
    let progress = &mut partition.row.progress;
    let (fetched, delivered) = (progress.fetched().offset, progress.delivered().offset);
    if end.offset >= fetched {
        return partition.accept_position();
    }
    if end.offset >= delivered {
        // Only records that nobody has seen are gone. The shorter position is checked anew.
        progress.drop_fetched(partition.cx.next_serial());
        return partition.check_position();
    }
    // Starting afresh makes receipts stale, so records that are still out must come again.
    let unfinished = progress.processed().filter(|processed| processed.offset < end.offset);
    progress.forget_log_end();
    partition.row.commit.mark_outdated();
    let cause = ResetCause::Truncated { offset: delivered, log_end: end.offset };
    if partition.cx.config().reset_policy == ResetPolicy::None {
        partition.reset(cause);
    } else {
        partition.notify(cause.notice());
        partition.start_at(unfinished.unwrap_or(end));
    }
}
