//! The future that serves one place in the table of links: it connects, writes and reads.
//!
//! It waits for the machine without a waker. The network polls it again after every turn that may
//! have given it work.

use core::{convert::Infallible, future::poll_fn, mem, task::Poll, time::Duration};

use embassy_futures::{
    select::{Either, select},
    yield_now,
};
use embedded_io_async::{Error, Read, Write};

use super::{
    driver::Driver,
    memory::{Buffer, Memory},
    runtime::{Address, Lock, Runtime},
    shared::Shared,
};
use crate::{Disconnect, Link, Machine};

/// The bytes that give a frame's length.
const PREFIX: usize = 4;
/// A buffer that grows starts with this size.
const SHORT: usize = 4096;

/// The driver behind its lock, with the runtime that it runs on.
pub(super) struct Hosted<R: Runtime, T, M: Memory> {
    pub runtime: R,
    pub shared: R::Lock<Shared<T, M>>,
}

/// A connection's buffers, which outlive it.
struct Buffers<M: Memory> {
    received: M::Buffer,
    /// The outbox, while it is being written.
    outbox: Option<M::Buffer>,
}

#[derive(Clone, Copy)]
enum Reading {
    /// The machine has not said how long the frame is.
    Prefix {
        filled: usize,
    },
    Frame {
        filled: usize,
        len: usize,
    },
    /// The rest of a frame that did not fit.
    Discarding {
        left: usize,
    },
}

impl<R: Runtime, T: Driver, M: Memory> Hosted<R, T, M> {
    /// The time is read inside the lock, so the machine never sees it go back.
    #[inline]
    pub fn with<U>(&self, action: impl FnOnce(&mut Shared<T, M>, Duration) -> U) -> U {
        self.shared.with(|shared| action(shared, self.runtime.now()))
    }

    pub async fn serve(&self, index: usize) -> Infallible {
        let mut buffers = Buffers::<M> { received: Default::default(), outbox: None };
        loop {
            let (link, address) = self.until(|shared| shared.links.take_address(index)).await;
            let closed = self.until(|shared| (!shared.links.is_open(link)).then_some(()));
            let end = select(closed, self.converse(link, address.borrow(), &mut buffers)).await;
            self.return_outbox(link, &mut buffers);
            if let Either::Second(Err(cause)) = end {
                self.with(|shared, now| shared.fail(now, link, cause));
            }
        }
    }

    async fn converse(
        &self,
        link: Link,
        address: Address<'_>,
        buffers: &mut Buffers<M>,
    ) -> Result<Infallible, Disconnect> {
        let mut stream = self.runtime.connect(address).await?;
        let entropy = self.runtime.entropy();
        self.with(|shared, now| shared.driver.machine().handle_connected(now, link, entropy));

        let mut reading = Reading::START;
        loop {
            if buffers.received.is_empty() {
                buffers.received = self.shared.with(|shared| shared.memory.take_receive_buffer());
            }
            let room = reading.room(&mut buffers.received).ok_or(Disconnect::Io)?;
            // A stream cannot read while it writes. That costs nothing, as a broker takes one request
            // of a connection at a time.
            let unsent = self.until(|shared| shared.links.take_outbox(link));
            match select(unsent, stream.read(room)).await {
                Either::First((outbox, len)) => {
                    write(&mut stream, &buffers.outbox.insert(outbox)[..len]).await?;
                    self.return_outbox(link, buffers);
                }
                Either::Second(count) => {
                    reading =
                        self.advance(link, reading, some_bytes(count)?, &mut buffers.received);
                    if let Reading::Prefix { filled: PREFIX.. } | Reading::Discarding { .. } =
                        reading
                    {
                        // Such bytes need not run out, and the machine may want the connection closed.
                        yield_now().await;
                    }
                }
            }
        }
    }

    /// `count` more bytes have come.
    fn advance(
        &self,
        link: Link,
        reading: Reading,
        count: usize,
        buffer: &mut M::Buffer,
    ) -> Reading {
        let filled = match reading {
            Reading::Prefix { filled } | Reading::Frame { filled, .. } => filled + count,
            Reading::Discarding { left } => return Reading::discarding(left.saturating_sub(count)),
        };
        self.with(|shared, now| {
            let Some(len) = shared.driver.machine().frame_len(now, link, &buffer[..filled]) else {
                return Reading::Prefix { filled };
            };
            if filled >= buffer.len() {
                // It grows with what has arrived, and not with what the peer announces.
                buffer.grow(filled.saturating_mul(4).min(len));
            }
            if filled < len.min(buffer.len()) {
                return Reading::Frame { filled, len };
            }
            shared.pass_on(now, link, buffer, filled);
            Reading::discarding(len.saturating_sub(filled))
        })
    }

    fn return_outbox(&self, link: Link, buffers: &mut Buffers<M>) {
        if let Some(outbox) = mem::take(&mut buffers.outbox) {
            self.shared.with(|shared| shared.links.return_outbox(link, outbox));
        }
    }

    fn until<U>(&self, find: impl Fn(&mut Shared<T, M>) -> Option<U>) -> impl Future<Output = U> {
        poll_fn(move |_| self.shared.with(&find).map_or(Poll::Pending, Poll::Ready))
    }
}

impl Reading {
    const START: Self = Self::Prefix { filled: 0 };

    fn discarding(left: usize) -> Self {
        if left == 0 { Self::START } else { Self::Discarding { left } }
    }

    /// Where to read to. It ends with the frame, so that the buffer can leave with that frame.
    fn room(self, buffer: &mut impl Buffer) -> Option<&mut [u8]> {
        buffer.grow(SHORT);
        let (start, end) = match self {
            Self::Prefix { filled } => (filled, PREFIX.max(filled + 1)),
            Self::Frame { filled, len } => (filled, len),
            Self::Discarding { left } => (0, left),
        };
        let end = end.min(buffer.len());
        buffer.get_mut(start..end).filter(|room| !room.is_empty())
    }
}

/// `write_all` would panic if the stream took nothing.
async fn write(stream: &mut impl Write, mut bytes: &[u8]) -> Result<(), Disconnect> {
    while !bytes.is_empty() {
        let count = some_bytes(stream.write(bytes).await)?;
        bytes = bytes.get(count..).unwrap_or_default();
    }
    stream.flush().await.map_err(|error| error.kind().into())
}

fn some_bytes(count: Result<usize, impl Error>) -> Result<usize, Disconnect> {
    match count {
        Ok(0) => Err(Disconnect::Closed),
        other => other.map_err(|error| error.kind().into()),
    }
}
