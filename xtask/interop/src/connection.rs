use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kafka_wire::connection::{BrokerVersions, Client, Config, Error, Reply};
use kafka_wire::{Request, Response};

use crate::WAIT_LIMIT;

/// A blocking connection to one broker, for scenarios that speak the protocol themselves.
///
/// An error of the connection machine can be had back with `downcast_ref`.
pub struct Connection {
    socket: TcpStream,
    client: Client<(), 64>,
    config: Config<'static>,
    origin: Instant,
    /// The part of the next frame that has arrived.
    arriving: Vec<u8>,
    /// The frame that the last reply borrows.
    frame: Vec<u8>,
}

impl Connection {
    /// Connects to the first of `addresses`, which are joined by commas, and negotiates.
    pub fn open(addresses: &str) -> Result<Self> {
        Self::open_with(addresses, Config::new("interop"))
    }

    /// Like [`open`](Self::open), and logs in if `config` says so.
    pub fn open_with(addresses: &str, config: Config<'static>) -> Result<Self> {
        let address = addresses.split(',').next().unwrap_or_default();
        let socket = TcpStream::connect(address).with_context(|| format!("reaching {address}"))?;
        socket.set_nodelay(true)?;
        let mut client = Client::new();
        client.open(Duration::ZERO, fastrand::u128(..).to_be_bytes());
        let (config, origin) = (config.with_handshake_timeout(WAIT_LIMIT), Instant::now());
        let mut this = Self { socket, client, config, origin, arriving: vec![], frame: vec![] };
        this.shake_hands()?;
        Ok(this)
    }

    /// What the broker offers.
    pub fn versions(&self) -> &BrokerVersions {
        self.client.versions()
    }

    /// The highest version of `R` among `ours` that the broker offers.
    pub fn version<'a, R: Request<'a>>(&self, ours: RangeInclusive<i16>) -> Result<i16> {
        Ok(self.client.version::<R>(ours)?)
    }

    /// Sends `request` and waits for its reply.
    pub fn call<'a, R: Request<'a>>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<R::Response<'_>> {
        ensure!(self.in_flight() == 0, "an earlier request's reply has not been received");
        self.send(request, version)?;
        self.receive()
    }

    /// Sends `request` without waiting. Replies come in the order of their requests.
    pub fn send<'a, R: Request<'a>>(&mut self, request: &R, version: i16) -> Result<()> {
        let now = self.shake_hands()?;
        self.write(|client, config, buf| {
            client.send(now, config, request, version, WAIT_LIMIT, (), buf).map(Some)
        })?;
        Ok(())
    }

    /// How many requests await a reply.
    pub fn in_flight(&self) -> usize {
        self.client.in_flight()
    }

    /// Waits for the next reply and decodes it.
    pub fn receive<'s, R: Response<'s>>(&'s mut self) -> Result<R> {
        Ok(self.poll(WAIT_LIMIT)?.context("no reply came")?.decode()?)
    }

    /// The next reply, or `None` if it does not come within `wait`.
    pub fn poll(&mut self, wait: Duration) -> Result<Option<Reply<'_, ()>>> {
        if !self.read_frame(wait)? {
            return Ok(None);
        }
        Ok(self.client.handle_frame(self.origin.elapsed(), &self.config, &self.frame)?)
    }

    /// Runs any negotiation or login that is due, and returns a time at which none is.
    fn shake_hands(&mut self) -> Result<Duration> {
        loop {
            let now = self.origin.elapsed();
            if !self.write(|client, config, buf| client.poll_transmit(now, config, buf))? {
                return Ok(now);
            }
            self.poll(WAIT_LIMIT)?;
            self.client.handle_timeout(self.origin.elapsed())?;
        }
    }

    fn write(
        &mut self,
        mut encode: impl FnMut(
            &mut Client<(), 64>,
            &Config<'_>,
            &mut [u8],
        ) -> Result<Option<usize>, Error>,
    ) -> Result<bool> {
        let mut buf = Vec::new();
        loop {
            match encode(&mut self.client, &self.config, &mut buf) {
                Err(Error::BufferTooSmall { needed, .. }) => buf.resize(needed, 0),
                result => match result? {
                    Some(len) => return Ok(self.socket.write_all(&buf[..len]).map(|()| true)?),
                    None => return Ok(false),
                },
            }
        }
    }

    fn read_frame(&mut self, wait: Duration) -> Result<bool> {
        self.socket.set_nonblocking(wait.is_zero())?;
        self.socket.set_read_timeout(Some(wait).filter(|wait| !wait.is_zero()))?;
        let whole = loop {
            let needed = self.client.needed(&self.config, &self.arriving)?;
            if needed == 0 {
                self.frame = std::mem::take(&mut self.arriving);
                break true;
            }
            match (&self.socket).take(needed as u64).read_to_end(&mut self.arriving) {
                Ok(read) if read == needed => {}
                Err(e) if matches!(e.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    break false;
                }
                Ok(_) | Err(_) => return Err(self.client.handle_eof().into()),
            }
        };
        self.socket.set_nonblocking(false)?;
        Ok(whole)
    }
}
