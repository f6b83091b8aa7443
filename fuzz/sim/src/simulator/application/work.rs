//! Work on a record, from its delivery until it is acked or given back.

use std::time::Duration;

use kafka_consumer::tracker::{Acked, Position, Receipt};
use kafka_consumer::{Consumer, Record, Storage};

use super::{Application, view_of};
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, check, note, verify};
use crate::simulator::habits::Form;
use crate::simulator::ledger::{OwnershipId, RecordId, Written};
use crate::simulator::producer::id_in;
use crate::simulator::setup::FIXED_GIVEN_BACK;

/// A record, as a reader has taken it from a run.
pub(super) struct Taken<'a> {
    pub record: Record<'a>,
    pub is_owned: bool,
    /// The partition whose split the reader has.
    pub split: Option<Part>,
}

#[derive(Debug)]
pub(super) struct Work {
    pub id: RecordId,
    pub part: Part,
    pub ownership: OwnershipId,
    /// The [`Cursor::run`](super::cursor::Cursor::run) in which it was delivered.
    pub run: u32,
    pub receipt: Receipt,
    position: Position,
    /// It needs an ack of its own.
    pub is_owned: bool,
    pub done_at: Duration,
    /// The work will fail, and the application then wants the record again after this time.
    retry_after: Option<Duration>,
}

impl Work {
    fn has_failed(&self, cx: &Context) -> bool {
        self.retry_after.is_some() && self.done_at <= cx.now
    }
}

/// The copy of a record that was given back.
#[derive(Debug)]
pub(super) struct GivenBack {
    pub work: Work,
    /// By the process's clock.
    pub due: Duration,
}

impl Application {
    pub(super) fn start_work<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        &Taken { record, is_owned, split }: &Taken<'_>,
    ) -> Check {
        let (member, offset, receipt) = (self.member, record.offset(), record.receipt());
        let topic = consumer.topic_name(record.topic_key()).ok_or("a record has no topic")?;
        let part = Part::of(topic, record.partition());
        let what = |flaw: &str| format!("m{member} was given {part:?}@{offset} {flaw}");
        let id = record.value().and_then(id_in).ok_or_else(|| what("damaged"))?;
        let written @ Written { is_visible, .. } = cx.ledger.entries[id].written;
        check!((written.part, written.offset) == (part, offset), "{}", what("from another place"));
        check!(is_visible, "{}", what("of an aborted transaction"));
        let is_undecided = cx.transactions[part.0].is_some_and(|open| id >= open.first_record);
        let is_early = is_undecided && cx.setup.read_committed;
        verify!(cx, Committed, !is_early, "{}", what("while a transaction was open"));
        check!(receipt.attempt() == 0, "{}", what("as if it had been given back"));

        self.check_may_deliver(cx, part, receipt, split).map_err(|flaw| what(&flaw))?;
        self.check_order(cx, part, id).map_err(|flaw| what(&flaw))?;
        self.check_start_is_committed(cx, part).map_err(|flaw| what(&flaw))?;

        let state = &self.partitions[part.0];
        let (ownership, run) = (state.ownership.expect("it is owned").id, state.cursor.run);
        cx.ledger.deliver(id, ownership, &mut cx.tally);
        let (position, done_at, retry_after) = (record.next_position(), cx.now, None);
        let work =
            Work { id, part, ownership, run, receipt, position, is_owned, done_at, retry_after };
        self.plan(cx, work);
        self.check_record_limits(cx, consumer, part).map_err(|flaw| what(&flaw))
    }

    /// The consumer has delivered a record that was given back.
    pub(super) fn start_work_again<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        now: Duration,
        receipt: Receipt,
        split: Option<Part>,
    ) -> Check {
        let (member, offset) = (self.member, receipt.offset());
        let is_it = |it: &GivenBack| {
            (it.work.receipt.index(), it.work.receipt.offset()) == (receipt.index(), offset)
                && self.is_current(consumer, &it.work)
        };
        let index = self.given_back.iter().position(is_it);
        let index = index.ok_or_else(|| format!("m{member} has not given back {receipt:?}"))?;
        let GivenBack { work, due } = self.given_back.remove(index);
        let part = work.part;
        let what = |flaw: &str| format!("m{member} was given {part:?}@{offset} again {flaw}");
        self.check_may_deliver(cx, part, receipt, split).map_err(|flaw| what(&flaw))?;
        verify!(cx, NotBeforeDue, now >= due, "{}", what("before its time"));
        let is_counted = receipt.attempt() == work.receipt.attempt() + 1;
        check!(is_counted, "{}", what("with its attempts miscounted"));
        let earlier = [work.receipt, receipt.until(offset + 1).first()];
        let is_any_left = earlier.into_iter().any(|it| consumer.is_unfinished(it));
        check!(!is_any_left, "{}", what("and an earlier receipt still counts"));

        note!(cx, "m{member} has {part:?}@{offset} again, in attempt {}", receipt.attempt());
        cx.tally.add("reading", "records that came again", 1);
        cx.ledger.deliver_again(work.id, work.ownership);
        let is_owned = self.profile.habits.form != Form::Borrowed;
        self.plan(cx, Work { receipt, is_owned, ..work });
        Ok(())
    }

    fn check_may_deliver(
        &mut self,
        cx: &mut Context,
        part: Part,
        receipt: Receipt,
        split: Option<Part>,
    ) -> Check {
        self.waits.note_progress(part);
        let state = &self.partitions[part.0];
        check!(!state.is_paused, "while paused");
        check!(!self.is_closing, "while closing");
        verify!(cx, Owned, state.is_owned, "without owning the partition");
        let is_granted = receipt.generation() == state.ownership.expect("it is owned").generation;
        verify!(cx, Generation, is_granted, "with another generation");
        if split.is_some() || state.split.is_some() {
            verify!(cx, OwnReader, split == Some(part), "by the reader of {split:?}");
        }
        Ok(())
    }

    /// Chooses how long the work takes, and whether it fails.
    fn plan(&mut self, cx: &mut Context, mut work: Work) {
        let (habits, written) = (self.profile.habits, cx.ledger.entries[work.id].written);
        let time = match cx.noise.below(12) {
            _ if written.is_slow => cx.setup.timings().max_poll + cx.noise.millis(500..=2500),
            0 if cx.setup.has_delays => cx.noise.millis(1..=400),
            _ => Duration::ZERO,
        };
        if !time.is_zero() {
            note!(cx, "m{} takes {:?}@{} for {time:?}", self.member, work.part, written.offset);
        }
        work.done_at = cx.now + time;
        if habits.form == Form::AckedThrough {
            let earlier = self.work.iter().filter(|it| it.part == work.part);
            work.done_at = earlier.map(|it| it.done_at).fold(work.done_at, Duration::max);
        }
        let may_fail = habits.gives_back && !written.is_slow && cx.fault_free_since.is_none();
        let odds = if work.receipt.attempt() == 0 { 16 } else { 3 };
        work.retry_after = (may_fail && self.random.one_in(odds)).then(|| {
            let longest = self.random.pick(&[0, 300, 300, 3000, 9000]);
            self.random.millis(0..=longest)
        });
        self.work.push(work);
        self.taken += 1;
    }

    pub(super) fn has_record_to_give_back(&self, cx: &Context) -> bool {
        self.work.iter().any(|work| work.has_failed(cx))
    }

    /// Gives back or acks the records whose work has ended.
    pub(super) fn finish_work<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        now: Duration,
    ) -> Check {
        let time = cx.now;
        for work in self.work.iter().filter(|work| work.done_at <= time) {
            self.excuse_if_drain_is_over(cx, work);
        }
        while let Some(index) = self.work.iter().position(|work| work.has_failed(cx)) {
            self.give_back(cx, consumer, now, index)?;
        }
        let mut done = Vec::from_iter(self.work.extract_if(.., |work| work.done_at <= cx.now));
        for work in &done {
            cx.ledger.entries[work.id].is_processed = true;
            // One that is kept for a while may outlive its topic, or the end of its log.
            if work.id % 32 == 0 || cx.stored_positions[work.part.0].is_none() {
                cx.stored_positions[work.part.0] = Some((work.id, work.position));
            }
        }
        done.retain(|work| work.is_owned);
        self.ack(cx, consumer, now, &done)
    }

    fn ack<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        now: Duration,
        done: &[Work],
    ) -> Check {
        let (member, form) = (self.member, self.profile.habits.form);
        // A batch is acked as a whole, even if all of it has been given back.
        if self.work.is_empty() {
            for receipts in self.reading.batch.drain(..) {
                consumer.ack_run(now, receipts);
                cx.tally.add("reading", "runs acked with their batch", 1);
            }
        }
        for (index, work @ &Work { part, receipt, .. }) in done.iter().enumerate() {
            let is_current = self.is_current(consumer, work);
            let is_later =
                |it: &Work| (it.part, it.run, it.receipt.attempt()) == (part, work.run, 0);
            let acked = match form {
                Form::Batches(_) if receipt.attempt() == 0 => None,
                Form::AckedThrough if receipt.attempt() == 0 => {
                    let is_last = !done[index + 1..].iter().any(is_later);
                    cx.tally.add("reading", "acks through a later record", (!is_last).into());
                    is_last.then(|| consumer.ack_run(now, receipt.and_earlier()))
                }
                _ => Some(consumer.ack(now, receipt)),
            };
            let is_right = acked.is_none_or(|it| (it == Acked::Processed) == is_current);
            check!(is_right, "m{member}'s ack of {part:?}@{} was {acked:?}", receipt.offset());
            if is_current {
                self.partitions[part.0].cursor.acked.push(work.id);
            }
        }
        for work in done {
            let (part, offset) = (work.part, work.receipt.offset());
            let is_acked = !consumer.is_unfinished(work.receipt);
            verify!(cx, AckCounts, is_acked, "m{member}'s ack has missed {part:?}@{offset}");
        }
        Ok(())
    }

    /// If the consumer has no room for the record, the work is finished after all.
    fn give_back<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        now: Duration,
        index: usize,
    ) -> Check {
        let delay = self.work[index].retry_after.take().expect("it has failed");
        let Work { part, receipt, .. } = self.work[index];
        let (member, offset) = (self.member, receipt.offset());
        let Ok(is_taken) = consumer.give_back(now, receipt, delay) else {
            let copies = self.given_back.iter().filter(|it| it.work.part == part).count();
            let repeated =
                self.work.iter().filter(|it| it.part == part && it.receipt.attempt() > 1);
            let is_full = self.profile.fixed && copies + repeated.count() >= FIXED_GIVEN_BACK;
            check!(is_full, "m{member} cannot give back {part:?}@{offset}");
            cx.tally.add("reading", "records that found no room to go back", 1);
            return Ok(());
        };
        let work = self.work.remove(index);
        let is_right = is_taken == self.is_current(consumer, &work);
        check!(is_right, "m{member} gives back {part:?}@{offset}, and is told {is_taken}");
        note!(cx, "m{member} gives back {part:?}@{offset} for {delay:?}");
        cx.tally.add("reading", "records given back", 1);
        cx.ledger.give_back(work.id, work.ownership);
        self.given_back.extend(is_taken.then_some(GivenBack { work, due: now + delay }));
        Ok(())
    }

    /// Drops the copies of records whose partition has moved or gone, as the consumer must advise.
    pub(super) fn drop_stale_copies<S: Storage>(&mut self, consumer: &Consumer<S>) -> Check {
        for it in std::mem::take(&mut self.given_back) {
            let is_current = self.is_current(consumer, &it.work);
            let is_right = consumer.is_current(it.work.receipt) == is_current;
            check!(is_right, "m{} is misled on whether to keep {:?}", self.member, it.work);
            self.given_back.extend(is_current.then_some(it));
        }
        Ok(())
    }

    /// Whether the record's partition is still the consumer's, and has not moved since.
    pub(super) fn is_current<S: Storage>(&self, consumer: &Consumer<S>, work: &Work) -> bool {
        work.run == self.partitions[work.part.0].cursor.run
            && view_of(consumer, work.part).is_some_and(|view| view.processed().is_some())
    }

    /// The records that are in hand, and those that were given back.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = &Work> + Clone {
        self.work.iter().chain(self.given_back.iter().map(|it| &it.work))
    }
}
