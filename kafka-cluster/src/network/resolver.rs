//! Looking host names up. The system's resolver blocks and cannot be cancelled, so each lookup has
//! a thread, and attempts to connect share the lookups that are under way.

use std::{
    collections::BTreeSet,
    io,
    net::{SocketAddr, ToSocketAddrs},
    string::String,
    sync::mpsc::{self, Receiver, Sender},
    thread,
    vec::Vec,
};

use super::Notifier;

/// Further names wait for their turn.
pub(super) const MOST_LOOKUPS: usize = 32;

/// The addresses of a name, with port 0.
pub(super) type Addresses = io::Result<Vec<SocketAddr>>;
pub(super) type Lookup = fn(&str) -> Addresses;

pub(super) struct Resolver {
    lookup: Lookup,
    running: BTreeSet<String>,
    sender: Sender<(String, Addresses)>,
    answers: Receiver<(String, Addresses)>,
    notifier: Notifier,
}

impl Resolver {
    pub const SYSTEM: Lookup = |host| Ok((host, 0).to_socket_addrs()?.collect());

    pub fn new(lookup: Lookup, notifier: Notifier) -> Self {
        let (sender, answers) = mpsc::channel();
        Self { lookup, running: BTreeSet::new(), sender, answers, notifier }
    }

    /// Starts a lookup, unless the name has one or there are too many. Call it again on every turn
    /// until the answer has come.
    pub fn want(&mut self, host: &str) -> io::Result<()> {
        if self.running.contains(host) || self.running.len() >= MOST_LOOKUPS {
            return Ok(());
        }
        let (lookup, name) = (self.lookup, String::from(host));
        let (sender, notifier) = (self.sender.clone(), self.notifier.clone());
        thread::Builder::new().name("kafka-resolver".into()).spawn(move || {
            let addresses = lookup(&name);
            // Sending fails only when the network has ended, and then nobody needs the answer.
            _ = sender.send((name, addresses));
            notifier.notify();
        })?;
        self.running.insert(host.into());
        Ok(())
    }

    pub fn poll_answer(&mut self) -> Option<(String, Addresses)> {
        self.answers.try_recv().ok().inspect(|(host, _)| _ = self.running.remove(host))
    }
}
