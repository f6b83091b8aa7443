//! The network's loop, which owns the sockets. It holds the machine's lock to exchange bytes with
//! it, and never while it waits.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr},
    string::{String, ToString},
    task::Waker,
    time::Duration,
    vec,
    vec::Vec,
};

use bytes::Bytes;
use mio::{Events, Poll, Registry, Token};

use super::{
    Driver, Failure, Notifier, Shared,
    buffer::Pool,
    channel::Channel,
    resolver::{Lookup, Resolver},
    socket::Socket,
};
use crate::{Config, Error, Link, Transmit};

const NOTIFIER: Token = Token(usize::MAX);

pub(super) struct Poller {
    poll: Poll,
    notifier: Notifier,
    resolver: Resolver,
    /// By [`Link::index`], which is also the socket's token.
    connections: Vec<Option<Connection>>,
    request: Vec<u8>,
    pool: Pool,
    wakers: Vec<Waker>,
    #[cfg(feature = "sasl-oauthbearer")]
    tokens: crate::token::calls::Calls,
    #[cfg(feature = "rustls")]
    tls: Option<crate::Tls>,
}

struct Connection {
    host: String,
    port: u16,
    socket: Socket,
    channel: Channel,
}

/// Wakes every waiting caller when the thread ends, even by a panic.
struct EndGuard<'a, S: Shared> {
    shared: &'a S,
    reason: String,
}

impl<S: Shared> Drop for EndGuard<'_, S> {
    fn drop(&mut self) {
        let mut wakers = Vec::new();
        self.shared.lock().0.handle_end(&self.reason, &mut wakers);
        wakers.into_iter().for_each(Waker::wake);
    }
}

enum Progress {
    Done,
    /// After a request that may have taken long to compress, its socket and the callers get a turn.
    Paused,
}

impl Poller {
    pub fn new(_config: &Config<'_>, lookup: Lookup) -> io::Result<Self> {
        let poll = Poll::new()?;
        let notifier = Notifier::new(mio::Waker::new(poll.registry(), NOTIFIER)?);
        Ok(Self {
            poll,
            resolver: Resolver::new(lookup, notifier.clone()),
            notifier,
            connections: Vec::new(),
            request: vec![0; 4096],
            pool: Pool::default(),
            wakers: Vec::new(),
            #[cfg(feature = "sasl-oauthbearer")]
            tokens: Default::default(),
            #[cfg(feature = "rustls")]
            tls: _config.tls().cloned(),
        })
    }

    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    pub fn notifier(&self) -> Notifier {
        self.notifier.clone()
    }

    pub fn run(mut self, shared: &impl Shared) {
        let mut guard = EndGuard { shared, reason: "its thread has panicked".into() };
        guard.reason = match self.run_until_stopped(shared) {
            Ok(()) => "it has been closed".into(),
            Err(error) => error.to_string(),
        };
    }

    fn run_until_stopped(&mut self, shared: &impl Shared) -> io::Result<()> {
        let mut events = Events::with_capacity(64);
        loop {
            let (mut driver, now) = shared.lock();
            let timeout = match self.handle_transmits(&mut *driver, now) {
                Progress::Done => driver.machine().poll_timeout().map(|at| at.saturating_sub(now)),
                Progress::Paused => Some(Duration::ZERO),
            };
            let is_stopped = driver.machine().is_stopped();
            drop(driver);
            self.wakers.drain(..).for_each(Waker::wake);
            if is_stopped {
                return Ok(());
            }
            for index in 0..self.connections.len() {
                self.with_connection(shared, index, Connection::advance);
            }
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
            self.take_addresses(shared);
            for token in events.iter().map(|event| event.token()).filter(|&it| it != NOTIFIER) {
                self.with_connection(shared, token.0, |connection, place, _| {
                    connection.socket.handle_event(place)?;
                    let stream = connection.socket.stream();
                    stream.map_or(Ok(()), |stream| connection.channel.receive(stream, shared))
                });
            }
        }
    }

    /// Does what the machine asks. Sockets are left for later, when the lock is free.
    fn handle_transmits(&mut self, driver: &mut impl Driver, now: Duration) -> Progress {
        #[cfg(feature = "sasl-oauthbearer")]
        if let Some(result) = self.tokens.take_answer() {
            driver.machine().handle_token(now, crate::Token::answer(&result));
        }
        driver.collect_wakers(now, &mut self.wakers);
        loop {
            match driver.machine().poll_transmit(now, &mut self.request) {
                Ok(Some(Transmit::Connect { link, host, port, first_address })) => {
                    let host = String::from(host);
                    if let Err(error) = self.open(link, &host, port, first_address) {
                        driver.handle_failure(
                            now,
                            link,
                            &Failure { host: &host, port, error: &error },
                        );
                    }
                }
                Ok(Some(Transmit::Send { link, len })) => {
                    if let Some(Some(connection)) = self.connections.get_mut(link.index()) {
                        connection.channel.enqueue_copy(&self.request[..len]);
                    }
                }
                Ok(Some(Transmit::SendShared { link, chunks })) => {
                    self.enqueue(link, chunks);
                    return Progress::Paused;
                }
                Ok(Some(Transmit::Close { link })) => *self.slot(link) = None,
                Ok(Some(Transmit::Release { frame })) => driver.release(frame),
                #[cfg(feature = "sasl-oauthbearer")]
                Ok(Some(Transmit::FetchToken { source })) => {
                    self.tokens.start(source.provider(), self.notifier.waker());
                }
                Err(Error::BufferTooSmall { needed }) => {
                    self.request.resize(needed.next_power_of_two(), 0);
                }
                Ok(None) | Err(_) => {
                    if !driver.collect_wakers(now, &mut self.wakers) {
                        return Progress::Done;
                    }
                }
            }
        }
    }

    fn open(&mut self, link: Link, host: &str, port: u16, first_address: usize) -> io::Result<()> {
        let channel = Channel::new(link, self.pool.clone());
        #[cfg(feature = "rustls")]
        let channel = channel.with_tls(self.tls.as_ref().map(|tls| tls.connect(host)).transpose()?);
        let socket = Socket::Resolving { first_address };
        *self.slot(link) = Some(Connection { host: host.into(), port, socket, channel });
        Ok(())
    }

    fn enqueue(&mut self, link: Link, chunks: &[Bytes]) {
        if let Some(connection) = self.slot(link) {
            connection.channel.enqueue(chunks);
        }
    }

    fn slot(&mut self, link: Link) -> &mut Option<Connection> {
        self.connections.resize_with(self.connections.len().max(link.index() + 1), || None);
        &mut self.connections[link.index()]
    }

    /// An answer serves every connection that waits for the name, whichever attempt asked for it.
    fn take_addresses(&mut self, shared: &impl Shared) {
        while let Some((host, addresses)) = self.resolver.poll_answer() {
            for index in 0..self.connections.len() {
                self.with_connection(shared, index, |connection, place, _| match &addresses {
                    _ if !connection.is_resolving() || connection.host != host => Ok(()),
                    Ok(addresses) => connection.socket.resolve(addresses, connection.port, place),
                    // By this kind `Disconnect` knows a name that does not resolve.
                    Err(error) => Err(io::Error::new(ErrorKind::NotFound, error.to_string())),
                });
            }
        }
    }

    /// An error of `work` ends the connection, and the machine is told.
    fn with_connection(
        &mut self,
        shared: &impl Shared,
        index: usize,
        work: impl FnOnce(&mut Connection, (&Registry, Token), &mut Resolver) -> io::Result<()>,
    ) {
        let Some(connection) = &mut self.connections[index] else { return };
        let Err(error) = work(connection, (self.poll.registry(), Token(index)), &mut self.resolver)
        else {
            return;
        };
        let failure = Failure { host: &connection.host, port: connection.port, error: &error };
        let (mut driver, now) = shared.lock();
        driver.handle_failure(now, connection.channel.link(), &failure);
        drop(driver);
        self.connections[index] = None;
        self.notifier.notify();
    }
}

impl Connection {
    fn is_resolving(&self) -> bool {
        matches!(self.socket, Socket::Resolving { .. })
    }

    /// Takes the steps that wait for no event: finding the host, and writing.
    fn advance(&mut self, place: (&Registry, Token), resolver: &mut Resolver) -> io::Result<()> {
        if !self.is_resolving() {
            return self.socket.stream().map_or(Ok(()), |stream| self.channel.flush(stream));
        }
        match self.host.parse::<IpAddr>() {
            Ok(address) => self.socket.resolve(&[SocketAddr::new(address, 0)], self.port, place),
            Err(_) => resolver.want(&self.host),
        }
    }
}
