//! A proxy on loopback in front of one real broker, where a scenario makes things go wrong.
//!
//! Like Kafka, it serves the requests of a connection one at a time. Replies name the proxy in place
//! of the broker, so that a client never goes round it.

mod call;
mod server;

use std::io::{self, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use kafka_wire::ApiKey;
use socket2::SockRef;
use xtask::kafka::Port;

pub use self::call::{Call, Reply, Request};
pub use self::server::Server;

type Handler = dyn Fn(&Call<'_>) -> Result<Reply> + Send + Sync;

pub struct Proxy {
    server: Option<Server>,
    shared: Arc<Shared>,
    port: Port,
}

struct Shared {
    port: u16,
    state: Mutex<State>,
}

struct State {
    target: String,
    handler: Arc<Handler>,
    bytes_per_second: Option<u32>,
    /// Both sockets of each connection so far. A connection's number is its place here.
    connections: Vec<Option<[Arc<TcpStream>; 2]>>,
    /// The connections with a lower number pass nothing on.
    first_audible: usize,
    requests: Vec<Request>,
}

impl Proxy {
    pub fn start(target: &str) -> Result<Self> {
        let state = State {
            target: target.into(),
            handler: Arc::new(|call| call.forward()),
            bytes_per_second: None,
            connections: Vec::new(),
            first_audible: 0,
            requests: Vec::new(),
        };
        let port = Port::reserve()?;
        let shared = Arc::new(Shared { port: port.number(), state: Mutex::new(state) });
        let served = shared.clone();
        let server = Server::start(&port.to_string(), move |client| served.serve(client))?;
        Ok(Self { server: Some(server), shared, port })
    }

    /// `127.0.0.1:PORT`
    pub fn address(&self) -> String {
        self.port.to_string()
    }

    pub fn port(&self) -> u16 {
        self.port.number()
    }

    /// Closes the open connections, and leads new ones to `target`.
    pub fn switch_to(&self, target: &str) {
        let mut state = self.shared.lock();
        state.target = target.into();
        state.close_connections();
    }

    /// Closes the open connections and refuses new ones, as a broker that is down.
    pub fn stop(&mut self) {
        self.server = None;
        self.shared.lock().close_connections();
    }

    /// The open connections stay open, and pass nothing more in either direction.
    pub fn silence_open_connections(&self) {
        let mut state = self.shared.lock();
        state.first_audible = state.connections.len();
    }

    /// Limits how fast each connection's replies come.
    pub fn slow_to(&self, bytes_per_second: u32) {
        self.shared.lock().bytes_per_second = Some(bytes_per_second);
    }

    /// Has `handler` answer every request from now on.
    pub fn intercept(&self, handler: impl Fn(&Call<'_>) -> Result<Reply> + Send + Sync + 'static) {
        self.shared.lock().handler = Arc::new(handler);
    }

    pub fn stop_intercepting(&self) {
        self.intercept(|call| call.forward());
    }

    /// Every request so far, but for those that were silenced.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }

    /// How many of them are of this API.
    pub fn count(&self, api: ApiKey) -> usize {
        self.shared.lock().requests.iter().filter(|request| request.api == api).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop();
    }
}

impl State {
    fn close_connections(&mut self) {
        for socket in self.connections.iter_mut().filter_map(Option::take).flatten() {
            // It fails only if the peer has closed it already.
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, client: TcpStream) {
        let client = Arc::new(client);
        // The lock is held until the connection is listed, so that a switch cannot miss it.
        let mut state = self.lock();
        let (target, number) = (state.target.clone(), state.connections.len());
        let Ok(broker) = TcpStream::connect(&target).map(Arc::new) else { return };
        state.connections.push(Some([client.clone(), broker.clone()]));
        drop(state);

        // A failure of a socket is how every connection ends.
        let outcome = self.relay(number, &client, &broker, &target);
        if let Some(error) = outcome.err().filter(|error| !error.is::<io::Error>()) {
            eprintln!("the proxy for {target} closes a connection: {error:#}");
        }
        // The peers of a silent connection do not learn of a close either.
        if !self.is_silent(number) {
            self.lock().connections[number] = None;
        }
    }

    fn relay(
        &self,
        number: usize,
        client: &TcpStream,
        broker: &TcpStream,
        target: &str,
    ) -> Result<()> {
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        loop {
            let request = Request::read(client, target)?;
            if self.is_silent(number) {
                continue;
            }
            let handler = {
                let mut state = self.lock();
                state.requests.push(request.clone());
                state.handler.clone()
            };
            match handler(&Call { request: &request, broker, proxy_port: self.port.into() })? {
                _ if self.is_silent(number) => {}
                Reply::Frame(frame) => self.write(client, &frame)?,
                Reply::Nothing => return Ok(io::copy(&mut &*client, &mut io::sink()).map(drop)?),
                Reply::Reset => return Ok(SockRef::from(client).set_linger(Some(Duration::ZERO))?),
            }
        }
    }

    fn is_silent(&self, number: usize) -> bool {
        number < self.lock().first_audible
    }

    fn write(&self, mut client: &TcpStream, frame: &[u8]) -> io::Result<()> {
        let Some(rate) = self.lock().bytes_per_second else { return client.write_all(frame) };
        let mut due = Instant::now();
        for chunk in frame.chunks(16 * 1024) {
            due += Duration::from_secs(chunk.len() as u64) / rate;
            thread::sleep(due.saturating_duration_since(Instant::now()));
            client.write_all(chunk)?;
        }
        Ok(())
    }
}
