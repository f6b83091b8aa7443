//! Stops the process, and plays the sleep of a computer.
//!
//! While Linux is suspended, `CLOCK_MONOTONIC` stands still, and `CLOCK_BOOTTIME` and the time of
//! day go on. This program defines `clock_gettime` itself, so that the linker binds every caller
//! to it, and takes the time that it has slept off the monotonic clock.

use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use libc::{CLOCK_MONOTONIC, clockid_t, timespec};
use serde_json::json;

struct Clock {
    slept: Duration,
    /// The kernel's time at the start of a sleep that is not over. Other threads wake before the
    /// one that ends it, and they must not see the clock jump.
    stopped_at: Option<Duration>,
}

static CLOCK: Mutex<Clock> = Mutex::new(Clock { slept: Duration::ZERO, stopped_at: None });

/// Stops every thread until SIGCONT.
pub fn freeze() {
    // SAFETY: `raise` takes an integer and touches no memory.
    unsafe { libc::raise(libc::SIGSTOP) };
}

/// The same, with the monotonic clock stopped. It prints how much of the time `Instant` has seen.
pub fn sleep() {
    let (before, start) = (Instant::now(), kernel_time());
    clock().stopped_at = Some(start);
    freeze();
    {
        let mut clock = clock();
        clock.slept += kernel_time() - start;
        clock.stopped_at = None;
    }
    crate::print("woke", json!({"instant_ms": before.elapsed().as_millis()}));
}

fn clock() -> MutexGuard<'static, Clock> {
    CLOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

fn kernel_time() -> Duration {
    let mut time = timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec` that outlives the call.
    unsafe { libc::syscall(libc::SYS_clock_gettime, CLOCK_MONOTONIC, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// # Safety
///
/// As for the C library's: `time` must be valid for a write.
#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(id: clockid_t, time: *mut timespec) -> c_int {
    if id != CLOCK_MONOTONIC {
        // SAFETY: the caller vouches for `time`.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, id, time) } as c_int;
    }
    let clock = clock();
    let now = clock.stopped_at.unwrap_or_else(kernel_time) - clock.slept;
    // SAFETY: the caller vouches for `time`.
    unsafe {
        time.write(timespec { tv_sec: now.as_secs() as _, tv_nsec: now.subsec_nanos().into() })
    };
    0
}
