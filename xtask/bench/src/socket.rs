//! A blocking connection to a broker, for filling topics and making load.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::Result;
use kafka_wire::{ApiKey, Message, Request, ResponseHeader};

pub struct Socket {
    stream: TcpStream,
    reply: Vec<u8>,
}

pub fn frame<'a>(request: &impl Request<'a>, version: i16) -> Result<Vec<u8>> {
    let mut frame = Vec::new();
    request.encode_frame_to_vec(version, 1, Some("bench"), &mut frame)?;
    Ok(frame)
}

impl Socket {
    pub fn open(address: &str) -> Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, reply: Vec::new() })
    }

    pub fn send(&mut self, frame: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(frame)?)
    }

    pub fn receive<'a, M: Message<'a>>(&'a mut self, api: ApiKey, version: i16) -> Result<M> {
        let mut prefix = [0; 4];
        self.stream.read_exact(&mut prefix)?;
        self.reply.clear();
        (&self.stream).take(u32::from_be_bytes(prefix).into()).read_to_end(&mut self.reply)?;
        Ok(M::decode(ResponseHeader::decode(&self.reply, api, version)?.1, version)?)
    }

    pub fn call<'a, 'r, R: Request<'r>, M: Message<'a>>(
        &'a mut self,
        request: &R,
        version: i16,
    ) -> Result<M> {
        self.send(&frame(request, version)?)?;
        self.receive(R::KEY, version)
    }
}
