//! The producer on a simulated cluster, with one topic of 10,000 partitions.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kafka_producer::kafka_cluster::Error;
use kafka_producer::{Config, Event, Heap, Link, Machine, Producer, Record, Transmit};
use kafka_sim::{Cluster, ConnectionId};

use super::{NOW, Step};

/// How many partitions take turns at the send, so that both sizes find the same in the cache.
const BUSY: i32 = 100;

/// It writes a record to each partition. Its time includes the simulated cluster's. A step is an
/// idle turn of a host's loop.
pub fn producer(tenths: usize) -> Result<Step> {
    let mut host = Host::new(tenths as i32 * 1000)?;
    host.send_to_each()?;
    ensure!(host.flush()? == host.partitions as u32, "a record is missing");
    let mut producer = host.producer;
    Ok(Box::new(move || {
        ensure!(producer.poll_transmit(NOW, &mut [])?.is_none(), "it has work");
        Ok(0)
    }))
}

/// A batch lingers in each partition. A step sends one record, and takes a turn of the host's loop.
pub fn producer_sends(tenths: usize) -> Result<Step> {
    let mut host = Host::new(tenths as i32 * 1000)?;
    host.send_to_each()?;
    let mut turn = 0;
    Ok(Box::new(move || {
        // The batches are written before they are full, which costs each record the same at any size.
        if turn == host.partitions * 50 {
            host.flush()?;
            host.send_to_each()?;
            turn = 0;
        }
        turn += 1;
        host.send(turn % BUSY).map(|()| 0)
    }))
}

struct Host {
    producer: Producer<Heap>,
    cluster: Cluster,
    connections: Vec<(Link, ConnectionId)>,
    buffer: Vec<u8>,
    partitions: i32,
}

impl Host {
    fn new(partitions: i32) -> Result<Self> {
        let topics = [("orders", partitions)];
        let cluster = Cluster::new(kafka_sim::Config::new().with_nodes(3).with_topics(&topics), 1)?;
        // The clock stands still, so only a flush ends the lingering.
        let config =
            Config::new("node-0:9092").with_linger(Duration::from_secs(1)).with_batch_size(1 << 17);
        // Nothing is sent until then, so every partition's batch must fit at once.
        let config = config.with_buffer_memory(1 << 30);
        let (producer, connections, buffer) = (Producer::new(&config, 1)?, Vec::new(), Vec::new());
        let mut host = Self { producer, cluster, connections, buffer, partitions };
        ensure!(host.producer.partition_count(NOW, "orders").is_err(), "it has yet to ask");
        host.exchange()?;
        Ok(host)
    }

    fn send_to_each(&mut self) -> Result<()> {
        (0..self.partitions).try_for_each(|partition| self.send(partition))
    }

    fn send(&mut self, partition: i32) -> Result<()> {
        self.producer.send(NOW, &Record::new("orders", "a value").with_partition(partition))?;
        self.exchange()
    }

    /// Says how many records were written.
    fn flush(&mut self) -> Result<u32> {
        self.producer.flush();
        self.exchange()?;
        let mut written = 0;
        while let Some(event) = self.producer.poll_event() {
            match event {
                Event::Ended(report) if report.outcome.is_ok() => written += report.count,
                other => bail!("it reports {other:?}"),
            }
        }
        Ok(written)
    }

    /// Sends requests and takes replies until the producer has nothing more to say.
    fn exchange(&mut self) -> Result<()> {
        loop {
            let (link, bytes) = match self.producer.poll_transmit(NOW, &mut self.buffer) {
                Ok(None) => return Ok(()),
                Ok(Some(Transmit::Send { link, len, .. })) => (link, self.buffer[..len].to_vec()),
                Ok(Some(Transmit::SendShared { link, chunks, .. })) => (link, chunks.concat()),
                Ok(Some(Transmit::Connect { link, host, port, .. })) => {
                    let node = self.cluster.node_at(host, port).context("no such node")?;
                    self.connections.push((link, self.cluster.connect(node)?));
                    self.producer.handle_connected(NOW, link, [0; 16]);
                    continue;
                }
                Ok(Some(Transmit::Close { link, .. })) => {
                    self.connections.retain(|(other, _)| *other != link);
                    continue;
                }
                Err(Error::BufferTooSmall { needed, .. }) => {
                    self.buffer.resize(needed, 0);
                    continue;
                }
                other => bail!("it asks for {other:?}"),
            };
            let connection = self.connections.iter().find(|(other, _)| *other == link);
            let (_, id) = *connection.context("it is not connected")?;
            self.cluster.handle_bytes(NOW, id, &bytes);
            while let Some(frame) = self.cluster.poll_transmit(id) {
                self.producer.handle_frame(NOW, link, &frame);
            }
        }
    }
}
