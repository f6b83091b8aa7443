//! All ways of taking and finishing records, mixed at random under tight limits.

use std::time::Duration;

use fastrand::Rng;
use kafka_consumer::driver::{BatchLimit, OwnedRecord};
use kafka_consumer::tracker::{Acked, Scope, Target};
use kafka_wire::records::Compression;

use super::rig::*;

/// What the application knows of one partition.
#[derive(Default)]
struct Partition {
    end: i64,
    next: i64,
    out: Vec<OwnedRecord>,
    /// The offset, the next attempt, and when it is due.
    given_back: Vec<(i64, u32, Duration)>,
    split: Option<Seen<Option<OwnedRecord>>>,
}

impl Partition {
    fn receive(&mut self, record: OwnedRecord, now: Duration) {
        if record.attempt() == 0 {
            assert_eq!(record.offset(), self.next);
            self.next += 1;
        } else {
            let at = self.given_back.iter().position(|it| it.0 == record.offset()).unwrap();
            let (_, attempt, due) = self.given_back.swap_remove(at);
            assert!(record.attempt() == attempt && now >= due);
        }
        self.out.push(record);
    }

    fn receive_from_split(&mut self, now: Duration) {
        let records = self.split.as_ref().map(Seen::take).unwrap_or_default();
        records.into_iter().for_each(|it| self.receive(it.expect("its partition stays"), now));
    }

    fn processed(&self) -> i64 {
        let given_back = self.given_back.iter().map(|it| it.0);
        self.out.iter().map(OwnedRecord::offset).chain(given_back).min().unwrap_or(self.next)
    }
}

async fn play(rig: Rig, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let most = [3, 40, u32::MAX][random.usize(..3)];
    let offsets = OFFSETS
        .with_max_in_flight_records(most)
        .with_max_in_flight_bytes([1, 20_000, 1 << 30][random.usize(..3)])
        .with_max_unfinished([2, 30, 1000][random.usize(..3)]);
    let buffered = [1, 5000, 1 << 20][random.usize(..3)];
    let mut consumer =
        rig.subscribed(CONFIG.with_offsets(offsets).with_max_buffered_bytes(buffered));
    consumer.join().await;
    let mut partitions = [Partition::default(), Partition::default()];

    for _ in 0..80 {
        let number = random.i32(0..2);
        let (own, mut records) = (&mut partitions[number as usize], Vec::new());
        let time = Duration::from_millis(random.u64(1..700));
        match random.u32(..20) {
            0..4 => {
                let count = random.i64(1..25);
                rig.append_as(
                    [Compression::None, Compression::Lz4][random.usize(..2)],
                    number,
                    count,
                );
                own.end += count;
            }
            4..6 => records = consumer.during(&rig, time).await,
            6..9 => {
                let (count, bytes) = (random.u32(1..30), random.usize(1..30) * VALUE);
                records
                    .extend(consumer.batch(BatchLimit::new(count, time).with_bytes(bytes)).await);
                assert!(records.len() <= (count as usize).min(bytes / VALUE));
            }
            9..12 => consumer.ack_all(&Vec::from_iter(own.out.extract_if(.., |_| random.bool()))),
            12 if !own.out.is_empty() => {
                let last = own.out.swap_remove(random.usize(..own.out.len()));
                assert_eq!(consumer.ack_through(last.receipt()), Acked::Processed);
                own.out.retain(|it| it.offset() > last.offset() || it.attempt() > 0);
            }
            13 | 14 => {
                for record in own.out.extract_if(.., |_| random.u32(..3) == 0) {
                    assert!(consumer.give_back(&record, time));
                    own.given_back.push((record.offset(), record.attempt() + 1, rig.now() + time));
                }
            }
            15 => consumer.pause(Scope::Partition("t", number)).unwrap(),
            16 | 17 => consumer.resume(Scope::All).unwrap(),
            18 if own.split.is_none() && random.bool() => {
                own.split = Some(consumer.split(number).read_apart(&rig));
            }
            19 if own.next > 0 => {
                let next = random.i64(0..=own.processed());
                consumer.seek("t", number, Target::offset(next)).unwrap();
                *own = Partition {
                    end: own.end,
                    next,
                    split: own.split.take(),
                    ..Partition::default()
                };
            }
            _ => {}
        }
        records
            .into_iter()
            .for_each(|it| partitions[it.partition() as usize].receive(it, rig.now()));
        partitions.iter_mut().for_each(|it| it.receive_from_split(rig.now()));
        assert!(partitions.iter().map(|it| it.out.len()).sum::<usize>() <= most as usize);
        for view in consumer.partitions() {
            let expected = partitions[view.partition as usize].processed();
            assert!(
                view.processed.is_none_or(|it| it.offset() == expected),
                "{view:?}, {expected}"
            );
        }
    }

    // Once all is acked as it comes, nothing may be left waiting.
    consumer.resume(Scope::All).unwrap();
    let mut progress_at = rig.now();
    while partitions.iter().any(|it| it.processed() < it.end) {
        assert!(rig.now() - progress_at < secs(10), "{:?}", consumer.partitions());
        for record in consumer.during(&rig, Duration::from_millis(20)).await {
            partitions[record.partition() as usize].receive(record, rig.now());
        }
        for partition in &mut partitions {
            partition.receive_from_split(rig.now());
            if !partition.out.is_empty() {
                progress_at = rig.now();
                consumer.ack_all(&std::mem::take(&mut partition.out));
            }
        }
    }
    consumer.close().await;
    let committed = [0, 1].map(|number| rig.committed(number).unwrap_or(0));
    assert_eq!(committed, partitions.map(|it| it.end));
}

#[test]
fn every_record_comes_in_order_and_only_finished_ones_count_as_processed() {
    for seed in 0..40 {
        println!("seed {seed}");
        on_both_drivers(async |rig| play(rig, seed).await);
    }
}
