//! How long the reader takes records before the machine, and other tasks, get a turn.

use core::time::Duration;

use kafka_cluster::embedded::Runtime;

#[cfg(all(feature = "std", target_os = "linux"))]
use crate::tick::Tick;

/// While records do not run out, other tasks get a turn this often. The network's may be one.
const YIELD_INTERVAL: Duration = Duration::from_millis(2);

pub(super) struct TimeSlice {
    /// It is `MAX` until the slice's first record or event.
    end: Duration,
    /// The tick just before the reader last showed the machine the time.
    #[cfg(all(feature = "std", target_os = "linux"))]
    tick: Tick,
}

impl TimeSlice {
    /// One that is over.
    pub fn new() -> Self {
        Self {
            end: Duration::ZERO,
            #[cfg(all(feature = "std", target_os = "linux"))]
            tick: Tick::default(),
        }
    }

    /// Whether a run may go on. It is asked for every record, since a process that was frozen may have
    /// lost its partitions.
    #[inline(always)]
    pub fn allows_run<R: Runtime>(&self, runtime: &R) -> bool {
        // The exact time costs more than all the rest of taking a record.
        #[cfg(all(feature = "std", target_os = "linux"))]
        if R::IS_REAL_TIME {
            return Tick::now() == self.tick;
        }
        !self.is_over(runtime.now())
    }

    /// Call it before reading the time for a new run, so that a freeze between the two ends that run.
    pub fn note_tick<R: Runtime>(&mut self) {
        if R::IS_REAL_TIME {
            #[cfg(all(feature = "std", target_os = "linux"))]
            {
                self.tick = Tick::now();
            }
        }
    }

    #[inline]
    pub fn is_over(&self, now: Duration) -> bool {
        now >= self.end
    }

    /// The reader has something for the application. That starts a slice, unless one is under way.
    pub fn go_on(&mut self, now: Duration) {
        self.end = self.end.min(now.saturating_add(YIELD_INTERVAL));
    }

    /// The reader lets other tasks run.
    pub fn give_up(&mut self) {
        self.end = Duration::MAX;
    }
}
