//! The consumer on a Cortex-M4 with no allocator. Each UART is one connection to the one broker.

#![no_std]
#![no_main]

mod publish;

use core::fmt::{self, Write};
use core::time::Duration;

use app::{App, Board, Frame, LINKS, Next};
use cortex_m_semihosting::{heprintln, hio};
use mps2::{Memory, Uart, exit};
use static_cell::StaticCell;

/// Filled at run time: as a constant it would take as much flash as RAM.
static APP: StaticCell<App> = StaticCell::new();

/// A serial line can be neither opened nor closed. So a new connection is the old one, once the
/// replies that are owed on it have been thrown away.
struct Line {
    uart: Uart,
    frame: Frame<4>,
    owed: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Closed,
    Connecting,
    Open,
}

struct Lines([Line; LINKS], hio::HostStream);

impl Board for Lines {
    fn connect(&mut self, connection: usize, _: &str, _: u16) {
        self.0[connection].state = State::Connecting;
    }

    fn send(&mut self, connection: usize, bytes: &[u8]) {
        self.0[connection].owed += 1;
        self.0[connection].uart.write(bytes);
    }

    fn close(&mut self, connection: usize) {
        self.0[connection].state = State::Closed;
    }

    fn print(&mut self, text: fmt::Arguments<'_>) {
        _ = self.1.write_fmt(text);
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    exit(run().is_some())
}

fn run() -> Option<()> {
    mps2::start_clock();
    let line =
        |index| Line { uart: Uart::new(index), frame: Frame::EMPTY, owed: 0, state: State::Closed };
    let mut lines = Lines(core::array::from_fn(line), hio::hstdout().ok()?);
    // Code that knows the address reaches each field by a long offset, which takes more flash.
    let (app, mut arguments) = (core::hint::black_box(vacant_app()), [0; 256]);
    let arguments = mps2::command_line(&mut arguments)?;
    app.start(mps2::now(), arguments)?;
    consume(app, &mut lines).then_some(())?;

    let offset = publish::count(Uart::new(LINKS), arguments.split(' ').nth(5)?, app.records())?;
    let Memory { flash, statics, stack } = Memory::measure();
    let [flash, statics, stack] = [flash, statics, stack].map(|bytes| bytes as i64);
    let fields = format_args!(
        r#","published":{offset},"flash":{flash},"statics":{statics},"stack":{stack}"#
    );
    app.report(mps2::now(), &mut lines, "shutdown_complete", fields);
    Some(())
}

/// Not inlined: parts of it are built on the stack, and the caller's frame lasts for good.
#[inline(never)]
fn vacant_app() -> &'static mut App {
    APP.init_with(App::vacant)
}

/// Says whether the consumer closed with no error.
fn consume(app: &mut App, lines: &mut Lines) -> bool {
    let mut wake = Duration::ZERO;
    loop {
        let now = mps2::now();
        for (index, line) in lines.0.iter_mut().enumerate() {
            if let Some(byte) = line.uart.read() {
                if line.state == State::Open {
                    app.receive(now, index, byte);
                }
                if line.frame.push(byte).is_some() {
                    (line.owed, wake) = (line.owed.saturating_sub(1), now);
                }
            }
            if line.state == State::Connecting && line.owed == 0 {
                (line.state, wake) = (State::Open, now);
                app.connected(now, index);
            }
        }
        if now >= wake {
            match app.turn(now, lines) {
                Next::Wait(until) => wake = until.unwrap_or(Duration::MAX),
                Next::Ended(well) => return well,
            }
        }
    }
}

/// The board's 32 interrupts. Without this table, flash would hold one for the 240 that a chip may
/// have.
#[unsafe(link_section = ".vector_table.interrupts")]
#[unsafe(no_mangle)]
static __INTERRUPTS: [extern "C" fn(); 32] = [unexpected; 32];

extern "C" fn unexpected() {
    panic!("no interrupt is enabled");
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    heprintln!("panicked");
    exit(false)
}
