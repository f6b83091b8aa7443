//! What the benchmark shares with the programs that it starts.

pub mod following;
pub mod producing;

use std::env;
use std::time::Duration;

/// The paths of the files for TLS.
pub struct Certificates {
    pub authority: String,
    pub chain: String,
    pub key: String,
}

impl Certificates {
    /// A client of the consuming cases uses TLS if this variable names the cluster's folder.
    pub const VARIABLE: &str = "BENCH_CERTIFICATES";

    pub fn from_env() -> Option<Self> {
        let dir = env::var(Self::VARIABLE).ok()?;
        let [authority, chain, key] =
            ["ca.crt", "client.crt", "client.key"].map(|name| format!("{dir}/{name}"));
        Some(Self { authority, chain, key })
    }
}

/// What each reader adds up for a record, so that none can skip a field.
#[inline(always)]
pub fn touch(
    offset: i64,
    time: i64,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: usize,
) -> u64 {
    let field = |bytes: Option<&[u8]>| match bytes {
        Some(bytes @ [first, ..]) => bytes.len() + usize::from(*first),
        _ => 0,
    };
    (offset + time) as u64 + (field(key) + field(value) + headers) as u64
}

/// The CPU time of all the threads of a process, or with `None` of this one.
pub fn cpu_time(process: Option<u32>) -> Duration {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only to the one local that it is given.
    let failed = unsafe {
        libc::clock_getcpuclockid(process.unwrap_or(0) as libc::pid_t, &mut clock) != 0
            || libc::clock_gettime(clock, &mut time) != 0
    };
    assert!(!failed, "process {process:?} has ended");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
