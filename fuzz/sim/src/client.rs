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
        loop {
            self.take_replies(now, cluster);
            let (connections, unreachable) = (&mut self.connections, &*self.unreachable);
            let mut network =
                DirectNetwork { now, cluster, connections, unreachable, attempts: Vec::new() };
            if !self.host.transmit(now, &mut network) {
                return;
            }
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

    fn take_replies(&mut self, now: Duration, cluster: &mut Cluster) {
        self.connections.retain(|&(link, id)| {
            while let Some(frame) = cluster.poll_transmit(id) {
                self.host.receive(now, link, &frame);
            }
            let is_open = cluster.closed(id).is_none();
            if !is_open {
                cluster.disconnect(id);
                self.host.consumer.handle_closed(now, link, Disconnect::Closed);
            }
            is_open
        });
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

struct DirectNetwork<'a> {
    now: Duration,
    cluster: &'a mut Cluster,
    connections: &'a mut Vec<(Link, ConnectionId)>,
    unreachable: &'a str,
    /// The links that were to be connected, and whether they were.
    attempts: Vec<(Link, bool)>,
}

impl Network for DirectNetwork<'_> {
    fn connect(&mut self, link: Link, host: &str, port: u16, _: usize) {
        let node = self.cluster.node_at(host, port).filter(|_| host != self.unreachable);
        let id = node.and_then(|node| self.cluster.connect(node).ok());
        self.connections.extend(id.map(|id| (link, id)));
        self.attempts.push((link, id.is_some()));
    }

    fn send(&mut self, link: Link, frame: &[u8]) {
        if let Some(&(_, id)) = self.connections.iter().find(|(other, _)| *other == link) {
            self.cluster.handle_bytes(self.now, id, frame);
        }
    }

    fn close(&mut self, link: Link) {
        for (_, id) in self.connections.extract_if(.., |(other, _)| *other == link) {
            self.cluster.disconnect(id);
        }
    }
}
