//! Transactions, under the protocol of KIP-890 on Kafka 4.4 and under the older one on 3.9. Java reads
//! what was committed.

mod api;
mod copiers;
mod exactly_once;
mod examples;
mod producer;
mod site;

use anyhow::Result;
use interop::{Client, Context, Protocol, Scenario, Topic, admin};
use xtask::kafka::Version;

use self::exactly_once::Plan;
use self::producer::Driver;
use self::site::Kind;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    let (ours, java) = ([Client::Ours; 3], [Client::Java; 3]);
    let mixed = [Client::Ours, Client::Java, Client::Ours];
    let embedded = |transaction_version| Kind::Embedded { transaction_version };
    let plans = [
        ("ours", ours, Kind::Kafka(Version::V4_4), Protocol::Range),
        ("ours", ours, Kind::Kafka(Version::V4_4), Protocol::Consumer),
        ("ours", ours, Kind::Kafka(Version::V3_9), Protocol::CooperativeSticky),
        ("mixed", mixed, Kind::Kafka(Version::V4_4), Protocol::Range),
        ("ours", ours, embedded(2), Protocol::Consumer),
        ("ours", ours, embedded(0), Protocol::Range),
        ("java", java, embedded(2), Protocol::Range),
        ("mixed", mixed, embedded(0), Protocol::Range),
    ];
    for (seed, (label, clients, site, protocol)) in (0..).zip(plans) {
        let plan = Plan { clients, site, protocol, seed };
        let name = format!("transactions/copiers/{site}/{label}/{protocol}");
        let scenario = Scenario::new(name, move |cx| exactly_once::run(cx, plan));
        // Side by side, their brokers and peers would starve each other on a small machine.
        let has_short_form = label == "ours" && site == embedded(2);
        all.push(if has_short_form { scenario.concurrent() } else { scenario.long_only() });
    }
    for version in [Version::V4_4, Version::V3_9] {
        for driver in [Driver::Blocking, Driver::Tokio, Driver::Fixed] {
            let name = format!("transactions/api/{version}/{driver}");
            let scenario = Scenario::new(name, move |cx| api::run(cx, version, driver));
            all.push(
                scenario.short_if(version == Version::V4_4 && driver == Driver::Tokio).concurrent(),
            );
        }
    }
    let others = [
        Scenario::new("transactions/api/acls", api::acls),
        Scenario::new("transactions/api/0.10.0.1", api::old_broker),
        Scenario::new("transactions/examples/copier", examples::copier_prints_what_javas_does),
        Scenario::new("transactions/examples/exactly-once", examples::exactly_once),
    ];
    all.extend(others.map(Scenario::long_only));
    all
}

fn new_topic(cx: &Context<'_>, bootstrap: &str, partitions: u32) -> Result<Topic> {
    let topic = Topic { bootstrap: bootstrap.into(), name: cx.unique_name(), partitions };
    admin::create_topic(&topic).map(|()| topic)
}

/// The committed values, in the order of their partitions and offsets.
fn committed_values(cx: &Context<'_>, topic: &Topic) -> Result<Vec<String>> {
    Ok(cx.read_committed(topic)?.into_iter().map(|it| it.value.unwrap_or_default()).collect())
}
