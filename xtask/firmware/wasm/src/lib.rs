//! The consumer as a WebAssembly module with no allocator. `host.mjs` gives it sockets and time.
//!
//! Times are milliseconds. Text and bytes come in through the buffer at [`input`].

#![no_std]

use core::fmt::{self, Write};
use core::time::Duration;

use app::{App, Board, Next};
use spin::Mutex;

static APP: Mutex<App> = Mutex::new(App::vacant());
static INPUT: Mutex<[u8; 1024]> = Mutex::new([0; 1024]);

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    safe fn connect(connection: usize, host: *const u8, len: usize, port: u32);
    safe fn send(connection: usize, bytes: *const u8, len: usize);
    safe fn close(connection: usize);
    safe fn print(text: *const u8, len: usize);
    safe fn exit(status: u32);
}

struct Host;

impl Board for Host {
    fn connect(&mut self, connection: usize, host: &str, port: u16) {
        connect(connection, host.as_ptr(), host.len(), port.into());
    }

    fn send(&mut self, connection: usize, bytes: &[u8]) {
        send(connection, bytes.as_ptr(), bytes.len());
    }

    fn close(&mut self, connection: usize) {
        close(connection);
    }

    fn print(&mut self, text: fmt::Arguments<'_>) {
        _ = self.write_fmt(text);
    }
}

impl Write for Host {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        print(text.as_ptr(), text.len());
        Ok(())
    }
}

fn time(millis: u32) -> Duration {
    Duration::from_millis(millis.into())
}

/// The address of 1,024 bytes for the host to write to.
#[unsafe(no_mangle)]
pub extern "C" fn input() -> *mut u8 {
    INPUT.lock().as_mut_ptr()
}

/// Takes the arguments of [`App::start`], and says whether they will do.
#[unsafe(no_mangle)]
pub extern "C" fn start(now: u32, len: usize) -> bool {
    let input = INPUT.lock();
    str::from_utf8(&input[..len]).is_ok_and(|text| APP.lock().start(time(now), text).is_some())
}

/// A connection is made.
#[unsafe(no_mangle)]
pub extern "C" fn connected(now: u32, connection: usize) {
    APP.lock().connected(time(now), connection);
}

/// A connection could not be made, or has ended.
#[unsafe(no_mangle)]
pub extern "C" fn closed(now: u32, connection: usize) {
    APP.lock().closed(time(now), connection);
}

/// Takes what a connection has received.
#[unsafe(no_mangle)]
pub extern "C" fn received(now: u32, connection: usize, len: usize) {
    let mut app = APP.lock();
    INPUT.lock()[..len].iter().for_each(|&byte| app.receive(time(now), connection, byte));
}

/// Gives the time by which to call it again.
#[unsafe(no_mangle)]
pub extern "C" fn turn(now: u32) -> u32 {
    let mut app = APP.lock();
    match app.turn(time(now), &mut Host) {
        Next::Wait(until) => until.map_or(now + 1000, |at| at.as_millis() as u32),
        Next::Ended(well) => {
            app.report(time(now), &mut Host, "shutdown_complete", format_args!(""));
            exit((!well).into());
            now
        }
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::wasm32::unreachable()
}
