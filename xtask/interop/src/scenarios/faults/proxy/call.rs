//! One request on its way through the proxy, and its reply.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use kafka_wire::connection::{Incoming, frame};
use kafka_wire::messages::{AnyRequest, AnyResponse};
use kafka_wire::proxy::{Mapping, Text};
use kafka_wire::{ApiKey, ResponseHeader};

/// A request that the proxy has read.
#[derive(Clone)]
pub struct Request {
    frame: Vec<u8>,
    correlation_id: i32,
    pub api: ApiKey,
    pub version: i16,
    /// The address of the broker that it was bound for.
    pub target: String,
}

impl Request {
    pub(super) fn read(client: &TcpStream, target: &str) -> Result<Self> {
        let frame = read_frame(client)?;
        let incoming = Incoming::parse(&frame)?;
        let (api, version) = (incoming.api_key(), incoming.version());
        let correlation_id = incoming.correlation_id();
        Ok(Self { frame, correlation_id, api, version, target: target.into() })
    }

    pub fn decode(&self) -> Result<AnyRequest<'_>> {
        Ok(AnyRequest::decode(Incoming::parse(&self.frame)?.body(), self.api, self.version)?)
    }
}

/// What the client gets.
pub enum Reply {
    Frame(Vec<u8>),
    /// No reply, to this request or to any later one on its connection.
    Nothing,
    /// A TCP reset.
    Reset,
}

/// A request, and the means to answer it.
pub struct Call<'a> {
    pub request: &'a Request,
    pub(super) broker: &'a TcpStream,
    pub(super) proxy_port: i32,
}

impl Call<'_> {
    /// The broker's reply, with the proxy's address in place of the broker's.
    pub fn forward(&self) -> Result<Reply> {
        self.edit(|_| None)
    }

    /// The same, unless `change` makes another reply of it.
    pub fn edit(
        &self,
        change: impl FnOnce(AnyResponse<'_>) -> Option<Result<Reply>>,
    ) -> Result<Reply> {
        let mut broker = self.broker;
        broker.write_all(&self.request.frame)?;
        let frame = read_frame(broker)?;
        let (api, version) = (self.request.api, self.request.version);
        let (_, body) = ResponseHeader::decode(&frame[frame::PREFIX_LEN..], api, version)?;
        if AnyResponse::version_of(body, api, version) != version {
            return Ok(Reply::Frame(frame));
        }
        let response = AnyResponse::decode(body, api, version)?;
        change(response).unwrap_or_else(|| self.answer(response))
    }

    /// A reply that says `response`.
    pub fn answer(&self, response: AnyResponse<'_>) -> Result<Reply> {
        let (header, mut frame) = (ResponseHeader::new(self.request.correlation_id), Vec::new());
        response.mapped(self).encode_frame_to_vec(self.request.version, &header, &mut frame)?;
        Ok(Reply::Frame(frame))
    }
}

impl Mapping for Call<'_> {
    fn address(&self, _: i32, _: &str, _: i32, out: &mut Text<'_>) -> i32 {
        out.push("127.0.0.1");
        self.proxy_port
    }
}

fn read_frame(socket: &TcpStream) -> Result<Vec<u8>> {
    let mut frame = Vec::new();
    while let needed @ 1.. = frame::needed(&frame, frame::DEFAULT_MAX_LEN)? {
        if socket.take(needed as u64).read_to_end(&mut frame)? < needed {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
    }
    Ok(frame)
}
