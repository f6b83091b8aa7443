//! One connection's bytes: those still to be written, those received, and TLS between them.

use std::{
    io::{self, ErrorKind, Read, Write},
    vec::Vec,
};

use super::{
    buffer::{Pool, Received},
    dialing::Attempt,
};
use crate::Link;

/// A socket that never blocks.
pub(crate) trait Socket: Read + Write {}

impl<T: Read + Write> Socket for T {}

pub(super) struct Channel {
    pub link: Link,
    pub attempt: Attempt,
    /// The machine has been told that it is connected.
    pub is_open: bool,
    pub unsent: Vec<u8>,
    pub received: Received,
    #[cfg(feature = "rustls")]
    pub tls: Option<crate::tls::Session>,
}

impl Channel {
    pub fn new(link: Link, attempt: Attempt, pool: Pool) -> Self {
        Self {
            link,
            attempt,
            is_open: false,
            unsent: Vec::new(),
            received: Received::new(pool),
            #[cfg(feature = "rustls")]
            tls: None,
        }
    }

    /// Says whether requests can be sent.
    pub fn shake_hands(&mut self, _socket: &mut dyn Socket) -> io::Result<bool> {
        #[cfg(feature = "rustls")]
        if let Some(tls) = &mut self.tls {
            return Ok(unless_blocked(|| tls.shake_hands(_socket))?.is_some());
        }
        Ok(true)
    }

    /// Writes as much as the socket takes.
    pub fn flush(&mut self, socket: &mut dyn Socket) -> io::Result<()> {
        #[cfg(feature = "rustls")]
        if let Some(tls) = &mut self.tls {
            return unless_blocked(|| tls.write(socket, &mut self.unsent)).map(drop);
        }
        while !self.unsent.is_empty() {
            let Some(count) = unless_blocked(|| socket.write(&self.unsent))? else { break };
            self.unsent.drain(..some_bytes(count)?);
        }
        Ok(())
    }

    /// Reads once, and says whether anything came.
    pub fn read(&mut self, socket: &mut dyn Socket) -> io::Result<bool> {
        let count = unless_blocked(|| {
            #[cfg(feature = "rustls")]
            if let Some(tls) = &mut self.tls {
                return tls.read(socket, self.received.room());
            }
            socket.read(self.received.room())
        })?;
        self.received.advance(count.map_or(Ok(0), some_bytes)?);
        Ok(count.is_some())
    }
}

fn unless_blocked<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<Option<T>> {
    loop {
        return match attempt() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            other => other.map(Some),
        };
    }
}

fn some_bytes(count: usize) -> io::Result<usize> {
    if count == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(count) }
}
