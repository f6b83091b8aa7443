//! What the application does with records: takes them singly or in runs, acks them, and gives them
//! back.

use std::time::Duration;

use arbitrary::Arbitrary;
use kafka_offsets::{
    Storage,
    tracker::{Acked, Error, Position, ReadToken, Receipt},
};

use crate::World;
use crate::model::{Key, Partition, TOPICS};

#[derive(Debug, Clone, Copy, Arbitrary)]
pub enum RecordStep {
    Deliver {
        gap: u8,
        count: u8,
    },
    /// The application leaves the last `untaken` of the run.
    DeliverRun {
        gap: u8,
        count: u8,
        untaken: u8,
    },
    Ack(u8),
    AckRun {
        at: u8,
        count: u8,
    },
    /// Acks a record, and then those that the tracker says can be collected after it.
    AckAndCollect(u8),
    GiveBack {
        at: u8,
        seconds: u8,
    },
    Redeliver,
}

impl<S: Storage> World<S> {
    pub fn handle_records(&mut self, step: RecordStep, key: Key) {
        let reading = self.tracker.partition(TOPICS[key.0], key.1).map(|view| view.reading());
        let (next, epoch) = (self.model.at(key).delivered, self.model.at(key).epoch);
        match (step, reading) {
            (RecordStep::Deliver { gap, count }, Some(reading)) => {
                for offset in (next + i64::from(gap)..).take(usize::from(count % 80) + 1) {
                    let record = Position::new(offset, epoch);
                    let Some(receipt) = self.tracker.deliver(reading, record) else { break };
                    self.note_delivered(key, receipt);
                }
            }
            (RecordStep::DeliverRun { gap, count, untaken }, Some(reading)) => {
                let (first, count) = (Position::new(next + i64::from(gap), epoch), count % 80);
                self.deliver_run(key, reading, first, count.into(), untaken % 8);
            }
            (RecordStep::Redeliver, Some(reading)) => self.redeliver(key, reading),
            _ if self.receipts.is_empty() => {}
            (RecordStep::Ack(at), _) => {
                let (key, run, receipt) = self.take_receipt(at);
                assert_eq!(self.tracker.ack(receipt), self.model.at(key).ack(run, [receipt]));
            }
            (RecordStep::AckRun { at, count }, _) => {
                let (key, run, first) = self.take_receipt(at);
                if first.attempt() == 0 {
                    let receipts = first.until(first.offset() + i64::from(count));
                    let expected =
                        self.model.at(key).ack(run, receipts.offsets().map(|it| first.at(it)));
                    assert_eq!(self.tracker.ack_run(receipts), expected);
                }
            }
            (RecordStep::AckAndCollect(at), _) => {
                let (key, run, receipt) = self.take_receipt(at);
                let partition = self.model.at(key);
                assert_eq!(self.tracker.ack(receipt), partition.ack(run, [receipt]));
                let collected = self.tracker.collectable_after(receipt);
                for offset in collected.offsets() {
                    assert_eq!(partition.ack(run, [receipt.at(offset)]), Acked::Processed);
                }
                assert_eq!(
                    self.tracker.ack_run(collected) == Acked::Stale,
                    collected.offsets().is_empty()
                );
            }
            (RecordStep::GiveBack { at, seconds }, _) => {
                let (key, run, receipt) = self.take_receipt(at);
                self.give_back(
                    key,
                    run,
                    receipt,
                    self.now + Duration::from_secs((seconds % 4).into()),
                );
            }
            _ => {}
        }
    }

    /// One in four stays in hand, to be used again.
    fn take_receipt(&mut self, choice: u8) -> (Key, u32, Receipt) {
        // From the end, since the latest are the likeliest to count.
        let at = self.receipts.len() - 1 - usize::from(choice) % self.receipts.len();
        if choice.is_multiple_of(4) { self.receipts[at] } else { self.receipts.remove(at) }
    }

    fn delivering(&mut self, key: Key) -> &mut Partition {
        assert!(!self.model.paused.contains(&key));
        let partition = self.model.at(key);
        assert!(partition.announced && partition.current);
        partition
    }

    fn note_delivered(&mut self, key: Key, receipt: Receipt) {
        let (partition, offset) = (self.delivering(key), receipt.offset());
        // One that was given back needs no place: a reset waits for it.
        assert!(partition.has_place());
        partition.assigned_in_hand.take_if(|_| partition.unfinished.is_empty());
        partition.unfinished.insert(offset);
        partition.finished.extend(partition.delivered..offset);
        partition.delivered = offset + 1;
        let run = partition.run;
        self.receipts.push((key, run, receipt));
    }

    fn deliver_run(
        &mut self,
        key: Key,
        reading: ReadToken,
        first: Position,
        count: u32,
        untaken: u8,
    ) {
        let fits = (1..=self.tracker.room(reading)).contains(&count);
        let run = self.tracker.deliver_run(reading, first, count);
        assert_eq!(run.is_some(), fits);
        let Some(run) = run else { return };
        let untaken = u32::from(untaken).min(count - 1);
        let taken = run.first().until(run.offsets().end - i64::from(untaken));
        let next = Position::new(taken.offsets().end, first.leader_epoch());
        assert_eq!(self.tracker.end_run(reading, next, taken), untaken);
        taken.offsets().for_each(|offset| self.note_delivered(key, run.first().at(offset)));
    }

    fn give_back(&mut self, key: Key, run: u32, receipt: Receipt, due: Duration) {
        let partition = self.model.at(key);
        let (is_out, is_ours) = (partition.is_out(run, receipt), partition.current);
        assert_eq!(self.tracker.is_unfinished(receipt), is_out && is_ours);
        match self.tracker.give_back(receipt, due) {
            Ok(counts) => assert_eq!(counts, is_out && is_ours),
            Err(Error::Full { .. }) if is_out && is_ours => return,
            Err(error) => panic!("{error}"),
        }
        if is_out {
            partition.given_back.insert(receipt.offset(), due);
            *partition.attempts.entry(receipt.offset()).or_default() += 1;
        }
    }

    fn redeliver(&mut self, key: Key, reading: ReadToken) {
        let (now, index) = (self.now, reading.index());
        let due = self.model.at(key).given_back.values().filter(|&&due| due <= now).count() as u32;
        let counted = self.tracker.count_given_back(now, u32::MAX, &|it| it == index);
        let may_deliver = self.tracker.deliverable(reading).is_some();
        assert!(counted == due || (counted == 0 && !may_deliver), "{counted} of {due} are due");

        let receipt = self.tracker.poll_given_back(now, index);
        assert_eq!(receipt.is_some(), counted > 0);
        let Some(receipt) = receipt else { return };
        let partition = self.delivering(key);
        assert!(partition.given_back.remove(&receipt.offset()).is_some_and(|due| due <= now));
        let run = partition.run;
        assert!(partition.is_out(run, receipt), "the attempt is miscounted");
        self.receipts.push((key, run, receipt));
    }
}
