//! A blocking consumer in this process, and what it has been given.

use std::ops::Range;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail, ensure};
use interop::WAIT_LIMIT;
use kafka_consumer::blocking::Consumer;
use kafka_consumer::driver::{Error, Event, Handle, Problem, Record};
use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{Notice, Position};
use kafka_consumer::{Config, ProblemKind};

pub struct Reader {
    pub consumer: Consumer,
    pub records: Vec<Delivered>,
    /// The problems that came as events.
    pub problems: Vec<Problem>,
    /// The generation of each `Assigned` that brought partitions.
    pub assignments: Vec<Option<i32>>,
}

pub struct Delivered {
    pub topic: String,
    pub offset: i64,
    pub next_position: Position,
    pub generation: Option<i32>,
}

impl Delivered {
    fn of(record: &Record<'_>) -> Self {
        Self {
            topic: record.topic().into(),
            offset: record.offset(),
            next_position: record.next_position(),
            generation: record.generation(),
        }
    }
}

impl Reader {
    pub fn new(config: &Config<'_>) -> Result<Self> {
        let consumer = Consumer::new(config)?;
        Ok(Self { consumer, records: vec![], problems: vec![], assignments: vec![] })
    }

    /// Takes one event or record, if it comes within a moment.
    pub fn poll(&mut self) -> Result<(), Error> {
        match self.consumer.poll(Duration::from_millis(100))? {
            Some(Event::Record(record)) => self.records.push(Delivered::of(&record)),
            Some(Event::Problem(problem)) => self.problems.push(*problem),
            Some(Event::Assigned { partitions, generation, .. }) if !partitions.is_empty() => {
                self.assignments.push(generation);
            }
            _ => {}
        }
        Ok(())
    }

    /// Polls until `done`. What it was given last is then still in hand.
    pub fn poll_until(
        &mut self,
        what: &str,
        mut done: impl FnMut(&Self) -> Result<bool>,
    ) -> Result<()> {
        let start = Instant::now();
        while !done(self)? {
            ensure!(start.elapsed() < WAIT_LIMIT, "gave up waiting for {what}; {}", self.summary());
            self.poll().with_context(|| format!("waiting for {what}"))?;
        }
        Ok(())
    }

    pub fn poll_for(&mut self, time: Duration) -> Result<()> {
        let start = Instant::now();
        self.poll_until("time to pass", |_| Ok(start.elapsed() >= time))
    }

    pub fn await_assignment(&mut self) -> Result<()> {
        let before = self.assignments.len();
        self.poll_until("an assignment", |it| Ok(it.assignments.len() > before))
    }

    /// Polls for the next records, which must have exactly these offsets.
    pub fn expect(&mut self, offsets: Range<i64>) -> Result<()> {
        for offset in offsets {
            let index = self.records.len();
            self.poll_until(&format!("offset {offset}"), |it| Ok(it.records.len() > index))?;
            let found = self.records[index].offset;
            ensure!(
                found == offset,
                "offset {found} came in place of {offset}; {}",
                self.summary()
            );
        }
        Ok(())
    }

    /// As [`expect`](Self::expect), with `recv`, which must give no error.
    pub fn expect_from_recv(&mut self, offsets: Range<i64>) -> Result<()> {
        let _deadline = close_at_deadline(self.consumer.handle());
        for offset in offsets {
            let record =
                self.consumer.recv().with_context(|| format!("in place of offset {offset}"))?;
            ensure!(
                record.offset() == offset,
                "offset {} came in place of {offset}",
                record.offset()
            );
        }
        Ok(())
    }

    /// Calls `recv`, which must give a problem as its error.
    pub fn recv_problem(&mut self) -> Result<Problem> {
        let _deadline = close_at_deadline(self.consumer.handle());
        match self.consumer.recv() {
            Err(Error::Problem(problem)) => Ok(*problem),
            Err(error) if error.is_closed() => bail!("`recv` was silent for {WAIT_LIMIT:?}"),
            Err(error) => Err(error.into()),
            Ok(record) => bail!("`recv` gave offset {}, and no error", record.offset()),
        }
    }

    /// The notices among its problems.
    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        self.problems.iter().filter_map(notice)
    }

    /// Commits the record in hand too, and closes.
    pub fn finish(mut self) -> Result<()> {
        self.consumer.commit()?;
        Ok(self.consumer.close()?)
    }

    fn summary(&self) -> String {
        let problems: Vec<_> = self.problems.iter().map(Problem::to_string).collect();
        format!("it has had {} records, and the problems {problems:?}", self.records.len())
    }
}

pub fn notice(problem: &Problem) -> Option<Notice> {
    if let ProblemKind::Position { notice, .. } = problem.kind() { Some(*notice) } else { None }
}

/// `recv` has no timeout, so a wait that would never end is ended by a close. Dropping the result
/// calls that off.
pub fn close_at_deadline(consumer: Handle) -> Sender<()> {
    let (sender, dropped) = mpsc::channel();
    thread::spawn(move || {
        if dropped.recv_timeout(WAIT_LIMIT) == Err(RecvTimeoutError::Timeout) {
            consumer.start_close(CloseMode::Default, Duration::ZERO);
        }
    });
    sender
}
