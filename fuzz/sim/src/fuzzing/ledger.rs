//! What has become of each record, and the rules for deliveries and commits.

use super::Violation;
use super::settings::{MAX_PARTITIONS, TOPIC};
use crate::{Cluster, Log};

#[derive(Debug, Default)]
pub(super) struct Ledger {
    partitions: [Partition; MAX_PARTITIONS as usize],
    /// What the client's first fetch asked for.
    pub reads_committed: Option<bool>,
}

#[derive(Debug, Default)]
struct Partition {
    records: Vec<Record>,
    /// The offsets that the application has moved to. It passes over the records before them.
    sought: Vec<i64>,
    last_delivered: Option<i64>,
    last_committed: Option<i64>,
    /// Each seek lets one commit go back. It need not be the next, which may date from before the seek.
    unspent_seeks: u32,
}

#[derive(Debug)]
struct Record {
    offset: i64,
    value: Vec<u8>,
    is_aborted: bool,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Unread,
    Delivered,
    Processed,
}

impl Ledger {
    pub fn add_record(&mut self, partition: i32, offset: i64, value: &[u8], is_aborted: bool) {
        let record = Record { offset, value: value.into(), is_aborted, state: State::Unread };
        self.partitions[partition as usize].records.push(record);
    }

    pub fn deliver(
        &mut self,
        cluster: &Cluster,
        partition: i32,
        offset: i64,
        value: &[u8],
    ) -> Result<(), Violation> {
        let wrong = Violation::WrongRecord { partition, offset };
        let reads_committed = self.reads_committed == Some(true);
        let (known, log) = self.with_log(cluster, partition).ok_or(wrong.clone())?;
        let record = known.record(offset).filter(|record| record.value == value).ok_or(wrong)?;
        record.state = record.state.max(State::Delivered);
        if reads_committed && (record.is_aborted || offset >= log.stable_end()) {
            return Err(Violation::Uncommitted { partition, offset });
        }
        if let Some(previous) = known.last_delivered.replace(offset).filter(|&it| it >= offset) {
            return Err(Violation::OutOfOrder { partition, offset, previous });
        }
        match known.first_short_of(State::Delivered, log).filter(|&first| first < offset) {
            Some(skipped) => Err(Violation::Skipped { partition, offset, skipped }),
            None => Ok(()),
        }
    }

    pub fn process(&mut self, partition: i32, offset: i64) {
        if let Some(record) = self.partition(partition).and_then(|known| known.record(offset)) {
            record.state = State::Processed;
        }
    }

    pub fn commit(
        &mut self,
        cluster: &Cluster,
        partition: i32,
        offset: i64,
    ) -> Result<(), Violation> {
        let Some((known, log)) = self.with_log(cluster, partition) else { return Ok(()) };
        let end = log.end();
        if offset > end {
            // After a seek to such an offset, the position is out of range and is reset.
            let is_sought = offset <= known.passed_over();
            let violation = Violation::CommitPassesEnd { partition, offset, end };
            return if is_sought { Ok(()) } else { Err(violation) };
        }
        if let Some(previous) = known.last_committed.filter(|&it| it > offset) {
            let violation = Violation::CommitGoesBack { partition, offset, previous };
            known.unspent_seeks = known.unspent_seeks.checked_sub(1).ok_or(violation)?;
        }
        // An offset of the application's may be sent late, after a reset or a further seek.
        known.last_committed = Some(offset).filter(|it| !known.sought.contains(it));
        match known.first_short_of(State::Processed, log).filter(|&first| first < offset) {
            Some(unprocessed) => {
                Err(Violation::CommitPassesRecord { partition, offset, unprocessed })
            }
            None => Ok(()),
        }
    }

    pub fn seek(&mut self, partition: i32, offset: i64) {
        if let Some(known) = self.partition(partition) {
            known.sought.push(offset);
            known.unspent_seeks += 1;
            known.last_delivered = None;
        }
    }

    /// The client has read the stored offsets, and may go back to them.
    pub fn allow_going_back(&mut self) {
        for known in &mut self.partitions {
            (known.last_delivered, known.last_committed) = (None, None);
        }
    }

    /// What the client had not processed is lost with it.
    pub fn restart(&mut self) {
        self.allow_going_back();
        let records = self.partitions.iter_mut().flat_map(|known| &mut known.records);
        records.filter(|it| it.state == State::Delivered).for_each(|it| it.state = State::Unread);
    }

    pub fn check_all_processed(&self, cluster: &Cluster) -> Result<(), Violation> {
        let logs = &cluster.topics[TOPIC].logs;
        (0..).zip(&self.partitions).zip(logs).try_for_each(|((partition, known), log)| {
            let first = known.first_short_of(State::Processed, log);
            first.map_or(Ok(()), |offset| Err(Violation::NoProgress { partition, offset }))
        })
    }

    fn partition(&mut self, partition: i32) -> Option<&mut Partition> {
        self.partitions.get_mut(usize::try_from(partition).ok()?)
    }

    fn with_log<'a>(
        &mut self,
        cluster: &'a Cluster,
        partition: i32,
    ) -> Option<(&mut Partition, &'a Log)> {
        self.partition(partition).zip(cluster.log(TOPIC, partition).ok())
    }
}

impl Partition {
    fn passed_over(&self) -> i64 {
        self.sought.iter().copied().fold(0, i64::max)
    }

    fn record(&mut self, offset: i64) -> Option<&mut Record> {
        let index = self.records.binary_search_by_key(&offset, |record| record.offset).ok()?;
        self.records.get_mut(index)
    }

    /// The first record that should reach `state` and has not.
    fn first_short_of(&self, state: State, log: &Log) -> Option<i64> {
        let start = log.start().max(self.passed_over());
        let is_short = |it: &&Record| it.state < state && !it.is_aborted && it.offset >= start;
        self.records.iter().find(is_short).map(|record| record.offset)
    }
}
