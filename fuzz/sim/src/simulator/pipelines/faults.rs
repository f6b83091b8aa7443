//! What goes wrong while pipelines run. Each service also has faults of its own, in its `Attempt`s.

use std::time::Duration;

use kafka_wire::ApiKey;

use super::drivers::Driver;
use super::story::Story;
use crate::simulator::producing::ms;
use crate::simulator::setup::{GROUP, NODES};
use crate::{BadAnswer, Cluster, Writes};

/// A fault that lasts. The network takes no time, so only these hold a commit up half way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trouble {
    StoppedNode(i32),
    /// Each of these requests breaks its connection.
    LostRequests(ApiKey),
    HeldOffsets,
}

impl Trouble {
    fn switch(self, is_on: bool, cluster: &mut Cluster, now: Duration) {
        match self {
            Self::StoppedNode(node) if is_on => cluster.stop_node(now, node).unwrap(),
            Self::StoppedNode(node) => cluster.start_node(now, node).unwrap(),
            Self::LostRequests(api) => {
                cluster.set_bad_answer(api, is_on.then_some(BadAnswer::ResetAbove(-1)));
            }
            Self::HeldOffsets => {
                cluster.set_writes(now, GROUP, if is_on { Writes::Held } else { Writes::Durable });
            }
        }
    }
}

impl<D: Driver> Story<D> {
    /// Lets one thing go wrong, about every other time.
    pub fn disturb(&mut self) {
        let (node, time) = (self.random.below(NODES) as i32, self.random.pick(&[300, 2500, 6000]));
        let choice = self.random.below(20);
        self.shared.lock().has_group_moved |= matches!(choice, 6 | 12);
        let name = match choice {
            0..6 => match self.disturb_process(choice, ms(time * 2)) {
                Some(name) => name,
                None => return,
            },
            6 => self.begin_trouble(Trouble::StoppedNode(node), time, "a node stops"),
            7 | 8 => {
                self.begin_trouble(Trouble::LostRequests(ApiKey::END_TXN), time, "EndTxn is lost")
            }
            9 => {
                let api = self.random.pick(&[ApiKey::PRODUCE, ApiKey::TXN_OFFSET_COMMIT]);
                self.begin_trouble(Trouble::LostRequests(api), time, "writes are lost")
            }
            10 => self.begin_trouble(Trouble::HeldOffsets, time, "offsets are slow to be stored"),
            11 => {
                // There is one partition of the transaction log, so any id will do.
                _ = self.driver.with(|it, now| it.move_transaction_coordinator(now, "any", node));
                "the coordinator moves"
            }
            12 => {
                // The cluster refuses a node that is stopped.
                _ = self.driver.with(|cluster, now| cluster.move_coordinator(now, GROUP, node));
                "the group's coordinator moves"
            }
            _ => return,
        };
        self.timeline.note(self.driver.now(), format_args!("fault: {name} ({time} ms)"));
        self.shared.lock().tally.add("pipelines: fault", name, 1);
    }

    /// Ends those whose time is up by then.
    pub fn end_troubles(&mut self, time: Duration) {
        for (_, trouble) in self.troubles.extract_if(.., |&mut (end, _)| end <= time) {
            self.driver.with(|cluster, now| trouble.switch(false, cluster, now));
        }
    }

    fn begin_trouble(&mut self, trouble: Trouble, millis: u64, name: &'static str) -> &'static str {
        self.driver.with(|cluster, now| trouble.switch(true, cluster, now));
        self.troubles.retain(|&(_, other)| other != trouble);
        self.troubles.push((self.driver.now() + ms(millis), trouble));
        name
    }

    fn disturb_process(&mut self, choice: usize, time: Duration) -> Option<&'static str> {
        let shared = self.shared.clone();
        let starts = &mut shared.lock().starts;
        let running =
            (0..starts.len()).filter(|&it| starts[it].is_running && !starts[it].is_replaced);
        let number = self.random.pick_any(&Vec::from_iter(running))?;
        self.timeline.note(self.driver.now(), format_args!("start {number} is next"));
        let start = &mut starts[number];
        Some(match choice {
            0 | 1 => {
                start.process.freeze(time);
                "a freeze"
            }
            2 | 3 => {
                start.is_killed = true;
                start.process.kill();
                "a kill"
            }
            4 => {
                start.must_leave = true;
                "a restart"
            }
            _ => {
                start.process.freeze(time);
                start.is_replaced = true;
                self.spawn(start.member);
                "a frozen process is replaced"
            }
        })
    }
}
