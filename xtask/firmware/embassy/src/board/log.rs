//! Sends the `defmt` log to the first UART.

use core::cell::RefCell;

use critical_section::{Mutex, RestoreState};
use mps2::Uart;

struct Log {
    uart: Uart,
    encoder: defmt::Encoder,
    /// While a message is being written, what ends its critical section.
    writing: Option<RestoreState>,
}

static LOG: Mutex<RefCell<Option<Log>>> = Mutex::new(RefCell::new(None));

fn with_log<T>(work: impl FnOnce(&mut Log) -> T) -> Option<T> {
    critical_section::with(|cs| LOG.borrow(cs).try_borrow_mut().ok()?.as_mut().map(work))
}

pub fn start() {
    let log = Log { uart: Uart::new(0), encoder: defmt::Encoder::new(), writing: None };
    critical_section::with(|cs| LOG.replace(cs, Some(log)));
}

/// Lets a fault be logged even if it came in the middle of a message.
pub fn abandon_message() {
    with_log(|Log { uart, encoder, writing }| {
        if writing.take().is_some() {
            encoder.end_frame(|bytes| uart.write(bytes));
        }
    });
}

#[defmt::global_logger]
struct Logger;

// SAFETY: a critical section lasts from `acquire` to `release`, and a nested `acquire` panics.
unsafe impl defmt::Logger for Logger {
    fn acquire() {
        // SAFETY: `release` ends it, and defmt pairs the two calls.
        let restore = unsafe { critical_section::acquire() };
        let outer = with_log(|Log { uart, encoder, writing }| {
            encoder.start_frame(|bytes| uart.write(bytes));
            writing.replace(restore)
        });
        assert!(outer.flatten().is_none());
    }

    unsafe fn write(bytes: &[u8]) {
        with_log(|Log { uart, encoder, .. }| encoder.write(bytes, |bytes| uart.write(bytes)));
    }

    unsafe fn flush() {}

    unsafe fn release() {
        let restore = with_log(|Log { uart, encoder, writing }| {
            encoder.end_frame(|bytes| uart.write(bytes));
            writing.take()
        });
        if let Some(restore) = restore.flatten() {
            // SAFETY: it comes from the matching `acquire`.
            unsafe { critical_section::release(restore) };
        }
    }
}
