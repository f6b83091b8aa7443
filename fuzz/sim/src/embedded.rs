//! The consumer for any async runtime, on a virtual clock.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::io::Read as _;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use kafka_consumer::Disconnect;
use kafka_consumer::embedded::embedded_io_async::{ErrorKind, ErrorType, Read, Write};
use kafka_consumer::embedded::{Address, Runtime};

use crate::{Cluster, Config, ConnectionId, Error};

/// Tasks that are polled so often at one moment wake each other for ever.
const MOST_POLLS: u32 = 1_000_000;

/// A cluster, and a [`Runtime`] whose connections lead to it, with no sockets and no real waiting.
/// The same seed gives the same run.
///
/// A clone is the same simulation.
#[derive(Clone, Debug)]
pub struct Simulation(Rc<RefCell<World>>);

#[derive(Debug)]
struct World {
    cluster: Cluster,
    now: Duration,
    random: fastrand::Rng,
    /// The most that one read or write moves.
    burst: usize,
    /// The nodes that take no bytes.
    blocked: BTreeSet<i32>,
    connections: BTreeMap<ConnectionId, Connection>,
    /// By their time, and a number that tells equal ones apart.
    timers: BTreeMap<(Duration, u64), Waker>,
}

#[derive(Debug, Default)]
struct Connection {
    unread: VecDeque<u8>,
    reader: Option<Waker>,
    writer: Option<Waker>,
}

impl Simulation {
    /// A running cluster, at the time zero. Its ids and those of its consumers come from `seed`.
    pub fn new(config: Config<'_>, seed: u64) -> Result<Self, Error> {
        Ok(Self(Rc::new(RefCell::new(World {
            cluster: Cluster::new(config, seed)?,
            now: Duration::ZERO,
            random: fastrand::Rng::with_seed(seed),
            burst: usize::MAX,
            blocked: BTreeSet::new(),
            connections: BTreeMap::new(),
            timers: BTreeMap::new(),
        }))))
    }

    /// Lends the cluster with the present time, to read or change.
    pub fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        let world = &mut *self.0.borrow_mut();
        action(&mut world.cluster, world.now)
    }

    /// Has each read and write move at most so many bytes, and at least one.
    pub fn set_burst(&self, bytes: usize) {
        self.0.borrow_mut().burst = bytes.max(1);
    }

    /// Has writes to a node wait, as when its socket's buffer is full, or lets them go on.
    pub fn set_blocked(&self, node: i32, is_blocked: bool) {
        let world = &mut *self.0.borrow_mut();
        if is_blocked {
            world.blocked.insert(node);
        } else if world.blocked.remove(&node) {
            let writers = world.connections.values_mut().filter_map(|it| it.writer.take());
            writers.for_each(Waker::wake);
        }
    }

    /// Moves the clock on with no task running, as a handler does that computes on their one thread.
    pub fn compute(&self, time: Duration) {
        self.0.borrow_mut().now += time;
    }

    /// Awaits a future, or drops it if it takes so long.
    pub async fn within<T>(&self, time: Duration, future: impl Future<Output = T>) -> Option<T> {
        let (mut future, mut timer) = (pin!(future), pin!(self.sleep(time)));
        poll_fn(|cx| match future.as_mut().poll(cx) {
            Poll::Pending => timer.as_mut().poll(cx).map(|()| None),
            ready => ready.map(Some),
        })
        .await
    }

    /// Runs these tasks until all have ended. A task is polled only once it has been woken, and the
    /// clock moves when all of them wait.
    ///
    /// # Panics
    ///
    /// If the clock would pass `limit`, or the tasks never all wait.
    pub fn run<const N: usize>(
        &self,
        limit: Duration,
        tasks: [Pin<&mut dyn Future<Output = ()>>; N],
    ) {
        let mut tasks = Vec::from(tasks.map(|task| (task, Arc::new(Woken(true.into())))));
        let mut polls = 0;
        loop {
            tasks.retain_mut(|(task, woken)| {
                if !woken.0.swap(false, Ordering::Relaxed) {
                    return true;
                }
                polls += 1;
                let waker = Waker::from(Arc::clone(woken));
                task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending()
            });
            assert!(polls < MOST_POLLS, "the tasks never all wait");
            if tasks.is_empty() {
                return;
            }
            let world = &mut *self.0.borrow_mut();
            world.wake();
            if !tasks.iter().any(|(_, woken)| woken.0.load(Ordering::Relaxed)) {
                let timer = world.timers.first_key_value().map(|(&(at, _), _)| at);
                let next = timer.into_iter().chain(world.cluster.poll_timeout()).min();
                let next = next.filter(|&at| at <= limit).expect("the tasks end within the limit");
                (world.now, polls) = (next.max(world.now), 0);
                world.wake();
            }
        }
    }
}

impl World {
    /// Wakes the tasks whose time or bytes have come.
    fn wake(&mut self) {
        self.cluster.handle_timeout(self.now);
        while let Some(timer) = self.timers.first_entry().filter(|it| it.key().0 <= self.now) {
            timer.remove().wake();
        }
        for (&id, connection) in &mut self.connections {
            while let Some(reply) = self.cluster.poll_transmit(id) {
                connection.unread.extend(reply);
            }
            if !connection.unread.is_empty() || self.cluster.closed(id).is_some() {
                connection.reader.take().into_iter().for_each(Waker::wake);
            }
        }
    }
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Runtime for Simulation {
    type Lock<T> = RefCell<T>;
    type Stream = Stream;

    async fn connect(&self, to: Address<'_>) -> Result<Stream, Disconnect> {
        let world = &mut *self.0.borrow_mut();
        let node = to.choose(world.cluster.node_at(to.host, to.port).as_slice())?;
        let id = world.cluster.connect(node).map_err(|_| Disconnect::Refused)?;
        world.connections.insert(id, Connection::default());
        Ok(Stream { simulation: self.clone(), node, id })
    }

    async fn sleep(&self, duration: Duration) {
        let timer = Timer(self, (self.now() + duration, self.0.borrow_mut().random.u64(..)));
        poll_fn(|cx| {
            let world = &mut *self.0.borrow_mut();
            if world.now >= timer.1.0 {
                return Poll::Ready(());
            }
            world.timers.insert(timer.1, cx.waker().clone());
            Poll::Pending
        })
        .await;
    }

    fn now(&self) -> Duration {
        self.0.borrow().now
    }

    fn entropy(&self) -> [u8; 16] {
        self.0.borrow_mut().random.u128(..).to_le_bytes()
    }
}

/// A timer that is dropped wakes nobody, so that it cannot hide a missing wake.
struct Timer<'a>(&'a Simulation, (Duration, u64));

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        self.0.0.borrow_mut().timers.remove(&self.1);
    }
}

/// A connection to a node of a [`Simulation`].
#[derive(Debug)]
pub struct Stream {
    simulation: Simulation,
    node: i32,
    id: ConnectionId,
}

impl ErrorType for Stream {
    type Error = ErrorKind;
}

impl Read for Stream {
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ErrorKind> {
        poll_fn(|cx| {
            let world = &mut *self.simulation.0.borrow_mut();
            let connection = world.connections.entry(self.id).or_default();
            while let Some(reply) = world.cluster.poll_transmit(self.id) {
                connection.unread.extend(reply);
            }
            if connection.unread.is_empty() && world.cluster.closed(self.id).is_none() {
                connection.reader = Some(cx.waker().clone());
                return Poll::Pending;
            }
            let most = buffer.len().min(world.burst);
            Poll::Ready(connection.unread.read(&mut buffer[..most]).map_err(|_| ErrorKind::Other))
        })
        .await
    }
}

impl Write for Stream {
    async fn write(&mut self, bytes: &[u8]) -> Result<usize, ErrorKind> {
        poll_fn(|cx| {
            let world = &mut *self.simulation.0.borrow_mut();
            if world.cluster.closed(self.id).is_some() {
                return Poll::Ready(Err(ErrorKind::BrokenPipe));
            }
            if world.blocked.contains(&self.node) {
                world.connections.entry(self.id).or_default().writer = Some(cx.waker().clone());
                return Poll::Pending;
            }
            let count = bytes.len().min(world.burst);
            world.cluster.handle_bytes(world.now, self.id, &bytes[..count]);
            Poll::Ready(Ok(count))
        })
        .await
    }

    async fn flush(&mut self) -> Result<(), ErrorKind> {
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let world = &mut *self.simulation.0.borrow_mut();
        world.cluster.disconnect(self.id);
        world.connections.remove(&self.id);
    }
}
