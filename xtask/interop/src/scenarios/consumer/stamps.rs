//! Records carry the leader epoch and the kind of timestamp that Kafka gave them.

use anyhow::{Context as _, Result, ensure};
use interop::{Context, Topic, WAIT_LIMIT, admin};
use kafka_consumer::driver::Event;
use kafka_consumer::tracker::{Position, Target};
use kafka_consumer::{Config, blocking::Consumer};
use kafka_wire::List;
use kafka_wire::messages::{MetadataRequest, metadata_request::MetadataRequestTopic};
use kafka_wire::records::TimestampType;
use xtask::kafka::{Cluster, Spec};

const BATCH: [&str; 20] = ["a value"; 20];

pub fn run(cx: &Context<'_>) -> Result<()> {
    let kafka = Cluster::start(Spec::default())?;
    for stamps in [TimestampType::CreateTime, TimestampType::LogAppendTime] {
        let topic = Topic { bootstrap: kafka.bootstrap(), name: cx.unique_name(), partitions: 1 };
        kafka.create_topic_with(
            &topic.name,
            1,
            &[&format!("message.timestamp.type={stamps:?}")],
        )?;
        let old = append(&topic)?;
        kafka.restart_broker(0)?;
        let new = append(&topic)?;
        ensure!(old < new, "the restart left the leader epoch at {old}");

        let written: Vec<_> =
            [old, new].into_iter().flat_map(|epoch| BATCH.map(|_| epoch)).collect();
        // From the start, and from where an application that had stored offset 9 would go on.
        for (from, target) in [(0, Target::Start), (10, Target::Position(Position::new(10, old)))] {
            let mut consumer = Consumer::new(&Config::new(&topic.bootstrap))?;
            consumer.assign(&topic.name, 0)?;
            consumer.seek(&topic.name, 0, target)?;
            let mut next = from;
            while let Some(&epoch) = written.get(next) {
                let event = consumer.poll(WAIT_LIMIT)?.context("the records stopped")?;
                let Event::Record(record) = event else { continue };
                let read = (record.offset(), record.leader_epoch(), record.timestamp_type());
                ensure!(read == (next as i64, epoch, stamps), "{read:?} in place of offset {next}");
                next += 1;
            }
        }
        println!("{stamps:?}: epochs {old} and {new}");
    }
    Ok(())
}

/// Appends a batch, and gives the epoch that its leader then has.
fn append(topic: &Topic) -> Result<i32> {
    admin::append(topic, 0, &BATCH)?;
    let mut leader = admin::leader(topic, 0)?.context("no leader")?;
    let names = [MetadataRequestTopic::new().with_name(Some(&topic.name))];
    let reply = leader.call(&MetadataRequest::new().with_topics(Some(List::of(&names))), 9)?;
    let partition = reply.topics().first().and_then(|topic| topic.partitions().first());
    Ok(partition.context("an empty reply")?.leader_epoch())
}
