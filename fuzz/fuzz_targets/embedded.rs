//! The consumer for any async runtime, on a virtual clock, with split bytes, blocked writes, calls that
//! are given up, and brokers that come and go.
//!
//! Each record must have its own value, none may be skipped, and no commit may pass one that is not
//! processed. Once the faults end, every record must come, and the consumer must close.

#![no_main]

use std::pin::pin;
use std::time::Duration;

use arbitrary::{Arbitrary, Unstructured};
use kafka_consumer::embedded::{
    Buffers, Client, Error, Reader, Received, Record, Runtime, Storage,
};
use kafka_consumer::member::{self, Protocol};
use kafka_consumer::tracker::{Receipt, Scope};
use kafka_consumer::{Config, Consumer, Event, Fixed, Problem, ProblemKind};
use kafka_sim::embedded::Simulation;
use kafka_wire::ErrorCode;
use kafka_wire::records::{BatchBuilder, Compression, Compressor, NewRecord};

const NODES: u8 = 3;
const PARTITIONS: usize = 2;
/// Longer than any timeout or back-off.
const RECOVERY: Duration = Duration::from_secs(400);
/// A value of this size does not fit the fixed buffers.
const OVERSIZED: usize = 5000;

#[derive(Debug, Arbitrary)]
struct Input {
    memory: Memory,
    is_kip_848: bool,
    ending: Ending,
    #[arbitrary(with = steps)]
    steps: Vec<Step>,
}

/// Every byte counts. A `Vec` of its own accord would end at each even one.
fn steps(input: &mut Unstructured<'_>) -> arbitrary::Result<Vec<Step>> {
    (0..40).map_while(|_| (!input.is_empty()).then(|| input.arbitrary())).collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Arbitrary)]
enum Memory {
    Heap,
    OneFrame,
    TwoFrames,
    /// Some requests do not fit.
    SmallRequests,
}

#[derive(Debug, Clone, Copy, Arbitrary)]
enum Ending {
    Drop,
    Close,
    Drain,
}

#[derive(Debug, Arbitrary)]
enum Step {
    Ack,
    StartCommit,
    Append { partition: u8, count: u8, is_compressed: bool },
    AppendOversized { partition: u8 },
    Receive { count: u8, patience: u8, with_events: bool },
    Commit { patience: u8 },
    Sleep(u8),
    Compute(u8),
    Pause(bool),
    Burst(u8),
    Block { node: u8, is_blocked: bool },
    Run { node: u8, is_running: bool },
    MoveLeader { partition: u8, node: u8 },
    RefuseCommits(bool),
}

libfuzzer_sys::fuzz_target!(|input: Input| {
    let topics = [("t", PARTITIONS as i32)];
    let shape = kafka_sim::Config::new().with_nodes(NODES.into()).with_topics(&topics);
    let shape = shape.with_properties(&[("group.initial.rebalance.delay.ms", "3000")]);
    let sim = Simulation::new(shape.with_offsets_partitions(1), 1).unwrap();
    let protocol = if input.is_kip_848 { Protocol::Consumer } else { Protocol::Classic };
    let group = member::Config::new("g").with_protocol(protocol);
    let config = Config::new("node-0:9092,node-1:9093")
        .with_fetch_max_wait(Duration::from_secs(5))
        .with_group(group.with_max_poll_interval(Duration::from_secs(20)));
    match input.memory {
        Memory::Heap => play(&sim, &Client::new(&config, sim.clone()).unwrap(), &input),
        Memory::OneFrame => play_fixed::<1, 1536>(&sim, &config, &input),
        Memory::TwoFrames => play_fixed::<2, 1536>(&sim, &config, &input),
        Memory::SmallRequests => play_fixed::<1, 128>(&sim, &config, &input),
    }
});

fn play_fixed<const FRAMES: usize, const SEND: usize>(
    sim: &Simulation,
    config: &Config<'_>,
    input: &Input,
) {
    let consumer = &mut Consumer::<Fixed<8, 5, FRAMES>>::vacant();
    let buffers = &mut Buffers::<5, FRAMES, 4096, SEND>::new();
    play(sim, &Client::with_buffers(config, sim.clone(), consumer, buffers).unwrap(), input);
}

fn play<S: Storage>(sim: &Simulation, client: &Client<'_, Simulation, S>, input: &Input) {
    client.subscribe(["t"]).unwrap();
    let application = async {
        let reader = client.reader(Vec::new()).unwrap();
        let mut app = Application { sim, client, reader, logs: Default::default() };
        if let Err(error) = app.play(&input.steps).await {
            let is_too_small = matches!(error, kafka_consumer::Error::BufferTooSmall { .. });
            assert!(is_too_small && input.memory == Memory::SmallRequests, "{error}");
            return;
        }
        let closed = match input.ending {
            Ending::Drop => Ok(()),
            Ending::Close => app.reader.close().await,
            Ending::Drain => app.reader.drain_and_close(RECOVERY).await,
        };
        closed.unwrap_or_else(|error| assert!(input.memory == Memory::SmallRequests, "{error}"));
    };
    sim.run(Duration::from_secs(100_000), [pin!(client.run()), pin!(application)]);
}

struct Application<'c, 'm, S: Storage> {
    sim: &'c Simulation,
    client: &'c Client<'m, Simulation, S>,
    reader: Reader<'c, 'm, Simulation, S, Vec<u8>>,
    logs: [Log; PARTITIONS],
}

#[derive(Default)]
struct Log {
    /// The length of each record's value, all of whose bytes are its offset.
    lengths: Vec<usize>,
    /// Every record before this one has been delivered, or skipped on purpose.
    next: usize,
    /// The last of those, if it is still in hand and has been delivered just this once.
    in_hand: Option<Receipt>,
}

/// The error with which the consumer has stopped.
type Stopped = kafka_consumer::Error;

impl<S: Storage> Application<'_, '_, S> {
    async fn play(&mut self, steps: &[Step]) -> Result<(), Stopped> {
        for step in steps {
            self.take(step).await?;
            self.check_commits();
        }
        for node in 0..NODES {
            self.take(&Step::Run { node, is_running: true }).await?;
            self.take(&Step::Block { node, is_blocked: false }).await?;
        }
        self.take(&Step::RefuseCommits(false)).await?;
        self.take(&Step::Pause(false)).await?;
        let deadline = self.sim.now() + RECOVERY;
        while self.logs.iter().any(|log| log.next < log.lengths.len()) {
            assert!(self.sim.now() < deadline, "some records never come");
            // With events, since `recv` gives each oversized batch as an error only after 30 s.
            self.receive(Duration::from_secs(10), true).await?;
        }
        // An error of the time before the faults ended must not pass for that of the close.
        while self.commit(RECOVERY).await? != Some(true) {
            assert!(self.sim.now() < deadline + RECOVERY, "commits never work again");
            self.receive(Duration::from_secs(1), false).await?;
        }
        self.check_commits();
        Ok(())
    }

    async fn take(&mut self, step: &Step) -> Result<(), Stopped> {
        let (sim, node_of) = (self.sim, |node: u8| i32::from(node % NODES));
        let time = |units: u8| Duration::from_millis(u64::from(units).pow(2));
        match *step {
            Step::Append { partition, count, is_compressed } => {
                let codec = if is_compressed { Compression::Lz4 } else { Compression::None };
                self.append(partition, &vec![20; usize::from(count % 20) + 1], codec);
            }
            Step::Ack => {
                let in_hand = self.logs.iter_mut().filter_map(|log| log.in_hand.take());
                in_hand.for_each(|receipt| _ = self.client.ack(receipt));
            }
            Step::StartCommit => _ = self.client.start_commit(),
            Step::AppendOversized { partition } => {
                self.append(partition, &[OVERSIZED], Compression::None);
            }
            Step::Receive { count, patience, with_events } => {
                for _ in 0..=count % 16 {
                    if !self.receive(time(patience), with_events).await? {
                        break;
                    }
                }
            }
            Step::Commit { patience } => _ = self.commit(time(patience)).await?,
            Step::Sleep(units) => sim.sleep(time(units)).await,
            Step::Compute(units) => sim.compute(time(units)),
            Step::Pause(true) => _ = self.client.with(|it, _| it.pause(Scope::All)),
            Step::Pause(false) => _ = self.client.with(|it, _| it.resume(Scope::All)),
            Step::Burst(bytes) => sim.set_burst(usize::from(bytes).pow(2) + 3),
            Step::Block { node, is_blocked } => sim.set_blocked(node_of(node), is_blocked),
            // The cluster refuses what cannot be done, such as a leader that is stopped.
            Step::Run { node, is_running: true } => {
                _ = sim.with(|cluster, now| cluster.start_node(now, node_of(node)));
            }
            Step::Run { node, is_running: false } => {
                _ = sim.with(|cluster, now| cluster.stop_node(now, node_of(node)));
            }
            Step::MoveLeader { partition, node } => {
                let partition = i32::from(partition) % PARTITIONS as i32;
                _ = sim
                    .with(|cluster, now| cluster.move_leader(now, "t", partition, node_of(node)));
            }
            Step::RefuseCommits(is_refused) => {
                let code = is_refused.then_some(ErrorCode::OFFSET_METADATA_TOO_LARGE);
                sim.with(|cluster, _| cluster.refuse_commits("g", code));
            }
        }
        Ok(())
    }

    fn append(&mut self, partition: u8, lengths: &[usize], codec: Compression) {
        let partition = usize::from(partition) % PARTITIONS;
        let (log, mut plain, mut packed) = (&mut self.logs[partition], [0; 8192], Vec::new());
        let mut builder = BatchBuilder::new(&mut plain).unwrap();
        for (offset, &len) in (log.lengths.len()..).zip(lengths) {
            builder.push(NewRecord::new(0).with_value(Some(&vec![offset as u8; len]))).unwrap();
        }
        let batch = Compressor::new(codec).compress(&builder.finish(), &mut packed).unwrap();
        let append = |cluster: &mut kafka_sim::Cluster, now| {
            cluster.append_batch(now, "t", partition as i32, batch.bytes())
        };
        if self.sim.with(append).is_ok() {
            log.lengths.extend(lengths);
        }
    }

    /// Says whether anything came in time.
    async fn receive(&mut self, patience: Duration, with_events: bool) -> Result<bool, Stopped> {
        let Self { sim, client, reader, logs } = self;
        logs.iter_mut().for_each(|log| log.in_hand = None);
        let next = async {
            if !with_events {
                return reader.recv().await.map(Received::Record);
            }
            let keep_problem = |event: Event<'_>| match event {
                Event::Problem(problem) => Some(problem.map_name(String::from)),
                _ => None,
            };
            reader.recv_event(keep_problem).await
        };
        let problem = match sim.within(patience, next).await {
            None => return Ok(false),
            Some(Ok(Received::Record(record))) => {
                logs[record.partition() as usize].deliver(&record);
                None
            }
            Some(Ok(Received::Event(problem))) => problem,
            Some(Err(Error::Problem(problem))) => Some(problem.map_name(String::from)),
            Some(Err(error)) => return Err(stopped(error)),
        };
        problem.inspect(|problem| skip_oversized(client, logs, problem));
        Ok(true)
    }

    /// Says whether it succeeded, if it ended in time.
    async fn commit(&mut self, patience: Duration) -> Result<Option<bool>, Stopped> {
        self.logs.iter_mut().for_each(|log| log.in_hand = None);
        match self.sim.within(patience, self.reader.commit()).await {
            Some(Err(error @ Error::Commit { .. })) => {
                assert!(error.to_string().starts_with("t-"), "{error:?}");
                Ok(Some(false))
            }
            // The reason for the stop is the reader's next event.
            Some(Err(error)) if error.is_closed() => loop {
                self.receive(RECOVERY, false).await?;
            },
            outcome => Ok(outcome.transpose().unwrap().map(|()| true)),
        }
    }

    fn check_commits(&self) {
        for (partition, log) in (0..).zip(&self.logs) {
            let committed = self.sim.with(|cluster, _| cluster.committed("g", "t", partition));
            let processed = log.next - usize::from(log.in_hand.is_some());
            assert!(committed <= Some(processed as i64), "{committed:?} is past {processed}");
        }
    }
}

impl Log {
    fn deliver(&mut self, record: &Record<'_>) {
        let offset = record.offset() as usize;
        assert!(offset <= self.next, "{offset} comes before {}", self.next);
        assert_eq!(record.topic(), "t");
        assert_eq!(record.value(), Some(&vec![offset as u8; self.lengths[offset]][..]));
        self.in_hand = (offset == self.next).then(|| record.receipt());
        self.next = self.next.max(offset + 1);
    }
}

fn skip_oversized<S: Storage>(
    client: &Client<'_, Simulation, S>,
    logs: &mut [Log],
    problem: &Problem<String>,
) {
    let ProblemKind::Batch { first_offset, .. } = *problem.kind() else { return };
    let (partition, offset) = (problem.partition().unwrap(), first_offset as usize);
    let log = &mut logs[partition as usize];
    assert!(offset <= log.next && log.lengths[offset] == OVERSIZED, "{problem}");
    // The partition may have been lost since.
    if client.with(|consumer, _| consumer.skip_batch("t", partition)).is_ok() {
        log.next = log.next.max(offset + 1);
    }
}

fn stopped<T: std::ops::Deref<Target = str>>(error: Error<T>) -> Stopped {
    match error {
        Error::Consumer(error) => error,
        other => panic!("{other}"),
    }
}
