//! A [`Cluster`] behind TCP listeners on loopback, with a thread for each connection.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use crate::{Cluster, Config, ConnectionId};

/// A cluster that serves real clients on 127.0.0.1, until it is dropped.
#[derive(Debug)]
pub struct Broker {
    shared: Arc<Shared>,
    addresses: Vec<SocketAddr>,
    listeners: Vec<JoinHandle<()>>,
}

#[derive(Debug)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    started: Instant,
}

#[derive(Debug)]
struct State {
    cluster: Cluster,
    sockets: BTreeMap<ConnectionId, Arc<TcpStream>>,
    is_stopping: bool,
}

impl Broker {
    /// Listens on `port` and, for further nodes, the ports after it; on any free ones if it is 0.
    /// The clock is the real one, and the seed is random.
    pub fn serve(config: Config<'_>, port: u16) -> io::Result<Self> {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        let seed = RandomState::new().hash_one(wall);
        let mut cluster =
            Cluster::new(config.with_wall_clock(wall), seed).map_err(io::Error::other)?;
        let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
        for node in 0..config.nodes {
            let port = port.checked_add(if port == 0 { 0 } else { node });
            let port = port.ok_or_else(|| io::Error::other("the nodes' ports go above 65535"))?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
                io::Error::new(error.kind(), format!("cannot listen on 127.0.0.1:{port}: {error}"))
            })?;
            let address = listener.local_addr()?;
            cluster
                .set_address(node.into(), "127.0.0.1", address.port())
                .map_err(io::Error::other)?;
            listeners.push(listener);
            addresses.push(address);
        }

        let state = Mutex::new(State { cluster, sockets: BTreeMap::new(), is_stopping: false });
        let shared = Arc::new(Shared { state, changed: Condvar::new(), started: Instant::now() });
        let spawn = |(node, listener)| {
            let shared = shared.clone();
            thread::spawn(move || shared.listen(node, &listener))
        };
        let listeners = (0..).zip(listeners).map(spawn).collect();
        Ok(Self { shared, addresses, listeners })
    }

    /// The nodes' addresses joined by commas, for `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        self.addresses.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(",")
    }

    /// Lends the cluster with its present time, to read or change. No client is served meanwhile.
    pub fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        let (mut state, now) = (self.shared.lock(), self.shared.started.elapsed());
        state.cluster.handle_timeout(now);
        let result = action(&mut state.cluster, now);
        state.hang_up();
        self.shared.changed.notify_all();
        result
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.is_stopping = true;
        state.hang_up();
        drop(state);
        self.shared.changed.notify_all();
        for (address, listener) in self.addresses.iter().zip(self.listeners.drain(..)) {
            // Nothing else ends a blocked `accept`. A thread that panicked has already said so.
            if TcpStream::connect(address).is_ok() {
                drop(listener.join());
            }
        }
    }
}

impl State {
    fn forget(&mut self, id: ConnectionId) {
        self.cluster.disconnect(id);
        self.sockets.remove(&id);
    }

    /// Wakes the threads that are reading from connections that have ended.
    fn hang_up(&self) {
        for (&id, socket) in &self.sockets {
            if self.is_stopping || self.cluster.closed(id).is_some() {
                // It fails only if the client has gone first.
                drop(socket.shutdown(Shutdown::Both));
            }
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn listen(&self, node: i32, listener: &TcpListener) {
        thread::scope(|scope| {
            for socket in listener.incoming() {
                let mut state = self.lock();
                if state.is_stopping {
                    return;
                }
                let Ok(socket) = socket.map(Arc::new) else {
                    // Out of file descriptors, most likely: wait for a connection to end.
                    drop(self.changed.wait_timeout(state, Duration::from_millis(100)));
                    continue;
                };
                let id = match state.cluster.connect(node) {
                    Ok(id) => id,
                    Err(reason) => {
                        if state.cluster.is_running(node) {
                            eprintln!("node {node} refused a connection: {reason}");
                        }
                        continue;
                    }
                };
                state.sockets.insert(id, socket.clone());
                let spawned = thread::Builder::new().spawn_scoped(scope, move || {
                    // A broken socket ends the conversation like a closed one.
                    drop(self.converse(id, &socket));
                    let mut state = self.lock();
                    if let Some(reason) = state.cluster.closed(id) {
                        eprintln!("node {node} closed a connection: {reason}");
                    }
                    state.forget(id);
                    self.changed.notify_all();
                });
                if let Err(error) = spawned {
                    eprintln!("node {node} has no thread for a connection: {error}");
                    state.forget(id);
                }
            }
        });
    }

    /// Reads nothing while a reply is due, so a client cannot fill memory by sending ahead.
    fn converse(&self, id: ConnectionId, mut socket: &TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let mut buffer = vec![0; 16 << 10];
        loop {
            let len = socket.read(&mut buffer)?;
            if len == 0 {
                return Ok(());
            }
            let mut state = self.lock();
            state.cluster.handle_bytes(self.started.elapsed(), id, &buffer[..len]);
            self.changed.notify_all();
            loop {
                if state.cluster.is_backed_up(id) {
                    // The poll can start a request that others wait for. They wake after it.
                    self.changed.notify_all();
                }
                if let Some(frame) = state.cluster.poll_transmit(id) {
                    drop(state);
                    socket.write_all(&frame)?;
                    state = self.lock();
                } else if state.is_stopping || state.cluster.closed(id).is_some() {
                    return Ok(());
                } else if state.cluster.is_waiting(id) {
                    state = self.wait(state);
                } else {
                    break;
                }
            }
        }
    }

    /// Sleeps until the cluster changes or a timeout is due. Waiting threads drive the timers:
    /// while there are none, nobody could see one fire before the next input does it.
    fn wait<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let now = self.started.elapsed();
        let deadline = state.cluster.poll_timeout().unwrap_or(Duration::MAX);
        if deadline <= now {
            state.cluster.handle_timeout(now);
            self.changed.notify_all();
            return state;
        }
        self.changed.wait_timeout(state, deadline - now).unwrap_or_else(PoisonError::into_inner).0
    }
}
