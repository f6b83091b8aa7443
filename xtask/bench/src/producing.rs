//! What the Rust clients of the producing cases share. `cases/produce.rs` has their protocol.

use std::time::{Duration, Instant};
use std::{fs, io, thread};

use anyhow::{Result, bail};

/// One line of input, with the command line.
pub struct Round<'a> {
    pub servers: &'a str,
    pub topic: &'a str,
    pub codec: &'a str,
    pub count: usize,
    pub batch_bytes: usize,
    pub buffer_bytes: usize,
    pub linger: Duration,
    values: &'static [u8],
    size: usize,
}

/// Prints what `run` gives for each line of input.
pub fn serve(args: &[String], mut run: impl FnMut(&Round<'_>) -> Result<Duration>) -> Result<()> {
    let [servers, topic, file, size, codec] = args else {
        bail!("give HOST:PORT TOPIC FILE SIZE CODEC")
    };
    let (values, size) = (&*fs::read(file)?.leak(), size.parse()?);
    for line in io::stdin().lines() {
        let numbers = line?.split(' ').map(str::parse).collect::<Result<Vec<usize>, _>>()?;
        let [count, batch_bytes, buffer_bytes, linger] = numbers[..] else {
            bail!("give four numbers")
        };
        let linger = Duration::from_millis(linger as u64);
        let round =
            Round { servers, topic, codec, count, batch_bytes, buffer_bytes, linger, values, size };
        println!("{}", run(&round)?.as_nanos());
    }
    Ok(())
}

impl Round<'_> {
    /// Keys and values, without end.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = (&'static [u8], &'static [u8])> + use<> {
        self.values.chunks_exact(self.size).cycle().map(|value| (&value[..8], value))
    }

    /// The 99th percentile of the time that `deliver` takes, when it is called each millisecond.
    pub fn latency(
        &self,
        mut deliver: impl FnMut(&'static [u8], &'static [u8]) -> Result<()>,
    ) -> Result<Duration> {
        let (start, mut times) = (Instant::now(), Vec::new());
        for (millis, (key, value)) in (0..).zip(self.records().take(self.count)) {
            thread::sleep(Duration::from_millis(millis).saturating_sub(start.elapsed()));
            let sent = Instant::now();
            deliver(key, value)?;
            times.push(sent.elapsed());
        }
        times.sort_unstable();
        Ok(times[self.count * 99 / 100])
    }
}
