//! What goes wrong while transactions run.

use std::time::Duration;

use kafka_producer::Storage;
use kafka_wire::{ApiKey, ErrorCode};

use super::application::Application;
use super::{Brokers, GROUPS, TRANSACTIONAL_ID};
use crate::simulator::producing::coordinators::APIS;
use crate::simulator::producing::story::produce_faults;
use crate::simulator::producing::{Fault, ms};

impl<S: Storage> Application<S> {
    /// Lets one thing go wrong, about every other time.
    pub fn disturb(&mut self) {
        let (now, node) = (self.rig.now, self.random.below(3) as i32);
        let delay = self.random.millis(0..=99) * self.random.pick(&[1, 4, 16]);
        // The cluster refuses what cannot be done, such as a leader that is stopped.
        let name = match self.random.below(64) {
            0..8 => {
                let fault = self.coordinator_fault(delay);
                self.rig.coordinator_faults.push(fault);
                "a request to a coordinator"
            }
            8..11 if self.brokers == Brokers::Damaged => {
                self.rig.damage.extend((0..self.random.below(3)).map(|_| None));
                self.rig
                    .damage
                    .push_back(Some((self.random.below(256), 1 << self.random.below(8))));
                "a damaged reply"
            }
            8..13 => {
                self.rig.faults.push_back(self.random.pick(&produce_faults(delay)));
                "a Produce request"
            }
            13 => {
                _ = self.rig.cluster.move_leader(now, "t", self.random.below(2) as i32, node);
                "a leader moves"
            }
            14 => {
                _ = self.rig.cluster.move_transaction_coordinator(now, TRANSACTIONAL_ID, node);
                "the coordinator moves"
            }
            15 => {
                _ = self.rig.cluster.move_coordinator(now, GROUPS[0], node);
                "the group's coordinator moves"
            }
            16 if self.stopped_node.is_none() => {
                self.rig.cluster.stop_node(now, node).unwrap();
                self.stopped_node = Some(node);
                "a node stops"
            }
            17 => {
                self.rig.latency.insert(node, self.random.millis(1..=39));
                "a slow node"
            }
            18 => {
                self.rig.max_batch_bytes = self.random.pick(&[400, 400, usize::MAX]);
                "a limit on batches"
            }
            19 => {
                self.rig.run_for(ms(self.random.pick(&[300, 6000, 14_000])));
                "the application stalls"
            }
            20 if self.random.one_in(2) => {
                self.start_successor();
                "a successor"
            }
            21 if self.random.one_in(2) => {
                let timeout = ms(self.random.pick(&[0, 3, 200, 60_000]));
                self.close(timeout);
                "a close"
            }
            22..26 if self.instances.len() > 1 => {
                self.rig.swap();
                (0..3).for_each(|_| self.act());
                self.rig.swap();
                "a predecessor goes on"
            }
            26..48 => return self.restart_node(),
            _ => return,
        };
        self.note(format_args!("fault: {name}"));
        self.tally.add("transactions: fault", name, 1);
    }

    /// Has the run cross the last epoch, after which the coordinator gives a new producer id.
    pub fn skip_to_the_last_epochs(&mut self) {
        self.rig.begin().unwrap();
        self.close(Duration::ZERO);
        let epoch = i16::MAX - self.random.within(2..=5) as i16;
        self.rig.cluster.set_producer_epoch(self.rig.now, TRANSACTIONAL_ID, epoch).unwrap();
        self.start_successor();
        self.tally.add("transactions: fault", "the epochs run out", 1);
    }

    pub fn end_faults(&mut self) {
        self.note(format_args!("the faults end"));
        self.restart_node();
        let rig = &mut self.rig;
        (rig.max_batch_bytes, rig.forgotten) = (usize::MAX, None);
        rig.faults.clear();
        rig.coordinator_faults.clear();
        rig.damage.clear();
        rig.latency.clear();
    }

    fn restart_node(&mut self) {
        if let Some(node) = self.stopped_node.take() {
            self.rig.cluster.start_node(self.rig.now, node).unwrap();
        }
    }

    fn coordinator_fault(&mut self, delay: Duration) -> (ApiKey, Fault) {
        let api = if self.random.one_in(4) { ApiKey::END_TXN } else { self.random.pick(&APIS) };
        let passing = self.random.pick(&[
            ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
            ErrorCode::COORDINATOR_NOT_AVAILABLE,
            ErrorCode::NOT_COORDINATOR,
            ErrorCode::REQUEST_TIMED_OUT,
            ErrorCode::UNKNOWN_SERVER_ERROR,
        ]);
        let fault = match self.random.below(16) {
            0..8 if self.brokers == Brokers::Hostile => {
                Fault::Refuse(ErrorCode::new(self.random.within(1..=140) as i16))
            }
            0..5 => Fault::Straggle(delay),
            5 => Fault::LoseRequest,
            6 => Fault::Hang,
            7 => Fault::Refuse(ErrorCode::CONCURRENT_TRANSACTIONS),
            8..11 => Fault::LoseReply,
            11 | 12 => Fault::WriteThen(passing),
            13 => Fault::Refuse(passing),
            _ => Fault::Refuse(match api {
                ApiKey::TXN_OFFSET_COMMIT => ErrorCode::ILLEGAL_GENERATION,
                ApiKey::ADD_PARTITIONS_TO_TXN => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
                ApiKey::ADD_OFFSETS_TO_TXN => ErrorCode::GROUP_AUTHORIZATION_FAILED,
                ApiKey::END_TXN => ErrorCode::TRANSACTION_ABORTABLE,
                _ => passing,
            }),
        };
        (api, fault)
    }
}
