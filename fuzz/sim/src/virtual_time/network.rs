//! The network of one client, which loses nothing and takes no time.

use std::io::ErrorKind;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use bytes::Bytes;
use kafka_consumer::kafka_cluster::network::{Driver, Failure, HostedDriver};
use kafka_consumer::kafka_cluster::{Error, Link, Transmit};

use super::signal::Signal;
use crate::{Cluster, ConnectionId};

/// The least time that passes for someone who asks to be woken at once, again and again.
pub(super) const STEP: Duration = Duration::from_millis(1);

pub(super) struct Network {
    driver: Arc<dyn HostedDriver>,
    pub(super) notified: Arc<Signal>,
    connections: Connections,
    timeout: Option<Duration>,
    frozen_until: Option<Duration>,
    pub(super) is_stopped: bool,
}

#[derive(Default)]
struct Connections {
    open: Vec<Connection>,
    request: Vec<u8>,
}

struct Connection {
    link: Link,
    id: ConnectionId,
    host: String,
    port: u16,
}

impl Network {
    pub(super) fn new(driver: Arc<dyn HostedDriver>, notified: Arc<Signal>) -> Self {
        let (connections, timeout) = (Connections::default(), Some(Duration::ZERO));
        Self { driver, notified, connections, timeout, frozen_until: None, is_stopped: false }
    }

    pub(super) fn freeze_until(&mut self, time: Duration) {
        self.frozen_until = self.frozen_until.max(Some(time));
    }

    pub(super) fn poll_timeout(&self) -> Option<Duration> {
        self.frozen_until.or(self.timeout)
    }

    /// Serves the machine, and says whether there was cause to. The causes are those of the real
    /// network, so a driver that forgets to notify it stalls here too.
    pub(super) fn serve(&mut self, now: Duration, cluster: &mut Cluster) -> bool {
        self.frozen_until.take_if(|until| *until <= now);
        if self.frozen_until.is_some() {
            return false;
        }
        let has_received = self.connections.receive(&*self.driver, cluster);
        if !(self.notified.take() || has_received || self.timeout.is_some_and(|at| at <= now)) {
            return false;
        }
        let mut wakers = Vec::new();
        self.driver.with(&mut |driver, now| {
            self.connections.transmit(driver, now, cluster, &mut wakers);
            let machine = driver.machine();
            self.timeout = machine.poll_timeout().map(|at| if at > now { at } else { now + STEP });
            self.is_stopped = machine.is_stopped();
        });
        wakers.into_iter().for_each(Waker::wake);
        true
    }

    /// Unless the machine has stopped, the application's calls fail with `reason`.
    pub(super) fn end(self, reason: &str, cluster: &mut Cluster) {
        self.connections.open.iter().for_each(|connection| cluster.disconnect(connection.id));
        let mut wakers = Vec::new();
        self.driver.with(&mut |driver, _| driver.handle_end(reason, &mut wakers));
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Connections {
    /// Says whether anything came.
    fn receive(&mut self, driver: &dyn HostedDriver, cluster: &mut Cluster) -> bool {
        let mut has_received = false;
        self.open.retain(|Connection { link, id, host, port }| {
            while let Some(frame) = cluster.poll_transmit(*id).map(Bytes::from) {
                has_received = true;
                driver.with(&mut |driver, now| {
                    if driver.machine().frame_len(now, *link, &frame).is_some() {
                        driver.handle_frame(now, *link, frame.clone().into());
                    }
                });
            }
            let is_open = cluster.closed(*id).is_none();
            if !is_open {
                has_received = true;
                cluster.disconnect(*id);
                let error = ErrorKind::UnexpectedEof.into();
                let failure = Failure::new(host, *port, &error);
                driver.with(&mut |driver, now| driver.handle_failure(now, *link, &failure));
            }
            is_open
        });
        has_received
    }

    /// Does all that the machine asks.
    fn transmit(
        &mut self,
        driver: &mut dyn Driver,
        now: Duration,
        cluster: &mut Cluster,
        wakers: &mut Vec<Waker>,
    ) {
        driver.collect_wakers(now, wakers);
        loop {
            match driver.machine().poll_transmit(now, &mut self.request) {
                Ok(Some(Transmit::Connect { link, host, port, .. })) => {
                    let host = String::from(host);
                    match connect(cluster, &host, port) {
                        Ok(id) => {
                            self.open.push(Connection { link, id, host, port });
                            driver.machine().handle_connected(now, link, [0; 16]);
                        }
                        Err(kind) => {
                            let error = kind.into();
                            driver.handle_failure(now, link, &Failure::new(&host, port, &error));
                        }
                    }
                }
                Ok(Some(Transmit::Send { link, len, .. })) => {
                    if let Some(connection) = self.open.iter().find(|it| it.link == link) {
                        cluster.handle_bytes(now, connection.id, &self.request[..len]);
                    }
                }
                Ok(Some(Transmit::SendShared { link, chunks, .. })) => {
                    if let Some(connection) = self.open.iter().find(|it| it.link == link) {
                        cluster.handle_bytes(now, connection.id, &chunks.concat());
                    }
                }
                Ok(Some(Transmit::Close { link, .. })) => {
                    let closed = self.open.extract_if(.., |it| it.link == link);
                    closed.for_each(|connection| cluster.disconnect(connection.id));
                }
                Ok(Some(Transmit::Release { frame, .. })) => driver.release(frame),
                Err(Error::BufferTooSmall { needed, .. }) => self.request.resize(needed, 0),
                Ok(None) => {
                    if !driver.collect_wakers(now, wakers) {
                        return;
                    }
                }
                other => unreachable!("no client asks for {other:?}"),
            }
        }
    }
}

fn connect(cluster: &mut Cluster, host: &str, port: u16) -> Result<ConnectionId, ErrorKind> {
    let node = cluster.node_at(host, port).ok_or(ErrorKind::NotFound)?;
    cluster.connect(node).map_err(|_| ErrorKind::ConnectionRefused)
}
