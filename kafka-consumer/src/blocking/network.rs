//! The blocking driver's own thread: sockets and timers, and no knowledge of Kafka.

use std::{
    io,
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    string::String,
    sync::{Arc, mpsc},
    thread,
    time::Duration,
    vec,
    vec::Vec,
};

use bytes::Bytes;
use mio::{Events, Poll, Token, Waker};

use super::socket::{Socket, cause_of};
use crate::{
    Disconnect, Error, Link, Transmit,
    driver::{
        buffer::Pool,
        shared::{Shared, State, entropy},
    },
};

const WAKER: Token = Token(usize::MAX);

type Resolved = (Link, io::Result<Vec<SocketAddr>>);

pub(super) struct Network {
    poll: Poll,
    waker: Arc<Waker>,
    sockets: Vec<Option<Socket>>,
    resolved: (mpsc::Sender<Resolved>, mpsc::Receiver<Resolved>),
    request: Vec<u8>,
    pool: Pool,
}

/// Lets the waiting threads go, however the network's thread ends.
struct Farewell<'a>(&'a Shared);

impl Drop for Farewell<'_> {
    fn drop(&mut self) {
        self.0.lock().0.network_gone = true;
        self.0.moved.notify_all();
    }
}

impl Network {
    pub fn new() -> io::Result<(Self, Arc<Waker>)> {
        let poll = Poll::new()?;
        let waker = Arc::new(Waker::new(poll.registry(), WAKER)?);
        let network = Self {
            poll,
            waker: Arc::clone(&waker),
            sockets: Vec::new(),
            resolved: mpsc::channel(),
            request: vec![0; 16 << 10],
            pool: Pool::default(),
        };
        Ok((network, waker))
    }

    pub fn run(mut self, shared: &Shared) {
        let _farewell = Farewell(shared);
        let mut events = Events::with_capacity(64);
        while let Some(timeout) = self.turn(shared) {
            for index in 0..self.sockets.len() {
                self.with_socket(shared, index, |socket, _| socket.flush());
            }
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() != io::ErrorKind::Interrupted => {
                    shared.lock().0.network_error = Some(error);
                    return;
                }
                _ => {}
            }
            while let Ok(resolved) = self.resolved.1.try_recv() {
                self.connect(shared, resolved);
            }
            for event in events.iter().filter(|event| event.token() != WAKER) {
                self.with_socket(shared, event.token().0, |socket, poll| {
                    serve(socket, poll, shared)
                });
            }
        }
    }

    /// Does what the machine asks, and gives how long to sleep, or `None` once it has stopped.
    fn turn(&mut self, shared: &Shared) -> Option<Option<Duration>> {
        let (mut state, now) = shared.lock();
        let mut stirred = state.stand_in(now);
        let timeout = loop {
            self.transmit(&mut state, now);
            // Standing in for the application may itself free a frame or start a rejoin.
            let revision = state.machine.revision();
            stirred |= state.stand_in(now);
            if state.machine.revision() == revision {
                break state.machine.poll_timeout().map(|at| at.saturating_sub(now));
            }
        };
        let stopped = state.machine.is_stopped();
        drop(state);
        if stirred {
            shared.moved.notify_all();
        }
        (!stopped).then_some(timeout)
    }

    fn transmit(&mut self, state: &mut State, now: Duration) {
        loop {
            match state.machine.poll_transmit(now, &mut self.request) {
                Ok(Some(Transmit::Connect { link, host, port })) => self.resolve(link, host, port),
                Ok(Some(Transmit::Send { link, len })) => {
                    if let Some(socket) = &mut self.sockets[link.index()] {
                        socket.queue(&self.request[..len]);
                    }
                }
                Ok(Some(Transmit::Close { link })) => self.sockets[link.index()] = None,
                Ok(Some(Transmit::Release { frame })) => state.frames[frame.index()] = Bytes::new(),
                Err(Error::BufferTooSmall { needed }) => {
                    self.request.resize(needed.next_power_of_two(), 0)
                }
                Ok(None) | Err(_) => return,
            }
        }
    }

    /// A name is looked up on a thread of its own, since a slow resolver must not stop heartbeats.
    fn resolve(&mut self, link: Link, host: &str, port: u16) {
        self.sockets.resize_with(self.sockets.len().max(link.index() + 1), || None);
        self.sockets[link.index()] = Some(Socket::new(link, self.pool.clone()));
        let (sender, waker) = (self.resolved.0.clone(), Arc::clone(&self.waker));
        // Sending fails only when the network has ended, and then nobody needs the answer.
        let answer = move |addresses| _ = (sender.send((link, addresses)), waker.wake());
        if let Ok(address) = host.parse::<IpAddr>() {
            return answer(Ok(vec![SocketAddr::new(address, port)]));
        }
        let (host, from_thread) = (String::from(host), answer.clone());
        let lookup = move || from_thread((&*host, port).to_socket_addrs().map(Iterator::collect));
        if let Err(error) = thread::Builder::new().name("kafka-resolver".into()).spawn(lookup) {
            answer(Err(error));
        }
    }

    fn connect(&mut self, shared: &Shared, (link, addresses): Resolved) {
        if self.sockets[link.index()].as_ref().is_none_or(|socket| socket.link != link) {
            return;
        }
        match addresses {
            Ok(addresses) => self.with_socket(shared, link.index(), |socket, poll| {
                socket.connect(poll.registry(), addresses)
            }),
            Err(error) => self.close(shared, link, Disconnect::Unresolved, &error),
        }
    }

    fn with_socket(
        &mut self,
        shared: &Shared,
        index: usize,
        work: impl FnOnce(&mut Socket, &Poll) -> io::Result<()>,
    ) {
        let Some(socket) = &mut self.sockets[index] else { return };
        if let Err(error) = work(socket, &self.poll) {
            let link = socket.link;
            self.close(shared, link, cause_of(&error), &error);
        }
    }

    fn close(&mut self, shared: &Shared, link: Link, cause: Disconnect, error: &io::Error) {
        self.sockets[link.index()] = None;
        let (mut state, now) = shared.lock();
        state.close_link(now, link, cause, error);
        shared.wake_network();
    }
}

/// Acts on a socket's readiness.
fn serve(socket: &mut Socket, poll: &Poll, shared: &Shared) -> io::Result<()> {
    if socket.finish_connecting(poll.registry())? {
        let (mut state, now) = shared.lock();
        state.machine.handle_connected(now, socket.link, entropy()?);
    }
    while socket.read()? {
        if socket.received.has_news() {
            let (mut state, now) = shared.lock();
            state.receive(now, socket.link, &mut socket.received);
            // Bytes that are no frame: the machine is about to have the socket closed.
            if socket.received.expected.is_none() && socket.received.bytes().len() > 64 {
                break;
            }
        }
    }
    Ok(())
}
