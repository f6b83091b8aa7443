//! A driver's own thread: sockets on `mio`, and no knowledge of Kafka.
//!
//! The tokio driver has one too. A task would not do: a handler that computes or blocks can keep
//! any task, and the runtime's sockets and timers, from being polled until the session is over.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    string::ToString,
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
    vec,
    vec::{IntoIter, Vec},
};

use mio::{Events, Interest, Poll, Registry, Token, Waker, net::TcpStream};

use super::{
    Error, Handle,
    dialing::{Attempt, tune},
    network::{Network, Sockets, slot, unresolved},
    shared::Shared,
};
use crate::{Config, Link};

const WAKER: Token = Token(usize::MAX);

type Resolved = (Link, io::Result<Vec<SocketAddr>>);

/// Makes a consumer and starts its thread, which drops `until_end` when it ends.
pub(crate) fn start(
    config: &Config<'_>,
    until_end: impl Send + 'static,
) -> Result<(Handle, JoinHandle<()>), Error> {
    let poller = Poller::new()?;
    let shared = Arc::new(Shared::new(config, Arc::clone(&poller.waker))?);
    let network = Network::new(Arc::clone(&shared), config);
    let thread = thread::Builder::new().name("kafka-consumer".into()).spawn(move || {
        poller.run(network);
        drop(until_end);
    })?;
    Ok((Handle { shared }, thread))
}

struct Poller {
    poll: Poll,
    waker: Arc<Waker>,
    sockets: Vec<Option<Socket>>,
    resolved: (mpsc::Sender<Resolved>, mpsc::Receiver<Resolved>),
}

struct Socket {
    link: Link,
    /// There is none while the host name is being resolved.
    stream: Option<TcpStream>,
    /// The host's addresses that have not been tried.
    addresses: IntoIter<SocketAddr>,
    is_connected: bool,
}

impl Poller {
    fn new() -> io::Result<Self> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
        Ok(Self { poll, waker, sockets: Vec::new(), resolved: mpsc::channel() })
    }

    fn run(mut self, mut network: Network) {
        let mut events = Events::with_capacity(64);
        while let Some(timeout) = network.turn(&mut self) {
            for index in 0..self.sockets.len() {
                self.with_socket(&mut network, index, |socket, _, network| {
                    socket.stream.as_mut().map_or(Ok(()), |stream| network.flush(index, stream))
                });
            }
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() != ErrorKind::Interrupted => {
                    network.shared.lock().0.end_network(&error.to_string());
                    return;
                }
                _ => {}
            }
            while let Ok((link, addresses)) = self.resolved.1.try_recv() {
                self.with_socket(&mut network, link.index(), |socket, registry, _| {
                    if socket.link != link {
                        return Ok(());
                    }
                    socket.addresses = addresses.map_err(unresolved)?.into_iter();
                    socket.try_next(registry, ErrorKind::AddrNotAvailable.into())
                });
            }
            for Token(index) in events.iter().map(|event| event.token()).filter(|it| *it != WAKER) {
                self.with_socket(&mut network, index, |socket, registry, network| {
                    let stream = socket.connected(registry)?;
                    stream.map_or(Ok(()), |stream| network.serve(index, stream).map(drop))
                });
            }
        }
    }

    fn with_socket(
        &mut self,
        network: &mut Network,
        index: usize,
        work: impl FnOnce(&mut Socket, &Registry, &mut Network) -> io::Result<()>,
    ) {
        let Some(socket) = &mut self.sockets[index] else { return };
        if let Err(error) = work(socket, self.poll.registry(), network) {
            self.close(index);
            network.fail(index, &error);
        }
    }
}

impl Sockets for Poller {
    /// A name is looked up on a thread of its own, since a slow resolver must not stop heartbeats.
    fn open(&mut self, link: Link, attempt: Attempt) {
        let socket =
            Socket { link, stream: None, addresses: IntoIter::default(), is_connected: false };
        *slot(&mut self.sockets, link.index()) = Some(socket);
        let (sender, waker) = (self.resolved.0.clone(), Arc::clone(&self.waker));
        // Sending fails only when the network has ended, and then nobody needs the answer.
        let answer = move |addresses| _ = (sender.send((link, addresses)), waker.wake());
        if let Ok(address) = attempt.host.parse::<IpAddr>() {
            return answer(Ok(vec![SocketAddr::new(address, attempt.port)]));
        }
        let from_thread = answer.clone();
        let lookup = move || {
            let found = (&*attempt.host, attempt.port).to_socket_addrs();
            from_thread(found.map(|addresses| attempt.arrange(addresses)));
        };
        if let Err(error) = thread::Builder::new().name("kafka-resolver".into()).spawn(lookup) {
            answer(Err(error));
        }
    }

    fn close(&mut self, index: usize) {
        self.sockets[index] = None;
    }
}

impl Socket {
    /// The stream, once the connection is made.
    fn connected(&mut self, registry: &Registry) -> io::Result<Option<&mut TcpStream>> {
        if let Some(stream) = self.stream.as_ref().filter(|_| !self.is_connected) {
            if let Some(error) = stream.take_error()? {
                self.try_next(registry, error)?;
            } else if stream.peer_addr().is_ok() {
                self.is_connected = true;
                tune(stream.into())?;
            }
        }
        Ok(self.stream.as_mut().filter(|_| self.is_connected))
    }

    fn try_next(&mut self, registry: &Registry, mut error: io::Error) -> io::Result<()> {
        for address in self.addresses.by_ref() {
            match TcpStream::connect(address) {
                Ok(stream) => {
                    let (token, both) =
                        (Token(self.link.index()), Interest::READABLE | Interest::WRITABLE);
                    return registry.register(self.stream.insert(stream), token, both);
                }
                Err(refusal) => error = refusal,
            }
        }
        Err(error)
    }
}
