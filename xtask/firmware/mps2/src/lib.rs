//! The registers of the mps2-an386 board, and what the linker and the debugger know.

#![no_std]

mod line;

use core::ffi::CStr;
use core::time::Duration;

use cortex_m_semihosting::debug;

pub use self::line::Line;

const UARTS: [usize; 4] = [0x4000_4000, 0x4000_5000, 0x4000_6000, 0x4000_7000];
const DATA: usize = 0x00;
const STATE: usize = 0x04;
const CONTROL: usize = 0x08;
const DIVIDER: usize = 0x10;
const TX_FULL: u32 = 1;
const RX_FULL: u32 = 2;

const COUNTER: usize = 0x4002_8018;
const PRESCALER: usize = 0x4002_801c;
/// How fast the processor and the timers run.
pub const TICKS_PER_MS: u32 = 25_000;

const RAM_START: usize = 0x2000_0000;

fn load(address: usize) -> u32 {
    // SAFETY: every caller passes an aligned register of this board, or a word of its RAM.
    unsafe { (address as *const u32).read_volatile() }
}

fn store(address: usize, value: u32) {
    // SAFETY: every caller passes an aligned register of this board.
    unsafe { (address as *mut u32).write_volatile(value) }
}

pub fn start_clock() {
    store(PRESCALER, TICKS_PER_MS - 1);
    store(COUNTER, 0);
}

/// Milliseconds since [`start_clock`]. The count wraps round after 49 days.
pub fn clock_ms() -> u32 {
    load(COUNTER)
}

pub fn now() -> Duration {
    Duration::from_millis(clock_ms().into())
}

pub struct Uart(usize);

impl Uart {
    pub fn new(index: usize) -> Self {
        let base = UARTS[index];
        store(base + DIVIDER, 16);
        store(base + CONTROL, 3);
        load(base + DATA);
        Self(base)
    }

    pub fn read(&mut self) -> Option<u8> {
        (load(self.0 + STATE) & RX_FULL != 0).then(|| load(self.0 + DATA) as u8)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            while load(self.0 + STATE) & TX_FULL != 0 {}
            store(self.0 + DATA, byte.into());
        }
    }
}

pub fn command_line(buffer: &mut [u8]) -> Option<&str> {
    let mut block = [buffer.as_mut_ptr() as usize, buffer.len()];
    let call = cortex_m_semihosting::nr::GET_CMDLINE;
    // SAFETY: the debugger writes at most the stated length to the buffer, and a length to `block`.
    let status = unsafe { cortex_m_semihosting::syscall1(call, block.as_mut_ptr() as usize) };
    CStr::from_bytes_until_nul(buffer).ok()?.to_str().ok().filter(|_| status == 0)
}

/// Bytes in use.
pub struct Memory {
    pub flash: usize,
    pub statics: usize,
    /// At its deepest so far.
    pub stack: usize,
}

impl Memory {
    pub fn measure() -> Self {
        unsafe extern "C" {
            static __sidata: u8;
            static __sdata: u8;
            static __edata: u8;
            static _stack_end: u8;
            static _stack_start: u8;
        }
        let data = (&raw const __edata).addr() - (&raw const __sdata).addr();
        let (bottom, top) = ((&raw const _stack_end).addr(), (&raw const _stack_start).addr());
        let is_used = |&word: &usize| load(word) != cortex_m_rt::STACK_PAINT_VALUE;
        let deepest = (bottom..top).step_by(4).find(is_used).unwrap_or(top);
        Self {
            flash: (&raw const __sidata).addr() + data,
            statics: bottom - RAM_START,
            stack: top - deepest,
        }
    }
}

/// Ends the emulator, with a status of 0 if all went `well`.
pub fn exit(well: bool) -> ! {
    loop {
        debug::exit(if well { debug::EXIT_SUCCESS } else { debug::EXIT_FAILURE });
    }
}
