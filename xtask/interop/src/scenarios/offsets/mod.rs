//! Offsets: how they are stored, and what our consumer commits.

mod acks;
mod consumer;
mod ends;
pub mod examples;
mod log;
mod requests;
mod stored;
mod zookeeper;

use interop::Scenario;
use xtask::kafka::Version;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = vec![
        Scenario::new("offsets/stored/log", stored::read_what_java_wrote),
        Scenario::new("offsets/stored/requests", requests::answer_and_write_as_the_broker),
        Scenario::new("offsets/stored/lag", examples::lag),
        Scenario::new("offsets/stored/zookeeper-3.9", |cx| zookeeper::run(cx, Version::V3_9)),
        Scenario::new("offsets/stored/zookeeper-0.10", |cx| zookeeper::run(cx, Version::V0_10))
            .long_only(),
    ];
    all.extend(consumer::scenarios());
    all.extend(acks::scenarios());
    all.extend(ends::scenarios());
    all
}
