use std::time::Duration;

use kafka_wire::connection::{Client, Config, Error, Incoming, Offer};
use kafka_wire::messages::HeartbeatRequest;
use kafka_wire::{ApiKey, Response};

pub const CONFIG: Config = Config::new("test");
pub const TIMEOUT: Duration = Duration::from_secs(30);
pub const APIS: &[(ApiKey, i16, i16)] = &[
    (ApiKey::PRODUCE, 3, 12),
    (ApiKey::FETCH, 4, 17),
    (ApiKey::JOIN_GROUP, 2, 9),
    (ApiKey::HEARTBEAT, 0, 4),
    (ApiKey::SASL_HANDSHAKE, 0, 1),
    (ApiKey::API_VERSIONS, 0, 5),
    (ApiKey::SASL_AUTHENTICATE, 0, 2),
];

/// A client with its clock and settings. The test plays the broker.
pub struct Rig {
    pub client: Client<u8, 3>,
    pub config: Config<'static>,
    pub now: Duration,
}

impl Rig {
    pub fn opened(config: Config<'static>) -> Self {
        let mut rig = Self { client: Client::new(), config, now: Duration::ZERO };
        rig.client.open(rig.now, [7; 16]);
        rig
    }

    pub fn negotiated(config: Config<'static>, apis: &[(ApiKey, i16, i16)]) -> Self {
        let mut rig = Self::opened(config);
        rig.offer(&Offer::new(apis)).unwrap();
        rig
    }

    pub fn ready() -> Self {
        Self::negotiated(CONFIG, APIS)
    }

    pub fn is_ready(&self) -> bool {
        self.client.is_ready(self.now)
    }

    pub fn poll(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let mut buf = [0; 2048];
        Ok(self.client.poll_transmit(self.now, &self.config, &mut buf)?.map(|n| buf[..n].to_vec()))
    }

    /// The next handshake frame, after a check that every smaller buffer is refused harmlessly.
    pub fn transmit(&mut self) -> Vec<u8> {
        let mut sizes = Vec::new();
        for size in 0.. {
            let mut buf = vec![0xaa; size];
            match self.client.poll_transmit(self.now, &self.config, &mut buf) {
                Err(Error::BufferTooSmall { needed, .. }) => sizes.push(needed),
                result => {
                    assert_eq!(result, Ok(Some(size)));
                    assert!(sizes.iter().all(|&needed| needed == size), "{sizes:?}");
                    return buf;
                }
            }
        }
        unreachable!()
    }

    /// Answers the next ApiVersions request, and returns its version.
    pub fn offer(&mut self, offer: &Offer) -> Result<i16, Error> {
        let frame = self.transmit();
        let request = Incoming::parse(&frame).unwrap();
        let mut buf = [0; 512];
        let len = request.answer_api_versions(offer, &mut buf).unwrap();
        self.receive(&buf[..len]).map(|_| request.version())
    }

    /// Hands over a frame, and returns the tag of the request that it answers.
    pub fn receive(&mut self, frame: &[u8]) -> Result<Option<u8>, Error> {
        Ok(self.client.handle_frame(self.now, &self.config, frame)?.map(|reply| reply.tag()))
    }

    pub fn heartbeat(&mut self, tag: u8, timeout: Duration) -> Result<Vec<u8>, Error> {
        let mut buf = [0; 64];
        let request = HeartbeatRequest::new();
        let len = self.client.send(self.now, &self.config, &request, 4, timeout, tag, &mut buf)?;
        Ok(buf[..len].to_vec())
    }
}

/// The frame that answers the request in `frame`.
pub fn answer<'a>(frame: &[u8], response: &impl Response<'a>) -> Vec<u8> {
    let request = Incoming::parse(frame).unwrap();
    let mut buf = vec![0; 8192];
    let len = response.encode_frame(request.version(), request.correlation_id(), &mut buf).unwrap();
    buf[..len].to_vec()
}

pub fn framed(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}
