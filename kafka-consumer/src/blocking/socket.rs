//! One connection of the blocking driver.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::SocketAddr,
    vec::{IntoIter, Vec},
};

use mio::{Interest, Registry, Token, net::TcpStream};

use crate::{
    Disconnect, Link,
    driver::buffer::{Pool, Received},
};

pub(super) struct Socket {
    pub link: Link,
    /// There is none while the host name is being resolved.
    stream: Option<TcpStream>,
    /// The host's addresses that have not been tried.
    addresses: IntoIter<SocketAddr>,
    connected: bool,
    unsent: Vec<u8>,
    pub received: Received,
}

impl Socket {
    pub fn new(link: Link, pool: Pool) -> Self {
        Self {
            link,
            stream: None,
            addresses: Vec::new().into_iter(),
            connected: false,
            unsent: Vec::new(),
            received: Received::new(pool),
        }
    }

    pub fn connect(&mut self, registry: &Registry, addresses: Vec<SocketAddr>) -> io::Result<()> {
        self.addresses = addresses.into_iter();
        self.try_next(registry, ErrorKind::AddrNotAvailable.into())
    }

    /// Says whether the connection has just been made.
    pub fn finish_connecting(&mut self, registry: &Registry) -> io::Result<bool> {
        let Some(stream) = self.stream.as_ref().filter(|_| !self.connected) else {
            return Ok(false);
        };
        if let Some(error) = stream.take_error()? {
            return self.try_next(registry, error).map(|()| false);
        }
        self.connected = stream.peer_addr().is_ok();
        if self.connected {
            stream.set_nodelay(true)?;
        }
        Ok(self.connected)
    }

    pub fn queue(&mut self, bytes: &[u8]) {
        self.unsent.extend_from_slice(bytes);
    }

    /// Writes as much as the socket takes.
    pub fn flush(&mut self) -> io::Result<()> {
        let Some(stream) = self.stream.as_mut().filter(|_| self.connected) else { return Ok(()) };
        while !self.unsent.is_empty() {
            let Some(count) = attempt(|| stream.write(&self.unsent))? else { break };
            self.unsent.drain(..count);
        }
        Ok(())
    }

    /// Reads once, and says whether anything came.
    pub fn read(&mut self) -> io::Result<bool> {
        let Some(stream) = self.stream.as_mut().filter(|_| self.connected) else {
            return Ok(false);
        };
        let count = attempt(|| stream.read(self.received.room()))?;
        self.received.advance(count.unwrap_or(0));
        Ok(count.is_some())
    }

    fn try_next(&mut self, registry: &Registry, mut error: io::Error) -> io::Result<()> {
        for address in self.addresses.by_ref() {
            match TcpStream::connect(address) {
                Ok(stream) => {
                    let interest = Interest::READABLE | Interest::WRITABLE;
                    return registry.register(
                        self.stream.insert(stream),
                        Token(self.link.index()),
                        interest,
                    );
                }
                Err(refusal) => error = refusal,
            }
        }
        Err(error)
    }
}

/// How many bytes a read or write moved, or `None` if it would block.
fn attempt(mut transfer: impl FnMut() -> io::Result<usize>) -> io::Result<Option<usize>> {
    loop {
        return match transfer() {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(count) => Ok(Some(count)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => Err(error),
        };
    }
}

pub(super) fn cause_of(error: &io::Error) -> Disconnect {
    match error.kind() {
        ErrorKind::ConnectionRefused => Disconnect::Refused,
        ErrorKind::TimedOut => Disconnect::TimedOut,
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            Disconnect::Closed
        }
        _ => Disconnect::Io,
    }
}
