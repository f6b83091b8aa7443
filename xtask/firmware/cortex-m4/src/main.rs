//! The consumer on a Cortex-M4 with no allocator. Each UART is one connection to the one broker.

#![no_std]
#![no_main]

mod publish;

use core::fmt::{self, Write};
use core::time::Duration;

use app::{App, Board, LINKS, Next};
use cortex_m_semihosting::{heprintln, hio};
use mps2::{Line, Memory, Uart, exit};
use static_cell::StaticCell;

/// Filled at run time: as a constant it would take as much flash as RAM.
static APP: StaticCell<App> = StaticCell::new();

struct Lines([Line; LINKS], hio::HostStream);

impl Board for Lines {
    fn connect(&mut self, connection: usize, _: &str, _: u16) {
        self.0[connection].connect();
    }

    fn send(&mut self, connection: usize, bytes: &[u8]) {
        self.0[connection].send(bytes);
    }

    fn close(&mut self, connection: usize) {
        self.0[connection].close();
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
    let mut lines = Lines(core::array::from_fn(Line::new), hio::hstdout().ok()?);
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
            if let Some((byte, is_last)) = line.read() {
                app.receive(now, index, byte);
                if is_last {
                    wake = now;
                }
            }
            if line.poll_connected() {
                wake = now;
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
