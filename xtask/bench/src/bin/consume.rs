//! Our blocking driver as a client of the consuming cases. Once it is warm, it fails if it
//! allocates more than once for each fetch.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use kafka_consumer::{Config, blocking::Consumer, member};

/// A spare receive buffer is made only when it is first needed, which may be late. There are at
/// most four, and each grows in up to eight steps.
const LATE_GROWTH: u64 = 4 * 8;

/// Of all threads.
static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes unchanged to `System`, and the counter itself never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [servers, topic, count] = &args[..] else { bail!("give HOST:PORT TOPIC COUNT") };
    let count: u64 = count.parse()?;
    for line in io::stdin().lines() {
        let line = line?;
        let (group, bytes) = line.split_once(' ').context("give GROUP BYTES")?;
        let config = Config::new(servers)
            .with_group(member::Config::new(group))
            .with_partition_fetch_bytes(bytes.parse()?);
        let mut consumer = Consumer::new(&config)?;
        consumer.subscribe([topic.as_str()])?;
        let mut sum = read(&mut consumer, 1)?;
        let (cpu, start) = (bench::cpu_time(None), Instant::now());
        // Tables and buffers grow to their size during the first half.
        let warm_up = count / 2;
        sum = sum.wrapping_add(read(&mut consumer, warm_up)?);
        let (fetches, before) =
            (consumer.statistics().fetches, ALLOCATIONS.load(Ordering::Relaxed));
        sum = sum.wrapping_add(read(&mut consumer, count - 1 - warm_up)?);
        let (cpu, wall) = (bench::cpu_time(None) - cpu, start.elapsed());
        let allocations = ALLOCATIONS.load(Ordering::Relaxed) - before;
        let fetches = consumer.statistics().fetches - fetches;
        // A fetch takes one to share its buffer.
        ensure!(
            allocations <= fetches + LATE_GROWTH,
            "{allocations} allocations for {fetches} fetches"
        );
        consumer.close()?;
        println!("{} {} {sum}", cpu.as_nanos(), wall.as_nanos());
    }
    Ok(())
}

/// Touches so many records, and gives their checksum.
fn read(consumer: &mut Consumer, records: u64) -> Result<u64> {
    (0..records).try_fold(0_u64, |sum, _| {
        let it = consumer.recv()?;
        let headers = it.headers().len();
        Ok(sum.wrapping_add(bench::touch(
            it.offset(),
            it.timestamp(),
            it.key(),
            it.value(),
            headers,
        )))
    })
}
