//! Whether what the producer has said of each record is true of the log.

use std::collections::HashMap;

use kafka_producer::{Failure, Storage};
use kafka_wire::records::Decompressor;

use super::rig::{Rig, ms};

impl<S: Storage> Rig<S> {
    /// Runs until every record has ended, and checks that all are in the topic `t`.
    pub fn assert_all_written(&mut self) {
        self.finish();
        assert_eq!(self.outcomes().into_iter().find(Result::is_err), None);
        self.check_log(&["t"]);
    }

    /// Runs until every delayed request has arrived.
    pub fn await_stragglers(&mut self) {
        while !self.stragglers.is_empty() {
            self.run_for(ms(1000));
        }
    }

    /// No record is in the log twice. One that is said to be written is there, in its place and after
    /// the earlier ones, and one that is said not to be is not.
    pub fn check_log(&mut self, topics: &[&str]) {
        self.await_stragglers();
        let mut places = HashMap::new();
        for &topic in topics {
            for (partition, log) in
                (0..).map_while(|it| Some((it, self.cluster.log(topic, it).ok()?)))
            {
                for batch in log.batches().filter(|batch| !batch.header().is_control()) {
                    for record in Decompressor::new().records(&batch, &mut Vec::new()).unwrap() {
                        let (record, place) = (record.unwrap(), (topic, partition));
                        let earlier = places
                            .insert(record.value().unwrap().to_vec(), (place, record.offset()));
                        assert_eq!(earlier, None, "{place:?} has a record twice");
                    }
                }
            }
        }
        let mut last = HashMap::new();
        for (number, record) in self.accepted.iter().enumerate() {
            match (record.outcome.unwrap(), places.remove(&record.value)) {
                (Ok(written), Some((place, offset))) => {
                    assert_eq!(
                        (written.partition, written.offset.unwrap_or(offset)),
                        (place.1, offset)
                    );
                    assert!(
                        last.insert(place, offset) < Some(offset),
                        "record {number} is out of order"
                    );
                }
                (Err(Failure::Unknown(_)), _) | (Err(Failure::NotWritten(_)), None) => {}
                (outcome, place) => panic!("record {number} is {outcome:?}, and is at {place:?}"),
            }
        }
        assert!(places.is_empty(), "the log has records that were not accepted");
    }
}
