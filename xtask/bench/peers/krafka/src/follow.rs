//! krafka as a client of the cases with live traffic, on one thread.

use anyhow::Result;
use bench_shared::following::{HEARTBEAT, POLL, SESSION, Stay};
use krafka::Kafka;
use krafka::consumer::PartitionAssignmentStrategy::{CooperativeSticky, Range};
use krafka::consumer::{AutoOffsetReset, GroupProtocol};

use crate::consume::checksum;

pub fn run(stay: &Stay<'_>) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(follow(stay))
}

async fn follow(stay: &Stay<'_>) -> Result<()> {
    let kafka = Kafka::builder(stay.servers).connect().await?;
    // Its buffer must hold a whole fetch.
    let builder = kafka
        .consumer(stay.group)
        .auto_offset_reset(AutoOffsetReset::Earliest)
        .max_buffered_records(1 << 18);
    let builder = match stay.protocol {
        "range" | "cooperative-sticky" => builder
            .heartbeat_interval(HEARTBEAT)
            .session_timeout(SESSION)
            .partition_assignment_strategy(if stay.protocol == "range" {
                Range
            } else {
                CooperativeSticky
            }),
        "consumer" => builder.group_protocol(GroupProtocol::Consumer),
        _ => builder,
    };
    let consumer = builder.build().await?;
    consumer.subscribe([stay.topic]).await?;
    while !stay.is_over() {
        for it in &consumer.poll(POLL).await? {
            stay.note(it.partition, it.offset, checksum(it));
        }
    }
    Ok(consumer.close().await?)
}
