//! One connection's bytes: those still to be written, those received, and TLS between them.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, IoSlice},
};

use bytes::{Buf, Bytes, BytesMut};

use super::{
    Driver, Shared,
    buffer::{Pool, Received},
    stream::Stream,
    system::entropy,
};
use crate::Link;

/// How many chunks one write takes.
const MOST_CHUNKS: usize = 64;
/// More bytes than this tell any machine how long their frame is.
const LONGEST_PREFIX: usize = 64;

pub(super) struct Channel {
    link: Link,
    /// The machine has been told that it is connected.
    is_open: bool,
    /// No chunk is empty.
    unsent: VecDeque<Bytes>,
    /// Where requests are copied to. It takes its memory back once they are written.
    copies: BytesMut,
    received: Received,
    #[cfg(feature = "rustls")]
    tls: Option<crate::tls::Session>,
}

impl Channel {
    pub fn new(link: Link, pool: Pool) -> Self {
        Self {
            link,
            is_open: false,
            unsent: VecDeque::new(),
            copies: BytesMut::new(),
            received: Received::new(pool),
            #[cfg(feature = "rustls")]
            tls: None,
        }
    }

    #[cfg(feature = "rustls")]
    pub fn with_tls(self, tls: Option<crate::tls::Session>) -> Self {
        Self { tls, ..self }
    }

    pub fn link(&self) -> Link {
        self.link
    }

    pub fn enqueue(&mut self, chunks: &[Bytes]) {
        self.unsent.extend(chunks.iter().filter(|chunk| !chunk.is_empty()).cloned());
    }

    pub fn enqueue_copy(&mut self, request: &[u8]) {
        self.copies.extend_from_slice(request);
        let copy = self.copies.split().freeze();
        self.enqueue(&[copy]);
    }

    /// Writes as much as the stream takes.
    pub fn flush(&mut self, stream: &mut dyn Stream) -> io::Result<()> {
        while self.is_open && unless_blocked(|| self.write(stream))? == Some(true) {}
        Ok(())
    }

    /// Reads all that the stream has, and passes it on.
    pub fn receive(&mut self, stream: &mut dyn Stream, shared: &impl Shared) -> io::Result<()> {
        if !self.is_open {
            #[cfg(feature = "rustls")]
            if let Some(tls) = &mut self.tls
                && unless_blocked(|| tls.handshake(stream))?.is_none()
            {
                return Ok(());
            }
            self.is_open = true;
            let (mut driver, now) = shared.lock();
            driver.machine().handle_connected(now, self.link, entropy()?);
        }
        // The lock is not taken for each read of a long frame, as the application needs it too.
        let mut has_unseen_bytes = false;
        while self.read(stream)? {
            has_unseen_bytes = !self.received.has_length_or_frame();
            if !has_unseen_bytes && !self.pass_on(shared) {
                break;
            }
        }
        if has_unseen_bytes {
            self.pass_on(shared);
        }
        Ok(())
    }

    /// Shows the machine what has come, and gives it each whole frame. Says whether to read on: for
    /// bytes that are no frame, the machine is about to have the connection closed.
    fn pass_on(&mut self, shared: &impl Shared) -> bool {
        let (mut driver, now) = shared.lock();
        loop {
            let len = driver.machine().frame_len(now, self.link, self.received.bytes());
            let count = self.received.bytes().len();
            match self.received.expect(len) {
                Some(frame) => driver.handle_frame(now, self.link, frame),
                None => return len.is_some() || count <= LONGEST_PREFIX,
            }
        }
    }

    /// Writes once, and says whether there was anything to write.
    fn write(&mut self, stream: &mut dyn Stream) -> io::Result<bool> {
        #[cfg(feature = "rustls")]
        if let Some(tls) = &mut self.tls {
            tls.flush(stream)?;
        }
        if self.unsent.is_empty() {
            return Ok(false);
        }
        let chunks = self.unsent.iter().take(MOST_CHUNKS).map(|chunk| IoSlice::new(chunk));
        let chunks = heapless::Vec::<_, MOST_CHUNKS>::from_iter(chunks);
        #[cfg(feature = "rustls")]
        let count = match &mut self.tls {
            Some(tls) => tls.write(&chunks),
            None => stream.write_vectored(&chunks),
        };
        #[cfg(not(feature = "rustls"))]
        let count = stream.write_vectored(&chunks);
        drop(chunks);

        let mut count = some_bytes(count?)?;
        while let Some(written) = self.unsent.pop_front_if(|chunk| chunk.len() <= count) {
            count -= written.len();
        }
        if let Some(partly_written) = self.unsent.front_mut() {
            partly_written.advance(count);
        }
        Ok(true)
    }

    /// Reads once, and says whether anything came.
    fn read(&mut self, stream: &mut dyn Stream) -> io::Result<bool> {
        let count = unless_blocked(|| {
            #[cfg(feature = "rustls")]
            if let Some(tls) = &mut self.tls {
                return tls.read(stream, self.received.room());
            }
            stream.read(self.received.room())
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
