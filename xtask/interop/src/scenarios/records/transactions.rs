//! The `read_committed` filter on a real broker's markers and lists of aborted transactions.

use anyhow::{Context as _, Result};
use interop::{Client, Connection, Context, PATIENCE, Record, now_ms};
use kafka_wire::List;
use kafka_wire::messages::add_partitions_to_txn_request::AddPartitionsToTxnTopic;
use kafka_wire::messages::{
    AddPartitionsToTxnRequest, EndTxnRequest, FindCoordinatorRequest, InitProducerIdRequest,
};
use kafka_wire::records::Compression;
use xtask::process::wait_for;

use super::partition::{self, Partition, retry};
use super::{MODES, compare, sample};

pub fn run(cx: &Context<'_>) -> Result<()> {
    let topic = cx.topic(&*cx.kafka()?, 1)?;
    let mut connection = Connection::open(&topic.bootstrap)?;
    let partition = &mut Partition::new(&mut connection, &topic, 0);
    let mut producers =
        [Producer::new(partition, cx.unique_name())?, Producer::new(partition, cx.unique_name())?];

    // In each round the two transactions interleave, and end in each of the four ways in turn.
    let (rounds, mut committed) = (cx.pick(4, 40), Vec::new());
    let records = sample(0, rounds * 4 * 50, now_ms());
    let mut batches = records.chunks(50).zip(MODES.iter().cycle());
    for round in 0..rounds {
        let commits = [round & 1 == 1, round & 2 == 2];
        for which in [0, 1, 0, 1] {
            let (batch, &(_, mode)) = batches.next().context("too few records")?;
            producers[which].send(partition, batch, mode)?;
            committed.extend(batch.iter().filter(|_| commits[which]).cloned());
        }
        for (producer, commit) in producers.iter().zip(commits) {
            producer.end(partition, commit)?;
        }
    }
    // Markers are written after the reply, so the offsets depend on timing.
    let markers = 2 * rounds;
    let everything = wait_for("the last markers", PATIENCE, || {
        let log = partition.read(12, false)?;
        Ok((log.headers.iter().filter(|h| h.is_control()).count() == markers).then_some(log))
    })?;
    compare(&unnumbered(everything.records), &unnumbered(records.clone()))?;
    let visible = unnumbered(partition.read(12, true)?.records);
    compare(&visible, &unnumbered(committed))?;

    let group = cx.unique_name();
    let ours = cx.consumer(Client::Ours, &topic, &group).switch("--enable-autocommit");
    let ours = ours.property("isolation.level", "read_committed").start()?;
    ours.wait_until("the committed records", |it| it.records.len() >= visible.len())?;
    ours.stop()?;
    compare(&unnumbered(ours.history().records.clone()), &visible)?;
    println!("{} of {} records committed, {markers} markers", visible.len(), records.len());
    Ok(())
}

fn unnumbered(records: Vec<Record>) -> Vec<Record> {
    records.into_iter().map(|record| Record { offset: 0, ..record }).collect()
}

struct Producer {
    name: String,
    id: i64,
    epoch: i16,
    sequence: i32,
}

impl Producer {
    fn new(partition: &mut Partition<'_>, name: String) -> Result<Self> {
        let find = FindCoordinatorRequest::new().with_key(&name).with_key_type(1);
        retry("a coordinator", || Ok(partition.connection.call(&find, 3)?.error_code()))?;
        let init = InitProducerIdRequest::new().with_transactional_id(Some(&name));
        let (init, mut id, mut epoch) = (init.with_transaction_timeout_ms(60_000), -1, -1);
        retry("a producer id", || {
            let reply = partition.connection.call(&init, 1)?;
            (id, epoch) = (reply.producer_id(), reply.producer_epoch());
            Ok(reply.error_code())
        })?;
        Ok(Self { name, id, epoch, sequence: 0 })
    }

    fn send(
        &mut self,
        partition: &mut Partition<'_>,
        records: &[Record],
        mode: Compression,
    ) -> Result<()> {
        let topic = AddPartitionsToTxnTopic::new().with_name(partition.topic);
        let topics = [topic.with_partitions(List::of(&[0]))];
        let add = AddPartitionsToTxnRequest::new()
            .with_v3_and_below_transactional_id(&self.name)
            .with_v3_and_below_producer_id(self.id)
            .with_v3_and_below_producer_epoch(self.epoch)
            .with_v3_and_below_topics(List::of(&topics));
        retry("the partition to join the transaction", || {
            let topic = partition.connection.call(&add, 1)?.results_by_topic_v3_and_below().first();
            let result = topic.and_then(|topic| topic.results_by_partition().first());
            Ok(result.context("no partition in the reply")?.partition_error_code())
        })?;
        let batch = partition::build(records, mode, |builder| {
            builder.with_producer(self.id, self.epoch, self.sequence).with_transactional(true)
        })?;
        self.sequence += records.len() as i32;
        partition.append(&batch, Some(&self.name))
    }

    fn end(&self, partition: &mut Partition<'_>, commit: bool) -> Result<()> {
        let end = EndTxnRequest::new()
            .with_transactional_id(&self.name)
            .with_producer_id(self.id)
            .with_producer_epoch(self.epoch)
            .with_committed(commit);
        retry("the transaction to end", || Ok(partition.connection.call(&end, 1)?.error_code()))
    }
}
