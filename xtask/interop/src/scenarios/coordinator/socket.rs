//! A connection that sends ready-made frames, so that both coordinators get the same bytes.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result};
use interop::WAIT_LIMIT;
use kafka_wire::messages::ApiVersionsRequest;
use kafka_wire::{ApiKey, Request, ResponseHeader};

/// A whole request.
#[derive(Clone)]
pub struct Frame {
    pub key: ApiKey,
    pub version: i16,
    pub bytes: Vec<u8>,
}

impl Frame {
    pub fn new<'a, R: Request<'a>>(request: R, version: i16, client_id: &str) -> Result<Self> {
        let mut bytes = Vec::new();
        request.encode_frame_to_vec(version, 0, Some(client_id), &mut bytes)?;
        Ok(Self { key: R::KEY, version, bytes })
    }
}

pub struct Socket(TcpStream);

impl Socket {
    /// Returns once the broker is reading from the connection.
    pub fn open(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(WAIT_LIMIT))?;
        let mut socket = Self(stream);
        socket.call(&Frame::new(ApiVersionsRequest::new(), 0, "probe")?)?;
        Ok(socket)
    }

    pub fn call(&mut self, frame: &Frame) -> Result<Vec<u8>> {
        self.send(frame)?;
        self.receive(frame)
    }

    pub fn send(&mut self, frame: &Frame) -> Result<()> {
        Ok(self.0.write_all(&frame.bytes)?)
    }

    /// The body of the response to `request`.
    pub fn receive(&mut self, request: &Frame) -> Result<Vec<u8>> {
        let mut size = [0; 4];
        self.0.read_exact(&mut size).context("Kafka gave no reply")?;
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        self.0.read_exact(&mut frame)?;
        Ok(ResponseHeader::decode(&frame, request.key, request.version)?.1.to_vec())
    }

    pub fn has_reply(&self) -> Result<bool> {
        self.0.set_nonblocking(true)?;
        let silent =
            self.0.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.0.set_nonblocking(false)?;
        Ok(!silent)
    }
}
