//! Our drivers as a client of the consuming cases. The first argument names the way in which it
//! takes records. The way `bounded` takes `BYTES` as `max.buffered.bytes`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use anyhow::{Context, Result, bail, ensure};
use bench::Certificates;
use embedded_io_adapters::futures_03::FromFutures;
use futures_util::StreamExt;
use kafka_consumer::driver::{BatchLimit, Handle, OwnedRecord};
use kafka_consumer::{Config, Disconnect, Tls, blocking, embedded, member};
use smol::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

/// A spare receive buffer is made only when it is first needed, which may be late. There are at
/// most four, and each grows in up to eight steps.
const LATE_GROWTH: u64 = 4 * 8;
/// The most records that are taken at once, as a batch or from a channel.
const AT_ONCE: u32 = 1000;

/// Of all threads.
static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);
/// The bytes on the heap, now and at most.
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

fn note_allocation(size: usize) {
    ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
    PEAK.fetch_max(LIVE.fetch_add(size, Ordering::Relaxed) + size, Ordering::Relaxed);
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes unchanged to `System`, and the counter itself never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note_allocation(layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        LIVE.fetch_sub(layout.size(), Ordering::Relaxed);
        note_allocation(size);
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Ordering::Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The checksum of a borrowed or an owned record.
macro_rules! touch {
    ($it:ident) => {
        bench::touch($it.offset(), $it.timestamp(), $it.key(), $it.value(), $it.headers().len())
    };
}

/// Measures from the first record on.
struct Stopwatch {
    cpu: Duration,
    start: Instant,
}

impl Stopwatch {
    fn start() -> Self {
        Self { cpu: bench::cpu_time(None), start: Instant::now() }
    }

    fn stop(self, consumer: &Handle, checksum: u64) -> Result<String> {
        let lag = consumer.partitions().iter().map(|it| it.lag.unwrap_or(u64::MAX)).sum();
        self.stop_with_lag(lag, checksum)
    }

    /// The line that answers a round. No record may be left without its ack.
    fn stop_with_lag(self, lag: u64, checksum: u64) -> Result<String> {
        let (cpu, wall) = (bench::cpu_time(None) - self.cpu, self.start.elapsed());
        // In in-order mode the last record is still in hand.
        ensure!(lag <= 1, "{lag} records are not processed");
        Ok(format!("{} {} {checksum}", cpu.as_nanos(), wall.as_nanos()))
    }
}

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [way, servers, topic, count] = &args[..] else { bail!("give WAY HOST:PORT TOPIC COUNT") };
    let count: u64 = count.parse()?;
    let tls = Certificates::from_env().map(tls).transpose()?;
    for line in io::stdin().lines() {
        let line = line?;
        let (group, bytes) = line.split_once(' ').context("give GROUP BYTES")?;
        let defaults = Config::new(servers).with_group(member::Config::new(group));
        let defaults = tls.as_ref().map_or(defaults, |tls| defaults.with_tls(tls));
        let config = match &**way {
            "bounded" => defaults.with_max_buffered_bytes(bytes.parse()?),
            _ => defaults.with_partition_fetch_bytes(bytes.parse()?),
        };
        let answer = match &**way {
            "borrowed" => on_this_thread(&config, topic, |it| borrowed(it, count, tls.is_some())),
            "owned" => on_this_thread(&config, topic, |it| owned(it, count)),
            "bounded" => on_this_thread(&config, topic, |it| bounded(it, count, bytes.parse()?)),
            "batches" => on_this_thread(&config, topic, |it| batches(it, count)),
            "stream" => in_a_task(&config, topic, |it| stream(it, count)),
            "workers" => in_a_task(&config, topic, |it| workers(it, count)),
            "smol" => on_smol(&config, topic, count),
            _ => bail!("there is no way called {way}"),
        };
        println!("{}", answer?);
    }
    Ok(())
}

fn tls(Certificates { authority, chain, key }: Certificates) -> Result<Tls> {
    Ok(Tls::mutual(Some(&fs::read(authority)?), &fs::read(chain)?, &fs::read(key)?)?)
}

fn on_this_thread(
    config: &Config<'_>,
    topic: &str,
    read: impl FnOnce(&mut blocking::Consumer) -> Result<String>,
) -> Result<String> {
    let mut consumer = blocking::Consumer::new(config)?;
    consumer.subscribe([topic])?;
    let answer = read(&mut consumer)?;
    consumer.close()?;
    Ok(answer)
}

/// The runtime is the one that `#[tokio::main]` makes.
fn in_a_task<F: Future<Output = Result<String>> + Send + 'static>(
    config: &Config<'_>,
    topic: &str,
    read: impl FnOnce(kafka_consumer::tokio::Consumer) -> F,
) -> Result<String> {
    Runtime::new()?.block_on(async {
        let consumer = kafka_consumer::tokio::Consumer::new(config)?;
        consumer.subscribe([topic])?;
        tokio::spawn(read(consumer)).await?
    })
}

/// Once it is warm, it fails if it allocates more than once for each fetch. TLS is excused, because
/// rustls allocates for each record of its own.
fn borrowed(consumer: &mut blocking::Consumer, count: u64, has_tls: bool) -> Result<String> {
    let read = |consumer: &mut blocking::Consumer, records| {
        (0..records)
            .try_fold(0_u64, |sum, _| consumer.recv().map(|it| sum.wrapping_add(touch!(it))))
    };
    let mut sum = read(consumer, 1)?;
    let stopwatch = Stopwatch::start();
    // Tables and buffers grow to their size during the first half.
    let warm_up = count / 2;
    sum = sum.wrapping_add(read(consumer, warm_up)?);
    let (fetches, before) = (consumer.statistics().fetches, ALLOCATIONS.load(Ordering::Relaxed));
    sum = sum.wrapping_add(read(consumer, count - 1 - warm_up)?);
    let allocations = ALLOCATIONS.load(Ordering::Relaxed) - before;
    let fetches = consumer.statistics().fetches - fetches;
    // A fetch takes one to share its buffer.
    ensure!(
        has_tls || allocations <= fetches + LATE_GROWTH,
        "{allocations} allocations for {fetches} fetches"
    );
    stopwatch.stop(consumer, sum)
}

fn owned(consumer: &mut blocking::Consumer, count: u64) -> Result<String> {
    let (mut sum, mut stopwatch) = (0_u64, None);
    for _ in 0..count {
        let record = consumer.recv_owned()?;
        stopwatch.get_or_insert_with(Stopwatch::start);
        sum = sum.wrapping_add(touch!(record));
        consumer.ack(record.receipt());
    }
    stopwatch.context("no record came")?.stop(consumer, sum)
}

/// It fails if the heap ever holds more than `bound` and the largest record.
fn bounded(consumer: &mut blocking::Consumer, count: u64, bound: usize) -> Result<String> {
    let (stopwatch, mut largest) = (Stopwatch::start(), 0);
    for _ in 0..count {
        largest = largest.max(consumer.recv()?.value().map_or(0, <[u8]>::len));
        // The network has time to get ahead.
        thread::sleep(Duration::from_millis(200));
    }
    let peak = PEAK.load(Ordering::Relaxed);
    ensure!(peak <= bound + largest, "the heap held {peak} bytes");
    stopwatch.stop(consumer, 0)
}

fn batches(consumer: &mut blocking::Consumer, count: u64) -> Result<String> {
    let (mut sum, mut stopwatch, mut left) = (0_u64, None, count);
    while left > 0 {
        let limit = BatchLimit::new(left.min(AT_ONCE.into()) as u32, Duration::from_secs(60));
        let batch = consumer.recv_batch(limit)?;
        stopwatch.get_or_insert_with(Stopwatch::start);
        sum = batch.iter().fold(sum, |sum, it| sum.wrapping_add(touch!(it)));
        consumer.ack_batch(&batch);
        left -= batch.len() as u64;
    }
    stopwatch.context("no record came")?.stop(consumer, sum)
}

async fn stream(mut consumer: kafka_consumer::tokio::Consumer, count: u64) -> Result<String> {
    let (mut sum, mut stopwatch) = (0_u64, None);
    for _ in 0..count {
        let record = consumer.next().await.context("the stream has ended")??;
        stopwatch.get_or_insert_with(Stopwatch::start);
        sum = sum.wrapping_add(touch!(record));
        consumer.ack(record.receipt());
    }
    let answer = stopwatch.context("no record came")?.stop(&consumer, sum)?;
    consumer.close().await?;
    Ok(answer)
}

/// Each record goes through tokio's channel on its own. The consumer's limits bound the channel.
async fn workers(mut consumer: kafka_consumer::tokio::Consumer, count: u64) -> Result<String> {
    let (sender, mut receiver) = mpsc::unbounded_channel::<OwnedRecord>();
    let handle = consumer.handle();
    let worker = tokio::spawn(async move {
        let (mut sum, mut records) = (0_u64, Vec::new());
        while receiver.recv_many(&mut records, AT_ONCE as usize).await > 0 {
            for record in records.drain(..) {
                sum = sum.wrapping_add(touch!(record));
                handle.ack(record.receipt());
            }
        }
        sum
    });
    let mut stopwatch = None;
    for _ in 0..count {
        let record = consumer.next().await.context("the stream has ended")??;
        stopwatch.get_or_insert_with(Stopwatch::start);
        sender.send(record)?;
    }
    drop(sender);
    let answer = stopwatch.context("no record came")?.stop(&consumer, worker.await?)?;
    consumer.close().await?;
    Ok(answer)
}

/// Plain TCP, with both tasks on one thread.
struct Smol(Instant);

impl embedded::Runtime for Smol {
    type Lock<T> = RefCell<T>;
    type Stream = FromFutures<TcpStream>;
    const IS_REAL_TIME: bool = true;

    async fn connect(&self, to: embedded::Address<'_>) -> Result<Self::Stream, Disconnect> {
        let socket = TcpStream::connect((to.host, to.port)).await?;
        socket.set_nodelay(true)?;
        Ok(FromFutures::new(socket))
    }

    async fn sleep(&self, duration: Duration) {
        smol::Timer::after(duration).await;
    }

    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn entropy(&self) -> [u8; 16] {
        fastrand::u128(..).to_le_bytes()
    }
}

fn on_smol(config: &Config<'_>, topic: &str, count: u64) -> Result<String> {
    let client = embedded::Client::new(config, Smol(Instant::now()))?;
    client.subscribe([topic])?;
    let executor = smol::LocalExecutor::new();
    let _network = executor.spawn(client.run());
    smol::block_on(executor.run(executor.spawn(async {
        let (mut reader, mut sum, mut stopwatch) = (client.reader(Vec::new())?, 0_u64, None);
        for _ in 0..count {
            let record = reader.recv().await?;
            stopwatch.get_or_insert_with(Stopwatch::start);
            sum = sum.wrapping_add(touch!(record));
        }
        let lag = client.with(|consumer, _| consumer.statistics().lag);
        let answer = stopwatch.context("no record came")?.stop_with_lag(lag, sum)?;
        reader.close().await?;
        Ok(answer)
    })))
}
