//! The `embassy-time` driver. A counter of milliseconds is the clock, and timer 0 is the alarm.

use core::cell::{Cell, RefCell};
use core::task::Waker;

use critical_section::{CriticalSection, Mutex};
use embassy_time_driver::Driver;
use embassy_time_queue_utils::Queue;

use super::register::Register;

const fn timer(offset: usize) -> Register {
    // SAFETY: these are the registers of the board's timer 0.
    unsafe { Register::at(0x4000_0000 + offset) }
}

const CONTROL: Register = timer(0x0);
const VALUE: Register = timer(0x4);
const RELOAD: Register = timer(0x8);
const CLEAR_INTERRUPT: Register = timer(0xc);
const RUN_AND_INTERRUPT: u32 = 0b1001;

/// The timer holds at most 171 s. An alarm is always set, so no wrap of the counter goes unseen.
const LONGEST_ALARM_MS: u64 = 100_000;

struct Clock {
    /// The last reading, with the counter's 32 bits widened to 64.
    last_ms: Mutex<Cell<u64>>,
    sleepers: Mutex<RefCell<Queue>>,
}

embassy_time_driver::time_driver_impl!(static CLOCK: Clock = Clock {
    last_ms: Mutex::new(Cell::new(0)),
    sleepers: Mutex::new(RefCell::new(Queue::new())),
});

impl Driver for Clock {
    fn now(&self) -> u64 {
        critical_section::with(|cs| {
            let last = self.last_ms.borrow(cs);
            last.update(|last| last + u64::from(mps2::clock_ms().wrapping_sub(last as u32)));
            last.get()
        })
    }

    fn schedule_wake(&self, at: u64, waker: &Waker) {
        critical_section::with(|cs| {
            if self.sleepers.borrow_ref_mut(cs).schedule_wake(at, waker) {
                self.wake_and_set_alarm(cs);
            }
        });
    }
}

impl Clock {
    fn wake_and_set_alarm(&self, cs: CriticalSection<'_>) {
        let now = self.now();
        let next = self.sleepers.borrow_ref_mut(cs).next_expiration(now);
        let ticks = (next - now).min(LONGEST_ALARM_MS) as u32 * mps2::TICKS_PER_MS;
        CONTROL.write(0);
        CLEAR_INTERRUPT.write(1);
        RELOAD.write(ticks);
        VALUE.write(ticks);
        CONTROL.write(RUN_AND_INTERRUPT);
    }
}

pub fn start() {
    mps2::start_clock();
    on_interrupt();
}

pub extern "C" fn on_interrupt() {
    critical_section::with(|cs| CLOCK.wake_and_set_alarm(cs));
}
