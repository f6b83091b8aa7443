//! A consumer on a [`Cluster`], over a network that loses nothing and takes no time.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use kafka_consumer::{Config, ConfigError, Consumer, Disconnect, Link, Storage};

use crate::host::{Host, Network};
use crate::{Cluster, ConnectionId, Delivery};

/// Runs a [`Consumer`], to which it dereferences, against a [`Cluster`].
///
/// The test owns the clock: it moves `now` on and calls [`exchange`](Self::exchange), which is the
/// network's turn, and [`recv`](Self::recv), which is the application's. A client that gets no
/// turns is a process that has frozen or crashed.
#[derive(Debug)]
pub struct Client<S: Storage> {
    host: Host<S>,
    connections: Vec<(Link, ConnectionId)>,
    unreachable: String,
}

impl<S: Storage> Client<S> {
    /// A client whose bootstrap list should name nodes of the cluster, such as `node-0:9092`.
    pub fn new(config: &Config<'_>, seed: u64) -> Result<Self, ConfigError> {
        Ok(Self {
            host: Host::new(config, seed)?,
            connections: Vec::new(),
            unreachable: String::new(),
        })
    }

    /// Plays a host whose receive buffer has this size.
    #[must_use]
    pub fn with_receive_capacity(mut self, bytes: usize) -> Self {
        self.host.receive_capacity = bytes;
        self
    }

    /// Has new connections to this host refused, though its node runs.
    pub fn set_unreachable_host(&mut self, host: &str) {
        self.unreachable = host.into();
    }

    /// Sends requests and takes replies until both sides have nothing more to say at `now`.
    pub fn exchange(&mut self, now: Duration, cluster: &mut Cluster) {
        cluster.handle_timeout(now);
        self.exchange_with(now, cluster);
    }

    /// Says whether either side had anything to say.
    pub(crate) fn exchange_with(&mut self, now: Duration, brokers: &mut dyn Brokers) -> bool {
        let mut was_busy = false;
        loop {
            was_busy |= self.take_replies(now, brokers);
            let (connections, unreachable) = (&mut self.connections, &*self.unreachable);
            let mut network =
                DirectNetwork { now, brokers, connections, unreachable, attempts: Vec::new() };
            if !self.host.transmit(now, &mut network) {
                return was_busy;
            }
            was_busy = true;
            for (link, made) in network.attempts {
                match made {
                    true => self.host.consumer.handle_connected(now, link, [0; 16]),
                    false => self.host.consumer.handle_closed(now, link, Disconnect::Refused),
                }
            }
        }
    }

    /// Asks for the next record. There is none while an event waits to be polled.
    pub fn poll_record(&mut self, now: Duration) -> Option<Delivery> {
        self.host.poll_record(now)
    }

    /// Asks for the next record, and passes over events.
    pub fn recv(&mut self, now: Duration) -> Option<Delivery> {
        loop {
            let record = self.poll_record(now);
            if record.is_some() || !self.has_news() {
                return record;
            }
            while self.poll_event(now).is_some() {}
        }
    }

    /// The consumer, and by their ids the frames that are kept for it, to take records that borrow.
    pub fn consumer_and_frames(&mut self) -> (&mut Consumer<S>, &[Vec<u8>]) {
        (&mut self.host.consumer, &self.host.frames)
    }

    #[cfg(feature = "arbitrary")]
    pub(crate) fn connections(&self) -> impl Iterator<Item = ConnectionId> {
        self.connections.iter().map(|&(_, id)| id)
    }

    /// Says whether there were any, or a connection had closed.
    fn take_replies(&mut self, now: Duration, brokers: &mut dyn Brokers) -> bool {
        let mut has_heard = false;
        self.connections.retain(|&(link, id)| {
            while let Some(frame) = brokers.receive(id) {
                self.host.receive(now, link, &frame);
                has_heard = true;
            }
            let is_closed = brokers.is_closed(id);
            if is_closed {
                brokers.disconnect(id);
                self.host.consumer.handle_closed(now, link, Disconnect::Closed);
            }
            has_heard |= is_closed;
            !is_closed
        });
        has_heard
    }
}

impl<S: Storage> Deref for Client<S> {
    type Target = Consumer<S>;

    fn deref(&self) -> &Consumer<S> {
        &self.host.consumer
    }
}

impl<S: Storage> DerefMut for Client<S> {
    fn deref_mut(&mut self) -> &mut Consumer<S> {
        &mut self.host.consumer
    }
}

/// The far end of a client's connections.
pub(crate) trait Brokers {
    fn connect(&mut self, host: &str, port: u16) -> Option<ConnectionId>;
    fn send(&mut self, now: Duration, id: ConnectionId, bytes: &[u8]);
    fn receive(&mut self, id: ConnectionId) -> Option<Vec<u8>>;
    fn is_closed(&self, id: ConnectionId) -> bool;
    fn disconnect(&mut self, id: ConnectionId);
}

impl Brokers for Cluster {
    fn connect(&mut self, host: &str, port: u16) -> Option<ConnectionId> {
        self.connect(self.node_at(host, port)?).ok()
    }

    fn send(&mut self, now: Duration, id: ConnectionId, bytes: &[u8]) {
        self.handle_bytes(now, id, bytes);
    }

    fn receive(&mut self, id: ConnectionId) -> Option<Vec<u8>> {
        self.poll_transmit(id)
    }

    fn is_closed(&self, id: ConnectionId) -> bool {
        self.closed(id).is_some()
    }

    fn disconnect(&mut self, id: ConnectionId) {
        self.disconnect(id);
    }
}

struct DirectNetwork<'a> {
    now: Duration,
    brokers: &'a mut dyn Brokers,
    connections: &'a mut Vec<(Link, ConnectionId)>,
    unreachable: &'a str,
    /// The links that were to be connected, and whether they were.
    attempts: Vec<(Link, bool)>,
}

impl Network for DirectNetwork<'_> {
    fn connect(&mut self, link: Link, host: &str, port: u16, _: usize) {
        let id = if host == self.unreachable { None } else { self.brokers.connect(host, port) };
        self.connections.extend(id.map(|id| (link, id)));
        self.attempts.push((link, id.is_some()));
    }

    fn send(&mut self, link: Link, frame: &[u8]) {
        if let Some(&(_, id)) = self.connections.iter().find(|(other, _)| *other == link) {
            self.brokers.send(self.now, id, frame);
        }
    }

    fn close(&mut self, link: Link) {
        for (_, id) in self.connections.extract_if(.., |(other, _)| *other == link) {
            self.brokers.disconnect(id);
        }
    }
}
