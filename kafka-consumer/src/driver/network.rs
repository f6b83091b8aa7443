//! The network's end of a driver, apart from how sockets are opened and waited for.

use std::{io, mem, sync::Arc, task::Waker, time::Duration, vec, vec::Vec};

use bytes::Bytes;

use super::{
    buffer::Pool,
    channel::{Channel, Socket},
    dialing::{Attempt, Rotation},
    shared::{Shared, State, entropy},
};
use crate::{Config, Error, Link, Transmit};

/// A runtime's sockets, by [`Link::index`].
pub(crate) trait Sockets {
    /// Starts to connect. A host name that does not resolve is [`unresolved`].
    fn open(&mut self, link: Link, attempt: Attempt);
    fn close(&mut self, index: usize);
}

/// The error of a failed lookup, as [`Network::fail`] knows it.
pub(crate) fn unresolved(error: io::Error) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, error)
}

/// Dropping it lets all who wait go, however its thread ends.
pub(crate) struct Network {
    pub shared: Arc<Shared>,
    channels: Vec<Option<Channel>>,
    request: Vec<u8>,
    pool: Pool,
    rotation: Rotation,
    wakers: Vec<Waker>,
    #[cfg(feature = "rustls")]
    tls: Option<crate::Tls>,
}

impl Network {
    pub fn new(shared: Arc<Shared>, _config: &Config<'_>) -> Self {
        Self {
            shared,
            channels: Vec::new(),
            request: vec![0; 4096],
            pool: Pool::default(),
            rotation: Rotation::default(),
            wakers: Vec::new(),
            #[cfg(feature = "rustls")]
            tls: _config.tls.cloned(),
        }
    }

    /// Does what the machine asks, and gives how long to sleep, or `None` once it has stopped.
    /// Every socket must be [flushed](Self::flush) next.
    pub fn turn(&mut self, sockets: &mut impl Sockets) -> Option<Option<Duration>> {
        let shared = Arc::clone(&self.shared);
        let (mut state, now) = shared.lock();
        let mut stirred = state.stand_in(now);
        let timeout = loop {
            self.transmit(&mut state, now, sockets);
            // Standing in for the application may itself free a frame or start a rejoin.
            let revision = state.machine.revision();
            stirred |= state.stand_in(now);
            if state.machine.revision() == revision {
                break state.machine.poll_timeout().map(|at| at.saturating_sub(now));
            }
        };
        if stirred {
            // A task may have given up waiting. One that has not asks again.
            state.awaits_records = false;
            mem::swap(&mut state.wakers, &mut self.wakers);
        }
        let stopped = state.machine.is_stopped();
        drop(state);
        self.wakers.drain(..).for_each(Waker::wake);
        (!stopped).then_some(timeout)
    }

    /// Writes what is waiting for a connected socket.
    pub fn flush(&mut self, index: usize, socket: &mut dyn Socket) -> io::Result<()> {
        let channel = self.channels[index].as_mut().filter(|channel| channel.is_open);
        channel.map_or(Ok(()), |channel| channel.flush(socket))
    }

    /// Reads all that a connected socket has, and says whether the machine has learnt anything.
    pub fn serve(&mut self, index: usize, socket: &mut dyn Socket) -> io::Result<bool> {
        let Some(channel) = &mut self.channels[index] else { return Ok(false) };
        let mut has_moved = !channel.is_open;
        if !channel.is_open {
            if !channel.shake_hands(socket)? {
                return Ok(false);
            }
            channel.is_open = true;
            let (mut state, now) = self.shared.lock();
            state.machine.handle_connected(now, channel.link, entropy()?);
        }
        while channel.read(socket)? {
            if channel.received.has_news() {
                has_moved = true;
                let (mut state, now) = self.shared.lock();
                state.receive(now, channel.link, &mut channel.received);
                // Bytes that are no frame: the machine is about to have the socket closed.
                if channel.received.expected.is_none() && channel.received.bytes().len() > 64 {
                    break;
                }
            }
        }
        Ok(has_moved)
    }

    /// A socket could not be opened, or has failed, and the runtime has dropped it.
    pub fn fail(&mut self, index: usize, error: &io::Error) {
        if let Some(channel) = self.channels[index].take() {
            let (mut state, now) = self.shared.lock();
            state.close_link(now, channel.link, channel.attempt, error);
            self.shared.wake_network();
        }
    }

    fn transmit(&mut self, state: &mut State, now: Duration, sockets: &mut impl Sockets) {
        loop {
            match state.machine.poll_transmit(now, &mut self.request) {
                Ok(Some(Transmit::Connect { link, host, port, .. })) => {
                    let attempt = self.rotation.attempt(host, port);
                    match self.channel(link, attempt.clone()) {
                        Ok(channel) => {
                            sockets.open(link, channel.attempt.clone());
                            *slot(&mut self.channels, link.index()) = Some(channel);
                        }
                        Err(error) => state.close_link(now, link, attempt, &error),
                    }
                }
                Ok(Some(Transmit::Send { link, len, .. })) => {
                    if let Some(channel) = &mut self.channels[link.index()] {
                        channel.unsent.extend_from_slice(&self.request[..len]);
                    }
                }
                Ok(Some(Transmit::Close { link, .. })) => {
                    if let Some(channel) = self.channels[link.index()].take()
                        && !channel.is_open
                    {
                        self.rotation.give_up(channel.attempt);
                    }
                    sockets.close(link.index());
                }
                Ok(Some(Transmit::Release { frame, .. })) => {
                    state.frames[frame.index()] = Bytes::new()
                }
                Err(Error::BufferTooSmall { needed }) => {
                    self.request.resize(needed.next_power_of_two(), 0)
                }
                Ok(Some(_)) => {}
                Ok(None) | Err(_) => return,
            }
        }
    }

    fn channel(&self, link: Link, attempt: Attempt) -> io::Result<Channel> {
        let channel = Channel::new(link, attempt, self.pool.clone());
        #[cfg(feature = "rustls")]
        let channel = Channel {
            tls: self.tls.as_ref().map(|tls| tls.connect(&channel.attempt.host)).transpose()?,
            ..channel
        };
        Ok(channel)
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        let (mut state, _) = self.shared.lock();
        state.end_network("its thread has panicked");
        let wakers = mem::take(&mut state.wakers);
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// A link's place in a table that grows.
pub(crate) fn slot<T>(table: &mut Vec<Option<T>>, index: usize) -> &mut Option<T> {
    table.resize_with(table.len().max(index + 1), || None);
    &mut table[index]
}
