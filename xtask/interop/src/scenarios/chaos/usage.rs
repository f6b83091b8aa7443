//! What a process uses, as Linux tells it.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

pub fn resident_kib(id: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{id}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    Ok(line.context("it has no resident size")?.trim_end_matches("kB").trim().parse()?)
}

/// Of all its threads, in and out of the kernel.
pub fn cpu_time(id: u32) -> Result<Duration> {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").context("it has no name")?;
    let ticks = fields.split(' ').skip(11).take(2).map(str::parse::<u32>);
    Ok(TICK * ticks.sum::<Result<_, _>>()?)
}
