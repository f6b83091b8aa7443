//! Our coordinator beside Kafka's.

mod differences;
mod differential;
mod durable;
mod frames;
mod load;
mod pair;
mod socket;
mod story;
mod summary;
mod upgrades;

use interop::Scenario;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("coordinator/differential", differential::run),
        Scenario::new("coordinator/load", load::run).long_only(),
        Scenario::new("coordinator/durable", durable::run),
    ]
}
