//! One blocking connection to a broker.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};
use kafka_wire::Request;
use kafka_wire::connection::{Client, Config, Error, Reply};

const CONFIG: Config = Config::new("kafka-offsets-example");
const TIMEOUT: Duration = Duration::from_secs(30);
/// The socket keeps the time limit, so the machine's clock can stand still.
const NOW: Duration = Duration::ZERO;

pub struct Connection {
    socket: TcpStream,
    client: Client,
    buffer: Vec<u8>,
}

impl Connection {
    pub fn open(address: &str) -> Result<Self> {
        let socket =
            TcpStream::connect(address).with_context(|| format!("cannot connect to {address}"))?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        let mut this = Self { socket, client: Client::new(), buffer: Vec::new() };
        // SCRAM makes its nonce from this, so nobody must be able to predict it.
        let mut entropy = [0; 16];
        getrandom::fill(&mut entropy)?;
        this.client.open(NOW, entropy);
        let mut frame = [0; 256];
        while let Some(size) = this.client.poll_transmit(NOW, &CONFIG, &mut frame)? {
            this.socket.write_all(&frame[..size])?;
            this.receive().with_context(|| format!("no handshake with {address}"))?;
        }
        Ok(this)
    }

    /// The highest of `versions` that the broker has.
    pub fn version<'a, R: Request<'a>>(&self, versions: RangeInclusive<i16>) -> Result<i16> {
        Ok(self.client.version::<R>(versions)?)
    }

    /// Sends a request and waits for its response.
    pub fn call<'a, R: Request<'a>>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<R::Response<'_>> {
        let size = loop {
            match self.client.send(NOW, &CONFIG, request, version, TIMEOUT, (), &mut self.buffer) {
                Err(Error::BufferTooSmall { needed, .. }) => self.buffer.resize(needed, 0),
                sent => break sent?,
            }
        };
        self.socket.write_all(&self.buffer[..size])?;
        let reply = self.receive().with_context(|| format!("no answer to {}", R::NAME))?;
        Ok(reply.context("the broker answered something else")?.decode()?)
    }

    fn receive(&mut self) -> Result<Option<Reply<'_, ()>>> {
        self.buffer.clear();
        while let missing @ 1.. = self.client.needed(&CONFIG, &self.buffer)? {
            if (&self.socket).take(missing as u64).read_to_end(&mut self.buffer)? < missing {
                return Err(self.client.handle_eof().into());
            }
        }
        Ok(self.client.handle_frame(NOW, &CONFIG, &self.buffer)?)
    }
}
