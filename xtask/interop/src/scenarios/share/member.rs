//! One of our members in this process, on either driver, which notes the events that it meets.

use std::fmt::Debug;
use std::ops::Deref;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use interop::WAIT_LIMIT;
use kafka_consumer::driver::{Batch, BatchLimit, Event, Handle, OwnedRecord};
use kafka_consumer::share::{AckType, Cause, GroupSettings, Outcome};
use kafka_consumer::{Config, ProblemKind, blocking, tokio as asynchronous};
use tokio::time::timeout;

/// How long a member must get nothing, to show that there is nothing for it.
pub const QUIET: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum Driver {
    Blocking,
    Tokio,
}

pub enum Consumer {
    Blocking(blocking::Consumer),
    Tokio(asynchronous::Consumer),
}

/// A record's partition, offset and delivery count.
pub type Delivery = (i32, i64, u32);

pub struct Member {
    pub consumer: Consumer,
    pub acknowledged: Vec<(i64, AckType, Outcome)>,
    pub lost: Vec<(i64, Cause)>,
    pub settings: Vec<GroupSettings>,
}

impl Member {
    pub fn new(config: &Config<'_>, driver: Driver, topic: &str) -> Result<Self> {
        let consumer = match driver {
            Driver::Blocking => Consumer::Blocking(blocking::Consumer::new(config)?),
            Driver::Tokio => Consumer::Tokio(asynchronous::Consumer::new(config)?),
        };
        let member =
            Self { consumer, acknowledged: Vec::new(), lost: Vec::new(), settings: Vec::new() };
        member.subscribe([topic])?;
        Ok(member)
    }

    /// The next record, if it comes in time. Asking for another accepts it, unless it is [kept](Self::keep).
    pub async fn next_within(&mut self, time: Duration) -> Result<Option<Delivery>> {
        let deadline = Instant::now() + time;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let event = match &mut self.consumer {
                Consumer::Blocking(it) => it.poll(left)?,
                Consumer::Tokio(it) => timeout(left, it.recv_event()).await.ok().transpose()?,
            };
            match event {
                None => return Ok(None),
                Some(Event::Record(it)) => {
                    return Ok(Some((it.partition(), it.offset(), it.delivery_count())));
                }
                Some(Event::Acknowledged {
                    first_offset, last_offset, ack_type, outcome, ..
                }) => {
                    let offsets = first_offset..=last_offset;
                    self.acknowledged.extend(offsets.map(|offset| (offset, ack_type, outcome)));
                }
                Some(Event::ShareSettings(settings)) => self.settings.push(settings),
                Some(Event::Problem(problem)) => match *problem.kind() {
                    ProblemKind::LockLost { first_offset, last_offset, cause, .. } => {
                        self.lost.extend((first_offset..=last_offset).map(|it| (it, cause)));
                    }
                    _ => ensure!(!problem.needs_attention(), problem),
                },
                Some(_) => {}
            }
        }
    }

    pub async fn next(&mut self) -> Result<Delivery> {
        self.next_within(WAIT_LIMIT).await?.context("no record came")
    }

    /// Takes the record in hand, which then needs an ack of its own.
    pub fn keep(&mut self) -> Result<OwnedRecord> {
        let record = match &mut self.consumer {
            Consumer::Blocking(it) => it.take_record(),
            Consumer::Tokio(it) => it.take_record(),
        };
        record.context("no record is in hand")
    }

    pub async fn next_owned(&mut self) -> Result<OwnedRecord> {
        self.next().await?;
        self.keep()
    }

    /// Accepts so many records, and gives them in the order of the log.
    pub async fn accept(&mut self, count: usize) -> Result<Vec<Delivery>> {
        let mut all = Vec::new();
        while all.len() < count {
            let next = self.next().await;
            all.push(next.with_context(|| format!("after {all:?}"))?);
        }
        self.commit().await?;
        all.sort_unstable();
        Ok(all)
    }

    pub async fn expect_nothing(&mut self, time: Duration) -> Result<()> {
        same("what came when nothing should", self.next_within(time).await?, None)
    }

    pub async fn next_batch(&mut self, limit: BatchLimit) -> Result<Batch> {
        Ok(match &mut self.consumer {
            Consumer::Blocking(it) => it.recv_batch(limit)?,
            Consumer::Tokio(it) => it.recv_batch(limit).await?,
        })
    }

    pub async fn commit(&mut self) -> Result<()> {
        match &mut self.consumer {
            Consumer::Blocking(it) => it.commit()?,
            Consumer::Tokio(it) => it.commit().await?,
        };
        Ok(())
    }

    pub async fn close(self) -> Result<()> {
        Ok(match self.consumer {
            Consumer::Blocking(it) => it.close(),
            Consumer::Tokio(it) => it.close().await,
        }?)
    }
}

impl Deref for Member {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        match &self.consumer {
            Consumer::Blocking(it) => it,
            Consumer::Tokio(it) => it,
        }
    }
}

pub fn same<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Result<()> {
    ensure!(found == expected, "{what}: {found:?}, and not {expected:?}");
    Ok(())
}

/// These offsets of a partition, each at its first delivery.
pub fn fresh(partition: i32, offsets: impl IntoIterator<Item = i64>) -> Vec<Delivery> {
    offsets.into_iter().map(|offset| (partition, offset, 1)).collect()
}
