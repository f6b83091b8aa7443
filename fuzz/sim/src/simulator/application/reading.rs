//! Taking records from the consumer's runs, with the calls that the drivers make: one at a time, in
//! batches, and from split partitions.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use kafka_consumer::tracker::Receipts;
use kafka_consumer::{Consumer, FrameId, Run, Split, Storage};

use super::work::Taken;
use super::{Application, view_of};
use crate::host::Host;
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, check, note, verify};
use crate::simulator::habits::Form;
use crate::simulator::rule::Rule;

/// A reader that is offered more batches in a row, with no record in them, is spinning.
const MOST_EMPTY_BATCHES: usize = 10_000;

/// A run, with what it is read from.
struct OpenRun {
    run: Run,
    frame: FrameId,
    scratch: Arc<Vec<u8>>,
    /// The partition, if a split's reader has opened it.
    split: Option<Part>,
    taken: u64,
    /// A run's detached records come first, so one that has lent a record can give no owned one.
    has_lent: bool,
}

/// What a reader got.
enum Found {
    Run(Box<OpenRun>),
    GivenBack,
    Nothing,
}

#[derive(Debug, Default)]
pub(super) struct Reading {
    scratch: Arc<Vec<u8>>,
    /// When the batch that it waits for is due, by the process's clock.
    pub batch_deadline: Option<Duration>,
    /// The runs of the batch in hand.
    pub batch: Vec<Receipts>,
}

impl Application {
    /// Asks for records, and says whether it got any. It must have a free worker.
    pub(super) fn read<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
    ) -> Check<bool> {
        let before = self.taken;
        match self.profile.habits.form {
            Form::Batches(wait) => self.read_batch(cx, host, now, wait)?,
            _ => self.read_runs(cx, host, now)?,
        }
        Ok(self.taken > before)
    }

    /// Gives some of the partitions that were just assigned a reader of their own.
    pub(super) fn split_some<S: Storage>(
        &mut self,
        consumer: &mut Consumer<S>,
        parts: Vec<Part>,
    ) -> Check {
        for part in parts {
            if self.profile.habits.splits && !self.random.one_in(3) {
                let split = consumer.split(part.topic(), part.index());
                let split = split.map_err(|error| format!("{part:?} cannot be split: {error}"))?;
                self.partitions[part.0].split = Some(split);
            }
        }
        Ok(())
    }

    /// The application has had every event.
    pub(super) fn check_ended_splits(&self) -> Check {
        let kept = Part::all().find(|part| self.partitions[part.0].awaits_loss);
        check!(kept.is_none(), "m{}'s split of {kept:?} has ended for nothing", self.member);
        Ok(())
    }

    /// Each reader opens a run, and they take records by turns until the workers are busy, or the
    /// network needs the consumer.
    fn read_runs<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
    ) -> Check {
        let mut runs = Vec::new();
        let most = self.random.pick(&[1, 4, u32::MAX, u32::MAX]);
        if let Found::Run(open) = self.poll_main(cx, host, now, most)? {
            runs.push(*open);
        }
        for part in Part::all() {
            let Some(split) = self.partitions[part.0].split else { continue };
            if !self.has_free_worker() {
                break;
            }
            // With a single scratch buffer there is one run at a time. And other readers' runs may
            // take up all the room for work in flight.
            if self.profile.fixed || self.random.one_in(4) {
                runs.drain(..).for_each(|open| self.end_run(cx, &mut host.consumer, open));
            }
            if let Found::Run(open) = self.poll_split(cx, host, now, part, split)? {
                cx.tally.add("reading", "runs open beside another", (!runs.is_empty()).into());
                runs.push(*open);
            }
        }
        // A record cannot be given back while a run is open.
        while !runs.is_empty() && !self.has_record_to_give_back(cx) && !self.random.one_in(12) {
            if self.profile.habits.form == Form::Borrowed || self.random.one_in(2) {
                self.finish_work(cx, &mut host.consumer, now)?;
            }
            if !self.has_free_worker() {
                break;
            }
            let turn = self.random.below(runs.len());
            if !self.take(cx, host, &mut runs[turn])? {
                self.end_run(cx, &mut host.consumer, runs.swap_remove(turn));
            }
        }
        runs.into_iter().for_each(|open| self.end_run(cx, &mut host.consumer, open));
        if let [work] = &mut self.work[..]
            && !work.is_owned
            && self.random.one_in(6)
        {
            host.consumer.detach();
            work.is_owned = true;
        }
        if self.profile.habits.splits
            && self.random.one_in(100)
            && let Some(split) = self.partitions[self.random.below(Part::COUNT)].split.take()
        {
            host.consumer.end_split(split);
            cx.tally.add("reading", "splits ended by their reader", 1);
        }
        Ok(())
    }

    fn read_batch<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
        wait: Duration,
    ) -> Check {
        let (member, size) = (self.member, self.profile.habits.workers as u32);
        for _ in 0..MOST_EMPTY_BATCHES {
            let deadline = *self.reading.batch_deadline.get_or_insert(now + wait);
            self.report_memory(&mut host.consumer);
            host.consumer.poll_batch(now);
            if host.consumer.has_news() || !host.consumer.gather(now, size, usize::MAX, deadline) {
                return Ok(());
            }
            let is_due = now >= deadline
                || host.consumer.poll_batch(now).is_some()
                || host.consumer.has_given_back(now, None);
            verify!(cx, BatchIsDue, is_due, "m{member} is to take a batch early, and has nothing");
            self.take_batch(cx, host, now)?;
            // What was fetched may turn out to be markers, or records that were aborted.
            self.reading.batch_deadline.take_if(|_| now >= deadline || !self.work.is_empty());
            if let Some(done_at) = self.work.iter().map(|work| work.done_at).max() {
                self.work.iter_mut().for_each(|work| work.done_at = done_at);
                let name = if now < deadline { "batches taken early" } else { "batches when due" };
                cx.tally.add("reading", name, 1);
                return Ok(());
            }
        }
        Err(format!("m{member} is told to take a batch that is empty, without end"))
    }

    fn take_batch<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
    ) -> Check {
        let size = self.profile.habits.workers;
        while self.work.len() < size {
            match self.poll_main(cx, host, now, (size - self.work.len()) as u32)? {
                Found::Run(mut open) => {
                    // A limit in bytes may end a run anywhere.
                    while !self.random.one_in(20) && self.take(cx, host, &mut open)? {}
                    self.reading.batch.push(open.run.receipts());
                    self.end_run(cx, &mut host.consumer, *open);
                }
                Found::GivenBack => {}
                Found::Nothing => break,
            }
        }
        check!(self.work.len() <= size, "m{} got more records than it asked for", self.member);
        Ok(())
    }

    /// Takes the next record of a partition that is not split, unless an event comes first.
    fn poll_main<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
        most: u32,
    ) -> Check<Found> {
        self.report_memory(&mut host.consumer);
        for _ in 0..MOST_EMPTY_BATCHES {
            let frame = host.consumer.poll_batch(now);
            if host.consumer.has_news() {
                return Ok(Found::Nothing);
            }
            if let Some(receipt) = host.consumer.poll_given_back(now, None) {
                if self.profile.habits.form != Form::Borrowed {
                    host.consumer.detach();
                }
                self.start_work_again(cx, &host.consumer, now, receipt, None)?;
                return Ok(Found::GivenBack);
            }
            let Some(frame) = frame else { return Ok(Found::Nothing) };
            if let Some(open) = self.open_run(cx, host, now, frame, most, None)? {
                return Ok(Found::Run(Box::new(open)));
            }
        }
        Err(format!("m{} is offered batches that have no record, without end", self.member))
    }

    /// A split's reader does not wait for the application to take its events.
    fn poll_split<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
        part: Part,
        split: Split,
    ) -> Check<Found> {
        let member = self.member;
        self.report_memory(&mut host.consumer);
        for _ in 0..MOST_EMPTY_BATCHES {
            let frame = host.consumer.poll_split(now, split);
            let view = view_of(&host.consumer, part).filter(|view| !view.is_revoking());
            let is_ours = self.owns(part) && view.is_some();
            if frame == Poll::Ready(None) {
                note!(cx, "m{member}'s split of {part:?} ends");
                cx.tally.count_check(Rule::SplitEnds);
                let state = &mut self.partitions[part.0];
                (state.split, state.awaits_loss) = (None, state.is_owned);
                return Ok(Found::Nothing);
            }
            check!(is_ours, "m{member}'s split of {part:?} outlasts the partition");
            if let Some(receipt) = host.consumer.poll_given_back(now, Some(split)) {
                self.start_work_again(cx, &host.consumer, now, receipt, Some(part))?;
                return Ok(Found::GivenBack);
            }
            let Poll::Ready(Some(frame)) = frame else { return Ok(Found::Nothing) };
            if let Some(open) = self.open_run(cx, host, now, frame, u32::MAX, Some(part))? {
                return Ok(Found::Run(Box::new(open)));
            }
        }
        Err(format!("m{member} is offered batches of {part:?} that have no record, without end"))
    }

    /// Starts a run of the batch that the consumer has chosen, and takes its first record.
    fn open_run<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
        frame: FrameId,
        most: u32,
        split: Option<Part>,
    ) -> Check<Option<OpenRun>> {
        let (bytes, scratch) = (&host.frames[frame.index()], &mut self.reading.scratch);
        let is_open = match self.profile.fixed {
            true => {
                let scratch = Arc::get_mut(scratch).expect("no other run is open");
                host.consumer.open_batch(bytes, scratch)
            }
            false => host.consumer.open_shared(bytes, scratch),
        };
        let run = is_open.then(|| host.consumer.poll_run(now, bytes, scratch, most)).flatten();
        let Some(run) = run else { return Ok(None) };
        let scratch = Arc::clone(scratch);
        let mut open = OpenRun { run, frame, scratch, split, taken: 0, has_lent: false };
        self.check_memory_limit(cx, &host.consumer)?;
        check!(self.take(cx, host, &mut open)?, "m{} got a run with no record", self.member);
        Ok(Some(open))
    }

    /// Starts work on a run's next record, and says whether it had one.
    fn take<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &Host<S>,
        open: &mut OpenRun,
    ) -> Check<bool> {
        let Some(record) = open.run.next(&host.frames[open.frame.index()], &open.scratch) else {
            cx.tally.add("reading", "runs taken to their end", 1);
            return Ok(false);
        };
        let is_owned =
            self.profile.habits.form != Form::Borrowed || (!open.has_lent && self.random.one_in(6));
        if is_owned {
            open.run.detach();
        }
        (open.taken, open.has_lent) = (open.taken + 1, !is_owned);
        let taken = Taken { record, is_owned, split: open.split };
        self.start_work(cx, &host.consumer, &taken)?;
        Ok(true)
    }

    fn end_run<S: Storage>(&self, cx: &mut Context, consumer: &mut Consumer<S>, open: OpenRun) {
        // What goes back is taken off the count.
        let before = consumer.statistics().records;
        consumer.end_run(open.run);
        let is_partly_taken = consumer.statistics().records < before;
        cx.tally.add("reading", "runs ended with records left", is_partly_taken.into());
        cx.tally.add("reading", "runs of several records", (open.taken > 1).into());
    }
}
