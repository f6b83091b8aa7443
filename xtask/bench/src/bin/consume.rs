//! Our blocking driver as a client of the consuming cases. It fails if it allocates for each
//! record.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use kafka_consumer::tracker::{self, ResetPolicy};
use kafka_consumer::{Config, blocking::Consumer, member};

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
            .with_offsets(tracker::Config::new().with_reset_policy(ResetPolicy::Earliest))
            .with_partition_fetch_bytes(bytes.parse()?);
        let mut consumer = Consumer::new(&config)?;
        consumer.subscribe([topic.as_str()])?;
        let mut next = || {
            let it = consumer.recv()?;
            anyhow::Ok(bench::touch(
                it.offset(),
                it.timestamp(),
                it.key(),
                it.value(),
                it.headers().len(),
            ))
        };
        let mut sum = next()?;
        let (cpu, start, before) =
            (bench::cpu_time(None), Instant::now(), ALLOCATIONS.load(Ordering::Relaxed));
        for _ in 1..count {
            sum = sum.wrapping_add(next()?);
        }
        let (cpu, wall) = (bench::cpu_time(None) - cpu, start.elapsed());
        let allocations = ALLOCATIONS.load(Ordering::Relaxed) - before;
        // A fetch takes one to share its buffer. The others are for tables and buffers that grow.
        let fetches = consumer.statistics().fetches;
        ensure!(allocations <= fetches + 200, "{allocations} allocations for {fetches} fetches");
        consumer.close()?;
        println!("{} {} {sum}", cpu.as_nanos(), wall.as_nanos());
    }
    Ok(())
}
