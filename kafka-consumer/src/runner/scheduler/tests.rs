use std::{collections::BTreeSet, time::Duration, vec, vec::Vec};

use super::{Job, Outcome, Scheduler};
use crate::runner::settings::{Order, Settings};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// With one partition, whose records are their offsets and have these keys.
fn with_keys(concurrency: usize, keys: &[u64]) -> Scheduler<usize> {
    let mut scheduler = Scheduler::new(Settings::new(Order::Key, concurrency), ms(0));
    let partition = scheduler.add_partition();
    for (offset, &key) in keys.iter().enumerate() {
        scheduler.push(partition, Some(key), offset);
    }
    scheduler
}

/// Has one worker finish all that it can, and gives those records.
fn finish_all(scheduler: &mut Scheduler<usize>, worker: usize) -> Vec<usize> {
    let next = || {
        let job = scheduler.start(worker)?;
        let record = job.record;
        scheduler.finish(worker, job, Outcome::Done);
        Some(record)
    };
    std::iter::from_fn(next).collect()
}

#[test]
fn a_retry_holds_its_key_but_no_worker_and_backs_off_up_to_the_limit() {
    let mut scheduler = with_keys(1, &[7, 7, 8]);
    let mut now = ms(0);
    for backoff in [100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000] {
        let job = scheduler.start(0).unwrap();
        assert_eq!(job.record, 0);
        scheduler.finish(0, job, Outcome::Retry(now));
        scheduler.advance(now + ms(backoff - 1));
        assert_eq!(finish_all(&mut scheduler, 0), if now.is_zero() { vec![2] } else { vec![] });
        now += ms(backoff);
        scheduler.advance(now);
    }
    assert_eq!(finish_all(&mut scheduler, 0), [0, 1]);
}

#[test]
fn a_drain_finishes_what_lies_below_the_highest_record_started() {
    let mut scheduler = with_keys(2, &[7, 7, 7, 8, 7, 9]);
    let (first, highest) = (scheduler.start(0).unwrap(), scheduler.start(1).unwrap());
    scheduler.revoke(0);
    assert_eq!(scheduler.take_given_back(), [4, 5]);
    scheduler.finish(0, first, Outcome::Done);
    scheduler.finish(1, highest, Outcome::Done);
    assert_eq!(finish_all(&mut scheduler, 0), [1, 2]);
    assert!(scheduler.is_idle());
}

#[test]
fn a_drain_that_runs_out_of_time_starts_no_more() {
    let mut scheduler = with_keys(2, &[7, 7, 7, 8]);
    let slow = scheduler.start(0).unwrap();
    assert_eq!(finish_all(&mut scheduler, 1), [3]);
    scheduler.stop();
    scheduler.advance(ms(29_999));
    assert_eq!(scheduler.take_given_back(), []);
    scheduler.advance(ms(30_000));
    assert_eq!(scheduler.take_given_back(), [1, 2]);
    assert!(!scheduler.is_idle());
    scheduler.finish(0, slow, Outcome::Done);
    assert!(scheduler.is_idle());
}

#[test]
fn a_slow_partition_gets_no_more_than_its_share_of_the_workers() {
    let mut scheduler = with_keys(4, &[0, 1, 2, 3, 4, 5, 6, 7]);
    let fast = scheduler.add_partition();
    (100..200).for_each(|record| scheduler.push(fast, None, record));
    let mut jobs: Vec<_> = (0..4).map(|worker| scheduler.start(worker)).collect();
    for worker in (0..4).cycle().take(100) {
        if let Some(job) = jobs[worker].take_if(|job| job.partition == fast) {
            scheduler.finish(worker, job, Outcome::Done);
            jobs[worker] = scheduler.start(worker);
        }
    }
    assert_eq!(jobs.iter().flatten().filter(|job| job.partition == fast).count(), 2);
}

#[test]
fn a_handler_times_out_but_not_because_the_process_was_frozen() {
    let mut scheduler = with_keys(2, &[7, 7]);
    scheduler.start(1).unwrap();
    let thawed = Duration::from_secs(3600);
    for second in 0..299 {
        assert_eq!(scheduler.advance(thawed + Duration::from_secs(second)), None);
    }
    assert_eq!(scheduler.advance(thawed + Duration::from_secs(299)), Some(1));
    assert_eq!(scheduler.take_given_back(), [1]);
    assert!(scheduler.is_stopping() && scheduler.is_idle());
}

#[test]
fn records_that_stay_queued_are_compacted_once() {
    let mut scheduler = with_keys(1, &[7, 7, 8]);
    scheduler.start(0).unwrap();
    let compacted = [0, 999, 1000, 2000, 3000].map(|time| {
        let mut records = BTreeSet::new();
        scheduler.advance(ms(time));
        scheduler.compact_old_records(|record| _ = records.insert(*record));
        Vec::from_iter(records)
    });
    assert_eq!(compacted, [vec![], vec![], vec![1, 2], vec![], vec![]]);
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fate {
    Waiting { not_before: Duration },
    Running,
    Acked,
    GivenBack,
    Dropped,
}

#[derive(Debug)]
struct Record {
    partition: usize,
    key: Option<u64>,
    is_of_former_assignment: bool,
    fate: Fate,
}

/// Plays the dispatcher and the workers, and keeps its own account of every record.
struct Model {
    scheduler: Scheduler<usize>,
    settings: Settings,
    now: Duration,
    records: Vec<Record>,
    workers: Vec<Option<Job<usize>>>,
}

impl Model {
    fn start(&mut self, worker: usize) {
        if self.workers[worker].is_some() {
            return;
        }
        let Some(job) = self.scheduler.start(worker) else { return };
        let record = &self.records[job.record];
        assert!(matches!(record.fate, Fate::Waiting { not_before } if not_before <= self.now));
        for earlier in &self.records[..job.record] {
            if record.key.is_some()
                && (earlier.partition, earlier.key) == (record.partition, record.key)
            {
                assert_ne!(earlier.fate, Fate::Running, "two of one key at once");
                assert!(earlier.fate == Fate::Acked || earlier.is_of_former_assignment, "order");
            }
        }
        self.records[job.record].fate = Fate::Running;
        self.workers[worker] = Some(job);
        let running = self.records.iter().filter(|it| it.fate == Fate::Running).count();
        assert!(running <= self.settings.concurrency);
    }

    fn finish(&mut self, worker: usize, outcome: Outcome) {
        let Some(job) = self.workers[worker].take() else { return };
        let record = &mut self.records[job.record];
        record.fate = match outcome {
            Outcome::Done => Fate::Acked,
            _ if record.is_of_former_assignment => Fate::Dropped,
            _ => Fate::Waiting {
                not_before: self.now + self.settings.backoff_after(job.failures + 1),
            },
        };
        self.scheduler.finish(worker, job, outcome);
    }

    fn reset(&mut self, partition: usize) {
        self.scheduler.reset(partition);
        for record in self.records.iter_mut().filter(|it| it.partition == partition) {
            record.is_of_former_assignment = true;
            if matches!(record.fate, Fate::Waiting { .. }) {
                record.fate = Fate::Dropped;
            }
        }
    }

    fn advance(&mut self, time: Duration) {
        self.now += time;
        assert_eq!(self.scheduler.advance(self.now), None);
        for index in self.scheduler.take_given_back() {
            assert!(matches!(self.records[index].fate, Fate::Waiting { .. }));
            self.records[index].fate = Fate::GivenBack;
        }
        let is_open = |it: &Record| matches!(it.fate, Fate::Waiting { .. } | Fate::Running);
        assert_eq!(self.scheduler.is_idle(), !self.records.iter().any(is_open));
    }
}

fn play(seed: u64) {
    const PARTITIONS: usize = 3;
    let mut rng = fastrand::Rng::with_seed(seed);
    // In a clean run every drain has the time to finish, and no record ends the run.
    let (is_clean, concurrency, keys) = (rng.bool(), rng.usize(1..6), rng.u64(1..6));
    let mut settings = Settings::new(Order::Key, concurrency);
    settings.handler_timeout = Duration::MAX;
    settings.drain_timeout = if is_clean { Duration::MAX } else { ms(rng.u64(..600)) };
    let mut scheduler = Scheduler::new(settings, ms(0));
    (0..PARTITIONS).for_each(|_| _ = scheduler.add_partition());
    let workers = (0..concurrency).map(|_| None).collect();
    let mut model = Model { scheduler, settings, now: ms(0), records: Vec::new(), workers };

    for _ in 0..300 {
        let (partition, worker) = (rng.usize(..PARTITIONS), rng.usize(..concurrency));
        match rng.u32(..200) {
            0..60 => {
                let key = (rng.u32(..8) > 0).then(|| rng.u64(..keys));
                model.scheduler.push(partition, key, model.records.len());
                let fate = Fate::Waiting { not_before: ms(0) };
                model.records.push(Record { partition, key, is_of_former_assignment: false, fate });
            }
            60..130 => model.start(worker),
            130..175 => model.finish(worker, Outcome::Done),
            175..190 => model.finish(worker, Outcome::Retry(model.now)),
            190..193 => model.scheduler.revoke(partition),
            193..199 => model.reset(partition),
            _ if is_clean => {}
            _ => model.finish(worker, Outcome::Fatal),
        }
        model.advance(ms(rng.u64(..30)));
    }

    let stops = rng.bool();
    if stops {
        model.scheduler.stop();
    }
    for worker in (0..concurrency).cycle().take(2000) {
        model.finish(worker, Outcome::Done);
        model.start(worker);
        model.advance(ms(500));
        if model.scheduler.is_idle() {
            break;
        }
    }
    assert!(model.scheduler.is_idle(), "a record was forgotten");
    for partition in (0..PARTITIONS).filter(|_| is_clean) {
        let ours = |it: &&Record| it.partition == partition && !it.is_of_former_assignment;
        let fates = model.records.iter().filter(ours).map(|it| it.fate);
        let mut uncommitted = fates.skip_while(|&fate| fate == Fate::Acked);
        assert!(uncommitted.all(|fate| fate == Fate::GivenBack), "the next owner repeats a record");
    }
}

#[test]
fn any_sequence_keeps_order_and_forgets_no_record_and_a_clean_drain_repeats_none() {
    for seed in 0..500 {
        assert!(std::panic::catch_unwind(|| play(seed)).is_ok(), "seed {seed}");
    }
}
