//! The embedded broker behind listeners on 127.0.0.1. It is served by the thread that makes the
//! calls, and only while that waits for one.
//!
//! Every address that the client learns is one of these sockets. They last as long as the process,
//! so that no port passes to another program while a client still knows it.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::task::{self, Context, Wake, Waker};
use std::time::Duration;
use std::{pin, thread};

use kafka_sim::{Cluster, ConnectionId};
use kafka_wire::connection::frame;
use kafka_wire::{Request, ResponseHeader};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use socket2::{Domain, SockRef, Socket, Type};

use crate::fault::{Outcome, Plan};

pub const CLUSTER_ID: &str = "ours";
/// Every socket is tried after any event, so they need not be told apart.
const ANY: Token = Token(0);
/// 127.0.0.1 in a form that Rust does not parse. So it goes to the system's resolver, which on Linux
/// reads it as a number and looks nothing up.
const LOOPBACK_AS_NAME: &str = if cfg!(target_os = "linux") { "127.1" } else { "127.0.0.1" };

static SOCKETS: LazyLock<Mutex<Sockets>> = LazyLock::new(|| Mutex::new(Sockets::new()));

struct Sockets {
    poll: Poll,
    waker: Waker,
    listeners: [TcpListener; 3],
    /// It is bound and does not listen.
    refusing: Socket,
}

impl Sockets {
    fn new() -> Self {
        struct WakePoll(mio::Waker);

        impl Wake for WakePoll {
            fn wake(self: Arc<Self>) {
                self.0.wake().unwrap();
            }
        }

        let (poll, any_port) = (Poll::new().unwrap(), SocketAddr::from((Ipv4Addr::LOCALHOST, 0)));
        let waker = Arc::new(WakePoll(mio::Waker::new(poll.registry(), ANY).unwrap())).into();
        let mut listeners = [(); 3].map(|()| TcpListener::bind(any_port).unwrap());
        for listener in &mut listeners {
            poll.registry().register(listener, ANY, Interest::READABLE).unwrap();
        }
        let refusing = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        refusing.bind(&any_port.into()).unwrap();
        Self { poll, waker, listeners, refusing }
    }
}

pub struct Server {
    pub cluster: Cluster,
    /// The broker's own time, which passes only when records are appended.
    pub now: Duration,
    pub nodes: i32,
    /// The fault of the present call.
    pub plan: Option<Plan>,
    host: &'static str,
    sockets: MutexGuard<'static, Sockets>,
    connections: Vec<Connection>,
}

struct Connection {
    id: ConnectionId,
    stream: TcpStream,
    received: Vec<u8>,
}

impl Server {
    pub fn new(config: kafka_sim::Config<'_>, uses_resolver: bool) -> Self {
        let cluster = Cluster::new(config.with_cluster_id(CLUSTER_ID), 0).unwrap();
        let mut server = Self {
            nodes: (0..).take_while(|&node| cluster.address(node).is_some()).count() as i32,
            cluster,
            now: Duration::ZERO,
            plan: None,
            host: if uses_resolver { LOOPBACK_AS_NAME } else { "127.0.0.1" },
            sockets: SOCKETS.lock().unwrap(),
            connections: Vec::new(),
        };
        (0..server.nodes).for_each(|node| server.advertise(node, true));
        server
    }

    pub fn bootstrap(&self) -> String {
        let addresses = (0..self.nodes).filter_map(|node| self.cluster.address(node));
        Vec::from_iter(addresses.map(|(host, port)| format!("{host}:{port}"))).join(",")
    }

    /// Gives a node its listener's address, or the one that refuses connections.
    pub fn advertise(&mut self, node: i32, listens: bool) {
        let address = match listens {
            true => self.sockets.listeners[node as usize].local_addr().unwrap(),
            false => self.sockets.refusing.local_addr().unwrap().as_socket().unwrap(),
        };
        self.cluster.set_address(node, self.host, address.port()).unwrap();
    }

    /// Serves the client until its call has ended.
    pub fn serve<T>(&mut self, call: impl Future<Output = T>) -> T {
        let (mut call, waker) = (pin::pin!(call), self.sockets.waker.clone());
        self.serve_until(|| match call.as_mut().poll(&mut Context::from_waker(&waker)) {
            task::Poll::Ready(result) => Some(result),
            task::Poll::Pending => None,
        })
    }

    /// Serves the client while another thread blocks on its call.
    pub fn serve_blocked<T: Send>(&mut self, wait: impl FnOnce() -> T + Send) -> T {
        let (result, waker) = (Mutex::new(None), self.sockets.waker.clone());
        thread::scope(|scope| {
            scope.spawn(|| {
                let value = wait();
                *result.lock().unwrap() = Some(value);
                waker.wake_by_ref();
            });
            self.serve_until(|| result.lock().unwrap().take())
        })
    }

    /// Requests that are still on their way never arrive.
    pub fn cut_connections(&mut self) {
        self.connections.drain(..).for_each(|it| self.cluster.disconnect(it.id));
    }

    /// The body of the reply to a request of our own, which passes no socket and meets no fault.
    pub fn ask<'a, R: Request<'a>>(&mut self, node: i32, request: &R, version: i16) -> Vec<u8> {
        let (id, mut frame) = (self.cluster.connect(node).unwrap(), Vec::new());
        request.encode_frame_to_vec(version, 0, Some("member"), &mut frame).unwrap();
        self.cluster.handle_bytes(self.now, id, &frame);
        let reply = self.cluster.poll_transmit(id).expect("it is answered at once");
        self.cluster.disconnect(id);
        ResponseHeader::decode(&reply[4..], R::KEY, version).unwrap().1.to_vec()
    }

    fn serve_until<T>(&mut self, mut result: impl FnMut() -> Option<T>) -> T {
        let mut events = Events::with_capacity(16);
        loop {
            if let Some(result) = result() {
                return result;
            }
            self.accept();
            for mut connection in std::mem::take(&mut self.connections) {
                match self.converse(&mut connection) {
                    Some(()) => self.connections.push(connection),
                    None => self.cluster.disconnect(connection.id),
                }
            }
            self.connections.retain(|it| self.cluster.closed(it.id).is_none());
            // A wake-up that this takes is seen at the top of the loop, as is libFuzzer's alarm.
            if let Err(error) = self.sockets.poll.poll(&mut events, None) {
                assert_eq!(error.kind(), ErrorKind::Interrupted);
            }
        }
    }

    fn accept(&mut self) {
        for (node, listener) in (0..).zip(&self.sockets.listeners) {
            while let Ok((mut stream, _)) = listener.accept() {
                // Closing with a reset leaves no port in TIME_WAIT, which would soon take them all.
                SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
                let Ok(id) = self.cluster.connect(node) else { continue };
                self.sockets
                    .poll
                    .registry()
                    .register(&mut stream, ANY, Interest::READABLE)
                    .unwrap();
                self.connections.push(Connection { id, stream, received: Vec::new() });
            }
        }
    }

    /// Answers what has come, and gives `None` if the connection is to end.
    fn converse(&mut self, Connection { id, stream, received }: &mut Connection) -> Option<()> {
        stream.read_to_end(received).err().filter(|it| it.kind() == ErrorKind::WouldBlock)?;
        while let Some((request, _)) = frame::split(received, frame::DEFAULT_MAX_LEN).unwrap() {
            match Plan::answer(self, *id, request) {
                // The socket's buffer is larger than any reply.
                Outcome::Reply(reply) => stream.write_all(&reply).ok()?,
                Outcome::Silence => {}
                Outcome::Close => return None,
            }
            received.drain(..request.len());
        }
        Some(())
    }
}
