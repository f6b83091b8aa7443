//! What the Rust clients of the cases with live traffic share. `cases/live/member.rs` has their
//! protocol.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};
use std::{io, process, thread};

use anyhow::{Context, Result, bail};

/// The longest that one poll waits.
pub const POLL: Duration = Duration::from_secs(1);
/// Under every protocol but `default`.
pub const HEARTBEAT: Duration = Duration::from_millis(100);
/// Under the classic protocol. A member that loses its place holds up its group for this long.
pub const SESSION: Duration = Duration::from_secs(6);

/// One stay in a group.
pub struct Stay<'a> {
    pub servers: &'a str,
    pub topic: &'a str,
    pub group: &'a str,
    pub protocol: &'a str,
    arrivals: &'a Mutex<Vec<[u64; 4]>>,
    is_over: AtomicBool,
}

impl Stay<'_> {
    pub fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// The handler of a record.
    pub fn note(&self, partition: i32, offset: i64, checksum: u64) {
        let arrival = [partition as u64, offset as u64, wall_nanos(), checksum];
        self.arrivals.lock().expect("no holder panics").push(arrival);
    }
}

/// The one clock that programs in all three languages can read.
pub fn wall_nanos() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// Calls `follow` on a thread of its own for each stay.
pub fn serve(args: &[String], follow: impl Fn(&Stay<'_>) -> Result<()> + Sync) -> Result<()> {
    let [servers, topic] = args else { bail!("give HOST:PORT TOPIC") };
    let arrivals = &Mutex::new(Vec::<[u64; 4]>::new());
    let answer = || {
        let taken = std::mem::take(&mut *arrivals.lock().expect("no holder panics"));
        println!("{}", taken.iter().flatten().map(u64::to_string).collect::<Vec<_>>().join(" "));
    };
    let mut lines = io::stdin().lines().map_while(Result::ok);
    while let Some(line) = lines.next() {
        let (group, protocol) = line.split_once(' ').context("give GROUP PROTOCOL")?;
        let stay = Stay { servers, topic, group, protocol, arrivals, is_over: false.into() };
        thread::scope(|scope| {
            scope.spawn(|| {
                if let Err(error) = follow(&stay) {
                    eprintln!("{error:?}");
                    process::exit(1);
                }
            });
            answer();
            lines.by_ref().take_while(|line| line != "leave").for_each(|_| answer());
            stay.is_over.store(true, Ordering::Relaxed);
        });
        answer();
    }
    Ok(())
}
