//! A UART as a connection to a broker.

use app::Frame;

use crate::Uart;

/// A serial line can be neither opened nor closed. So a new connection is the old one, once the
/// replies that are owed on it have been thrown away.
pub struct Line {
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

impl Line {
    pub fn new(index: usize) -> Self {
        Self { uart: Uart::new(index), frame: Frame::EMPTY, owed: 0, state: State::Closed }
    }

    pub fn connect(&mut self) {
        self.state = State::Connecting;
    }

    /// Writes one request, which must be one that gets a reply.
    pub fn send(&mut self, request: &[u8]) {
        self.owed += 1;
        self.uart.write(request);
    }

    pub fn close(&mut self) {
        self.state = State::Closed;
    }

    /// The next byte of the open connection, and whether it is the last of a reply.
    pub fn read(&mut self) -> Option<(u8, bool)> {
        let byte = self.uart.read()?;
        let is_last = self.frame.push(byte).is_some();
        self.owed = self.owed.saturating_sub(is_last.into());
        (self.state == State::Open).then_some((byte, is_last))
    }

    /// True once for each connection, when it is made.
    pub fn poll_connected(&mut self) -> bool {
        let is_made = self.state == State::Connecting && self.owed == 0;
        if is_made {
            self.state = State::Open;
        }
        is_made
    }
}
